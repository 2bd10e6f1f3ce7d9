from functools import cache, partial

import numpy as np
import pytest

from icl_lab.statistics import intervals, rules
from icl_lab.statistics.intervals import UNBOUNDED, Estimate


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
    found = [rules.Rule(word, 0.1).outcome(estimate) for word in ("above", "below", "within")]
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
    assert rules.Rule("within", 0.01).outcome(estimate) == "unclear"


def decided_by_looks(differences, rule):
    """The verdict of `--seeds auto` on [tests, seeds, contexts], and the seeds that it took."""
    for look in rules.LOOKS:
        outcomes = []
        for test in differences[:, : look.seeds]:
            estimate_at = cache(partial(intervals.over_seeds_and_contexts, test, UNBOUNDED))
            alpha = rule.deciding_alpha(estimate_at, look.alpha, len(differences))
            outcomes.append(rule.outcome(estimate_at(alpha)))
        if (verdict := rules.verdict(outcomes)) != rules.INCONCLUSIVE:
            break
    return verdict, look.seeds


def simulated_studies(count, gap, seed_spread, context_spread, tests=1):
    generator = np.random.default_rng(0)
    for _ in range(count):
        differences = gap + generator.normal(0, 0.1, (tests, 12, 30))
        differences += generator.normal(0, seed_spread, (tests, 12, 1))
        differences += generator.normal(0, context_spread, (tests, 1, 30))
        yield decided_by_looks(differences, rules.Rule("above", 0))


@pytest.mark.parametrize(
    ("count", "seed_spread", "context_spread", "tests"),
    [(4000, 1, 0, 1), (1000, 0, 1, 1), (1000, 1, 3, 1), (500, 1, 0, 6)],
)
def test_three_looks_decide_under_5_percent_of_claims_that_lie_on_their_bar(
    count, seed_spread, context_spread, tests
):
    studies = simulated_studies(count, 0, seed_spread, context_spread, tests)
    assert np.mean([verdict != rules.INCONCLUSIVE for verdict, _ in studies]) < 0.05


def test_later_looks_decide_what_three_seeds_cannot():
    verdicts, seeds = zip(*simulated_studies(200, 1.5, 1, 0), strict=True)
    assert verdicts.count(rules.SUPPORTED) > 190
    assert seeds.count(3) < 40
