"""Muon, with the matrices of one shape orthogonalised as one batch.

The update is that of `torch.optim.Muon`, and a test holds it to that. torch's always works in
bf16, one matrix at a time, which on a CPU without bf16 takes nearly as long as a small model's
forward and backward passes together.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.95


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of [count, rows, columns] near 1, by Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if is_tall else x


def decays(weight: Tensor) -> bool:
    """State-space models mark the weights that must not decay, such as Mamba's A and D."""
    return not getattr(weight, "_no_weight_decay", False)


class Muon(torch.optim.Optimizer):
    def __init__(
        self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if not (matrices := [one for one in group["params"] if one.grad is not None]):
                continue
            for matrix in matrices:
                if not self.state[matrix]:
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            gradients = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            # On a GPU, each `_foreach` is one launch for all the matrices.
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            directions = torch._foreach_lerp(gradients, momenta, MOMENTUM)  # Nesterov
            updates = orthogonalise(torch.stack(directions).to(self.dtype))
            rate = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            if decaying := list(filter(decays, matrices)):
                torch._foreach_mul_(decaying, 1 - group["lr"] * group["weight_decay"])
            updates = updates.to(matrices[0].dtype).contiguous()
            if isinstance(rate, Tensor):  # as a CUDA graph needs it, which `alpha` cannot be
                torch._foreach_sub_(matrices, (updates * rate).unbind())
            else:
                torch._foreach_add_(matrices, updates.unbind(), alpha=-rate)
