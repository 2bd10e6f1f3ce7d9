"""Test prompts for regression, from the training distribution or a shift of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

import torch
from pydantic import AfterValidator
from torch import Tensor

from icl_lab.core.prompts import Points
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError, unknown
from icl_lab.points.inputs import stretches
from icl_lab.points.switches import SwitchingPoints
from icl_lab.points.task import TEST_BATCH, test_batches
from icl_lab.tasks.regression.data import OUTLIER, RegressionData, outliers_at

PLAIN = ("none", "new_tasks", "orthant", "opposite", "orthogonal", "repeated", "subspace", "skewed")
SIZED = ("scale_x", "scale_w", "noise")


@dataclass(frozen=True)
class Shift:
    """A change of the test distribution from that of training, such as `scale_x=2`."""

    kind: str
    size: float = 1

    @classmethod
    def named(cls, name: str) -> "Shift":
        kind, equals, size = name.partition("=")
        if kind not in (SIZED if equals else PLAIN):
            raise unknown("shift", name, [*PLAIN, *(f"{sized}=2" for sized in SIZED)])
        try:
            value = float(Fraction(size) if "/" in size else size or 1)
        except (ValueError, ZeroDivisionError):
            value = 0
        if not 1e-3 <= value <= 1e3:
            raise InputError(f"{name}: expected a number from 0.001 to 1,000")
        return cls(kind, value)

    def distribution(self, data: RegressionData, family: str) -> RegressionData:
        """Return the shifted distribution of the functions and their labels. A shift of the inputs
        leaves it as it is."""
        changes: dict[str, dict[str, Any]] = {
            "new_tasks": {"pool": None},
            "scale_w": {"scale": data.scale * self.size},
            "noise": {"noise": self.size, "noise_levels": (), "renormalise": True},
        }
        pool = data.pool if family in data.families else None
        regime = "vanilla" if data.regime == "blended" else data.regime
        alone = {"families": (family,), "weights": (), "pool": pool, "regime": regime}
        return data.model_copy(update=alone | changes.get(self.kind, {}))

    def allows(self, length: int, dim: int) -> bool:
        return {"orthogonal": length < dim, "repeated": length > 0}.get(self.kind, True)

    def inputs(
        self, x: Tensor, queries: Tensor, is_outlier: Tensor, stream: Stream
    ) -> tuple[Tensor, Tensor]:
        """Shift the inputs `x` and `queries` of the training distribution. `is_outlier` marks the
        examples that will be replaced."""
        batch, length, dim = x.shape
        match self.kind:
            case "orthant" | "opposite":
                signs = stream.normal(batch, 1, dim).sign()
                return (
                    x.abs() * signs,
                    queries if self.kind == "orthant" else -queries.abs() * signs,
                )
            case "orthogonal":
                # Outliers are all one point. Listing it twice would leave the basis to rounding.
                is_first_outlier = is_outlier & (is_outlier.cumsum(1) == 1)
                basis = torch.linalg.qr(x.masked_fill(is_first_outlier[..., None], OUTLIER).mT).Q
                rest = queries - queries @ basis @ basis.mT
                return x, rest * (queries.norm(dim=-1) / rest.norm(dim=-1))[..., None]
            case "repeated":
                picks = stream.integers(length, *queries.shape[:2])
                while (missed := is_outlier.gather(1, picks)).any():
                    picks = torch.where(missed, stream.integers(length, *picks.shape), picks)
                return x, x.take_along_dim(picks[..., None], 1)
            case "subspace" | "skewed":
                ranks = torch.arange(1.0, dim + 1)
                spreads = (
                    1 / ranks if self.kind == "skewed" else (ranks <= max(1, dim // 2)).float()
                )
                stretch = stretches(spreads, stream, batch)
                return x @ stretch, queries @ stretch
            case "scale_x":
                return self.size * x, self.size * queries
        return x, queries

    def prompts(
        self, spec: SuiteSpec, data: RegressionData, family: str, functions: str = "labels"
    ) -> Iterator[Points]:
        """Yield the test prompts. Every shift and length starts from the same inputs, and from the
        same functions unless `functions` names another stream."""
        tested = self.distribution(data, family)
        length = data.context_points if spec.points is None else spec.points
        for step, keep in test_batches(spec.contexts):
            of_x, of_queries, of_axes, of_shift, of_outliers, of_labels = (
                Stream(SHARED_SEED, f"{spec.name}/{family}/{part}", step)
                for part in ("x", "queries", "axes", "shift", "outliers", functions)
            )
            context = data.draw_x(of_x, length, TEST_BATCH).transpose(0, 1)
            queries = data.draw_x(of_queries, TEST_BATCH, spec.queries)
            x = data.on_own_axes(torch.cat([context, queries], 1), of_axes)
            is_outlier = data.draw_outliers(TEST_BATCH, length, of_outliers)
            if self.kind == "repeated":  # one example must be left to repeat
                is_outlier[:, -1] &= ~is_outlier.all(1)
            x = torch.cat(self.inputs(x[:, :length], x[:, length:], is_outlier, of_shift), 1)
            shown, clean, parameters = tested.labelled(family, x, of_labels)
            prompts = Points.split(x, shown, clean, length, parameters)
            if tested.regime == "switching":
                of_switches = Stream(SHARED_SEED, f"{spec.name}/{family}/switches", step)
                places = tested.draw_switches(TEST_BATCH, of_switches)
                shown, clean, parameters = tested.labelled(family, x, of_switches)
                second = Points.split(x, shown, clean, length, parameters)
                prompts = SwitchingPoints.joining(prompts, second, places)
            yield outliers_at(is_outlier, prompts).rows(keep)


NO_SHIFT = Shift("none")


def _checked(names: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.casefold().replace(" ", "") for name in names))
    for name in names:
        Shift.named(name)
    return names


ShiftNames = Annotated[tuple[str, ...], AfterValidator(_checked)]
