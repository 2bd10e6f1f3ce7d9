"""A family of functions, built in or a user's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from icl_lab.core.arrays import as_float64
from icl_lab.core.spaces import Classes
from icl_lab.core.streams import Stream
from icl_lab.errors import InputError, unknown
from icl_lab.plugins import registry
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import FAMILY, Plugin


class Family(ABC):
    """Each function is made from a row of standard normal numbers, so one sampler serves all."""

    @abstractmethod
    def parameter_count(self, dim: int) -> int: ...

    @abstractmethod
    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        """The values of many functions at once: [batch, functions, parameters] and
        [batch, points, dim] to a new tensor [batch, functions, points]."""

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        """The same for classes. With two, the label is the margin's sign."""
        return self.margin(parameters, x).gt_(0)

    def draw(self, count: int, dim: int, stream: Stream) -> Tensor:
        return stream.normal(count, self.parameter_count(dim))

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        """What each row of `draw` stands for in the family's own formula: [batch, count]."""
        return drawn

    def label(self, parameters: Tensor, x: Tensor) -> Tensor:
        """By one function for each row: [batch, points]."""
        return self.labels(parameters[:, None], x)[:, 0]

    def value(self, parameters: Tensor, x: Tensor) -> Tensor:
        """As `label`, for regression."""
        return self.margin(parameters[:, None], x)[:, 0]


class Linear(Family):
    """w·x"""

    def parameter_count(self, dim: int) -> int:
        return dim

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return parameters @ x.mT


@dataclass(frozen=True)
class OwnFamily(Family):
    """A user's function of one row of parameters. Its prior is reached from the standard normal."""

    plugin: Plugin
    classes: int = 2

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
            return torch.stack([torch.atleast_1d(as_float64(one)).float() for one in drawn])
        except (TypeError, ValueError, RuntimeError) as error:
            raise replace(self.plugin, function=self.plugin.draw).refusal(
                "must draw one array of numbers, of the same shape each time. Join several parts "
                f"with np.append, and slice them in the function ({error})"
            ) from None

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        return self.as_given(drawn[:, None], dim).flatten(1)

    def as_given(self, parameters: Tensor, dim: int) -> Tensor:
        """A new tensor [batch, functions, ...] of what the user's function takes."""
        return self._from_prior(parameters, dim) if self.plugin.prior else parameters.clone()

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        found = self._called(parameters, x)
        if found.shape[2:] != x.shape[1:2]:
            raise self._wrong_shape(found, x, "one number a point")
        return found

    def labels(self, parameters: Tensor, x: Tensor) -> Tensor:
        """With over two classes, from a score for each class, or from the label itself."""
        if self.classes == 2:
            return super().labels(parameters, x)
        found = self._called(parameters, x)
        if found.shape[2:] == (x.shape[1], self.classes):
            return found.argmax(-1).float()
        wanted = f"{self.classes} scores a point, or its label from 0 to {self.classes - 1}"
        if found.shape[2:] != x.shape[1:2]:
            raise self._wrong_shape(found, x, wanted)
        if len(strays := found[Classes(self.classes).strays(found)]):
            raise self.plugin.refusal(f"gives {strays[0]:g}: it must give {wanted}")
        return found

    def _wrong_shape(self, found: Tensor, x: Tensor, wanted: str) -> InputError:
        return self.plugin.refusal(
            f"gives shape {list(found.shape[2:])} for x of shape {list(x.shape[1:])}: "
            f"it must give {wanted}"
        )

    def _called(self, parameters: Tensor, x: Tensor) -> Tensor:
        """[batch, functions], and then whatever shape the user's function gives. It gets a copy of
        x, which other families label too."""
        function = self.plugin.function
        with users_code(function):
            given = self.as_given(parameters, x.shape[-1])
            if self.plugin.prior is None:  # never sampled in bulk, so it may be any Python
                rows = zip(given, x, strict=True)
                each = [self._of_drawn(one, points) for some, points in rows for one in some]
                found = torch.stack(each).unflatten(0, parameters.shape[:2])
            else:
                found = torch.vmap(torch.vmap(function, (0, None)))(given, x.clone())
        if found.isnan().any():
            raise self.plugin.refusal("gives NaN")
        return found.to(torch.float32, copy=True)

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
        chances = torch.special.ndtr(normal.double()).clamp(1e-12, 1 - 1e-12)
        try:
            return prior.icdf(chances.view(*normal.shape[:2], *prior.batch_shape)).float()
        except NotImplementedError:
            raise self.plugin.refusal(f"has a prior with no icdf: {prior}") from None


def distinct_names(long_names: Mapping[str, str], written: tuple[str, ...]) -> tuple[str, ...]:
    """Short names, from either name in any case. `long_names` has those that are built in."""
    known = {one.casefold(): short for short, long in long_names.items() for one in (short, long)}
    names: list[str] = []
    for one in written:
        name = known.get(one.casefold()) or registry.own_name(FAMILY, one)
        if not (name := name or known.get(one.casefold().replace("_", "-"))):
            raise unknown(
                "family", one, [*long_names, *long_names.values(), *registry.names(FAMILY)]
            )
        if name in names:
            raise InputError(f"{name} is listed twice")
        names.append(name)
    return tuple(names)


def has_prior(name: str, code: Mapping[str, str]) -> bool:
    """`code` is a record of plug-ins, so that a stored study can tell without them."""
    return f"{FAMILY} {name}" not in code or f"prior {name}" in code
