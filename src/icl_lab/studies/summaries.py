"""From one stored table of scores to its rows of results, with the flags that they need."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.capabilities import CombinesRuns, ComparesWithReferences
from icl_lab.analyses.rows import ResultRow, grouped, mean_row, share_row
from icl_lab.core.metrics import UNANSWERED, Metric
from icl_lab.core.suites import IDEAL
from icl_lab.core.task import Task
from icl_lab.statistics.intervals import Estimate
from icl_lab.store import files
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import External

SAMPLER_FAILED = "was sampled badly on over 5% of the contexts"
LEFT_UNANSWERED = "left some queries unanswered"
FAILED_SHARE = 0.05
UNANSWERED_SHARE = Metric.share("unanswered")


class Summaries:
    """Summarises each table of a study once, however often its results are asked for: at each look
    of `--seeds auto`, for the report, and for the ideal learners. The files must not change."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, list[ResultRow]] = {}
        self._scores: dict[Path, pd.DataFrame] = {}
        self._ideal_scores: dict[Path, pd.DataFrame] = {}  # verdicts come back to these

    def scores(self, table: ScoreTable) -> pd.DataFrame:
        """Read a table, indexed by context."""
        kept = self._ideal_scores if table.subject.name == IDEAL else self._scores
        if (path := table.path) not in kept:
            scores = files.read_table(path)
            kept[path] = (
                scores.set_axis(scores["context"].to_numpy()) if "context" in scores else scores
            )
        return kept[path]

    def free_memory(self) -> None:
        """Forget the tables that have been read, and keep their rows."""
        self._scores.clear()

    def of_subject(self, table: ScoreTable) -> list[ResultRow]:
        """Return the results of one model or reference, at each of its snapshots."""
        return self._once("alone", [table], lambda: self._of_subject(table))

    def against(self, model: ScoreTable, reference: ScoreTable) -> list[ResultRow]:
        """Return the results that compare a model with one of its references, if there are any."""
        return self._once("against", [model, reference], lambda: self._against(model, reference))

    def combined(self, models: Sequence[ScoreTable]) -> list[ResultRow]:
        """Return the results that combine these models of one seed, if there are any."""
        return self._once("combined", models, lambda: self._combined(models))

    def _once(
        self, what: str, tables: Sequence[ScoreTable], compute: Callable[[], Iterator[ResultRow]]
    ) -> list[ResultRow]:
        key = what, *((table.experiment, table.subject.name, table.path) for table in tables)
        if key not in self._rows:
            self._rows[key] = list(compute())
        return self._rows[key]

    def _of_subject(self, table: ScoreTable) -> Iterator[ResultRow]:
        analysis, task, scores = (
            table.evaluation.analysis,
            table.evaluation.task,
            self.scores(table),
        )
        if isinstance(table.subject, External) and "answer" in scores:  # of one query a context
            scores = scores.assign(**{UNANSWERED: scores["answer"].isna().astype(float)})
        for snapshot, part in grouped(scores, "step"):
            yield from (snapshot | row for row in summarise(analysis, part, task))

    def _against(self, model: ScoreTable, reference: ScoreTable) -> Iterator[ResultRow]:
        analysis = model.evaluation.analysis
        if not isinstance(analysis, ComparesWithReferences):
            return
        theirs = self.scores(reference)
        for snapshot, ours in grouped(self.scores(model), "step"):
            rows = analysis.against(ours, theirs, model.evaluation.task)
            for row in _without_failed_samples(analysis, theirs, rows):
                yield snapshot | row | {"against": reference.subject.name}

    def _combined(self, models: Sequence[ScoreTable]) -> Iterator[ResultRow]:
        if not isinstance(analysis := models[0].evaluation.analysis, CombinesRuns):
            return
        by_step: dict[int | None, dict[str, pd.DataFrame]] = {}
        for model in models:
            for snapshot, scores in grouped(self.scores(model), "step"):
                by_step.setdefault(snapshot.get("step"), {})[model.subject.name] = scores
        for step, by_run in by_step.items():
            snapshot = {} if step is None else {"step": step}
            yield from (snapshot | row for row in analysis.combine(by_run))


def summarise(analysis: Analysis, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
    """Yield one predictor's results. Where queries went unanswered, their share is a result too,
    and flags the others."""
    parts = grouped(scores, *analysis.conditions) if UNANSWERED in scores else ()
    gaps = [(where, part[UNANSWERED].fillna(0)) for where, part in parts if part[UNANSWERED].any()]
    for row in _with_diagnostics(analysis, scores, task):
        has_gaps = any(_is_under(row, where) for where, _ in gaps)
        yield row | {"flag": LEFT_UNANSWERED} if has_gaps and not row["flag"] else row
    for where, shares in gaps:
        yield mean_row(UNANSWERED_SHARE, shares, flag="", **where)


def _with_diagnostics(analysis: Analysis, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
    """Yield a predictor's results and, for a sampler, how often it failed its checks."""
    is_sampled = "sampler_failed" in scores
    for where, part in grouped(scores, *analysis.conditions) if is_sampled else [({}, scores)]:
        rows = (row | {"flag": ""} for row in analysis.summarise(part, task))
        yield from _without_failed_samples(analysis, part, rows)
        for metric in ("sampler_failed", "sampler_assumed_noise") if is_sampled else ():
            if len(sampled := part[metric].dropna()):  # some families' answers are exact
                yield share_row(metric, sampled, flag="", **where)


def _without_failed_samples(
    analysis: Analysis, reference: pd.DataFrame, rows: Iterator[ResultRow]
) -> Iterator[ResultRow]:
    """Yield `rows`, with no number in those that rest on a `reference` whose sampler often
    failed."""
    parts = grouped(reference, *analysis.conditions) if "sampler_failed" in reference else ()
    failed = [where for where, part in parts if part["sampler_failed"].mean() > FAILED_SHARE]
    for row in rows:
        if any(_is_under(row, where) for where in failed):
            row = row | Estimate.undefined(row["n"])._asdict() | {"flag": SAMPLER_FAILED}
            if "sample" in row:
                row["sample"] = row["sample"] * np.nan
        yield row


def _is_under(row: ResultRow, conditions: ResultRow) -> bool:
    """Return whether a result takes in scores that were made under these conditions."""
    return all(row.get(key, value) == value for key, value in conditions.items())
