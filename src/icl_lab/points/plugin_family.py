"""A user's function as a `Family`, and the checks of what the lab assumes of it."""

import pickle
import random
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.arrays import as_float64
from icl_lab.core.spaces import Classes
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError, warn
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import FAMILY, PluginName, find
from icl_lab.points.family import Family
from icl_lab.points.inputs import Inputs

FUNCTIONS, POINTS = 16, 32  # that the checks try


@dataclass(frozen=True)
class PluginFamily(Family):
    """A user's function of one row of parameters. With a prior, the row is standard normal, and is
    mapped through the prior's inverse CDF."""

    name: ClassVar[PluginName]

    classes: int = 2

    @property
    def plugin(self) -> Plugin:
        return find(FAMILY, self.name)

    @property
    def suits_sampler(self) -> bool:  # type: ignore[override]
        return self.name.has_prior

    def with_classes(self, classes: int) -> Family:
        return replace(self, classes=classes)

    def check(self, inputs: Inputs, dim: int, has_classes: bool) -> None:
        x = inputs.draw(Stream(SHARED_SEED, "check/x"), FUNCTIONS, POINTS, dim)
        _check_family(self, x, has_classes)

    def parameter_count(self, dim: int) -> int:
        if self.plugin.prior is None:
            return self.draw(1, dim, Stream(0, "count")).shape[1:].numel()
        with users_code(self.plugin.function):
            prior = self.plugin.prior(dim)
        if not isinstance(prior, torch.distributions.Distribution) or prior.event_shape:
            raise self.plugin.refusal(
                "needs a prior that is a torch distribution of single numbers"
            )
        return prior.batch_shape.numel()

    def draw(self, count: int, dim: int, stream: Stream) -> Tensor:
        if self.plugin.draw is None:
            return super().draw(count, dim, stream)
        with users_code(self.plugin.function):
            drawn = [self.plugin.draw(stream.generator, dim) for _ in range(count)]
        try:
            return torch.stack(
                [torch.atleast_1d(as_float64(parameters)).float() for parameters in drawn]
            )
        except (TypeError, ValueError, RuntimeError) as error:
            raise replace(self.plugin, function=self.plugin.draw).refusal(
                "must draw one array of numbers, of the same shape each time. Join several parts "
                f"with np.append, and slice them in the function ({error})"
            ) from None

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        return self.as_given(drawn[:, None], dim).flatten(1)

    def as_given(self, parameters: Tensor, dim: int) -> Tensor:
        """Return the parameters as the user's function takes them, in a new tensor
        [batch, functions, ...]."""
        return self._from_prior(parameters, dim) if self.plugin.prior else parameters.clone()

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        outputs = self._called(parameters, x)
        if outputs.shape[2:] != x.shape[1:2]:
            raise self._wrong_shape(outputs, x, "one number a point")
        return outputs

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Label the points. With over two classes, the user's function gives a score for each
        class, or the label itself."""
        if self.classes == 2:
            return super().labels(parameters, x)
        outputs = self._called(parameters, x)
        if outputs.shape[2:] == (x.shape[1], self.classes):
            return outputs.argmax(-1).float()
        wanted = f"{self.classes} scores a point, or its label from 0 to {self.classes - 1}"
        if outputs.shape[2:] != x.shape[1:2]:
            raise self._wrong_shape(outputs, x, wanted)
        if len(invalid := outputs[Classes(self.classes).is_invalid(outputs)]):
            raise self.plugin.refusal(f"gives {invalid[0]:g}: it must give {wanted}")
        return outputs

    def _wrong_shape(self, outputs: Tensor, x: Tensor, wanted: str) -> InputError:
        return self.plugin.refusal(
            f"gives shape {list(outputs.shape[2:])} for x of shape {list(x.shape[1:])}: "
            f"it must give {wanted}"
        )

    def _called(self, parameters: Tensor, x: Tensor) -> Tensor:
        """Call the user's function, and return its outputs as [batch, functions, ...]. It gets a
        copy of x, which other families label too."""
        function = self.plugin.function
        with users_code(function):
            given = self.as_given(parameters, x.shape[-1])
            if self.plugin.prior is None:  # never sampled in bulk, so it may be any Python
                rows = zip(given, x, strict=True)
                each = [
                    self._of_drawn(parameter_row, points)
                    for some, points in rows
                    for parameter_row in some
                ]
                outputs = torch.stack(each).unflatten(0, parameters.shape[:2])
            else:
                outputs = torch.vmap(torch.vmap(function, (0, None)))(given, x.clone())
        if outputs.isnan().any():
            raise self.plugin.refusal("gives NaN")
        return outputs.to(torch.float32, copy=True)

    def _of_drawn(self, parameters: Tensor, x: Tensor) -> Tensor:
        try:
            return as_float64(self.plugin.function(parameters, x.clone()))
        except (IndexError, TypeError) as error:
            if (parameters % 1 == 0).all():
                advice = "What `draw` gives arrives as a tensor of floats: index with its .long()"
                error.args = (f"{error}. {advice}",)
            raise

    def _from_prior(self, normal: Tensor, dim: int) -> Tensor:
        assert self.plugin.prior
        prior = self.plugin.prior(dim)
        quantiles = torch.special.ndtr(normal.double()).clamp(1e-12, 1 - 1e-12)
        try:
            return prior.icdf(quantiles.view(*normal.shape[:2], *prior.batch_shape)).float()
        except NotImplementedError:
            raise self.plugin.refusal(f"has a prior with no icdf: {prior}") from None


def _check_family(family: PluginFamily, x: Tensor, has_classes: bool) -> None:
    """Try a few functions on `x` [FUNCTIONS, POINTS, dim]. Refuse a family that is not
    repeatable, or not pointwise, and warn of one that is probably not as it was meant."""
    plugin, dim = family.plugin, x.shape[-1]
    if _draws_on_first_use(family, x, has_classes):
        raise plugin.refusal(
            "draws from torch, np.random or random on first use. A constant that it keeps from "
            "that differs in each process, so training and tests would have different functions. "
            "Draw it from np.random.default_rng(0)"
        )
    drawn, again = (family.draw(FUNCTIONS, dim, Stream(SHARED_SEED, "check")) for _ in range(2))
    if not _are_same(*(family.true_parameters(sample, dim) for sample in (drawn, again))):
        raise plugin.refusal(
            "is not repeatable: the same seed drew other parameters. Draw with the generator "
            "that it is handed, and not with np.random, random or torch"
        )

    label = family.label if has_classes else family.value
    labels = label(drawn, x)
    if not labels.isfinite().all():
        raise plugin.refusal("gives infinity")
    if not _are_same(labels, label(drawn, x)):
        raise plugin.refusal(
            "is not repeatable: the same parameters and points gave other labels. It may draw no "
            "random numbers and keep no state. For noisy labels, see data.noise"
        )
    some = Stream(SHARED_SEED, "check/order").permutation(POINTS)[: POINTS // 3]
    if not _are_same(labels[:, some], label(drawn, x[:, some])):
        raise plugin.refusal(
            "is not pointwise: a point's label depends on the other points, or on their order. "
            "Contexts and queries are labelled apart, so they would follow different functions"
        )

    if has_classes and family.classes == 2:
        values = family.value(drawn, x).unique()
        if len(values) > 2 and (values >= 0).all() and (values % 1 == 0).all():
            raise plugin.refusal(
                f"gives whole numbers up to {values.max():g}, which look like classes, and all "
                "but 0 would become label 1. Set data.classes, or give a margin with both signs"
            )
    if has_classes and len(labels.unique()) == 1:
        cause = f"gave all of {labels.numel()} points the label {labels[0, 0]:g}"
        warn(str(plugin.refusal(f"{cause}. With two classes, the label is its number's sign")))
    if _edits_its_inputs(family, drawn, x):
        cause = "changes x in place. It is handed a copy, so nothing else sees that"
        warn(str(plugin.refusal(cause)))


def _draws_on_first_use(family: PluginFamily, x: Tensor, has_classes: bool) -> bool:
    """Return whether the family's first call, and no later one, moves a global generator without
    seeding torch's."""
    label = family.label if has_classes else family.value
    seed, states = torch.initial_seed(), [_global_random_state()]
    for _ in range(2):
        label(family.draw(1, x.shape[-1], Stream(SHARED_SEED, "check")), x[:1])
        states.append(_global_random_state())
    return states[0] != states[1] == states[2] and seed == torch.initial_seed()


def _global_random_state() -> bytes:
    of_numpy = np.random.get_state()
    return pickle.dumps((torch.get_rng_state().numpy(), of_numpy, random.getstate()))


def _are_same(first: Tensor, second: Tensor) -> bool:
    """Return whether both are equal up to rounding, which depends on a matrix product's shape."""
    size = float(first.nan_to_num(0, 0, 0).abs().max()) if first.numel() else 0
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4 * size, equal_nan=True)


def _edits_its_inputs(family: PluginFamily, drawn: Tensor, x: Tensor) -> bool:
    parameters, points = family.as_given(drawn[:1, None], x.shape[-1])[0, 0], x[0].clone()
    with users_code(family.plugin.function):
        family.plugin.function(parameters, points)
    return not torch.equal(points, x[0])
