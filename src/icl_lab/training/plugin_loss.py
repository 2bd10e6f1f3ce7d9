"""A user's loss, in the form that a network takes, and its trial before any training."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from icl_lab.core.prompts import Prompts
from icl_lab.models.network import Network
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin

# torch's `cross_entropy` takes such outputs for one sample's logits, and gives one number.
ONE_LOGIT = "Two classes have one logit, so their cross-entropy is binary_cross_entropy_with_logits"


class PluginLoss:
    """Calls a user's `function(outputs, targets, **options)` with one row for each target, so that
    it need not know how a model lays its outputs out."""

    def __init__(self, plugin: Plugin, options: Mapping[str, Any]) -> None:
        self.plugin, self.options = plugin, options

    def __call__(self, outputs: Tensor, targets: Tensor) -> Tensor:
        has_class_axis = outputs.ndim > targets.ndim
        rows = outputs.flatten(0, targets.ndim - 1)  # [targets] or [targets, classes]
        # A copy, since the function may change its arguments in place.
        labels = targets.flatten().to(torch.long if has_class_axis else outputs.dtype, copy=True)
        with users_code(self.plugin.function):
            losses = self.plugin.function(rows, labels, **self.options)
        if not isinstance(losses, Tensor):
            raise self.plugin.refusal(f"gives a {type(losses).__name__}, and must give a tensor")
        if losses.shape != labels.shape:
            raise self.plugin.refusal(
                f"gives shape {list(losses.shape)} for outputs of shape {list(rows.shape)}, and "
                f"must give a number for each target, {list(labels.shape)}. "
                'The losses of torch do so with reduction="none"'
                + ("" if has_class_axis else f". {ONE_LOGIT}")
            )
        if rows.requires_grad and not losses.requires_grad:
            raise self.plugin.refusal(
                "has no gradient: compute it from `outputs` by differentiable torch operations"
            )
        return losses.reshape(targets.shape)

    def check(self, network: Network, prompts: Prompts) -> None:
        """Refuse a loss that could not train `network`, which is untrained, on these prompts."""
        losses = network.eval().losses(prompts, self)
        if not losses.isfinite().all():
            raise self.plugin.refusal(
                "is not finite for an untrained model. The outputs for classes are logits"
            )
        with users_code(self.plugin.function):
            losses.sum().backward()
        gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise self.plugin.refusal("has a gradient that is not finite for an untrained model")
        if not any(gradient.any() for gradient in gradients):
            raise self.plugin.refusal("has a gradient of zero, so no model could learn from it")
