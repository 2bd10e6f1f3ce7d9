"""Checking a stored table of scores by computing its first contexts again."""

import numpy as np

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.store import files
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import TrainedModel

FIRST_CONTEXTS = 2
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-2, 2e-3  # a published copy may keep three decimals


def first_scores_differ(table: ScoreTable) -> bool | None:
    """Return whether today's code scores the first contexts otherwise than the stored table has
    them, or None where that cannot be found out cheaply."""
    analysis, subject = table.evaluation.analysis, table.subject
    if not isinstance(analysis, SuiteAnalysis) or analysis.needs.sites or subject.is_costly:
        return None
    if isinstance(subject, TrainedModel) and not subject.has_weights():
        return None
    stored = files.read_table(table.path)
    if "context" not in stored:
        return None
    fresh = table.evaluation.on_first(FIRST_CONTEXTS).score(subject)
    stored = stored[stored["context"] < FIRST_CONTEXTS]
    if len(stored) != len(fresh):
        return True
    columns = fresh.select_dtypes("floating").columns.intersection(stored.columns)
    then, now = (scores[columns].to_numpy(float) for scores in (stored, fresh))
    is_moved = ~np.isclose(then, now, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE, equal_nan=True).all(1)
    # Rounding can flip a label, so under some condition every context has to differ.
    return bool(is_moved.reshape(-1, FIRST_CONTEXTS).all(1).any())
