"""Confidence intervals, by default at 95%. The unit is always the context: its queries share a
function, so they are not independent of one another."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

ALPHA = 0.05  # how often an interval may miss, over both of its ends
RESAMPLES = 1000
FEW_EXCEPTIONS = 10  # fewer scores that differ from the rest tell little of a sample's spread

Array = NDArray[np.float64]
Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-np.inf, np.inf)
UNIT: Bounds = (0, 1)
POSITIVE: Bounds = (0, np.inf)


class Estimate(NamedTuple):
    """A value with its confidence interval, and the number of contexts behind it."""

    value: float
    ci_low: float
    ci_high: float
    n: int

    @classmethod
    def undefined(cls, n: int) -> "Estimate":
        return cls(np.nan, np.nan, np.nan, n)


def _student_half_width(sample: Array, alpha: float) -> float:
    quantile = special.stdtrit(len(sample) - 1, 1 - alpha / 2)
    return float(quantile * sample.std(ddof=1) / np.sqrt(len(sample)))


def _is_nearly_constant(sample: Array) -> bool:
    commonest = np.unique(sample, return_counts=True)[1].max()
    return bool(len(sample) - commonest < min(FEW_EXCEPTIONS, commonest))


def mean(
    scores: ArrayLike, bounds: Bounds = UNBOUNDED, alpha: float = ALPHA, *, may_tie: bool = False
) -> Estimate:
    """Estimate the mean of two or more finite scores, with an interval cut to `bounds`.

    The interval is Student's, unless the scores are all 0 or 1, or nearly all equal. Scores can be
    equal by luck if they have two bounds, as an accuracy has, or if `may_tie`. Others, such as
    losses, are continuous, and are equal only where they are exact.
    """
    sample = np.asarray(scores, dtype=float)
    if len(sample) < 2 or not np.isfinite(sample).all():
        return Estimate.undefined(len(sample))
    is_bounded = bool(np.isfinite(bounds).all())
    if (bounds == UNIT or (may_tie and not is_bounded)) and np.isin(sample, (0, 1)).all():
        return share(sample, alpha)
    centre, half = float(sample.mean()), _student_half_width(sample, alpha)
    low, high = centre - half, centre + half
    if (is_bounded or may_tie) and _is_nearly_constant(sample):
        least, most = bounds if is_bounded else (sample.min(), sample.max())
        if least == most:  # nothing says how far off another score might lie
            return Estimate(centre, np.nan, np.nan, len(sample))
        # The sample may have missed a kind of context that is this common, and scores anything.
        missed = 1 - (alpha / 2) ** (1 / len(sample))
        low, high = low - missed * (centre - least), high + missed * (most - centre)
    return Estimate(centre, max(low, bounds[0]), min(high, bounds[1]), len(sample))


def share(outcomes: ArrayLike, alpha: float = ALPHA) -> Estimate:
    """Estimate the share of true outcomes, with Wilson's interval, which keeps its width at 0 and
    1."""
    sample = np.asarray(outcomes, dtype=bool)
    if not len(sample):
        return Estimate.undefined(0)
    n, p, z = len(sample), float(sample.mean()), float(special.ndtri(1 - alpha / 2))
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5 / (1 + z**2 / n)
    return Estimate(p, min(max(centre - half, 0), p), max(min(centre + half, 1), p), n)


def bootstrap(statistic: Callable[..., Array], *samples: Array) -> list[Estimate]:
    """Estimate a function of mean scores, with percentile intervals that are widened if need be to
    hold its value.

    Each of `samples` is [contexts, scores] and is resampled on its own. `statistic` takes their
    means, each [resamples, scores], and returns [resamples, values].
    """
    pairs = zip(_resampled_counts(tuple(map(len, samples))), samples, strict=True)
    resampled_means = [counts @ sample / len(sample) for counts, sample in pairs]
    values = statistic(*(sample.mean(0, keepdims=True) for sample in samples))[0]
    lows, highs = np.nanquantile(statistic(*resampled_means), [ALPHA / 2, 1 - ALPHA / 2], axis=0)
    return [
        Estimate(float(value), float(min(low, value)), float(max(high, value)), len(samples[0]))
        for value, low, high in zip(values, lows, highs, strict=True)
    ]


@lru_cache(maxsize=4)
def _resampled_counts(sizes: tuple[int, ...]) -> list[Array]:
    """Draw how often each context is in each resample: [resamples, size] for each of `sizes`."""
    generator = np.random.default_rng(0)
    return [
        generator.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float)
        for size in sizes
    ]


def at_level(estimate: Estimate, alpha: float) -> Estimate:
    """Rescale a 95% interval to the level `alpha` as if it were normal, for use where its sample is
    not at hand."""
    value, low, high, n = estimate
    stretch = float(special.ndtri(1 - alpha / 2) / special.ndtri(1 - ALPHA / 2))
    return Estimate(value, value - stretch * (value - low), value + stretch * (high - value), n)


def independent_groups(origins: Sequence[frozenset[str]]) -> list[list[int]]:
    """Group the indices of seeds whose models share an origin, directly or through other seeds.
    Models that were trained on from one parent are near-copies, so a group counts as one seed."""
    groups: list[list[int]] = []
    for index, own in enumerate(origins):
        related = [group for group in groups if any(own & origins[other] for other in group)]
        groups = [group for group in groups if group not in related]
        groups.append([*(other for group in related for other in group), index])
    return sorted(map(sorted, groups))


def averaged(estimates: Sequence[Estimate]) -> Estimate:
    """Average estimates that were made on the same contexts. The interval covers the contexts
    alone."""
    if len(estimates) == 1:
        return estimates[0]
    value, low, high, _ = map(float, np.mean(estimates, axis=0))
    return Estimate(value, low, high, estimates[0].n)


def _with_seeds(by_context: Estimate, by_seed: Array, bounds: Bounds, alpha: float) -> Estimate:
    """Add Student's interval over the seeds, in quadrature, to an interval over the contexts.

    All seeds are tested on the same contexts, so more seeds do not shrink the contexts' part. Each
    part holds the noise of single scores, so their sum errs on the wide side.
    """
    value, low, high, n = by_context
    if len(by_seed) > 1:
        between = _student_half_width(by_seed, alpha)
        low = value - float(np.hypot(between, value - low))
        high = value + float(np.hypot(between, high - value))
    return Estimate(value, max(low, bounds[0]), min(high, bounds[1]), n)


def across_seeds(
    estimates: Sequence[Estimate], bounds: Bounds = UNBOUNDED, alpha: float = ALPHA
) -> Estimate:
    """Pool independent seeds' estimates, each at the level `alpha`, over seeds and contexts."""
    by_seed = np.array([estimate.value for estimate in estimates])
    return _with_seeds(averaged(estimates), by_seed, bounds, alpha)


