"""The settings and the sampler of regression."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache, partial
from itertools import permutations
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Neutral, Settings
from icl_lab.core.prompts import Points, concatenate
from icl_lab.core.spaces import Reals, Signs
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.registry import is_stored
from icl_lab.points.family import Family
from icl_lab.points.family_task import FamilyTask, labels_of_chosen_family, of_chosen_family
from icl_lab.points.inputs import RandomSigns, Skewed
from icl_lab.points.switches import SwitchingPoints
from icl_lab.tasks.regression.boolean import Boolean
from icl_lab.tasks.regression.families import FAMILIES, Linear, RegressionNames

MAX_PARAMETERS, MAX_POOL_NUMBERS = 10**6, 10**8
OUTLIER = 1.0  # each coordinate of an outlier, and its label


class Ramp(Settings):
    """A curriculum in which a size rises in steps."""

    start: int = Field(ge=1, description="The value at the first step.")
    by: int = Field(1, ge=1, description="How much it rises at a time, up to its full value.")
    every: int = Field(ge=1, description="Steps between rises.")

    def at(self, step: int, end: int) -> int:
        return min(self.start + self.by * ((step - 1) // self.every), end)

    def steps_to(self, end: int) -> int:
        """Return the number of steps before it has reached `end`."""
        return -(-(end - self.start) // self.by) * self.every


class RegressionData(FamilyTask):
    """The keys of regression, and the sampling of its training prompts. `RegressionTask` adds the
    tests and references."""

    family_registry, linear_family = FAMILIES, Linear

    families: RegressionNames = Field(
        ("linear",),
        min_length=1,
        description="Any of linear, sparse, sign, quadratic, relu, tree, sparse-parity and "
        "sparse-conjunction, or your own.",
    )
    regime: Annotated[Literal["vanilla", "blended", "switching"], Neutral("vanilla")] = Field(
        "vanilla",
        description="`vanilla`: one function a prompt. `blended`: one function of each family, "
        "and a family drawn for each point. `switching`: a second function takes over from the "
        "first, in tests too.",
    )
    scale: float = Field(1.0, ge=1e-6, le=1e6, description="Multiplies every function.")
    noise: float = Field(
        0.0, ge=0, le=1e6, description="The standard deviation of noise on the context's labels."
    )
    renormalise: bool = Field(
        False, description="With `noise` only. Shrinks the labels to the variance they had without."
    )
    noise_levels: Annotated[tuple[Annotated[float, Field(ge=0, le=1e6)], ...], Neutral(())] = Field(
        (),
        description="In place of `noise`: each function has one of these, with equal odds.",
    )
    outliers: Annotated[float, Neutral(0.0)] = Field(
        0.0,
        ge=0,
        lt=1,
        description="The probability that an example is replaced by x = (1, ..., 1) and y = 1, "
        "which says nothing of the function. Queries never are.",
    )
    skew_each_prompt: Annotated[bool, Neutral(False)] = Field(
        False, description="With `inputs: skewed` only. Each prompt has its own random axes."
    )
    sparsity: int = Field(
        3,
        ge=1,
        description="The three `sparse` families only. How many coordinates a function reads.",
    )
    hidden: int = Field(100, ge=1, description="`relu` only. The number of hidden units.")
    depth: int = Field(4, ge=1, le=16, description="`tree` only. The depth of the tree.")
    pool: int | None = Field(
        None,
        ge=1,
        description="Train on only so many functions of each family. They are the same for every "
        "seed, and a smaller pool is the start of a larger one.",
    )
    examples: int | None = Field(None, ge=1, le=2**62, description="Train on only so many prompts.")
    dim_ramp: Ramp | None = Field(None, description="A curriculum: later coordinates start at 0.")
    points_ramp: Ramp | None = Field(None, description="A curriculum: prompts start shorter.")

    _start: Mapping[str, int] = {}  # see `start_after`

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        dim = values.get("dim", 5)
        defaults = {"dim": dim, "points": 2 * dim + 1 if isinstance(dim, int) and dim > 0 else 11}
        names = values.get("families")
        if isinstance(names, list | tuple) and all(map(_is_boolean, names)):
            defaults["inputs"] = "signs"
        return defaults

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for key, ramp, end in (
            ("dim", self.dim_ramp, self.dim),
            ("points", self.points_ramp, self.points),
        ):
            if ramp and ramp.start > end:
                raise InputError(f"{key}_ramp starts at {ramp.start}, and {key} is {end}")
        if self.noise and self.noise_levels:
            raise InputError("give noise or noise_levels, not both")
        if self.outliers and isinstance(self.input_distribution, RandomSigns):
            raise InputError("with inputs of ±1, an outlier could not be told from an example")
        if self.outliers and self.examples:
            raise InputError("outliers are drawn afresh at each step, so they take no `examples`")
        for name in () if is_stored() else self.families:
            self.check_family(name)
        return self

    def check_family(self, name: str) -> None:
        if "sparsity" in family_options([name]) and self.sparsity > self.dim:
            raise InputError(f"sparsity is {self.sparsity}, and dim is {self.dim}")
        if FAMILIES[name].has_sign_labels and (self.scale != 1 or self.renormalise):
            raise InputError(f"the labels of {name} are ±1, so it takes no scale or renormalise")
        count = self.family(name).parameter_count(self.dim)
        if count > MAX_PARAMETERS:
            raise InputError(f"a function of {name} would have over {MAX_PARAMETERS:,} parameters")
        if count * (self.pool or 0) > MAX_POOL_NUMBERS:
            raise InputError(f"this pool would hold over {MAX_POOL_NUMBERS:,} numbers")

    def unused(self) -> set[str]:
        keys = super().unused() | family_options(FAMILIES.built_ins) - family_options(self.families)
        if not isinstance(self.input_distribution, Skewed):
            keys.add("skew_each_prompt")
        return keys if self.noise else keys | {"renormalise"}

    @property
    def label(self) -> str:
        inputs = [self.inputs] if self.inputs != "normal" else []
        pool = [f"pool{self.pool}"] if self.pool else []
        regime = [self.regime] if self.regime != "vanilla" else []
        return "-".join([*self.families, f"{self.dim}d", *inputs, *pool, *regime])

    @property
    def x_space(self) -> Reals:
        return Reals(dim=self.dim)

    @property
    def y_space(self) -> Reals:
        are_signs = all(FAMILIES[name].has_sign_labels for name in self.families)
        return Signs() if are_signs else Reals()

    def family(self, name: str, active_dim: int | None = None) -> Family:
        cls, keys = FAMILIES[name], vars(self) | {"active_dim": active_dim or self.dim}
        options = {field.name: keys[field.name] for field in fields(cls) if field.name in keys}
        return self.within_cap(cls(**options))

    def at_angle(self, degrees: float) -> Self:
        """Return this task with new linear functions at one angle to the axis, even if it has a
        pool."""
        return super().at_angle(degrees).model_copy(update={"pool": None})

    def mean_square(self, name: str) -> float:
        """Return the mean square of a family's clean labels, over all its functions. Errors are
        given in that unit."""
        family, stream = self.family(name), Stream(SHARED_SEED, "mean square")
        if (exact := family.mean_square(self.dim, self.input_distribution)) is not None:
            return self.scale**2 * exact
        functions = family.draw(2000, self.dim, stream)
        values = family.value(functions, self.on_own_axes(self.draw_x(stream, 2000, 20), stream))
        return self.scale**2 * max(float(values.square().mean()), 1e-12)

    def shrinkage(self, name: str) -> float:
        """Return the factor by which `renormalise` scales a family's labels."""
        return (1 + self.noise**2 / self.mean_square(name)) ** -0.5 if self.renormalise else 1

    def on_own_axes(self, x: Tensor, stream: Stream) -> Tensor:
        """Return x [batch, points, dim], with each prompt rotated at random if `skew_each_prompt`
        asks for that."""
        if not self.skew_each_prompt or not isinstance(self.input_distribution, Skewed):
            return x
        q, r = torch.linalg.qr(stream.normal(len(x), self.dim, self.dim))
        signs = r.diagonal(dim1=1, dim2=2).sign()[:, None]  # these make the rotation uniform
        return x @ (q * signs)

    def draw_outliers(self, count: int, points: int, stream: Stream) -> Tensor:
        """Return which examples are outliers, as [count, points]."""
        # Points first, so that a longer context starts with the outliers of a shorter one.
        return self.outliers > stream.uniform(points, count).T

    def with_outliers(self, prompts: Points, stream: Stream) -> Points:
        if not self.outliers:
            return prompts
        count, points = prompts.y.shape
        return outliers_at(self.draw_outliers(count, points, stream), prompts)

    def pool_of(self, name: str) -> Tensor:
        assert self.pool
        return _pool(self.family(name), name, self.dim, self.pool)

    def labelled(
        self, name: str, x: Tensor, stream: Stream, active_dim: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Label each row of `x` by a new function. Return the labels as shown, the clean labels and
        the functions' parameters."""
        family = self.family(name, active_dim)
        if self.pool:
            functions = self.pool_of(name)[stream.integers(self.pool, len(x))]
        else:
            functions = family.draw(len(x), self.dim, stream)
        clean, shrinkage = self.scale * family.value(functions, x), self.shrinkage(name)
        noise: float | Tensor = self.noise
        if self.noise_levels:
            noise = torch.tensor(self.noise_levels)[
                stream.integers(len(self.noise_levels), len(x), 1)
            ]
        shown = shrinkage * (clean + noise * stream.normal(*clean.shape))
        parameters = family.true_parameters(functions, self.dim)
        if issubclass(FAMILIES[name], Linear):  # the scale is then part of w
            parameters = shrinkage * self.scale * parameters
        return shown, shrinkage * clean, parameters

    def keys_for_child(self, keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        keys = super().keys_for_child(keys, given)
        for key, other in permutations(["noise", "noise_levels"]):
            if given.get(key):
                del keys[other]
        return keys

    def start_after(
        self, parent: Task, parent_start: Mapping[str, int], steps: int, seed: int
    ) -> dict[str, int]:
        """Return the steps gone by on each ramp that it shares with its parent, and the seed of the
        parent's fixed examples. A ramp stops counting at its end, so that it rises from there if
        the child has more points."""
        if not isinstance(parent, RegressionData):
            return {}
        start = {}
        for key, end in (("dim_ramp", parent.dim), ("points_ramp", parent.points)):
            ramp: Ramp | None = getattr(self, key)
            if ramp and ramp == getattr(parent, key):
                start[key] = min(parent_start.get(key, 0) + steps, ramp.steps_to(end))
        start = {key: gone_by for key, gone_by in start.items() if gone_by}
        if self.examples and parent.examples:
            start["examples_seed"] = parent_start.get("examples_seed", seed)
        return start

    def following(self, ancestors: Sequence[Task | None], start: Mapping[str, int]) -> Self:
        task = self.model_copy()
        task._start = start
        return task

    def _ramped(self, key: str, step: int, end: int) -> int:
        ramp: Ramp | None = getattr(self, key)
        return ramp.at(self._start.get(key, 0) + step, end) if ramp else end

    def batch(self, size: int, seed: int, step: int) -> Points:
        stream = Stream(seed, "train", step)
        dim = self._ramped("dim_ramp", step, self.dim)
        context = self._ramped("points_ramp", step, self.points) - 1
        # At the full length, so that a fixed example starts alike at every stage of a curriculum.
        draw = partial(self._drawn, context=context, queries=self.points - context, active_dim=dim)
        if self.examples:
            seed = self._start.get("examples_seed", seed)
            numbers = stream.integers(self.examples, size).tolist()
            prompts = concatenate([draw(1, Stream(seed, "example", number)) for number in numbers])
        else:
            prompts = draw(size, stream)
        return self.with_outliers(prompts.first_query(), stream)

    def sample(self, count: int, stream: Stream) -> Points:
        return self.sample_with(count, self.context_points, 1, stream)

    def sample_with(self, count: int, context: int, queries: int, stream: Stream) -> Points:
        """Draw training prompts with so many examples and queries."""
        return self.with_outliers(self._drawn(count, stream, context, queries, self.dim), stream)

    def _drawn(
        self, count: int, stream: Stream, context: int, queries: int, active_dim: int
    ) -> Points:
        """Draw prompts without outliers, whose x is zero past its first `active_dim` numbers."""
        x = self.on_own_axes(self.draw_x(stream, count, context + queries), stream)
        x[..., active_dim:] = 0

        def by_new_functions() -> Points:
            chosen = self.draw_families(count, context + queries, stream)
            by_family = [self.labelled(name, x, stream, active_dim) for name in self.families]
            *labels, parameters = zip(*by_family, strict=True)
            shown, clean = (labels_of_chosen_family(part, chosen) for part in labels)
            of_prompt = None if self.is_blend else of_chosen_family(parameters, chosen[:, 0])
            return Points.split(x, shown, clean, context, of_prompt)

        if self.regime != "switching":
            return by_new_functions()
        first, second = by_new_functions(), by_new_functions()
        return SwitchingPoints.joining(first, second, self.draw_switches(count, stream))


def family_options(names: Iterable[str]) -> set[str]:
    """Return the keys of the task that shape any of these families, such as `depth` for `tree`."""
    keys = {field.name for name in names for field in fields(FAMILIES[name])}
    return keys & RegressionData.model_fields.keys()


def _is_boolean(written: Any) -> bool:
    try:
        return issubclass(FAMILIES[FAMILIES.resolve(str(written))], Boolean)
    except InputError:  # which the key's own check reports
        return False


def outliers_at(is_outlier: Tensor, prompts: Points) -> Points:
    return replace(
        prompts,
        x=prompts.x.masked_fill(is_outlier[..., None], OUTLIER),
        y=prompts.y.masked_fill(is_outlier, OUTLIER),
        clean_y=prompts.clean_y.masked_fill(is_outlier, OUTLIER),
    )


@lru_cache(maxsize=8)
def _pool(family: Family, name: str, dim: int, size: int) -> Tensor:
    return family.draw(size, dim, Stream(SHARED_SEED, f"pool/{name}"))
