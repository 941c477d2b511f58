"""Exact nearest neighbours among points in Morton order, in plain torch, for a GPU.

Each eight points in a row have a box, and so has each eight boxes. A query's neighbours in the order
bound how far its true ones can be. All queries then go down the tree together, as a list of the
(query, box) pairs that are within that bound.
"""

import torch
from torch import Tensor
from torch.nn import functional

FAN = 8
_PAIR_BYTES = 800  # the most that a pair takes while its children are tested


class BoxTree:
    """Points `xyz` (n, 3) with their rising Morton `codes`. A search stays within `memory_budget` bytes."""

    def __init__(self, xyz: Tensor, codes: Tensor, memory_budget: int) -> None:
        self.xyz, self.codes, self._most_pairs = xyz, codes, memory_budget // _PAIR_BYTES
        self._leaves = _in_fans(xyz)
        # Boxes are (low, -high), so that one minimum joins them and infinity is an empty one.
        boxes = _in_fans(torch.cat([xyz, -xyz], dim=1))
        self._tiers: list[Tensor] = []  # from the root down, each (parents, FAN, 6)
        while len(boxes) > 1:
            boxes = _in_fans(boxes.amin(dim=1))
            self._tiers.insert(0, boxes)

    def nearest(self, queries: "BoxTree", count: int) -> Tensor:
        """For each query, the `count` nearest points here, nearest first."""
        size = max(self._most_pairs // FAN, 1)
        found = []
        for xyz, codes in zip(queries.xyz.split(size), queries.codes.split(size), strict=True):
            every = torch.arange(len(xyz), device=xyz.device)
            bounds = self._bounds(xyz, codes, count)
            found += self._descend(xyz, bounds, count, every, torch.zeros_like(every), 0)
        return torch.cat(found)

    def parents(self, finer: "BoxTree", kept: Tensor, neighbours: Tensor) -> Tensor:
        """The nearest point here to each of `finer`. Only the CPU's tree gains by the other two."""
        return self.nearest(finer, 1)[:, 0]

    def _bounds(self, xyz: Tensor, codes: Tensor, count: int) -> Tensor:
        """Squared distances within which each query has `count` points."""
        width = min(max(4 * count, 8), len(self.xyz))
        first = (torch.searchsorted(self.codes, codes) - width // 2).clamp(0, len(self.xyz) - width)
        window = first[:, None] + torch.arange(width, device=xyz.device)
        squares = functional.embedding(window, self.xyz).sub_(xyz[:, None]).square_().sum(dim=2)
        return squares.sort(dim=1).values[:, count - 1] * 1.0001  # sums round in other orders

    def _descend(
        self, xyz: Tensor, bounds: Tensor, count: int, query: Tensor, node: Tensor, depth: int
    ) -> list[Tensor]:
        """The neighbours of the queries in `query`, which is rising and skips none."""
        for done in range(depth, len(self._tiers) + 1):
            if len(query) > self._most_pairs and query[0] != query[-1]:
                cut = int((query <= (query[0] + query[-1]) // 2).sum())
                return [
                    found
                    for half in (slice(cut), slice(cut, None))
                    for found in self._descend(xyz, bounds, count, query[half], node[half], done)
                ]
            at = xyz.index_select(0, query)[:, None]
            if done < len(self._tiers):
                gaps = self._tiers[done].index_select(0, node).sub_(torch.cat([at, -at], dim=2))
                gaps = gaps.clamp_(min=0)
            else:
                gaps = self._leaves.index_select(0, node).sub_(at)
            squares = gaps.square_().sum(dim=2)
            del at, gaps
            pair, child = (squares <= bounds[query, None]).nonzero().unbind(dim=1)
            query, node = query[pair], node[pair] * FAN + child
        # The bits of a positive float rise with it, so one sort orders by query, then distance.
        order = (query << 32 | squares[pair, child].view(torch.int32)).argsort(stable=True)
        counts = query.unique_consecutive(return_counts=True)[1]
        ranks = (counts.cumsum(0) - counts)[:, None] + torch.arange(count, device=xyz.device)
        return [node[order[ranks]].int()]


def _in_fans(rows: Tensor) -> Tensor:
    return functional.pad(rows, (0, 0, 0, -len(rows) % FAN), value=torch.inf).unflatten(
        0, (-1, FAN)
    )
