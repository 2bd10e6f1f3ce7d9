"""The `data` section of a run file, for regression."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.config.settings import Settings
from icl_lab.data.families import FAMILIES, Family
from icl_lab.data.points import PointData
from icl_lab.data.prompts import Prompts
from icl_lab.data.regression import families as built_in
from icl_lab.data.regression.families import LONG_NAMES, SIGN, RegressionNames
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.plugins.registry import is_stored

MAX_PARAMETERS, MAX_POOL_NUMBERS = 10**6, 10**8
OPTION_OF = {"sparse": "sparsity", "relu": "hidden", "tree": "depth"}


class Ramp(Settings):
    start: int = Field(ge=1, description="The value at the first step.")
    by: int = Field(1, ge=1, description="How much it rises at a time, up to its full value.")
    every: int = Field(ge=1, description="Steps between rises.")

    def at(self, step: int, end: int) -> int:
        return min(self.start + self.by * ((step - 1) // self.every), end)


class RegressionData(PointData):
    kind: Literal["regression"] = "regression"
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

    def options_of(self, names: tuple[str, ...]) -> dict[str, int]:
        """The keys that shape these families, which its identity lacks if they are not its own."""
        return {key: getattr(self, key) for name, key in OPTION_OF.items() if name in names}

    def own_families(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name not in LONG_NAMES]

    @property
    def label(self) -> str:
        return "-".join([*self.families, f"{self.dim}d", *[f"pool{self.pool}"] * bool(self.pool)])

    @property
    def is_signs(self) -> bool:
        """A model then gives a logit, and has the logistic loss."""
        return self.families == (SIGN,)

    def without_schedule(self) -> Self:
        """Less the keys that only say how training goes through the distribution."""
        return self.model_copy(update=dict.fromkeys(["examples", "dim_ramp", "points_ramp"]))

    def family(self, name: str, active_dim: int | None = None) -> Family:
        known = {
            "linear": FAMILIES["LC"],
            "sparse": built_in.Sparse(self.sparsity, active_dim or self.dim),
            SIGN: built_in.SIGNS,
            "quadratic": built_in.SQUARES,
            "relu": built_in.ReluNetwork(self.hidden),
            "tree": built_in.Tree(self.depth),
        }
        return known[name] if name in known else FAMILIES[name]

    def mean_square(self, name: str) -> float:
        """Of a family's clean labels, over all its functions. Errors are divided by it."""
        exact = {"sparse": min(self.sparsity, self.dim), SIGN: 1, "tree": 1}.get(name, self.dim)
        if name in LONG_NAMES:
            return self.scale**2 * exact
        family, stream = self.family(name), Stream(SHARED_SEED, "mean square")
        values = family.value(
            family.draw(2000, self.dim, stream), stream.normal(2000, 20, self.dim)
        )
        return self.scale**2 * max(float(values.square().mean()), 1e-12)

    def shrinkage(self, name: str) -> float:
        return (1 + self.noise**2 / self.mean_square(name)) ** -0.5 if self.renormalise else 1

    def pool_of(self, name: str) -> Tensor:
        assert self.pool
        return _pool(self.family(name), name, self.dim, self.pool)

    def labelled(
        self, name: str, x: Tensor, stream: Stream, active_dim: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The clean and the shown labels of `x`, by a new function for each row."""
        family = self.family(name, active_dim)
        if self.pool:
            functions = self.pool_of(name)[stream.integers(self.pool, len(x))]
        else:
            functions = family.draw(len(x), self.dim, stream)
        clean, shrinkage = self.scale * family.value(functions, x), self.shrinkage(name)
        return shrinkage * clean, shrinkage * (clean + self.noise * stream.normal(*clean.shape))

    def batch(self, size: int, seed: int, step: int) -> Prompts:
        stream = Stream(seed, "train", step)
        dim = self.dim_ramp.at(step, self.dim) if self.dim_ramp else self.dim
        points = self.points_ramp.at(step, self.points) if self.points_ramp else self.points
        if not self.examples:
            return _prompts(*self._drawn(size, stream, dim), points)
        streams = [Stream(seed, "example", int(n)) for n in stream.integers(self.examples, size)]
        rows = zip(*(self._drawn(1, one, dim) for one in streams), strict=True)
        x, clean, shown = map(torch.cat, rows)
        return _prompts(x, clean, shown, points)

    def sample(self, count: int, stream: Stream) -> Prompts:
        return _prompts(*self._drawn(count, stream, self.dim), self.points)

    def _drawn(self, count: int, stream: Stream, active_dim: int) -> tuple[Tensor, Tensor, Tensor]:
        x = stream.normal(count, self.points, self.dim)
        x[..., active_dim:] = 0
        chosen = stream.categorical(self.shares.expand(count, -1), 1)[None, ..., None]
        labels = [torch.stack(self.labelled(name, x, stream, active_dim)) for name in self.families]
        clean, shown = torch.stack(labels, -1).take_along_dim(chosen, -1)[..., 0]
        return x, clean, shown


def _prompts(x: Tensor, clean: Tensor, shown: Tensor, points: int) -> Prompts:
    context, query = slice(points - 1), slice(points - 1, points)
    return Prompts(
        x[:, context], shown[:, context], clean[:, context], x[:, query], clean[:, query]
    )


@lru_cache(maxsize=8)
def _pool(family: Family, name: str, dim: int, size: int) -> Tensor:
    return family.draw(size, dim, Stream(SHARED_SEED, f"pool/{name}"))
