"""BioNet: completion, regularization by a reference plant, bird's-eye projection, and their fusion."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architecture import Architecture

EMBEDDING = 32
FOLD = 4  # points unfolded from each coarse one


class Estimate(NamedTuple):
    mass: Tensor  # (windows,) for each unit of area, in units of the mean of the training plots
    embedding: Tensor  # (windows, n): what a newly fitted last layer may read
    added: Tensor  # (windows, points, 3): what completion adds to the scan


def mlp(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class PointBlock(nn.Module):
    """The paper's point feature block: a shared MLP, then pooling. Mass adds up, so means count too."""

    def __init__(self, hidden: int, k: int) -> None:
        super().__init__()
        self.shared = mlp(4, hidden, k)

    def forward(self, points: Tensor) -> Tensor:
        height = points[..., 2:]
        # The logarithm resolves the soil, whose share of the returns measures the gaps.
        inputs = torch.cat(
            [points[..., :2], 4 * height - 1.5, (height.abs() + 0.02).log() + 1.5], dim=-1
        )
        features = self.shared(inputs).relu()
        peaks = features.max(dim=1).values if self.training else features.amax(dim=1)
        return torch.cat([peaks, 3 * features.mean(dim=1)], dim=1)


class Completion(nn.Module):
    """A fully connected decoder places coarse points, and a folding one bends a patch round each."""

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.encoder = nn.Sequential(PointBlock(sizes.hidden, sizes.k), mlp(2 * sizes.k, sizes.k))
        self.coarse = mlp(sizes.k, 2 * sizes.k, 3 * sizes.points // FOLD)
        self.fold_code = nn.Linear(sizes.k, sizes.hidden)
        self.fold_point = nn.Linear(3, sizes.hidden, bias=False)
        self.fold_grid = nn.Linear(2, sizes.hidden, bias=False)
        self.fold_out = nn.Linear(sizes.hidden, 3)
        self.grid = nn.Buffer(
            torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), persistent=False
        )
        self.seeds = nn.Parameter(torch.rand(sizes.points // FOLD, 3) - torch.tensor([0.5, 0.5, 0]))

    def forward(self, points: Tensor) -> Tensor:
        code = self.encoder(points)
        # Heights are placed as shares of the canopy's, so one decoder serves every stage.
        top = points[:, -points.shape[1] // 16 :, 2].mean(dim=1)
        stretch = functional.pad(top[:, None], (2, 0), value=1.0)[:, None]
        coarse = self.seeds + 0.2 * self.coarse(code).unflatten(1, (-1, 3))
        hidden = (self.fold_code(code)[:, None] + self.fold_point(coarse))[
            :, :, None
        ] + self.fold_grid(self.grid)
        folded: Tensor = coarse[:, :, None] + 0.1 * self.fold_out(hidden.relu_())
        return folded.flatten(1, 2) * stretch


class AnchoredCompletion(nn.Module):
    """The coarse points start from scanned ones, so they follow this canopy's rows and gaps."""

    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            PointBlock(sizes.hidden, sizes.hidden), mlp(2 * sizes.hidden, sizes.k)
        )
        self.anchor, self.fold = mlp(3, sizes.k), mlp(sizes.k, sizes.k, 3 * FOLD)
        self.ranks = nn.Parameter(0.1 * torch.randn(sizes.points // FOLD, sizes.k))

    def forward(self, points: Tensor) -> Tensor:
        # The higher points, since the lower ones are often soil.
        anchors = points[:, -points.shape[1] // FOLD :]
        hidden = self.encoder(points)[:, None] + self.anchor(2 * anchors) + self.ranks
        moves = self.fold(hidden.relu()).unflatten(2, (FOLD, 3))
        xy = anchors[:, :, None, :2] + 0.2 * moves[..., :2]
        z = anchors[:, :, None, 2:] * 1.2 * moves[..., 2:].sigmoid()
        return torch.cat([xy, z], dim=3).flatten(1, 2)


class Projection(nn.Module):
    def __init__(self, sizes: Architecture) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(sizes.bands + 1, sizes.hidden // 2, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(sizes.hidden // 2, sizes.hidden, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(sizes.hidden, sizes.k, 2, stride=2),
            nn.ReLU(inplace=True),
        )
        self.out = mlp(2 * sizes.k, sizes.k, sizes.k)

    def forward(self, cloud: Tensor, images: Tensor) -> Tensor:
        pixels = images.shape[-1]
        place = ((cloud[..., :2].detach() + 0.5) * pixels).long().clamp(0, pixels - 1)
        depth = cloud.new_zeros(len(cloud), pixels**2)
        depth = depth.scatter_reduce(
            1, place[..., 0] * pixels + place[..., 1], cloud[..., 2], "amax"
        )
        bands = torch.cat([images, depth.view(-1, 1, pixels, pixels)], dim=1)
        features = self.layers(
            (3 * bands - 1).contiguous(memory_format=torch.channels_last)
        ).flatten(2)
        vector: Tensor = self.out(
            torch.cat([features.amax(dim=2), 3 * features.mean(dim=2)], dim=1)
        )
        return vector


def attend(query: Tensor, key: Tensor, value: Tensor, scale: float = 1.0) -> Tensor:
    """Equations 4 and 5: Softmax(q·kᵀ)·v across channels.

    `value` is added back: a map that starts out uniform would reduce it to one number.
    """
    attention = (query[:, :, None] * scale * key[:, None, :]).softmax(dim=2)
    return value + (attention @ value[:, :, None])[:, :, 0]


class BioNet(nn.Module):
    def __init__(self, architecture: Architecture, reference: Tensor | None = None) -> None:
        super().__init__()
        self.architecture = sizes = architecture
        k = sizes.k
        self.reference = nn.Buffer(
            torch.zeros(sizes.points, 3) if reference is None else reference.float()
        )
        completion = AnchoredCompletion if sizes.anchored else Completion
        self.completion = completion(sizes) if sizes.completion else None
        self.projection = Projection(sizes) if sizes.projection else None
        self.block = PointBlock(sizes.hidden, k)
        self.plain = mlp(2 * k, k, k)
        self.query, self.key, self.value = (mlp(2 * k, k, k) for _ in range(3))
        modules = sizes.completion + sizes.regularization + sizes.projection
        self.fused = modules == 3 and sizes.fusion != "concatenate"
        # With attention, the query and key only weigh the value's channels; they also join it.
        self.head = nn.Sequential(
            mlp(k * (1 if self.fused else max(modules, 1)), k, EMBEDDING), nn.SiLU()
        )
        self.out = nn.Linear(EMBEDDING, 1)
        self.features = (
            mlp((1 + max(modules, 1)) * k, 2 * k, sizes.features) if sizes.features else None
        )

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float = 1.0) -> Tensor:
        if not self.architecture.anchored:
            return attend(query, key, value, scale)
        # Left to themselves, the products stay so small that every channel gets the same weight.
        query, key = (functional.layer_norm(each, each.shape[1:]) for each in (query, key))
        return attend(query, key, value)

    def forward(self, points: Tensor, images: Tensor) -> Estimate:
        sizes = self.architecture
        added = self.completion(points) if self.completion else points[:, :0]
        cloud = torch.cat([points, added], dim=1)
        pooled, vectors = self.block(cloud), {}
        if sizes.regularization:
            query = self.query(self.block(self.reference[None]))
            vectors["r"] = self._attend(query, self.key(pooled), self.value(pooled))
        if self.projection:
            vectors["p"] = self.projection(cloud, images[:, : sizes.bands])
        if sizes.completion or not vectors:
            vectors["c"] = self.plain(pooled)
        if self.fused:
            query, key, value = (vectors[module] for module in sizes.fusion)
            joined = self._attend(query, key, value, sizes.k**-0.5) + query + key
        else:
            joined = torch.cat(list(vectors.values()), dim=1)
        hidden = self.head(joined)
        mass = self.out(hidden)[:, 0].clamp(max=6).exp()
        # The last hidden layer has kept little but the mass, so earlier features are offered too.
        if self.features:
            # As shares of the mass, so that they add up over windows as it does.
            shares = self.features(torch.cat([pooled[:, sizes.k :], *vectors.values()], dim=1))
            return Estimate(mass, mass[:, None] * shares, added)
        earlier = pooled[:, sizes.k :], vectors.get("p", hidden[:, :0])
        return Estimate(mass, torch.cat([hidden, *earlier], dim=1), added)
