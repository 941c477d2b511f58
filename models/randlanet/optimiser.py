"""Muon (Jordan et al. 2024), which steps along each weight matrix's orthogonalised momentum.

torch's own needs release 2.9, and works in bfloat16, which most CPUs are slow at.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to AdamW's, so the two share a learning rate and a weight decay."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group] = self.param_groups
        matrices = group["params"]
        # A GPU takes as long to start a small product as to do it, so there all go at once.
        for together in [matrices] if matrices[0].is_cuda else [[each] for each in matrices]:
            self._move(together, group["lr"], group["weight_decay"])

    def _move(self, matrices: list[Tensor], rate: float, weight_decay: float) -> None:
        wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
        # Padding with zeros changes none of a matrix's singular vectors.
        shape = len(wide), *(max(matrix.shape[axis] for matrix in wide) for axis in (0, 1))
        gradients = wide[0].new_zeros(shape)
        for gradient, matrix, view in zip(gradients, matrices, wide, strict=True):
            own: Any = matrix.grad
            gradient[: len(view), : view.shape[1]] = own if view is matrix else own.T
        momenta = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
        momenta.lerp_(gradients, 1 - _MOMENTUM)
        directions = _orthogonalised(gradients.lerp_(momenta, _MOMENTUM))
        for view, direction in zip(wide, directions, strict=True):
            rows, columns = view.shape
            view.mul_(1 - rate * weight_decay)
            view.sub_(direction[:rows, :columns], alpha=0.2 * rate * columns**0.5)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz rounds bring every singular value near to one."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrices = matrices.baddbmm(polynomial, matrices, beta=3.4445)
    return matrices
