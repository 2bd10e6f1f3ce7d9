"""The optimisers, AdamW and Muon, and the schedule of their learning rates."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from icl_lab.errors import warn
from icl_lab.models.network import Network
from icl_lab.training.settings import TrainSettings

MOMENTUM, FIRST_MOMENTUM = 0.95, 0.85
ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


def new_optimizers(
    network: Network, settings: TrainSettings, dtype: torch.dtype
) -> dict[str, torch.optim.Optimizer]:
    """Return the optimisers by name. Each weight belongs to one. Muon computes in `dtype`."""
    if plugin := settings.plugin_optimizer():
        return plugin.build(network)
    matrices = network.hidden_matrices() if settings.uses_muon else []
    matrices = [matrix for matrix in matrices if matrix.is_floating_point()]  # not complex
    if settings.uses_muon and not matrices:
        warn("train.muon_lr has no effect: the model has no hidden matrices, so Adam takes all")
    for_muon = set(matrices)
    rest = [weight for weight in network.parameters() if weight not in for_muon]
    groups = [
        {"params": weights, "weight_decay": settings.weight_decay if is_decayed else 0}
        for is_decayed in (True, False)
        if (weights := [weight for weight in rest if decays(weight) == is_decayed])
    ]
    can_fuse = all(weight.dtype == torch.float32 and weight.is_contiguous() for weight in rest)
    adam = (FusedAdamW if can_fuse else torch.optim.AdamW)(groups, settings.lr)
    if not matrices:
        return {"adam": adam}
    return {"adam": adam, "muon": Muon(matrices, settings.muon_lr, settings.weight_decay, dtype)}


def rate_factor(settings: TrainSettings, step: int) -> float:
    """Return what multiplies the peak rates at `step`, counted from 1: a linear warm-up, a plateau,
    and a linear decay."""
    decay_steps = settings.decay_share * settings.steps
    rise = step / settings.warmup_steps if settings.warmup_steps else 1
    fall = (settings.steps - step + 1) / decay_steps if decay_steps else 1
    return settings.lr_scale * min(rise, 1, fall)


def momentum_at(settings: TrainSettings, step: int) -> float:
    """Return Muon's momentum at `step`, for a run that warms it up."""
    share_left = max(0, 1 - step / settings.momentum_warmup_steps)
    return MOMENTUM - share_left * (MOMENTUM - FIRST_MOMENTUM)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push the singular values of [count, rows, columns] near 1, by Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(5):
        gram = x.mT.bmm(x) if is_tall else x.bmm(x.mT)  # the smaller of the two
        factor = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
        x = x.baddbmm(x, factor, beta=3.4445) if is_tall else x.baddbmm(factor, x, beta=3.4445)
    return x


def decays(weight: Tensor) -> bool:
    """Return whether weight decay applies. State-space models exempt some, such as Mamba's A."""
    return not getattr(weight, "_no_weight_decay", False)


class _Optimizer(torch.optim.Optimizer):
    """An optimiser that is made without loading torch's compiler, which takes over a second."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)


class FusedAdamW(_Optimizer):
    """`torch.optim.AdamW(fused=True)`, whose kernel it calls. A CUDA graph can record its step."""

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float) -> None:
        super().__init__(groups, {"lr": lr, "fused": True})  # so a loaded `step` goes to the device

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            for weight in weights:
                if not self.state[weight]:
                    moments = {key: torch.zeros_like(weight) for key in ("exp_avg", "exp_avg_sq")}
                    self.state[weight] = {"step": weight.new_zeros(()), **moments}
            steps, means, squares = (
                [self.state[weight][key] for weight in weights]
                for key in ("step", "exp_avg", "exp_avg_sq")
            )
            torch._foreach_add_(steps, 1)
            gradients = [weight.grad.contiguous() for weight in weights]
            rates = {"lr": group["lr"], "weight_decay": group["weight_decay"]}
            torch._fused_adamw_(weights, gradients, means, squares, [], steps, **rates, **ADAM)


class Muon(_Optimizer):
    """Muon, with the matrices of one shape orthogonalised as one batch.

    The update is that of `torch.optim.Muon`, and a test holds it to that. torch's always works in
    bf16, one matrix at a time, which on a CPU without bf16 takes nearly as long as a small model's
    forward and backward passes together.
    """

    def __init__(
        self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype
        self.momentum: float | Tensor = MOMENTUM

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if not (matrices := [matrix for matrix in group["params"] if matrix.grad is not None]):
                continue
            for matrix in matrices:
                if not self.state[matrix]:
                    self.state[matrix]["momentum"] = torch.zeros_like(matrix)
            gradients = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            # On a GPU, each `_foreach` is one launch for all the matrices.
            torch._foreach_lerp_(momenta, gradients, _for_each(1 - self.momentum, momenta))
            nesterov = torch._foreach_lerp(gradients, momenta, _for_each(self.momentum, momenta))
            updates = orthogonalise(torch.stack(nesterov).to(self.dtype))
            rate = group["lr"] * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
            if decaying := list(filter(decays, matrices)):
                torch._foreach_mul_(decaying, 1 - group["lr"] * group["weight_decay"])
            updates = updates.to(matrices[0].dtype)
            if isinstance(rate, Tensor):  # as a CUDA graph needs it, which `alpha` cannot be
                torch._foreach_sub_(matrices, (updates * rate).unbind())
            else:
                torch._foreach_add_(matrices, updates.unbind(), alpha=-rate)


def _for_each(share: float | Tensor, tensors: list[Tensor]) -> Any:
    return [share] * len(tensors) if isinstance(share, Tensor) else share
