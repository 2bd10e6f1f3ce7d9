"""Test prompts for regression, from the training distribution or a shift of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import torch
from pydantic import AfterValidator
from torch import Tensor

from icl_lab.data.points import TEST_BATCH
from icl_lab.data.prompts import Prompts
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError, unknown

PLAIN = ("none", "new_tasks", "orthant", "opposite", "orthogonal", "repeated", "subspace", "skewed")
SIZED = ("scale_x", "scale_w", "noise")


@dataclass(frozen=True)
class Shift:
    kind: str
    size: float = 1

    @classmethod
    def named(cls, name: str) -> "Shift":
        kind, equals, size = name.partition("=")
        if kind not in (SIZED if equals else PLAIN):
            raise unknown("shift", name, [*PLAIN, *(f"{one}=2" for one in SIZED)])
        try:
            value = float(Fraction(size) if "/" in size else size or 1)
        except (ValueError, ZeroDivisionError):
            value = 0
        if not 1e-3 <= value <= 1e3:
            raise InputError(f"{name}: expected a number from 0.001 to 1,000")
        return cls(kind, value)

    def distribution(self, data: RegressionData, family: str) -> RegressionData:
        """Of the functions and their labels. A shift of the inputs leaves it as it is."""
        changes: dict[str, dict[str, Any]] = {
            "new_tasks": {"pool": None},
            "scale_w": {"scale": data.scale * self.size},
            "noise": {"noise": self.size, "renormalise": True},
        }
        pool = data.pool if family in data.families else None
        alone = {"families": (family,), "weights": (), "pool": pool}
        return data.model_copy(update=alone | changes.get(self.kind, {}))

    def allows(self, length: int, dim: int) -> bool:
        return {"orthogonal": length < dim, "repeated": length > 0}.get(self.kind, True)

    def inputs(self, x: Tensor, queries: Tensor, stream: Stream) -> tuple[Tensor, Tensor]:
        """From standard normal ones."""
        batch, length, dim = x.shape
        match self.kind:
            case "orthant" | "opposite":
                signs = stream.normal(batch, 1, dim).sign()
                return (
                    x.abs() * signs,
                    queries if self.kind == "orthant" else -queries.abs() * signs,
                )
            case "orthogonal":
                basis = torch.linalg.qr(x.mT).Q
                rest = queries - queries @ basis @ basis.mT
                return x, rest * (queries.norm(dim=-1) / rest.norm(dim=-1))[..., None]
            case "repeated":
                return x, x.take_along_dim(stream.integers(length, *queries.shape[:2], 1), 1)
            case "subspace" | "skewed":
                ranks = torch.arange(1.0, dim + 1)
                spreads = (
                    1 / ranks if self.kind == "skewed" else (ranks <= max(1, dim // 2)).float()
                )
                spreads *= (dim / spreads.square().sum()) ** 0.5  # x keeps its mean square length
                axes = torch.linalg.qr(stream.normal(batch, dim, dim)).Q
                stretch = axes * spreads @ axes.mT
                return x @ stretch, queries @ stretch
            case "scale_x":
                return self.size * x, self.size * queries
        return x, queries

    def prompts(
        self, name: str, data: RegressionData, family: str, length: int, contexts: int, queries: int
    ) -> Iterator[Prompts]:
        """Every shift and length starts from the same functions and inputs."""
        tested = self.distribution(data, family)
        for step, start in enumerate(range(0, contexts, TEST_BATCH)):
            of_x, of_queries, of_shift, of_labels = (
                Stream(SHARED_SEED, f"{name}/{family}/{part}", step)
                for part in ("x", "queries", "shift", "labels")
            )
            x = of_x.normal(length, TEST_BATCH, data.dim).transpose(0, 1)
            x, asked = self.inputs(x, of_queries.normal(TEST_BATCH, queries, data.dim), of_shift)
            clean, shown = tested.labelled(family, torch.cat([x, asked], 1), of_labels)
            whole = Prompts(x, shown[:, :length], clean[:, :length], asked, clean[:, length:])
            yield whole.rows(slice(contexts - start))


def _checked(names: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.casefold().replace(" ", "") for name in names))
    for name in names:
        Shift.named(name)
    return names


ShiftNames = Annotated[tuple[str, ...], AfterValidator(_checked)]
