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


@pytest.mark.parametrize(
    ("usual", "rare", "keys"),
    [
        (1, 0, {"bounds": intervals.UNIT}),
        (1, 0.5, {"bounds": intervals.UNIT}),
        (0.75, 0, {"bounds": intervals.UNIT}),
        (0, -1, {"bounds": (-1, 1)}),
        (1, 0, {"may_tie": True}),
    ],
)
@pytest.mark.parametrize("chance", [0.002, 0.01, 0.03])
def test_an_interval_covers_a_score_that_is_often_constant_by_luck(usual, rare, keys, chance):
    samples = np.where(np.random.default_rng(0).random((400, 200)) < chance, rare, usual)
    truth = usual + chance * (rare - usual)
    assert np.mean([covers(intervals.mean(sample, **keys), truth) for sample in samples]) > 0.92


def test_a_constant_of_unknown_range_gets_no_interval():
    estimate = intervals.mean([7.0] * 50, may_tie=True)
    assert estimate.value == 7
    assert np.isnan(estimate[1:3]).all()


def test_a_new_run_falls_in_the_range_of_one_run_about_as_often_as_it_says():
    generator, hits = np.random.default_rng(0), []
    for _ in range(1000):
        scores = generator.normal(0, 1, (4, 1)) + generator.normal(0, 1, (4, 50))
        low, high = intervals.prediction_interval([intervals.mean(row) for row in scores[:3]])
        hits.append(low <= scores[3].mean() <= high)
    assert 0.93 <= np.mean(hits) <= 0.98


def test_seeds_that_share_an_origin_through_a_third_are_one_group():
    origins = list(map(frozenset, ["a", "x", "b", "ab", "y"]))
    assert intervals.independent_groups(origins) == [[0, 2, 3], [1], [4]]
