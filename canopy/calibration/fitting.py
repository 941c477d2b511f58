"""Fit and cross-validate every biomass model on measured canopies."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np

from ...compute.array_types import Array, Integers, Mask
from ...compute.progress import Progress
from ...compute.threads import map_on_threads
from ...lidar.plot_clouds import PlotCloud
from ...messages import log
from ...models.bionet.architecture import COMPACT
from ...models.files import BUNDLED, ModelFile, load_model_file
from ..bionet_readings import plot_readings, reading_names, windows_of
from ..predictors import HEIGHTS, PROFILE_INDICES, VOXEL_INDICES
from .linear import Groups, Linear, best_line, last_layer, ridge
from .predictor import Member, as_member
from .validation import Validation, cross_validate

MEMBERS = (
    "Line on height",
    "Line on 3DVI",
    "Line on 3DPI",
    "Ridge on all traits",
    "Ridge on √mass",
    "BioNet",
)
_PRIOR = np.array([0, 0, 0, 0.15, 0.25, 0.6])
# A network, its readings of every plot, and the last layer, which turns those into mass.
NetworkFit = tuple[Any, Array, Linear]
_BUILDING = threading.Lock()  # torch's seed is global


class Pretrained:
    """A bundled network, with its last layer fitted afresh: all that a few dozen cuts can support."""

    pretrained, method = True, "last layer refitted"

    def __init__(self, plots: list[PlotCloud], tree_height: float | None, device: str) -> None:
        from ...models.bionet.storage import to_network
        from ...models.device import choose_device

        self.for_crops = tree_height is None
        name = "biomass" if self.for_crops else "forest_biomass"
        self.network = to_network(load_model_file(BUNDLED / f"{name}.safetensors", "biomass"))
        self.network.to(choose_device(device))
        self.network.architecture = replace(self.network.architecture, side=_side(tree_height or 0))
        self.windows = [windows_of(plot, self.network.architecture) for plot in plots]
        self._readings = plot_readings(self.network, self.windows)[0]

    def fit(self, masses: Array, groups: Groups, rows: Mask, tick: Progress) -> NetworkFit:
        head = last_layer(self._readings[rows], masses[rows], groups[rows])
        return self.network, self._readings, head


def _side(canopy_height: float) -> float:
    """A window about half as wide as the canopy is tall holds a crown or two."""
    return max(float(f"{0.55 * canopy_height:.2g}"), 1.0)


class Scratch:
    pretrained, for_crops, method = False, False, "trained from scratch"

    def __init__(
        self, plots: list[PlotCloud], canopy_height: float, device: str, seed: int
    ) -> None:
        from ...models.bionet.training import Recipe
        from ...models.device import choose_device

        self.sizes = replace(COMPACT, side=_side(canopy_height), features=0)
        self.windows = [windows_of(plot, self.sizes) for plot in plots]
        self.recipe, self.device = replace(Recipe(), seed=seed), choose_device(device)

    def fit(self, masses: Array, groups: Groups, rows: Mask, tick: Progress) -> NetworkFit:
        import torch

        from ...models.bionet.network import BioNet
        from ...models.bionet.training import Example, train
        from ...simulation.cereals import reference_plant

        plant = torch.from_numpy(reference_plant(self.sizes.points))
        with _BUILDING, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.recipe.seed)
            network = BioNet(self.sizes, plant).to(self.device)
        mean = masses[rows].mean() or 1.0
        examples = [Example(self.windows[row], masses[row] / mean) for row in np.flatnonzero(rows)]
        train(network, examples, self.recipe, tick)
        readings = plot_readings(network, self.windows)[0][:, :1]
        # The robust loss settles near the median; this puts the mean right.
        scale = masses[rows].mean() / readings[rows].mean()
        return network, readings, Linear(np.array([scale]), 0.0)


@dataclass(frozen=True)
class Fitted:
    names: list[str]  # those of MEMBERS that the predictors allow
    validation: Validation
    members: list[Member]
    chosen: list[str]  # the predictor that each line took
    bionet: Pretrained | Scratch | None
    network: Any
    readings: Array  # of each plot, by that network

    def network_file(self) -> ModelFile:
        if self.bionet is None or not (self.validation.weights[-1] or self.bionet.for_crops):
            return ModelFile("biomass", {}, {})
        from ...models.bionet.storage import to_model_file

        return to_model_file(self.network, pretrained=self.bionet.for_crops)


def fit_models(
    predictors: Array,
    names: tuple[str, ...],
    masses: Array,
    groups: Groups,
    folds: Integers,
    bionet: Pretrained | Scratch | None,
    bionet_alone: bool,
    progress: Progress,
) -> Fitted:
    """`predictors` is (plots, names)."""
    index = {name: column for column, name in enumerate(names)}
    families = [f for f in (HEIGHTS, VOXEL_INDICES, PROFILE_INDICES) if f[0] in index]
    used = [*range(len(families)), *range(3, len(MEMBERS))]
    fold_count = int(folds.max()) + 1
    inner_fits = 0 if bionet_alone else comb(fold_count, 2)
    shares = np.zeros(1 + fold_count + inner_fits)  # how far each fit has come
    stopping, final = threading.Event(), []

    def fit(task: tuple[int, Mask]) -> tuple[list[Linear], list[Any], Array]:
        number, rows = task

        def tick(share: float) -> None:
            if stopping.is_set():
                raise InterruptedError
            shares[number] = share
            progress(float(shares.mean()))

        known = predictors[rows], masses[rows], groups[rows]
        lines = [best_line(*known, [index[name] for name in family]) for family in families]
        lines.append(ridge(*known, list(index.values())))
        # Allometry multiplies, and its errors grow with the mass. Square roots suit both.
        on_roots = ridge(known[0], np.sqrt(known[1]), known[2], list(index.values()))
        lines.append(replace(on_roots, power=2))
        networks = [bionet.fit(masses, groups, rows, tick)] if bionet else []
        tick(1.0)
        predictions = [line(predictors) for line in lines] + [head(x) for _, x, head in networks]
        return lines, networks, np.column_stack(predictions)

    def fit_each(masks: list[Mask]) -> Iterator[Array]:
        tasks = enumerate([np.ones(len(masses), bool), *masks])
        results = map_on_threads(fit, tasks, on_error=stopping.set)
        final.append(next(results))
        return (predictions for _, _, predictions in results)

    count = len(used) - 1
    prior = _PRIOR[used if bionet else used[:-1]]
    blended = np.arange(len(prior)) >= (count if bionet_alone else 0)
    validation = cross_validate(fit_each, masses, folds, prior, blended)
    lines, networks, _ = final[0]
    members = [
        as_member(line, names, share)
        for line, share in zip(lines, validation.weights, strict=False)
    ]
    chosen = [names[int(np.argmax(line.weights != 0))] for line in lines[: len(families)]]
    network, readings = None, np.empty((len(masses), 0))
    if bionet:
        [(network, readings, head)] = networks
        log.info("BioNet: %s.", bionet.method)
        members.append(as_member(head, reading_names(len(head.weights)), validation.weights[count]))
    members = [member for member in members if member["share"]]
    return Fitted(
        [MEMBERS[i] for i in used], validation, members, chosen, bionet, network, readings
    )
