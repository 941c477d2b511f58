"""One tree as a hierarchy of sections: slices of stem or branch, and clumps of foliage."""

from dataclasses import dataclass

import numpy as np

from ..compute.array_types import Array, Integers, Mask
from ..compute.directions import unit
from ..compute.kernels import kernel
from ..compute.neighbours import Neighbours
from .circles import Circles, fit_circles
from .graph import Graph, Paths, best_by, means_by, voxels_of

_LEAF_TOLL, _GAP = 3.0, 0.3
_UPWARD = (
    0.6  # rising costs less, so a limb whose foot is hidden joins its fork and not its neighbour
)
_FITTED_POINTS, _ENOUGH_POINTS = 80, 30


@dataclass(frozen=True)
class Skeleton:
    """The foot is section 0, and each parent comes before its children."""

    parents: Integers
    heirs: Integers  # the child that carries the most, or -1
    middles: Array  # of their points
    centres: Array  # of their circles, or else the same
    loads: Array  # how much of the tree each one carries, in voxels
    radii: Array  # NaN where no circle fits
    errors: Array  # of the radii, as a share
    is_clear: Mask  # the circle is whole, dense and sharp, as no bunch of twigs or leaves is
    is_attached: Mask  # for each point: it is no stray
    lowest: float  # the elevation of the lowest point that is part of something solid
    noise: float