def prediction_interval(estimates: Sequence[Estimate], bounds: Bounds = UNBOUNDED) -> Bounds:
    """Return Student's 95% prediction interval: where a new seed would score, on a new test of the
    same size. It is undefined with fewer than three seeds' estimates."""
    if len(estimates) < 3:
        return np.nan, np.nan
    by_seed, (value, low, high, _) = (
        np.array([estimate.value for estimate in estimates]),
        averaged(estimates),
    )
    between = _student_half_width(by_seed, ALPHA) * np.sqrt(len(by_seed) + 1)
    of_two_tests = np.sqrt(2) * np.array([value - low, high - value])
    below, above = np.hypot(between, of_two_tests)
    return max(float(value - below), bounds[0]), min(float(value + above), bounds[1])


def over_seeds_and_contexts(
    differences: Array, bounds: Bounds = UNBOUNDED, alpha: float = ALPHA, *, may_tie: bool = False
) -> Estimate:
    """Estimate the mean of paired differences, [seeds, contexts], where both are samples.
    `may_tie` is as for `mean`."""
    if not (differences.size and np.isfinite(differences).all()):
        return Estimate.undefined(differences.shape[1])
    is_of_outcomes = bounds == UNBOUNDED and np.isin(differences, (-1, 0, 1)).all()
    possible = (-1, 1) if is_of_outcomes else bounds
    by_context = mean(differences.mean(0), possible, alpha, may_tie=may_tie)
    return _with_seeds(by_context, differences.mean(1), bounds, alpha)
