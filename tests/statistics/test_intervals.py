import numpy as np
import pytest
from scipy import stats

from icl_lab.statistics import intervals


def covers(estimate, truth):
    return estimate.ci_low <= truth <= estimate.ci_high


def test_a_mean_has_students_interval():
    sample = np.random.default_rng(0).normal(size=7)
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert intervals.mean(sample) == pytest.approx((sample.mean(), *expected, 7))


def test_an_interval_stays_within_what_a_score_can_be():
    assert intervals.mean([1, 1, 0.9], intervals.UNIT).ci_high == 1


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_a_share_has_wilsons_interval(hits):
    expected = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert intervals.share(np.arange(20) < hits) == pytest.approx((hits / 20, *expected, 20))


def test_the_bootstrap_covers_a_ratio_about_as_often_as_it_says():
    generator = np.random.default_rng(0)
    samples = generator.normal([1, 4], size=(200, 60, 2))
    found = [intervals.bootstrap(lambda m: m[:, :1] / m[:, 1:], sample)[0] for sample in samples]
    assert 0.89 <= np.mean([covers(estimate, 0.25) for estimate in found]) <= 0.99


@pytest.mark.parametrize(("seed_spread", "context_spread"), [(1, 1), (0.01, 1), (1, 0.01)])
def test_an_interval_across_seeds_covers_both_sources_of_error(seed_spread, context_spread):
    generator, hits = np.random.default_rng(0), []
    for _ in range(500):
        scores = generator.normal(0, seed_spread, (3, 1)) + generator.normal(0, context_spread, 50)
        hits.append(covers(intervals.across_seeds([intervals.mean(row) for row in scores]), 0))
    assert 0.92 <= np.mean(hits) <= 0.99
