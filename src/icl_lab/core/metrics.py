"""Metrics: what a score is called, the range that it lies in, its unit, and how to compute it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.prompts import UNSCORED, Answers, Predictor, Prompts, ask
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import ALPHA, POSITIVE, UNBOUNDED, UNIT, Bounds, Estimate

PERCENT = "%"
SAMPLER = "sampler_"  # starts the columns that hold a sampler's diagnostics
UNANSWERED = "share unanswered"  # a column of scores, in the batches that have such queries

Scores = dict[str, Tensor]  # each [batch]


@dataclass(frozen=True)
class Metric:
    """Intervals are cut to `bounds`. With the unit "%", values are fractions, shown times 100."""

    name: str
    bounds: Bounds = UNBOUNDED
    unit: str = ""
    higher_is_better: bool = field(default=True, kw_only=True)
    decimals: int | None = field(default=None, kw_only=True)  # shown; else three significant digits
    spans_decades: bool = field(default=False, kw_only=True)  # so it is drawn on a log axis
    may_tie: bool = field(default=False, kw_only=True)  # it is not known to be continuous
    # Each context's score, if it follows from one set of answers.
    score: Callable[[Prompts, Answers], Tensor] | None = field(
        default=None, kw_only=True, compare=False, repr=False
    )

    @classmethod
    def share(cls, name: str) -> "Metric":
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
        """The metric of a difference between two of its values."""
        span = self.bounds[1] - self.bounds[0]
        return Metric(name, (-span, span), self.unit, decimals=self.decimals, may_tie=self.may_tie)

    def mean(self, scores: pd.Series, alpha: float = ALPHA) -> Estimate:
        """Estimate the mean of one score a context, with its interval."""
        return intervals.mean(scores, self.bounds, alpha, may_tie=self.may_tie)


def accuracy(answers: Answers, targets: Tensor) -> Tensor:  # [batch]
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
    """Over the labels' mean square, so that answering 0 scores 1. That is asked for only when
    scoring, since it may take a plug-in, and a report is drawn without any."""

    def score(prompts: Prompts, answers: Answers) -> Tensor:
        return (answers.predictions.double() - prompts.targets).square().mean(1) / mean_square()

    return Metric("error", POSITIVE, higher_is_better=False, spans_decades=True, score=score)


def score_contexts(
    predictor: Predictor,
    batches: Iterable[Prompts],
    metrics: Sequence[Metric],
    more: Callable[[Answers], Scores] | None = None,
) -> pd.DataFrame:
    """A row for each context: its number, its scores, any `more`, and a sampler's diagnostics."""
    tables = []
    for prompts in batches:
        answers = ask(predictor, prompts)
        scores = {metric.name: metric.score(prompts, answers) for metric in metrics if metric.score}
        if more:
            scores |= more(answers)
        tables.append(as_table(scores | unanswered(answers), answers.diagnostics))
    return number_contexts(tables)


def unanswered(answers: Answers) -> Scores:
    """A query without an answer scores as wrong, so that has to be said beside the score."""
    is_missing = ~answers.predictions.isfinite()
    return {UNANSWERED: is_missing.double().mean(1)} if is_missing.any() else {}


def as_table(scores: Scores, diagnostics: Scores) -> pd.DataFrame:
    columns = scores | {SAMPLER + key: values for key, values in diagnostics.items()}
    return pd.DataFrame({key: values.numpy() for key, values in columns.items()})


def number_contexts(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The batches' tables as one, with each row's number in the column `context`."""
    return pd.concat(tables, ignore_index=True).reset_index(names="context")


def share_among(values: Tensor, among: Tensor) -> Tensor:
    """Each row's mean over some of its queries, or NaN if it has none of them."""
    return (values.double() * among).sum(1) / among.sum(1)
