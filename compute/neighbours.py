"""Exact nearest neighbours on the CPU, sixteen queries at a time.

Points in Morton order already form a tree, so a thinned cloud is searched without being sorted
again. On a stand of 1.3 million points this takes a third of pykdtree's time, and a fifth of SciPy's.
"""

from functools import partial

import numpy as np

from .array_types import Array, Array32, Floats, Integers
from .formulas import Number, formula
from .lanes import LANES, Lanes, aligned, any_less, kernel, load, maximum, splat, store, where_less
from .threads import for_blocks

CELLS_ACROSS = 2**21  # three axes share a 63-bit Morton code
_MOST_SCANNED = 32  # points in a node that are quicker to try one by one than to search


class MortonTree:
    def __init__(self, xyz: Array32, codes: Integers) -> None:
        """`xyz` is (n, 3), in the order of its rising Morton `codes`."""
        self.xyz, self.codes = xyz, codes
        self.nodes, self.boxes = _build(xyz, codes)
        leaves = self.nodes[self.nodes[:, 2] == 0, :2]
        self.groups = _joined(leaves[np.argsort(leaves[:, 0])])

    def nearest(self, queries: "MortonTree", count: int) -> Integers:
        """(queries, count): the places of the nearest points here, nearest first."""
        found = np.empty((len(queries.xyz), count), np.int32)
        tree = self.xyz, self.nodes, self.boxes

        def search(start: int, stop: int) -> None:
            _search(*tree, queries.xyz, queries.groups[start:stop], found)

        for_blocks(search, len(queries.groups), 2048)
        return found

    def parents(self, finer: "MortonTree", kept: Integers, neighbours: Integers) -> Integers:
        """The nearest point here to each of `finer`, whose `kept` points these are.

        It is nearly always among that point's own `neighbours`, and then needs no search.
        """
        places, found = np.full((2, len(finer.xyz)), -1, np.int32)
        places[kept] = np.arange(len(kept))
        for_blocks(partial(_first_kept, neighbours, places, found), len(found), 100_000)
        if len(rest := np.flatnonzero(found < 0)):
            found[rest] = self.nearest(MortonTree(finer.xyz[rest], finer.codes[rest]), 1)[:, 0]
        return np.asarray(found)


class Neighbours:
    """A search among points (n, 2) or (n, 3) that are in any order."""

    def __init__(self, points: Floats) -> None:
        self._points = np.ascontiguousarray(points, float)
        # The search is in float32, which is precise only near the origin.
        self._origin = np.median(self._points[:: len(points) // 100 + 1], axis=0)
        self._tree, self._order = self._sorted(self._points)

    def _sorted(self, points: Array) -> tuple[MortonTree, Integers]:
        xyz, codes = _coded(points, self._origin)
        order = np.argsort(codes)
        return MortonTree(xyz.take(order, axis=0), codes[order]), order

    def among_themselves(self, count: int) -> Integers:
        """The rows of each point's nearest, itself first: (points, up to count)."""
        found = self._tree.nearest(self._tree, min(count, len(self._order)))
        rows = np.empty_like(found)
        rows[self._order] = self._order.astype(np.int32)[found]
        return rows

    def nearest(self, places: Floats, count: int = 1) -> tuple[Array, Integers]:
        """The distances from each place to its nearest points, and their rows: both (places, count)."""
        queries, rows = (
            np.ascontiguousarray(places, float),
            np.empty((len(places), count), np.int64),
        )
        if len(queries):
            tree, order = self._sorted(queries)
            rows[order] = self._order[self._tree.nearest(tree, count)]
        offsets = self._points.take(rows, axis=0) - queries[:, None]
        return np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)), rows


def shuffled_rows(xyz: Floats) -> Integers:
    """A row for each distinct point (n, 3), in an order that seems random but follows from their places."""
    keys = place_keys(xyz)
    order = np.argsort(keys)
    return order[np.diff(keys[order], prepend=-1) > 0]


def place_keys(xyz: Floats) -> Array:
    """For each point (n, 3), a number from 0 to 1 that seems random but follows from its place."""
    # Rounded, so that the last digits of a cloud's offset make no difference.
    sums = np.einsum("ni,i->n", np.rint(xyz * 1e4), [0.7548776662, 0.5698402910, 0.6180339887])
    return np.asarray(sums - np.floor(sums))


@formula
def morton_code(x: Number, y: Number, z: Number) -> Number:
    return _every_third(x) | _every_third(y) << 1 | _every_third(z) << 2


@formula
def _every_third(bits: Number) -> Number:
    bits = bits & (CELLS_ACROSS - 1)
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@kernel
def _coded(points: Array, origin: Array) -> tuple[Array32, Integers]:
    """The points from `origin` as (n, 3), with z = 0 if they have none, and their Morton codes."""
    xyz, codes = np.zeros((len(points), 3), np.float32), np.empty(len(points), np.int64)
    reach = 1e-9
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            xyz[point, axis] = points[point, axis] - origin[axis]
            reach = max(reach, abs(xyz[point, axis]))
    scale = (CELLS_ACROSS - 1) / (2 * reach)
    for point in range(len(points)):
        x, y, z = xyz[point, 0] + reach, xyz[point, 1] + reach, xyz[point, 2] + reach
        codes[point] = morton_code(int(x * scale), int(y * scale), int(z * scale))
    return xyz, codes


