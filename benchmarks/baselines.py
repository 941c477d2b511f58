"""The point networks that the BioNet paper compares with, as regressors of one window's mass.

They follow their papers' operations at widths that train on a CPU, and are not their authors' code.
"""

import torch
from torch import Tensor, nn

from phytomass.models.bionet.architecture import Architecture
from phytomass.models.bionet.network import EMBEDDING, Estimate, mlp

NEIGHBOURS = 16


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """(batch, n, channels) at indices (batch, ...)."""
    batch = torch.arange(len(values), device=values.device).view(-1, *[1] * (indices.dim() - 1))
    return values[batch, indices]


def nearest(queries: Tensor, points: Tensor) -> Tensor:
    return torch.cdist(queries.detach(), points.detach()).topk(NEIGHBOURS, largest=False).indices


def edges(features: Tensor, neighbours: Tensor) -> Tensor:
    others = gather(features, neighbours)
    return torch.cat([others - features[:, :, None], features[:, :, None].expand_as(others)], dim=3)


def farthest(points: Tensor, count: int) -> Tensor:
    chosen = [points.new_zeros(len(points), dtype=torch.long)]
    distances = torch.full_like(points[..., 0], torch.inf)
    while len(chosen) < count:
        distances = distances.minimum(
            (points - gather(points, chosen[-1][:, None])).square().sum(dim=2)
        )
        chosen.append(distances.argmax(dim=1))
    return torch.stack(chosen, dim=1)


class Baseline(nn.Module):
    def __init__(self, architecture: Architecture, width: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.lift = mlp(width, architecture.k)
        self.head = nn.Sequential(mlp(architecture.k, architecture.k, EMBEDDING), nn.ReLU())
        self.out = nn.Linear(EMBEDDING, 1)

    def point_features(self, points: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, points: Tensor, images: Tensor) -> Estimate:
        embedding = self.head(self.lift(self.point_features(3 * points)).relu().amax(dim=1))
        return Estimate(self.out(embedding)[:, 0].exp(), embedding, points[:, :0])


class PointNet(Baseline):
    """Qi et al. 2017: a learnt 3×3 transform, a shared MLP and a maximum."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 64)
        self.look, self.transform, self.shared = mlp(3, 32, 64), mlp(64, 32, 9), mlp(3, 64, 64)

    def point_features(self, points: Tensor) -> Tensor:
        change = self.transform(self.look(points).amax(dim=1)).view(-1, 3, 3)
        return self.shared(points + points @ (0.1 * change)).relu()


class PointNetPlusPlus(Baseline):
    """Qi et al. 2017: PointNets on groups round farthest-point centres, twice."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 67)
        self.levels = nn.ModuleList([mlp(6, 32, 32), mlp(35, 64, 64)])

    def point_features(self, points: Tensor) -> Tensor:
        features = points
        for level in self.levels:
            centres = gather(points, farthest(points, points.shape[1] // 4))
            groups = nearest(centres, points)
            grouped = torch.cat(
                [gather(points, groups) - centres[:, :, None], gather(features, groups)], dim=3
            )
            points, features = centres, level(grouped).relu().amax(dim=2)
        return torch.cat([points, features], dim=2)


class DGCNN(Baseline):
    """Wang et al. 2019: edge convolutions on a graph that is rebuilt in feature space."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 96)
        self.levels = nn.ModuleList([mlp(6, 32), mlp(64, 32), mlp(64, 32)])

    def point_features(self, points: Tensor) -> Tensor:
        stages = [points]
        for level in self.levels:
            stages.append(
                level(edges(stages[-1], nearest(stages[-1], stages[-1]))).amax(dim=2).relu()
            )
        return torch.cat(stages[1:], dim=2)


class GSNet(Baseline):
    """Xu et al. 2020: edges to neighbours in space and to those with like covariance eigenvalues."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture, 64)
        self.levels = nn.ModuleList([mlp(12, 32), mlp(128, 32)])

    def point_features(self, points: Tensor) -> Tensor:
        in_space = nearest(points, points)
        offsets = gather(points, in_space) - points[:, :, None]
        eigenvalues = torch.linalg.eigvalsh(offsets.mT @ offsets / NEIGHBOURS)
        in_shape = nearest(eigenvalues, eigenvalues)
        spatial, similar, stages = points, eigenvalues, []
        for level in self.levels:
            spatial = similar = (
                level(torch.cat([edges(spatial, in_space), edges(similar, in_shape)], dim=3))
                .amax(dim=2)
                .relu()
            )
            stages.append(spatial)
        return torch.cat(stages, dim=2)
