"""A task whose functions come from named families, on inputs of a named distribution."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import AfterValidator, Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from icl_lab.config.settings import Neutral, raw_choice
from icl_lab.core.capabilities import AdaptsToRun, HasLineage
from icl_lab.core.streams import Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.discovery import classes_in
from icl_lab.plugins.registry import FAMILY, Registry
from icl_lab.points.caps import WHOLE_SPHERE, Cap, Capped
from icl_lab.points.family import Family
from icl_lab.points.inputs import INPUT_DISTRIBUTIONS, Inputs, InputsName
from icl_lab.points.plugin_family import PluginFamily
from icl_lab.points.task import PointTask


class FamilyTask(PointTask, HasLineage, AdaptsToRun):
    """A task that draws each prompt's function from one of its `families`. An analysis may test it
    on other families of its registry."""

    family_registry: ClassVar[Registry[Family]]
    linear_family: ClassVar[type[Family]]  # the one that `cap` limits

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
    cap: Annotated[Cap, Neutral(WHOLE_SPHERE)] = Field(
        WHOLE_SPHERE,
        description="`linear` and LC only. w points within so many degrees of the first axis, or "
        "between two such angles. Its length is as without a cap.",
    )
    regime: str  # `vanilla`, `blended`, `switching`, or one of a task's own
    blend_concentration: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description="`blended` only. Each prompt draws its family shares from a Dirichlet of "
        "this concentration: near 0 is vanilla, large is literal blending, as is `null`.",
    )
    switch_at: int | None = Field(
        None,
        ge=1,
        description="`switching` only. The examples that the first function labels. With `null`, "
        "each prompt draws that number uniformly, from 1 to the whole context.",
    )

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and len(self.weights) != len(self.families):
            raise InputError(f"{len(self.weights)} weights for {len(self.families)} families")
        return self

    @model_validator(mode="after")
    def _check_cap_and_switch(self) -> Self:
        if self.cap != WHOLE_SPHERE:
            self.check_has_angles("cap")
        if self.regime == "switching" and (place := self.switch_at or 1) > self.context_points:
            raise InputError(
                f"a switch after {place} examples needs more than {place} points, "
                f"and points is {self.points}"
            )
        return self

    def check_has_angles(self, wanted_by: str) -> None:
        """Refuse a task whose linear functions have no one angle to an axis."""
        if self.dim < 2:
            raise InputError(f"{wanted_by} needs a dim of 2 or more, so that w has an angle")

    def unused(self) -> set[str]:
        is_used = {
            "cap": any(self.family_registry[name] is self.linear_family for name in self.families),
            "blend_concentration": self.regime == "blended",
            "switch_at": self.regime == "switching",
        }
        return {key for key, used in is_used.items() if not used}

    @classmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        """Refuse the keys that mix families, since a test takes one family at a time."""
        if raw_choice(given, "regime") == "blended":
            raise InputError(
                "a blended prompt has no one function to be tested against. For `functions`, "
                "the analyses mixture and ideal_gap take such prompts"
            )
        for key in sorted({"weights", "blend_concentration"} & given.keys()):
            raise InputError(f"{key} would have no effect: each family is tested apart")
        return dict(given)

    def keys_for_child(self, keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Drop the weights if the child has another number of families."""
        families = given.get("families", self.families)
        if (len(families) if isinstance(families, list | tuple) else 1) != len(self.families):
            del keys["weights"]
        return keys

    @property
    def shares(self) -> Tensor:
        """Each family's probability, [families]."""
        weights = torch.tensor(self.weights or [1.0] * len(self.families), dtype=torch.float64)
        return weights / weights.sum()

    @property
    def input_distribution(self) -> Inputs:
        return INPUT_DISTRIBUTIONS[self.inputs]()

    def draw_x(self, stream: Stream, *shape: int) -> Tensor:
        """Draw independent points, [*shape, dim]."""
        return self.input_distribution.draw(stream, *shape, self.dim)

    @abstractmethod
    def family(self, name: str) -> Family:
        """Return the family of a resolved name, as this task's keys shape it."""

    def within_cap(self, family: Family) -> Family:
        """Return `family` as `cap` limits it, which for most families is not at all."""
        is_limited = self.cap != WHOLE_SPHERE and type(family) is self.linear_family
        return Capped(family, self.cap) if is_limited else family

    def at_angle(self, degrees: float) -> Self:
        """Return this task with linear functions alone, whose w is at one angle to the axis."""
        alone = {"families": (self.linear_family.name,), "weights": ()}
        return self.model_copy(update=alone | {"cap": (degrees, degrees)})

    @property
    def is_blend(self) -> bool:
        """Whether several functions label a prompt's points, in no order."""
        return self.regime == "blended" and len(self.families) > 1

    def with_one_function(self) -> Self:
        """Return this task with one function in each prompt."""
        return self.model_copy(update={"regime": "vanilla"})

    def draw_families(self, count: int, points: int, stream: Stream) -> Tensor:
        """Choose the family that labels each point. Returns indices, [count, points]."""
        shares = self.shares.expand(count, -1)
        if self.regime != "blended":
            return stream.categorical(shares, 1).expand(-1, points)
        if self.blend_concentration is not None:
            # Scaled so that equal weights give Dirichlet(c, ..., c), and the weights are the mean.
            concentration = self.blend_concentration * len(self.families) * self.shares
            shares = stream.dirichlet(concentration, count)
        return stream.categorical(shares, points)

    @property
    def switch_places(self) -> range:
        """The equally likely numbers of examples before a switch."""
        return range(self.switch_at or 1, (self.switch_at or self.context_points) + 1)

    def draw_switches(self, count: int, stream: Stream) -> Tensor:
        """Choose one of `switch_places` for each prompt. Returns [count]."""
        places = self.switch_places
        return places.start + (stream.uniform(count) * len(places)).long().clamp_max(
            len(places) - 1
        )

    def check(self) -> None:
        self.input_distribution.check(self.dim)
        for family in map(self.family, self.families):
            family.check(self.input_distribution, self.dim, self.y_space.is_discrete)

    def tested_families(self, listed: tuple[str, ...]) -> tuple[str, ...]:
        """Return the families that an analysis has `listed`, or this task's own if it has none."""
        return listed_families(self, listed) or self.families


