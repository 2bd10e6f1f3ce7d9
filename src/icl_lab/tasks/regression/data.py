"""The settings and the sampler of regression."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Settings
from icl_lab.core.prompts import Prompts
from icl_lab.core.spaces import Reals, Signs
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.plugins.registry import FAMILY, find, is_stored
from icl_lab.points.family import Family, OwnFamily
from icl_lab.points.family_task import FamilyTask, of_chosen_family
from icl_lab.points.inputs import BUILT_IN_INPUTS
from icl_lab.tasks.regression import families as built_in
from icl_lab.tasks.regression.families import LONG_NAMES, SIGN, RegressionNames

MAX_PARAMETERS, MAX_POOL_NUMBERS = 10**6, 10**8
OPTION_OF = {"sparse": "sparsity", "relu": "hidden", "tree": "depth"}
LINEAR_IN_W = ("linear", "sparse", "quadratic")  # so that the scale is part of w


class Ramp(Settings):
    start: int = Field(ge=1, description="The value at the first step.")
    by: int = Field(1, ge=1, description="How much it rises at a time, up to its full value.")
    every: int = Field(ge=1, description="Steps between rises.")

    def at(self, step: int, end: int) -> int:
        return min(self.start + self.by * ((step - 1) // self.every), end)


class RegressionData(FamilyTask):
    long_names = LONG_NAMES

    families: RegressionNames = Field(
        ("linear",),
        min_length=1,
        description="Any of linear, sparse, sign, quadratic, relu and tree, or your own. "
        "A prompt has one function.",
    )
    scale: float = Field(1.0, ge=1e-6, le=1e6, description="Multiplies every function.")
    noise: float = Field(
        0.0, ge=0, le=1e6, description="The standard deviation of noise on the context's labels."
    )
    renormalise: bool = Field(
        False, description="With `noise` only. Shrinks the labels to the variance they had without."
    )
    sparsity: int = Field(3, ge=1, description="`sparse` only. The weights that are not zero.")
    hidden: int = Field(100, ge=1, description="`relu` only. Its hidden units.")
    depth: int = Field(4, ge=1, le=16, description="`tree` only. Its depth.")
    pool: int | None = Field(
        None,
        ge=1,
        description="Train on only so many functions of each family. They are the same for every "
        "seed, and a smaller pool is the start of a larger one.",
    )
    examples: int | None = Field(None, ge=1, le=2**62, description="Train on only so many prompts.")
    dim_ramp: Ramp | None = Field(None, description="A curriculum: later coordinates start at 0.")
    points_ramp: Ramp | None = Field(None, description="A curriculum: prompts start shorter.")

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        dim = values.get("dim", 5)
        return {"dim": dim, "points": 2 * dim + 1 if isinstance(dim, int) and dim > 0 else 11}

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for key, ramp, end in (
            ("dim", self.dim_ramp, self.dim),
            ("points", self.points_ramp, self.points),
        ):
            if ramp and ramp.start > end:
                raise InputError(f"{key}_ramp starts at {ramp.start}, and {key} is {end}")
        for name in () if is_stored() else self.families:
            self.check_family(name)
        return self

    def check_family(self, name: str) -> None:
        if name == "sparse" and self.sparsity > self.dim:
            raise InputError(f"sparsity is {self.sparsity}, and dim is {self.dim}")
        if name == SIGN and (self.scale != 1 or self.renormalise):
            raise InputError("the labels of sign are ±1, so it takes no scale or renormalise")
        count = self.family(name).parameter_count(self.dim)
        if count > MAX_PARAMETERS:
            raise InputError(f"a function of {name} would have over {MAX_PARAMETERS:,} parameters")
        if count * (self.pool or 0) > MAX_POOL_NUMBERS:
            raise InputError(f"this pool would hold over {MAX_POOL_NUMBERS:,} numbers")

    def unused(self) -> set[str]:
        keys = {key for name, key in OPTION_OF.items() if name not in self.families}
        return keys if self.noise else keys | {"renormalise"}

    @property
    def label(self) -> str:
        inputs = [self.inputs] if self.inputs != "normal" else []
        pool = [f"pool{self.pool}"] if self.pool else []
        return "-".join([*self.families, f"{self.dim}d", *inputs, *pool])

    @property
    def x_space(self) -> Reals:
        return Reals()

    @property
    def y_space(self) -> Reals:
        return Signs() if self.families == (SIGN,) else Reals()

    def family(self, name: str, active_dim: int | None = None) -> Family:
        known = {
            "linear": built_in.LINEAR,
            "sparse": built_in.Sparse(self.sparsity, active_dim or self.dim),
            SIGN: built_in.SIGNS,
            "quadratic": built_in.SQUARES,
            "relu": built_in.ReluNetwork(self.hidden),
            "tree": built_in.Tree(self.depth),
        }
        return known[name] if name in known else OwnFamily(find(FAMILY, name))

    def mean_square(self, name: str) -> float:
        """Of a family's clean labels, over all its functions. Errors are divided by it."""
        # Each closed form rests on the mean square of x alone, but for quadratic's.
        known_inputs = ("normal",) if name == "quadratic" else BUILT_IN_INPUTS
        if name in (SIGN, "tree"):
            return self.scale**2
        if name in LONG_NAMES and self.inputs in known_inputs:
            return self.scale**2 * (min(self.sparsity, self.dim) if name == "sparse" else self.dim)
        family, stream = self.family(name), Stream(SHARED_SEED, "mean square")
        values = family.value(family.draw(2000, self.dim, stream), self.draw_x(stream, 2000, 20))
        return self.scale**2 * max(float(values.square().mean()), 1e-12)

    def shrinkage(self, name: str) -> float:
        return (1 + self.noise**2 / self.mean_square(name)) ** -0.5 if self.renormalise else 1

    def pool_of(self, name: str) -> Tensor:
        assert self.pool
        return _pool(self.family(name), name, self.dim, self.pool)

    def labelled(
        self, name: str, x: Tensor, stream: Stream, active_dim: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The shown and the clean labels of `x`, by a new function a row, and its parameters."""
        family = self.family(name, active_dim)
        if self.pool:
            functions = self.pool_of(name)[stream.integers(self.pool, len(x))]
        else:
            functions = family.draw(len(x), self.dim, stream)
        clean, shrinkage = self.scale * family.value(functions, x), self.shrinkage(name)
        shown = shrinkage * (clean + self.noise * stream.normal(*clean.shape))
        parameters = family.true_parameters(functions, self.dim)
        if name in LINEAR_IN_W:
            parameters = shrinkage * self.scale * parameters
        return shown, shrinkage * clean, parameters

    def batch(self, size: int, seed: int, step: int) -> Prompts:
        stream = Stream(seed, "train", step)
        dim = self.dim_ramp.at(step, self.dim) if self.dim_ramp else self.dim
        points = self.points_ramp.at(step, self.points) if self.points_ramp else self.points
        if self.examples:
            numbers = stream.integers(self.examples, size).tolist()
            rows = [self._drawn(1, Stream(seed, "example", number), dim) for number in numbers]
            x, shown, clean, parameters = map(torch.cat, zip(*rows, strict=True))
        else:
            x, shown, clean, parameters = self._drawn(size, stream, dim)
        return Prompts.split(x, shown, clean, points - 1, parameters).first_query()

    def sample(self, count: int, stream: Stream) -> Prompts:
        x, shown, clean, parameters = self._drawn(count, stream, self.dim)
        return Prompts.split(x, shown, clean, self.context_points, parameters)

    def _drawn(self, count: int, stream: Stream, active_dim: int) -> tuple[Tensor, ...]:
        """x, the shown and the clean labels, and the parameters, at the full length."""
        x = self.draw_x(stream, count, self.points)
        x[..., active_dim:] = 0
        chosen = stream.categorical(self.shares.expand(count, -1), 1)[:, 0]
        by_family = [self.labelled(name, x, stream, active_dim) for name in self.families]
        return x, *(of_chosen_family(part, chosen) for part in zip(*by_family, strict=True))


@lru_cache(maxsize=8)
def _pool(family: Family, name: str, dim: int, size: int) -> Tensor:
    return family.draw(size, dim, Stream(SHARED_SEED, f"pool/{name}"))
