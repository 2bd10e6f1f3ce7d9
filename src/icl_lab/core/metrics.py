"""Metrics: what a score is called, the range that it lies in, its unit, and how to compute it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import UNSCORED, Predictor, Prompts, ask
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import ALPHA, POSITIVE, UNBOUNDED, UNIT, Bounds, Estimate

PERCENT = "%"
SAMPLER = "sampler_"  # starts the columns that hold a sampler's diagnostics
UNANSWERED = "share unanswered"  # a column of scores, in the batches that have such queries

Scores = dict[str, Tensor]  # each [batch]


@dataclass(frozen=True)
class Metric:
    """A kind of score, with its range and its unit. Confidence intervals are cut to `bounds`. With
    the unit "%", values are fractions, and are shown times 100."""

    name: str
    bounds: Bounds = UNBOUNDED
    unit: str = ""
    higher_is_better: bool = field(default=True, kw_only=True)
    decimals: int | None = field(default=None, kw_only=True)  # shown; else three significant digits
    spans_decades: bool = field(default=False, kw_only=True)  # so it is drawn on a log axis
    may_tie: bool = field(default=False, kw_only=True)  # two contexts may score the same
    is_per_seed: bool = field(default=False, kw_only=True)  # it is no mean over contexts
    # Computes each context's score, [batch], for a metric that one set of answers decides.
    score: Callable[[Prompts, Answers], Tensor] | None = field(
        default=None, kw_only=True, compare=False, repr=False
    )

    @classmethod
    def share(cls, name: str) -> "Metric":
        """Return a metric whose values are fractions from 0 to 1, shown in percent."""
        return cls(name, UNIT, PERCENT)

    @property
    def is_fraction(self) -> bool:
        return self.unit == PERCENT

    @property
    def scale(self) -> float:
        """What a value is multiplied by when it is shown."""
        return 100 if self.is_fraction else 1

    @property
    def label(self) -> str:
        words = self.name.replace("_", " ")
        return f"{words} ({self.unit})" if self.unit else words

    def difference(self, name: str) -> "Metric":
        """Return the metric, named `name`, of a difference between two values of this one."""
        span = self.bounds[1] - self.bounds[0]
        return Metric(name, (-span, span), self.unit, decimals=self.decimals, may_tie=self.may_tie)

    def mean(self, scores: pd.Series, alpha: float = ALPHA) -> Estimate:
        """Estimate the mean of one score a context, with its interval."""
        return intervals.mean(scores, self.bounds, alpha, may_tie=self.may_tie)


def accuracy(answers: Answers, targets: Tensor) -> Tensor:  # [batch]
    """Return each context's share of right answers."""
    return answers.credit(targets).sum(1) / targets.shape[1]


def _accuracy(prompts: Prompts, answers: Answers) -> Tensor:
    return prompts.mean_over_queries(answers.credit(prompts.targets))


def _log_loss(prompts: Prompts, answers: Answers) -> Tensor:
    assert answers.logits is not None
    logits, targets = answers.logits.double(), prompts.targets
    if answers.has_class_axis:
        losses = F.cross_entropy(logits.mT, targets.long(), ignore_index=UNSCORED, reduction="none")
    else:
        losses = F.softplus(logits * (1 - 2 * targets))
    return prompts.mean_over_queries(losses)


ACCURACY = Metric("accuracy", UNIT, PERCENT, score=_accuracy)
LOG_LOSS = Metric("log_loss", POSITIVE, "nats", higher_is_better=False, decimals=3, score=_log_loss)
LOSS = Metric("loss", POSITIVE, higher_is_better=False, decimals=3)  # whichever a model trains on


def squared_error(mean_square: Callable[[], float]) -> Metric:
    """Return the metric of squared error over the labels' mean square, so that answering 0 scores
    1.

    `mean_square` is called only when scoring, since it may need a plug-in, and a report is drawn
    without any.
    """

    def score(prompts: Prompts, answers: Answers) -> Tensor:
        return (answers.predictions.double() - prompts.targets).square().mean(1) / mean_square()

    return Metric("error", POSITIVE, higher_is_better=False, spans_decades=True, score=score)


def score_contexts(
    predictor: Predictor,
    batches: Iterable[Prompts],
    metrics: Sequence[Metric],
    more: Callable[[Answers], Scores] | None = None,
) -> pd.DataFrame:
    """Score `predictor` on the batches. Return a row for each context: its number, its `metrics`,
    the scores that `more` adds, and a sampler's diagnostics."""
    by_batch = []
    for prompts in batches:
        answers = ask(predictor, prompts)
        scores = {metric.name: metric.score(prompts, answers) for metric in metrics if metric.score}
        if more:
            scores |= more(answers)
        by_batch.append(_columns(scores | unanswered(answers), answers.diagnostics))
    # A table is slow to make, so neighbours that have the same columns share one.
    alike = (list(neighbours) for _, neighbours in groupby(by_batch, list))
    return number_contexts(
        pd.DataFrame({key: np.concatenate([batch[key] for batch in some]) for key in some[0]})
        for some in alike
    )


def unanswered(answers: Answers) -> Scores:
    """Return each context's share of unanswered queries, or nothing if there are none. Those score
    as wrong, so a reader must be told of them."""
    is_missing = ~answers.predictions.isfinite()
    return {UNANSWERED: is_missing.double().mean(1)} if is_missing.any() else {}


def as_table(scores: Scores, diagnostics: Scores) -> pd.DataFrame:
    """Return one batch's scores and a sampler's diagnostics as a row for each context."""
    return pd.DataFrame(_columns(scores, diagnostics))


def _columns(scores: Scores, diagnostics: Scores) -> dict[str, NDArray[Any]]:
    columns = scores | {SAMPLER + key: values for key, values in diagnostics.items()}
    return {key: values.numpy().copy() for key, values in columns.items()}  # no view of a batch


def number_contexts(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join the batches' tables, and number the rows in the column `context`."""
    return pd.concat(tables, ignore_index=True).reset_index(names="context")


def share_among(values: Tensor, among: Tensor) -> Tensor:
    """Return each row's mean of `values` where `among` is true, or NaN if it is true nowhere."""
    return (values.double() * among).sum(1) / among.sum(1)
