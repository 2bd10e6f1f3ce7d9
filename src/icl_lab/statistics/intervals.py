"""95% intervals. The unit is always the context: its queries share a function, so they are not
independent of one another."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

UPPER_TAIL = 0.975
RESAMPLES = 1000

Array = NDArray[np.float64]
Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-np.inf, np.inf)
UNIT: Bounds = (0, 1)
POSITIVE: Bounds = (0, np.inf)


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float
    n: int

    @classmethod
    def undefined(cls, n: int) -> "Estimate":
        return cls(np.nan, np.nan, np.nan, n)


def _half_width(sample: Array) -> float:
    quantile = special.stdtrit(len(sample) - 1, UPPER_TAIL)
    return float(quantile * sample.std(ddof=1) / np.sqrt(len(sample)))


def mean(scores: ArrayLike, bounds: Bounds = UNBOUNDED) -> Estimate:
    """With Student's interval, cut to what a score can be. It takes two scores, all finite."""
    sample = np.asarray(scores, dtype=float)
    if len(sample) < 2 or not np.isfinite(sample).all():
        return Estimate.undefined(len(sample))
    centre, half = float(sample.mean()), _half_width(sample)
    return Estimate(
        centre, max(centre - half, bounds[0]), min(centre + half, bounds[1]), len(sample)
    )


def share(outcomes: ArrayLike) -> Estimate:
    """The share of true outcomes, with Wilson's interval, which keeps its width at 0 and 1."""
    sample = np.asarray(outcomes, dtype=bool)
    if not len(sample):
        return Estimate.undefined(0)
    n, p, z = len(sample), float(sample.mean()), float(special.ndtri(UPPER_TAIL))
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5 / (1 + z**2 / n)
    return Estimate(p, min(max(centre - half, 0), p), max(min(centre + half, 1), p), n)


def bootstrap(statistic: Callable[..., Array], *samples: Array) -> list[Estimate]:
    """Percentile intervals for a function of mean scores, widened if need be to hold its value.

    Each of `samples` is [contexts, scores] and is resampled on its own. `statistic` takes their
    means, each [resamples, scores], and returns [resamples, values].
    """
    generator = np.random.default_rng(0)
    resampled_means = [
        generator.multinomial(len(sample), np.full(len(sample), 1 / len(sample)), RESAMPLES)
        @ sample
        / len(sample)
        for sample in samples
    ]
    values = statistic(*(sample.mean(0, keepdims=True) for sample in samples))[0]
    lows, highs = np.nanquantile(statistic(*resampled_means), [1 - UPPER_TAIL, UPPER_TAIL], axis=0)
    return [
        Estimate(float(value), float(min(low, value)), float(max(high, value)), len(samples[0]))
        for value, low, high in zip(values, lows, highs, strict=True)
    ]


def across_seeds(estimates: Sequence[Estimate], bounds: Bounds = UNBOUNDED) -> Estimate:
    """The mean over seeds, with an interval that takes in both the seeds and the contexts.

    All seeds are tested on the same contexts, so more seeds do not shrink that part. It is added
    in quadrature to Student's interval over the seeds, which errs on the wide side.
    """
    if len(estimates) == 1:
        return estimates[0]
    values, lows, highs, _ = np.array(estimates, dtype=float).T
    centre, between = float(values.mean()), _half_width(values)
    low = centre - float(np.hypot(between, (values - lows).mean()))
    high = centre + float(np.hypot(between, (highs - values).mean()))
    return Estimate(centre, max(low, bounds[0]), min(high, bounds[1]), estimates[0].n)


def over_seeds_and_contexts(scores: Array, bounds: Bounds = UNBOUNDED) -> Estimate:
    """The mean of [seeds, contexts], such as paired differences, where both are samples.

    The spread of the seeds' means and that of the contexts' means are added in quadrature. Each
    holds the noise of single scores, so the interval errs on the wide side.
    """
    seeds, contexts = scores.shape
    if contexts < 2 or not np.isfinite(scores).all():
        return Estimate.undefined(contexts)
    by_context = _half_width(scores.mean(0))
    if np.isin(scores, (-1, 0, 1)).all():  # n equal outcomes still allow a rate of about 3.7 / n
        by_context = max(by_context, 1 - (1 - UPPER_TAIL) ** (1 / contexts))
    half = float(np.hypot(by_context, _half_width(scores.mean(1)) if seeds > 1 else 0))
    centre = float(scores.mean())
    return Estimate(centre, max(centre - half, bounds[0]), min(centre + half, bounds[1]), contexts)
