"""Judging whether a model has learned, where its run finished without recording that."""

from functools import lru_cache

import pandas as pd

from icl_lab.core.task import Task
from icl_lab.runs.config import RunConfig
from icl_lab.runs.learning import Bar, bars_for, flipped

LEAST_CONTEXTS = 30  # with fewer, a mean without its interval says little


def shortfall_in_validation(points: pd.DataFrame, config: RunConfig) -> str:
    """Return the figures by which a model is no better than a guess, or nothing. The means of its
    last validation, `points`, are compared with the guesses' means on the same contexts."""
    contexts = int(points["n"].max())
    if contexts < LEAST_CONTEXTS or config.code:  # drawing the prompts must take no plug-in
        return ""
    found = {(point.on, point.metric): point for point in points.itertuples()}
    for bar in _validation_bars(config.data, contexts):
        own = found.get((bar.suite.name, bar.suite.metric.name))
        if own and (shortfall := bar.shortfall(flipped(bar.suite.metric, own.value))):
            return shortfall
    return ""


@lru_cache(maxsize=64)
def _validation_bars(task: Task, contexts: int) -> list[Bar]:
    """Return what a model must beat in validation. A study's runs mostly share these."""
    return bars_for(task, task.validation_spec(contexts))