@kernel
def _build(xyz: Array32, codes: Integers) -> tuple[Integers, Array32]:
    """Nodes as (start, stop, first child or 0 for a leaf), and their boxes as (low, high)."""
    nodes = np.empty((2 * len(xyz), 3), np.int32)
    nodes[0, 0], nodes[0, 1] = 0, len(xyz)
    node, used = 0, 1
    while node < used:
        start, stop = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if stop - start > LANES:
            # Split where the highest bit that differs within the node turns on.
            differing, shift = codes[start] ^ codes[stop - 1], 0
            while differing >> (shift + 1):
                shift += 1
            low, high = np.int64(start), np.int64(stop - 1)
            while high - low > 1:
                middle = (low + high) // 2
                if (codes[middle] >> shift) & 1:
                    high = middle
                else:
                    low = middle
            if not differing:  # repeats of one point
                high = np.int64(start + stop) // 2
            nodes[node, 2] = used
            nodes[used, 0], nodes[used, 1] = start, high
            nodes[used + 1, 0], nodes[used + 1, 1] = high, stop
            used += 2
        node += 1
    boxes = np.empty((used, 6), np.float32)
    for node in range(used - 1, -1, -1):
        child = nodes[node, 2]
        for axis in range(3):
            if child:
                least = min(boxes[child, axis], boxes[child + 1, axis])
                most = max(boxes[child, axis + 3], boxes[child + 1, axis + 3])
            else:
                least = most = xyz[nodes[node, 0], axis]
                for point in range(nodes[node, 0], nodes[node, 1]):
                    least, most = min(least, xyz[point, axis]), max(most, xyz[point, axis])
            boxes[node, axis], boxes[node, axis + 3] = least, most
    return nodes[:used].copy(), boxes


@kernel
def _joined(runs: Integers) -> Integers:
    """Runs of points as (start, stop), with those that fit in the lanes together made one."""
    count = 0
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        if count and stop - runs[count - 1, 0] <= LANES:
            count -= 1
        else:
            runs[count, 0] = start
        runs[count, 1] = stop
        count += 1
    return runs[:count]


@kernel
def _first_kept(
    neighbours: Integers, places: Integers, found: Integers, start: int, stop: int
) -> None:
    for point in range(start, stop):
        first = np.int32(-1)
        for rank in range(neighbours.shape[1] - 1, -1, -1):
            place = places[np.uint32(neighbours[point, rank])]
            first = place if place >= 0 else first
        found[point] = first


@kernel
def _gap(position: Lanes, low: float, high: float) -> Lanes:
    """The squared distance along one axis from each position to a box."""
    gap = maximum(maximum(splat(low) - position, position - splat(high)), splat(0.0))
    return gap * gap


@kernel
def _search(
    xyz: Array32,
    nodes: Integers,
    boxes: Array32,
    queries: Array32,
    groups: Integers,
    found: Integers,
) -> None:
    """Fill `found` (queries, count) for each of `groups`, which are (start, stop) of `queries`."""
    count = found.shape[1]
    group, distances = aligned(3, LANES), aligned(count, LANES)
    # The lanes hold floats, so each index rides in the bits of one, and is only ever copied.
    indices = aligned(count, LANES)
    as_integers = indices.view(np.int32)
    near_distances, near_points = aligned(_MOST_SCANNED, LANES), np.empty(_MOST_SCANNED, np.int32)
    stack, zero = np.empty(128, np.uint32), np.float32(0)
    for row in range(len(groups)):
        first, last = groups[row, 0], groups[row, 1] - 1
        for lane in range(LANES):
            for axis in range(3):
                group[axis, lane] = queries[min(first + lane, last), axis]
        x, y, z = load(group, 0), load(group, LANES), load(group, 2 * LANES)
        worst, middle = splat(np.inf), np.uint64((last - first) // 2)
        for rank in range(count):
            store(distances, rank * LANES, worst)
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[np.uint64(depth)]
            to_box = (
                _gap(x, boxes[node, 0], boxes[node, 3])
                + _gap(y, boxes[node, 1], boxes[node, 4])
                + _gap(z, boxes[node, 2], boxes[node, 5])
            )
            if not any_less(to_box, worst):
                continue
            if nodes[node, 1] - nodes[node, 0] > _MOST_SCANNED:
                child, other, lead = np.uint32(nodes[node, 2]), np.uint32(nodes[node, 2] + 1), zero
                for axis in range(3):
                    place = group[axis, middle]
                    left = max(boxes[child, axis] - place, place - boxes[child, axis + 3], zero)
                    right = max(boxes[other, axis] - place, place - boxes[other, axis + 3], zero)
                    lead += left * left - right * right
                stack[depth], stack[depth + 1] = child + (lead <= 0), child + (lead > 0)
                depth += 2
                continue
            # The near ones are listed without a branch, which would often be mispredicted.
            near = 0
            for point in range(np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1])):
                dx, dy = x - splat(xyz[point, 0]), y - splat(xyz[point, 1])
                dz = z - splat(xyz[point, 2])
                distance = dx * dx + dy * dy + dz * dz
                store(near_distances, near * LANES, distance)
                near_points[np.uint64(near)] = point
                near += any_less(distance, worst)
            for listed in range(near):
                distance = load(near_distances, listed * LANES)
                index = splat(np.int32(near_points[listed]).view(np.float32))
                for at in range(0, count * LANES, LANES):
                    held, held_index = load(distances, at), load(indices, at)
                    worst = where_less(distance, held, distance, held)
                    store(distances, at, worst)
                    store(indices, at, where_less(distance, held, index, held_index))
                    index = where_less(distance, held, held_index, index)
                    distance = maximum(held, distance)
        for point in range(first, last + 1):
            for rank in range(count):
                found[point, rank] = as_integers[rank, point - first]
