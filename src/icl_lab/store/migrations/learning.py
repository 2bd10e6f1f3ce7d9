"""Judging whether a model has learned, where its run finished without recording that.

Such a run is judged from its last validation: first by the rule that its release had for its task,
and then against the guesses of `runs/learning.py`. Published results rest on these rules.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pandas as pd

from icl_lab.core.metrics import ACCURACY
from icl_lab.core.suites import CEILING, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.points.task import PointTask
from icl_lab.runs.config import RunConfig
from icl_lab.runs.learning import LearningThreshold, flipped, thresholds_for

MIN_CONTEXTS = 30  # with fewer, a mean without its interval says little
VALIDATION_QUERIES = {"regression": 10}  # every other task had 50

Rows = Mapping[tuple[str, str], Any]  # of a validation, by `on` and `metric`


def recorded_shortfall(marker: Mapping[str, Any], final: pd.DataFrame, config: RunConfig) -> str:
    """Return the `shortfall` of a finished run's marker, or work it out from the run's `final`
    validation."""
    if "shortfall" in marker:
        return marker["shortfall"]
    task, rows = config.data, {(row.on, row.metric): row for row in final.itertuples()}
    if ("training tasks", CEILING) in rows:
        return _of_arithmetic(
            rows["training tasks", ACCURACY.name], rows["training tasks", CEILING]
        )
    by_task = _of_points if isinstance(task, PointTask) else _of_tokens_or_items
    for suite in task.suites(_spec(task, 0)):
        if not suite.is_shifted and (shortfall := by_task(suite, rows, task.null)):
            return shortfall
    contexts = int(final["n"].max())
    if contexts < MIN_CONTEXTS or config.code:  # drawing the prompts must take no plug-in
        return ""
    for threshold in _validation_thresholds(task, contexts):
        own = rows[threshold.suite.name, threshold.suite.metric.name]
        if shortfall := threshold.shortfall(flipped(threshold.suite.metric, own.value)):
            return shortfall
    return ""


def _of_arithmetic(own: Any, ceiling: Any) -> str:
    """Return the shortfall of a model of arithmetic, which had to come near its ceiling."""
    if own.ci_high >= 0.9 * ceiling.value:
        return ""
    return f"validation accuracy {own.value:.1%}, against a ceiling of {ceiling.value:.1%}"


def _of_points(suite: Suite, rows: Rows, null_name: str) -> str:
    """Return the shortfall of a model of points, which had to beat its null by a margin."""
    own, null = rows[suite.name, suite.metric.name], rows.get((suite.name, null_name))
    level = null.value if null else 0.5  # without a null, the labels are a fair coin's
    if suite.metric == ACCURACY:
        if 1 - own.ci_high > 0.75 * (1 - level):
            return f"{own.value:.1%} on {own.on}, against {level:.1%} for the majority label"
    elif own.ci_low > 0.9 * level:
        return f"an error of {own.value:.2f} on {own.on}, against {level:.2f} for answering 0"
    return ""


def _of_tokens_or_items(suite: Suite, rows: Rows, null_name: str) -> str:
    """Return the shortfall of a model of tokens or items, which had to beat its null by a tenth."""
    metric = suite.metric
    own, null = rows[suite.name, metric.name], rows[suite.name, null_name].value
    least_error = 1 - own.ci_high if metric.higher_is_better else own.ci_low
    if least_error <= 0.9 * flipped(metric, null):
        return ""
    ours, theirs = metric.scale * own.value, metric.scale * null
    return f"{metric.label} is {ours:.3g}, against {theirs:.3g} for {null_name}"


def _spec(task: Task, contexts: int) -> SuiteSpec:
    return SuiteSpec("validation", contexts, VALIDATION_QUERIES.get(task.kind, 50))


@lru_cache(maxsize=64)
def _validation_thresholds(task: Task, contexts: int) -> list[LearningThreshold]:
    """Return what a model must beat in validation. A study's runs mostly share these."""
    thresholds = thresholds_for(task, _spec(task, contexts))
    return [
        replace(threshold, suite=replace(threshold.suite, pass_mark=0.1))
        for threshold in thresholds
    ]
