"""Checking a stored table of scores by computing it again, in whole or in part."""

from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.runs.config import RunConfig
from icl_lab.store import files

FIRST_CONTEXTS = 2
TOLERANCE = {"rtol": 1e-2, "atol": 2e-3}  # a published copy keeps as few as three decimals


class StoredScores(Protocol):
    """What a check needs of one table, be it a model's or a reference's."""

    @property
    def analysis(self) -> Analysis: ...

    @property
    def config(self) -> RunConfig: ...

    @property
    def path(self) -> Path: ...

    @property
    def uses_network(self) -> bool: ...

    @property
    def is_cheap(self) -> bool: ...

    def table(self, analysis: Analysis) -> pd.DataFrame: ...


def first_scores_differ(scores: StoredScores) -> bool | None:
    """Return whether today's code scores the first contexts otherwise than the stored table has
    them, or None where that cannot be found out cheaply."""
    analysis = scores.analysis
    if not isinstance(analysis, SuiteAnalysis) or analysis.needs or not scores.is_cheap:
        return None
    stored = files.read_table(scores.path)
    if "context" not in stored:
        return None
    found = scores.table(analysis.model_copy(update={"contexts": FIRST_CONTEXTS}))
    stored = stored[stored["context"] < FIRST_CONTEXTS]
    if len(stored) != len(found):
        return True
    columns = found.select_dtypes("floating").columns.intersection(stored.columns)
    is_moved = ~are_close(stored[columns], found[columns], **TOLERANCE).all(1)
    # Rounding can flip a label, so under some condition every context has to differ.
    return bool(is_moved.reshape(-1, FIRST_CONTEXTS).all(1).any())


def are_close(stored: pd.DataFrame, found: pd.DataFrame, rtol: float, atol: float) -> np.ndarray:
    return np.isclose(stored.to_numpy(float), found.to_numpy(float), rtol, atol, equal_nan=True)
