"""Squared error against context length, under each shift. It is divided by the mean square of the
family's clean labels. On `sign` the score is accuracy."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.references import CEILING, IDEAL, RIDGE, Ceiling, Reference
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.data.points import MAX_POINTS
from icl_lab.data.prompts import Answers, Predictor, Prompts
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.data.regression.families import LONG_NAMES, SIGN, RegressionNames
from icl_lab.data.regression.shifts import Shift, ShiftNames
from icl_lab.errors import InputError, located
from icl_lab.plugins.registry import FAMILY, code_of
from icl_lab.references.regression.baselines import REGRESSORS
from icl_lab.references.regression.bayes import PosteriorMean, has_bayes
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import Scores, by_context, regression_scores

KEPT = 5  # of a context's queries, whose answers are stored
ANSWER = "answer_"
MOST_LENGTHS = 20


class Error(Analysis):
    incidental = Analysis.incidental | {"reference_contexts"}
    data_kinds = ("regression",)
    conditions = ("family", "shift", "context_points", "against")
    usual_references = (CEILING, IDEAL, *REGRESSORS[:4])
    other_references = (RIDGE, *REGRESSORS[4:])

    kind: Literal["error"] = "error"
    families: RegressionNames = Field(
        (), description="The families to test on. Empty means each run's training families."
    )
    shifts: ShiftNames = Field(("none",), min_length=1, description="Those of regression.md.")
    lengths: tuple[Annotated[int, Field(ge=0, le=MAX_POINTS)], ...] = Field(
        (), description="Context lengths. Empty means up to 21, evenly spaced, to the full context."
    )
    queries: int = Field(10, ge=1, le=10**5, description="Queries on each context.")
    reference_contexts: int = Field(
        200, ge=2, le=10**6, description="References take only so many of the first contexts."
    )

    @staticmethod
    def data_of(config: RunConfig) -> RegressionData:
        assert isinstance(config.data, RegressionData)
        return config.data

    def current_code(self) -> dict[str, str]:
        own = (name for name in self.families if name not in LONG_NAMES)
        return super().current_code() | code_of(FAMILY, own)

    def _cases(self, data: RegressionData) -> Iterator[tuple[str, str, int]]:
        full = data.context_points
        lengths = self.lengths or [*range(0, full, max(1, -(-full // MOST_LENGTHS))), full]
        for family, shift in product(self.families or data.families, self.shifts):
            allowed = (n for n in sorted(set(lengths)) if Shift.named(shift).allows(n, data.dim))
            yield from ((family, shift, length) for length in allowed)

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            data, model = self.data_of(config), config.model
            with located(f"run {name}"):
                for family, shift in product(self.families or data.families, self.shifts):
                    Shift.named(shift).distribution(data, family).check_family(family)
                if lacking := set(self.shifts) - {shift for _, shift, _ in self._cases(data)}:
                    raise InputError(f"the shift {lacking.pop()} has no prompts at these lengths")
                limit, longest = model.longest_context(data), max(self.lengths, default=0)
                if limit is not None and longest > limit:
                    raise InputError(
                        f"lengths has {longest}, and the model has positions for {limit}"
                    )

    def key(self, config: RunConfig) -> Any:
        return [self.identity(), self.data_of(config).options_of(self.families)]

    def cost(self, config: RunConfig) -> float:
        lengths = (length for *_, length in self._cases(self.data_of(config)))
        return self.contexts * sum(config.model.cost(config.data, n, self.queries) for n in lengths)

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        data, code = self.data_of(config), config.code | self.code
        if reference.kind == IDEAL and not reference.exists_for(config):
            return None
        tested = (
            Shift.named(shift).distribution(data, name) for name, shift, _ in self._cases(data)
        )
        if reference.kind == CEILING and not any(has_bayes(one, code) for one in tested):
            return None
        return self.model_copy(update={"contexts": min(self.contexts, self.reference_contexts)})

    def reference_key(self, config: RunConfig) -> Any:
        return [self.key(config), self.data_of(config).without_schedule().identity()]

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        each = {"lasso": 1e7, "tree": 1e7, "network": 1e8, "boosting": 3e8}.get(reference.kind, 1e6)
        return each * self.contexts * len(list(self._cases(self.data_of(config))))

    def score(self, predictor: Predictor | Ceiling, data: RegressionData) -> pd.DataFrame:
        code, tables = self.code | code_of(FAMILY, data.own_families(data.families)), []
        for family, name, length in self._cases(data):
            shift = Shift.named(name)
            tested = shift.distribution(data, family)
            if isinstance(predictor, Ceiling) and not has_bayes(tested, code):
                continue
            answering = PosteriorMean(tested) if isinstance(predictor, Ceiling) else predictor
            batches = shift.prompts(self.kind, data, family, length, self.contexts, self.queries)
            scores = by_context(
                answering, batches, partial(_with_answers, family, data.mean_square(family))
            )
            tables.append(scores.assign(family=family, shift=name, context_points=length))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            metric = "accuracy" if where["family"] == SIGN else "error"
            yield mean_row(metric, part[metric], **where)

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame) -> Iterator[Row]:
        """`squared_distance` is between two answers, in the unit of `error`, over all lengths."""
        index = ["family", "shift", "context", "context_points"]
        ours, theirs = (t.set_index(index).filter(like=ANSWER) for t in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        gaps = ((ours - theirs) ** 2).mean(axis=1, skipna=False).groupby(index[:3], sort=False)
        distances = gaps.mean(skipna=False).rename("distance").reset_index(index[:2])
        for where, part in grouped(distances.query("family != @SIGN"), *index[:2]):
            yield mean_row("squared_distance", part["distance"], **where)


def _with_answers(family: str, mean_square: float, prompts: Prompts, answers: Answers) -> Scores:
    kept = (answers.predictions[:, :KEPT] / mean_square**0.5).round(decimals=5)
    scores = regression_scores(family, mean_square, prompts, answers)
    return scores | {f"{ANSWER}{number}": column for number, column in enumerate(kept.T)}
