"""Scaling and reducing a table's rows. All of it is fitted on a prompt's context alone."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Points, Prompts
from icl_lab.statistics.intervals import POSITIVE

RANK_TOLERANCE = 1e-6  # a component with less spread than this is rounding


@dataclass(frozen=True, kw_only=True)
class ScaledPoints(Points):
    """Points whose real labels each context has scaled in its own way."""

    label_unit: Tensor  # [batch]: what a label of 1 is, in standard deviations of the whole table


def _error(prompts: Prompts, answers: Answers) -> Tensor:
    assert isinstance(prompts, ScaledPoints)
    gaps = (answers.predictions.double() - prompts.targets) * prompts.label_unit[:, None]
    return gaps.square().mean(1)


# The squared error in the table's own unit, over the variance of all its labels.
ERROR = Metric("error", POSITIVE, higher_is_better=False, spans_decades=True, score=_error)


def mean_and_spread(context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both over the points of [batch, points, ...]. Equal values have a spread of 0."""
    varies = np.ptp(context, axis=1, keepdims=True) > 0
    return context.mean(1, keepdims=True), context.std(1, keepdims=True) * varies


def standardised(x: np.ndarray, points: int) -> np.ndarray:
    """Give each column of x [batch, rows, columns] a mean of 0 and a spread of 1 in the first
    `points` rows. A column that is constant there becomes 0, in the queries too."""
    if not points:
        return np.zeros_like(x)
    mean, spread = mean_and_spread(x[:, :points])
    return (x - mean) / np.where(spread > 0, spread, np.inf)


def principal_components(x: np.ndarray, points: int, count: int) -> np.ndarray:
    """Project standardised rows on up to `count` principal axes of the first `points` of them, and
    give each component a spread of 1 there."""
    if not points:
        return x[..., :count]
    _, singular, axes = np.linalg.svd(x[:, :points], full_matrices=False)
    spreads, axes = singular[:, None, :count] / points**0.5, axes[:, :count]
    # An axis has two signs, and LAPACK's choice between them differs from machine to machine.
    axes = axes * np.where(axes @ np.sqrt(np.arange(1, x.shape[-1] + 1)) < 0, -1, 1)[..., None]
    components: np.ndarray = x @ axes.mT / np.where(spreads > RANK_TOLERANCE, spreads, np.inf)
    return components
