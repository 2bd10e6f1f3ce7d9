"""A task whose functions come from named families, on inputs of a named distribution."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.config.settings import Neutral
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.plugins.registry import FAMILY, INPUTS, code_of, find, reading_stored
from icl_lab.points import family_checks
from icl_lab.points.family import Family, OwnFamily, distinct_names
from icl_lab.points.inputs import BUILT_IN_INPUTS, InputsName, draw_inputs
from icl_lab.points.task import NOT_REPEATABLE, PointTask


class FamilyTask(PointTask):
    long_names: ClassVar[Mapping[str, str]]  # of its built-in families, by their short names

    families: tuple[str, ...]
    weights: tuple[Annotated[float, Field(gt=0, le=1e9)], ...] = Field(
        (), description="Each family's relative weight, in the same order. Empty means equal."
    )
    inputs: Annotated[InputsName, Neutral("normal")] = Field(
        "normal",
        description="The distribution of x: `normal`, `uniform` on ±√3, `signs` (±1), `skewed` "
        "(normal, with spreads of 1, 1/2, 1/3, ... along fixed random axes), or your own. "
        "The built-in ones have a mean square of 1.",
    )

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and len(self.weights) != len(self.families):
            raise InputError(f"{len(self.weights)} weights for {len(self.families)} families")
        return self

    def keys_for_child(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Weights are left behind if the child has another number of families."""
        keys, families = super().keys_for_child(given), given.get("families", self.families)
        if (len(families) if isinstance(families, list | tuple) else 1) != len(self.families):
            del keys["weights"]
        return keys

    @property
    def shares(self) -> Tensor:
        weights = torch.tensor(self.weights or [1.0] * len(self.families), dtype=torch.float64)
        return weights / weights.sum()

    def draw_x(self, stream: Stream, *shape: int) -> Tensor:
        """[*shape, dim]"""
        return draw_inputs(self.inputs, stream, *shape, self.dim)

    @property
    def own_families(self) -> list[str]:
        return [name for name in self.families if name not in self.long_names]

    def current_code(self) -> dict[str, str]:
        own_inputs = [] if self.inputs in BUILT_IN_INPUTS else [self.inputs]
        return code_of(FAMILY, self.own_families) | code_of(INPUTS, own_inputs)

    @abstractmethod
    def family(self, name: str) -> Family: ...

    def check_code(self, families: tuple[str, ...] = ()) -> None:
        if not self.current_code() and set(self.family_names(families)) <= set(self.long_names):
            return
        shape = family_checks.FUNCTIONS, family_checks.POINTS
        x, again = (self.draw_x(Stream(SHARED_SEED, "check/x"), *shape) for _ in range(2))
        if not torch.equal(x, again):
            raise find(INPUTS, self.inputs).refusal(NOT_REPEATABLE)
        first, second = (half.flatten(0, 1) for half in x.chunk(2))
        error = ((first.var(0) + second.var(0)) / len(first)).sqrt()
        if (
            self.inputs not in BUILT_IN_INPUTS
            and ((first - second).mean(0).abs() > 7 * error).any()
        ):
            raise find(INPUTS, self.inputs).refusal(
                "gives points in an order. They must be independent: one draw makes many prompts"
            )
        names = [name for name in self.family_names(families) if name not in self.families]
        for family in map(self.family, names if families else self.families):
            if isinstance(family, OwnFamily):
                family_checks.check_family(family, x, self.y_space.is_discrete)

    def family_names(self, written: tuple[str, ...]) -> tuple[str, ...]:
        with reading_stored():  # so that it takes no plug-in. `check_families` looks for those
            return distinct_names(self.long_names, written)

    def check_families(self, names: tuple[str, ...]) -> None:
        distinct_names(self.long_names, names)

    def tested_families(self, written: tuple[str, ...]) -> tuple[str, ...]:
        return self.family_names(written) or self.families


def of_chosen_family(parameters: Sequence[Tensor], chosen: Tensor) -> Tensor:
    """From each family's [batch, count], the rows of the `chosen` [batch], padded with NaN."""
    if len(parameters) == 1:
        return parameters[0]
    most = max(one.shape[1] for one in parameters)
    padded = [F.pad(one, (0, most - one.shape[1]), value=torch.nan) for one in parameters]
    return torch.stack(padded, 1).take_along_dim(chosen[:, None, None], 1)[:, 0]
