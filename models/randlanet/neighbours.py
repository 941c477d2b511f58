"""Exact nearest neighbours among points in Morton order, sixteen queries at a time.

The order that thinning leaves is already a tree, so nothing is sorted again here.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..parallel import for_blocks
from .lanes import LANES, aligned, any_less, kernel, load, maximum, splat, store, where_less


class MortonTree:
    """Points `xyz` (n, 3) with their rising Morton `codes`; n is under 2²⁴."""

    def __init__(self, xyz: Tensor, codes: Tensor) -> None:
        self.xyz = xyz.numpy()
        self.nodes, self.boxes = _build(self.xyz, codes.numpy())
        leaves = self.nodes[self.nodes[:, 2] == 0, :2]
        self.leaves = leaves[np.argsort(leaves[:, 0])]

    def nearest(self, queries: "MortonTree", count: int) -> Tensor:
        """For each query, the `count` nearest points here, nearest first."""
        found = np.empty((len(queries.xyz), count), np.int32)
        for_blocks(
            lambda start, stop: _search(
                self.xyz, self.nodes, self.boxes, queries.xyz, queries.leaves[start:stop], found
            ),
            len(queries.leaves),
            2048,
        )
        return torch.from_numpy(found)


@kernel
def _build(xyz: Any, codes: Any) -> tuple[Any, Any]:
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
def _gap(position: Any, low: float, high: float) -> Any:
    gap = maximum(maximum(splat(low) - position, position - splat(high)), splat(0.0))
    return gap * gap


@kernel
def _search(xyz: Any, nodes: Any, boxes: Any, queries: Any, groups: Any, found: Any) -> None:
    count = found.shape[1]
    group, distances = aligned(3, LANES), aligned(count, LANES)
    indices = aligned(count, LANES)  # floats are exact below 2²⁴
    stack = np.empty(128, np.int32)
    for row in range(len(groups)):
        first, last = groups[row, 0], groups[row, 1] - 1
        for lane in range(LANES):
            for axis in range(3):
                group[axis, lane] = queries[min(first + lane, last), axis]
        x, y, z = load(group, 0), load(group, LANES), load(group, 2 * LANES)
        worst = splat(np.inf)
        for rank in range(count):
            store(distances, rank * LANES, worst)
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            to_box = (
                _gap(x, boxes[node, 0], boxes[node, 3])
                + _gap(y, boxes[node, 1], boxes[node, 4])
                + _gap(z, boxes[node, 2], boxes[node, 5])
            )
            if not any_less(to_box, worst):
                continue
            child = nodes[node, 2]
            if child:
                lead = 0.0
                for axis in range(3):
                    at = queries[(first + last) // 2, axis]
                    left = max(boxes[child, axis] - at, at - boxes[child, axis + 3], 0.0)
                    right = max(boxes[child + 1, axis] - at, at - boxes[child + 1, axis + 3], 0.0)
                    lead += left * left - right * right
                stack[depth], stack[depth + 1] = child + (lead <= 0), child + (lead > 0)
                depth += 2
                continue
            for point in range(nodes[node, 0], nodes[node, 1]):
                dx, dy = x - splat(xyz[point, 0]), y - splat(xyz[point, 1])
                dz = z - splat(xyz[point, 2])
                distance, index = dx * dx + dy * dy + dz * dz, splat(point)
                if not any_less(distance, worst):
                    continue
                for at in range(0, count * LANES, LANES):
                    held, held_index = load(distances, at), load(indices, at)
                    worst = where_less(distance, held, distance, held)
                    store(distances, at, worst)
                    store(indices, at, where_less(distance, held, index, held_index))
                    index = where_less(distance, held, held_index, index)
                    distance = maximum(held, distance)
        for point in range(first, last + 1):
            for rank in range(count):
                found[point, rank] = indices[rank, point - first]