def listed_families(task: Task, listed: tuple[str, ...]) -> tuple[str, ...]:
    """Return the families that an analysis lists, in their usual spelling. Raise InputError for
    one that `task` lacks."""
    if isinstance(task, FamilyTask):
        return _distinct(tuple(map(task.family_registry.canonical, listed)))
    if listed:
        raise InputError(f"{task.kind} has no families")
    return ()


def try_other_families(task: Task, listed: tuple[str, ...]) -> None:
    """Check those of an analysis's families that `task` does not train on, as the task checks its
    own."""
    if isinstance(task, FamilyTask):
        others = tuple(name for name in listed_families(task, listed) if name not in task.families)
        task.model_copy(update={"families": others}).check()


def families_in(*modules: str) -> Registry[Family]:
    """Return the registry of the families that these modules define, and of users'."""
    return Registry(FAMILY, lambda: classes_in(Family, *modules), PluginFamily)


def names_from(registry: Registry[Family]) -> AfterValidator:
    """Mark a key that lists families, each once: `Annotated[tuple[str, ...], names_from(...)]`."""
    return AfterValidator(lambda written: _distinct(tuple(map(registry.resolve, written))))


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    folded = [name.casefold() for name in names]
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise InputError(f"{name} is listed twice")
    return names


def labels_of_chosen_family(labels: Sequence[Tensor], chosen: Tensor) -> Tensor:
    """Take each point's label from its `chosen` family [batch, points], given every family's labels
    [batch, points]."""
    if len(labels) == 1:
        return labels[0]
    return torch.stack(list(labels), -1).take_along_dim(chosen[..., None], -1)[..., 0]


def of_chosen_family(parameters: Sequence[Tensor], chosen: Tensor) -> Tensor:
    """Take each row from the parameters [batch, count] of its `chosen` family [batch], padded with
    NaN."""
    if len(parameters) == 1:
        return parameters[0]
    most = max(of_family.shape[1] for of_family in parameters)
    padded = [
        F.pad(of_family, (0, most - of_family.shape[1]), value=torch.nan)
        for of_family in parameters
    ]
    return torch.stack(padded, 1).take_along_dim(chosen[:, None, None], 1)[:, 0]
