"""Suites of test prompts, and the references that a model is read against."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from torch import Tensor

from icl_lab.core.metrics import Metric, score_contexts
from icl_lab.core.prompts import Predictor, Prompts

# The Bayes predictor of the tested distribution; that of the training distribution; and the one
# training function that fits the context best.
CEILING, IDEAL, SELECTOR = THE_THREE = "ceiling", "ideal", "selector"


class ReferencePredictor(Predictor):
    """A predictor that needs no training. Making one does no work, and needs no plug-in."""

    def exists(self, code: Mapping[str, str]) -> bool:
        """Whether it can know what it must, given the record of the plug-ins in use."""
        return True

    def check(self) -> None:
        """Refuse, before any work, a problem that is too large for it."""

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        """Refuse a user's prompt that it could not answer exactly."""

    def cost(self, points: int) -> float:
        """Of one context, roughly, as a network's floating-point operations."""
        return 1e6

    @property
    def is_costly(self) -> bool:
        """If so it takes only an analysis's `reference_contexts`, and else every context."""
        return False


@dataclass(frozen=True)
class SuiteSpec:
    """What an analysis asks a task for. The same spec gives every predictor the same prompts."""

    name: str  # of its random streams
    contexts: int
    queries: int
    families: tuple[str, ...] = ()  # in place of the run's own
    points: int | None = None  # in a context, in place of training's


@dataclass(frozen=True)
class Suite:
    """Test prompts of one distribution. Nothing is drawn until `batches` is called."""

    conditions: dict[str, Any]  # what tells it from the other suites, such as {"family": "LC"}
    batches: Callable[[], Iterator[Prompts]]
    metrics: tuple[Metric, ...]  # the main one first
    ceiling: ReferencePredictor | None = None
    has_null: bool = True  # whether validation scores the task's null on it too

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.conditions.values()))

    def has_ceiling(self, code: Mapping[str, str]) -> bool:
        return self.ceiling is not None and self.ceiling.exists(code)

    def score(self, predictor: Predictor) -> pd.DataFrame:
        return score_contexts(predictor, self.batches(), self.metrics)


@dataclass(frozen=True)
class Pairs:
    """Batches of donors and recipients: the same inputs, labelled by different functions."""

    conditions: dict[str, Any]
    batches: Iterator[tuple[Prompts, Prompts]]