def find_skeleton(xyz: Array, is_wood: Mask, noise: float) -> Skeleton:
    """Sections are the parts of the wood that lie at one distance from the foot, along the wood.

    The points are in random order.
    """
    height = np.ptp(np.percentile(xyz[:, 2], [1, 99]))
    step = float(np.clip(height / 60, 0.08, 0.4))
    node_of = voxels_of(xyz, np.where(is_wood, step / 6, step / 2)[:, None], is_wood)
    graph, is_woody = Graph(means_by(node_of, xyz)), means_by(node_of, 1.0 * is_wood) > 0.5
    spacing = float(np.median(graph.reach(4)[is_woody if is_woody.any() else slice(None)]))
    step = max(step, 2.5 * spacing)
    pieces = graph.groups(1 * is_woody, 2 * step)
    sizes = np.bincount(pieces)[pieces]
    is_solid = sizes >= min(30, sizes.max())
    tolls = np.where(is_woody, 1.0, _LEAF_TOLL)
    tolls[graph.reach(2) > max(1, 8 * spacing)] = np.inf  # no path enters a stray
    paths = graph.paths(_foot(graph, tolls, is_solid, is_woody, step), tolls, _GAP, upward=_UPWARD)
    is_attached, units = (paths.source >= 0)[node_of], voxels_of(graph.xyz, 1.5 * step)
    levels = np.where(paths.source >= 0, paths.length // step, -1).astype(int)
    groups = np.where(
        is_woody,
        graph.groups(np.where(is_woody, levels, -1), max(3 * spacing, 0.6 * step)),
        len(levels) + units,
    )
    groups[paths.previous < 0] = groups[paths.cost.argmin()]
    wood = np.flatnonzero(is_wood & is_attached)
    tree = _Tree(graph.xyz, paths, 1 / np.bincount(units)[units], xyz[wood], node_of[wood], noise)
    tree.divide(groups)
    # A sparse scan's noise is overestimated, and the stem's own circles tell it better.
    on_stem = tree.circles.is_sound & (tree.loads[tree.fitted] > 0.3 * tree.loads[0])
    if on_stem.sum() >= 5:
        tree.noise = noise = min(noise, max(np.median(tree.circles.scatter[on_stem]), 0.003))
    tree.divide(tree.hosts(step)[tree.section_of])
    radii, errors = np.full((2, len(tree.parents)), np.nan)
    sound, circles = tree.fitted[tree.circles.is_sound], tree.circles
    radii[sound], errors[sound] = circles.radii[circles.is_sound], circles.errors[circles.is_sound]
    is_clear = np.zeros(len(radii), bool)
    is_sharp = circles.scatter < np.minimum(
        1.3 * noise + 0.05 * circles.radii, 0.35 * circles.radii
    )
    is_clear[tree.fitted] = (
        circles.is_sound & is_sharp & (circles.arcs > 0.8) & (circles.counts > 65)
    )
    lowest = xyz[is_solid[node_of] & is_attached, 2].min()
    shape = tree.parents, tree.heirs, tree.middles, tree.centres, tree.loads
    return Skeleton(*shape, radii, errors, is_clear, is_attached, lowest, noise)


def _foot(graph: Graph, tolls: Array, is_solid: Mask, is_woody: Mask, step: float) -> Integers:
    """The bottom of the lowest wood that leads upward, which a stump or a stick beside it does not."""
    z = graph.xyz[:, 2]
    is_stem = is_solid & is_woody & (z < z[is_solid].min() + 0.3 * np.ptp(z[is_solid]))
    chosen = is_stem if is_stem.any() else is_solid
    bottom = z[chosen].min()
    layer = np.flatnonzero(chosen & (z < bottom + 0.5))
    pieces = graph.groups(np.where(chosen & (z < bottom + 0.5), 0, -1), step)
    sources = graph.paths(layer, tolls, _GAP, np.full(len(layer), bottom + 2.5)).source
    carried = np.bincount(
        pieces[sources[chosen & (sources >= 0) & (z > bottom + 1.5)]], None, len(z)
    )
    layer = layer[carried[pieces[layer]] >= 0.2 * carried.max()]
    lowest = np.full(len(z), np.inf)
    np.minimum.at(lowest, pieces[layer], z[layer])
    return layer[z[layer] < lowest[pieces[layer]] + step / 2]


class _Tree:
    def __init__(
        self, xyz: Array, paths: Paths, weights: Array, bark: Array, node_of: Integers, noise: float
    ) -> None:
        """`bark` are the wood points, in random order, and `node_of` says where each is."""
        self._nodes = np.flatnonzero(paths.source >= 0)
        self._nodes = self._nodes[np.argsort(paths.cost[self._nodes], kind="stable")]
        self._xyz, self._previous, self._weights = xyz, paths.previous, weights
        self._bark, self._node_of, self.noise = bark, node_of, noise

    def divide(self, groups: Integers) -> None:
        """Make a section of each group of nodes, in the order in which the paths reach them."""
        nodes = self._nodes
        _, firsts, group_of = np.unique(groups[nodes], return_index=True, return_inverse=True)
        own, count = np.argsort(np.argsort(firsts))[group_of], len(firsts)
        self.section_of = np.zeros(len(groups), np.int64)
        self.section_of[nodes] = own
        # A section's parent is the earlier one that most of its paths come from.
        before = self.section_of[self._previous[nodes]]
        links, votes = np.unique((own * count + before)[before < own], return_counts=True)
        self.parents = np.r_[-1, links[best_by(links // count, votes)] % count]
        self.loads = _carried(self.parents, np.bincount(own, self._weights[nodes]))
        heirs = 1 + best_by(self.parents[1:], self.loads[1:])
        self.heirs = np.full(count, -1)
        self.heirs[self.parents[heirs]] = heirs
        self.middles = means_by(own, self._xyz[nodes])
        self._fit()

    def _fit(self) -> None:
        rows = np.arange(len(self.parents))
        below = np.where(self.heirs[self.parents] == rows, self.parents, rows)
        above = np.where(self.heirs >= 0, self.heirs, rows)
        sections = self.section_of[self._node_of]
        order, sizes = np.argsort(sections, kind="stable"), np.bincount(sections, None, len(rows))
        # A section with few points borrows those of its neighbours on the branch.
        sources = np.c_[rows, below, above]
        borrows = (sizes[:, None] < _ENOUGH_POINTS) & (sources != rows[:, None])
        offered = sizes[sources] * np.c_[np.ones(len(rows), bool), borrows[:, 1:]]
        self.fitted = np.flatnonzero((sizes >= 4) & (offered.sum(axis=1) >= 12))
        sources, offered = sources[self.fitted], offered[self.fitted]
        ends, slots = offered.cumsum(axis=1), np.arange(_FITTED_POINTS)
        which = (slots[:, None] >= ends[:, None, :2]).sum(axis=2)
        starts = (sizes.cumsum() - sizes)[sources] - (ends - offered)
        picks = (np.take_along_axis(starts, which, axis=1) + slots).clip(0, len(order) - 1)
        start = np.where(below == rows, self.parents.clip(0), below[below])
        axes = unit(self.middles[above[above]] - self.middles[start] + [0, 0, 1e-6])
        self.circles: Circles = fit_circles(
            self._bark[order[picks]], slots < ends[:, 2:], axes[self.fitted], self.noise
        )
        self._sizes, self.centres = sizes, self.middles.copy()
        is_sound, sound = self.circles.is_sound, self.fitted[self.circles.is_sound]
        centres, along = self.circles.centres[is_sound], self.circles.axes[is_sound]
        offsets = ((self.middles[sound] - centres) * along).sum(axis=1, keepdims=True)
        self.centres[sound] = centres + offsets * along

    def hosts(self, step: float) -> Integers:
        """For each section, itself or a larger one that it lies in, such as a stem's other side."""
        hosts, is_sound = np.arange(len(self.parents)), self.circles.is_sound
        if not is_sound.any():
            return hosts
        sound, radii = self.fitted[is_sound], self.circles.radii[is_sound]
        near = Neighbours(self.centres[sound]).nearest(self.centres, min(4, len(sound)))[1]
        offsets = self.centres[:, None] - self.centres[sound[near]]
        along = (offsets * self.circles.axes[is_sound][near]).sum(axis=2)
        across = np.sqrt(np.maximum(np.square(offsets).sum(axis=2) - along**2, 0))
        is_within = (np.abs(along) < 0.55 * step) & (across < 1.1 * radii[near] + 0.03)
        is_within &= self._sizes[sound[near]] > self._sizes[:, None]
        hosts = np.where(is_within.any(axis=1), sound[near[hosts, is_within.argmax(axis=1)]], hosts)
        while (hosts[hosts] != hosts).any():
            hosts = hosts[hosts]
        return hosts


@kernel
def _carried(parents: Integers, weights: Array) -> Array:
    for child in range(len(parents) - 1, 0, -1):
        weights[parents[child]] += weights[child]
    return weights
