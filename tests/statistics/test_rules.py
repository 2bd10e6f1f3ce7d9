import numpy as np
import pytest

from icl_lab.statistics import intervals, rules
from icl_lab.statistics.intervals import Estimate


@pytest.mark.parametrize(
    ("low", "high", "above", "below", "within"),
    [
        (0.2, 0.3, "holds", "fails", "fails"),
        (0.05, 0.3, "unclear", "unclear", "unclear"),
        (-0.05, 0.05, "fails", "holds", "holds"),
        (-0.3, 0.05, "fails", "holds", "unclear"),
        (-0.3, -0.2, "fails", "holds", "fails"),
        (np.nan, np.nan, "unclear", "unclear", "unclear"),
    ],
)
def test_a_test_is_decided_only_by_its_whole_interval(low, high, above, below, within):
    estimate = Estimate((low + high) / 2, low, high, 100)
    found = [rules.outcome(estimate, rule, 0.1) for rule in ("above", "below", "within")]
    assert found == [above, below, within]


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        (["holds", "holds"], "supported"),
        (["holds", "unclear"], "inconclusive"),
        (["holds", "unclear", "fails"], "contradicted"),
        ([], "inconclusive"),
    ],
)
def test_one_failed_test_contradicts_and_all_must_hold_to_support(outcomes, verdict):
    assert rules.verdict(outcomes) == verdict


def told_apart(gap, seed_spread, context_spread, is_binary):
    """How often two predictors, of three seeds each, differ on the same 100 contexts."""
    generator, count = np.random.default_rng(0), 0
    for _ in range(1000):
        scores = generator.normal(0, 1, 100) + generator.normal(0, 0.5, (2, 3, 100))
        scores += generator.normal(0, seed_spread, (2, 3, 1))
        scores += generator.normal(0, context_spread, (2, 1, 100))
        scores[0] += gap
        first, second = (scores > 0).astype(float) if is_binary else scores
        estimate = intervals.over_seeds_and_contexts(first - second)
        count += not estimate.ci_low <= 0 <= estimate.ci_high
    return count / 1000


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize(("seed_spread", "context_spread"), [(0, 0), (1, 0), (0, 2), (0.2, 1)])
def test_equal_predictors_are_told_apart_no_more_often_than_the_level_allows(
    seed_spread, context_spread, is_binary
):
    assert told_apart(0, seed_spread, context_spread, is_binary) < 0.065  # 5%, and 2 errors of it


def test_unequal_predictors_are_told_apart():
    assert told_apart(0.4, 0, 0, False) > 0.85


def test_a_few_equal_outcomes_do_not_prove_two_predictors_equal():
    estimate = intervals.over_seeds_and_contexts(np.zeros((3, 50)))
    assert rules.outcome(estimate, "within", 0.01) == "unclear"
