"""A user's optimiser, and its trial before any training."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.training.optimizer_state import restore_state, saved_state

# A prime number of steps comes first, so that a lost counter shows in what is done every few steps.
STEPS_BEFORE_PAUSE, STEPS_AFTER_PAUSE = 7, 4
GRADIENT_SIZE = 0.01


@dataclass(frozen=True)
class PluginOptimizer:
    """A user's `function(parameters, lr, **options)`, which gives one optimiser or several."""

    plugin: Plugin
    lr: float
    options: Mapping[str, Any]

    def build(self, network: nn.Module) -> dict[str, Optimizer]:
        """Return the optimisers of `network`, each under its number."""
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        with users_code(self.plugin.function):
            built = self.plugin.function(list(weights), self.lr, **self.options)
        optimizers = built if isinstance(built, list | tuple) and built else [built]
        for optimizer in optimizers:
            if cause := _why_unusable(optimizer, set(weights)):
                raise self.plugin.refusal(cause)
        return {str(index): optimizer for index, optimizer in enumerate(optimizers)}

    def check(self, new_network: Callable[[], nn.Module]) -> None:
        """Refuse an optimiser that a run could not resume exactly. It takes some steps on random
        gradients, and a new one that is given its saved state must then take the same next ones."""
        network, copy = new_network(), new_network()
        optimizers, resumed = self.build(network), self.build(copy)
        self._take_steps(network, optimizers, range(STEPS_BEFORE_PAUSE))

        copy.load_state_dict(network.state_dict())
        for key, optimizer in optimizers.items():
            try:
                state = saved_state(optimizer, network, with_settings=True)
            except InputError as error:
                raise self.plugin.refusal(f"cannot be saved: {error}") from None
            restore_state(resumed[key], copy, {k: v.clone() for k, v in state.items()})

        later = range(STEPS_BEFORE_PAUSE, STEPS_BEFORE_PAUSE + STEPS_AFTER_PAUSE)
        self._take_steps(network, optimizers, later)
        self._take_steps(copy, resumed, later)
        for ours, theirs in zip(network.parameters(), copy.parameters(), strict=True):
            if not torch.allclose(ours, theirs, rtol=0, atol=0, equal_nan=True):
                raise self.plugin.refusal(
                    "would not resume exactly: it has state that a checkpoint does not hold. Keep "
                    "tensors and numbers in `self.state[weight]`, and draw random ones with torch"
                )

    def _take_steps(
        self, network: nn.Module, optimizers: Mapping[str, Optimizer], steps: range
    ) -> None:
        for step in steps:
            with Stream(SHARED_SEED, "check", step).seeding_torch():
                for weight in network.parameters():
                    if weight.requires_grad:
                        weight.grad = GRADIENT_SIZE * torch.randn_like(weight)
                with users_code(self.plugin.function):
                    for optimizer in optimizers.values():
                        optimizer.step()


def _why_unusable(optimizer: object, weights: set[nn.Parameter]) -> str:
    if not isinstance(optimizer, Optimizer):
        return f"gives a {type(optimizer).__name__}, and must give a torch.optim.Optimizer"
    arguments = inspect.signature(optimizer.step).parameters
    if "closure" in arguments and arguments["closure"].default is inspect.Parameter.empty:
        return "needs a closure, and training computes one gradient for each step"
    for group in optimizer.param_groups:
        if group.get("lr") is None:
            return "has a group of parameters without an `lr`, which the schedule of rates sets"
        if not weights.issuperset(group["params"]):
            return "updates tensors that are not among the `parameters` that it was given"
    return ""
