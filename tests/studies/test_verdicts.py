"""Verdicts on made-up scores, whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from icl_lab.analyses.rows import mean_row
from icl_lab.core.metrics import ACCURACY, Metric
from icl_lab.errors import InputError
from icl_lab.studies.study_file import read_study
from icl_lab.studies.verdicts import judge, judge_ideal_learners

A_BEATS_B = {"of": {"predictor": "a"}, "minus": {"predictor": "b"}, "above": 0}
# Contexts differ far more than the predictors do, so only a paired comparison can decide.
HARDNESS = pd.Series(np.random.default_rng(0).uniform(0.2, 0.8, 100))


def result(predictor, seed, gain, contexts=100, **columns):
    noise = np.random.default_rng([seed or 0, ord(predictor[0])]).normal(0, 0.005, 100)
    row = {"experiment": "accuracy", "predictor": predictor, "seed": seed, "flip": 0}
    row |= {"reference_for": None, "flag": "", "origins": seed is not None and {(predictor, seed)}}
    row |= columns
    return row | mean_row(ACCURACY, (HARDNESS + gain + noise)[:contexts])


def two_runs(gains, **columns):
    seeds = range(len(gains))
    return [result("a", s, gains[s], **columns) for s in seeds] + [result("b", s, 0) for s in seeds]


def plan_of(test=A_BEATS_B, seeds=None, analyses=({"kind": "accuracy"},)):
    claims = {"C": {"tests": {"it": test}}}
    runs = {"a": {}, "b": {"data": {"regime": "blended"}}}
    study = {"runs": runs, "analyses": list(analyses), "claims": claims}
    return read_study(study, seeds=seeds)


def verdict_on(rows, test=A_BEATS_B, seeds=None, **plan):
    """By default the study has the seeds that have results."""
    seeds = seeds or len({row["seed"] for row in rows} - {None}) or 1
    (verdict,) = judge(plan_of(test, seeds, **plan), pd.DataFrame(rows, dtype=object))
    return verdict


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.01, 0.01, 0.01], "supported"),
        ([-0.01, -0.01, -0.01], "contradicted"),
        ([0, 0, 0], "inconclusive"),
        ([0.1, 0.01, 0.01], "inconclusive"),  # each seed gains, but three do not agree on how much
    ],
)
def test_a_verdict_is_paired_and_takes_in_the_seeds(gains, expected):
    verdict = verdict_on(two_runs(gains))
    assert (verdict.verdict, verdict.seeds) == (expected, 3)


def test_two_seeds_are_too_few():
    verdict = verdict_on(two_runs([0.1, 0.1]))
    assert (verdict.verdict, verdict.by_tests_alone) == ("inconclusive", "supported")
    (obstacle,) = verdict.obstacles
    assert "2 seeds of the 3" in obstacle


def test_a_model_that_never_learned_decides_nothing():
    verdict = verdict_on(two_runs([-0.1] * 3, flag="never learned"))
    assert (verdict.verdict, verdict.obstacles) == ("inconclusive", ["a never learned"])


def test_the_seeds_that_did_not_diverge_give_no_verdict_alone():
    verdict = verdict_on(two_runs([0.1] * 3) + two_runs([0] * 5)[-2:], seeds=5)
    assert (verdict.verdict, verdict.by_tests_alone) == ("inconclusive", "supported")
    assert verdict.lacking == ("a, seed 3", "a, seed 4")


def test_a_contest_gives_no_verdict_from_the_seeds_of_a_rival_that_survived():
    won = [result("a", seed, 0) | {"metric": "share_won"} for seed in range(3)]
    rows = two_runs([0] * 3) + [result("a", seed, 0) for seed in (3, 4)] + won
    test = {"of": {"predictor": "a", "metric": "share_won"}, "above": 0.1}
    verdict = verdict_on(rows, test, analyses=[{"kind": "accuracy", "contest": ["a", "b"]}])
    assert (verdict.verdict, verdict.by_tests_alone) == ("inconclusive", "supported")
    assert (verdict.runs, verdict.lacking) == ({"a", "b"}, ("b, seed 3", "b, seed 4"))


def test_an_analysis_without_numbers_holds_no_verdict_back():
    analyses = [{"kind": "accuracy"}, {"kind": "picture"}]
    assert verdict_on(two_runs([0.1] * 3), analyses=analyses).verdict == "supported"


def test_a_users_score_whose_difference_is_constant_by_luck_decides_nothing():
    count = Metric("count", may_tie=True)
    rows = [
        result(run, seed, 0) | mean_row(count, pd.Series(np.full(100, value)))
        for run, value in (("a", 5.0), ("b", 3.0))
        for seed in range(3)
    ]
    assert verdict_on(rows, A_BEATS_B | {"above": 1.999}).verdict == "inconclusive"


def test_near_copies_of_one_parent_count_as_one_seed():
    verdict = verdict_on(two_runs([0.1] * 3, origins={"parent"}))
    assert (verdict.verdict, verdict.seeds) == ("inconclusive", 1)


def test_a_perfect_score_on_few_contexts_does_not_prove_a_near_perfect_model():
    perfect = mean_row(ACCURACY, pd.Series(np.ones(200)))
    rows = [result("a", seed, 0) | perfect for seed in range(3)]
    verdicts = [verdict_on(rows, {"of": {"predictor": "a"}, "above": x}) for x in (0.999, 0.95)]
    assert [one.verdict for one in verdicts] == ["inconclusive", "supported"]


@pytest.mark.parametrize(
    ("ideal_gains", "expected"),
    [((0.02, 0), "supported"), ((0, 0.02), "contradicted"), ((0,), None)],
)
def test_the_ideal_learners_get_a_verdict_of_their_own(ideal_gains, expected):
    verdict = verdict_on(two_runs([-0.05] * 3))
    ideals = [result(run, None, gain) for run, gain in zip("ab", ideal_gains, strict=False)]
    ideal = judge_ideal_learners(plan_of(), pd.DataFrame(ideals, dtype=object), verdict)
    assert verdict.verdict == "contradicted"
    assert (ideal and ideal.by_tests_alone) == expected


def test_the_ideal_learners_support_no_claim_of_which_they_took_a_part():
    test = {"of": {"predictor": "a"}, "each": ["family"], "above": 0.1}
    rows = [result("a", seed, 0, family=family) for family in ("LC", "CC") for seed in range(3)]
    on_one = pd.DataFrame([result("a", None, 0, family="LC")], dtype=object)
    ideal = judge_ideal_learners(plan_of(test), on_one, verdict_on(rows, test))
    assert [one.outcome for one in ideal.tests] == ["holds", "unclear"]


def test_mix_is_given_only_where_each_of_its_runs_has_answers():
    analysis = plan_of(analyses=[{"kind": "accuracy", "mix": ["a", "b"]}]).analyses["accuracy"]
    both = {"family": ["LC", "LC", "CC", "CC"], "flip": 0, "context": [0, 1] * 2}
    scores = {
        "a": pd.DataFrame(both | {"accuracy": [0.2, 0.8, 0.5, 0.5]}),
        "b": pd.DataFrame(both | {"accuracy": [0.6, 0.4, 0.9, 0.9]})[:2],
    }
    found = {row["family"]: row["value"] for row in analysis.combine(scores)}
    assert found == {"LC": pytest.approx(0.7)}


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.1, 0.1, 0.1, -1, -1, -1], ("supported", 3, 0)),  # a verdict stands at its look
        ([0.1, 0.08, 0.06], ("inconclusive", 3, 6)),  # which 95% would support
        ([0.1, 0.08, 0.06, 0.08, 0.08], ("inconclusive", 3, 6)),  # no look in between
        ([0.1, 0.08, 0.06, 0.08, 0.08, 0.08], ("supported", 6, 0)),
        ([0.1, -0.1] * 3, ("inconclusive", 6, 12)),
        ([0.1, -0.1] * 6, ("inconclusive", 12, 0)),
    ],
)
def test_added_seeds_are_judged_only_at_the_looks(gains, expected):
    plan = plan_of(seeds=len(gains)).model_copy(update={"repeatable": ("a", "b")})
    (verdict,) = judge(plan, pd.DataFrame(two_runs(gains), dtype=object))
    assert (verdict.verdict, verdict.seeds, verdict.seeds_wanted) == expected


def test_a_reference_is_paired_on_the_contexts_that_it_took():
    rows = [*two_runs([0.01] * 3), result("ideal", None, 0, contexts=20, reference_for="a")]
    verdict = verdict_on(rows, A_BEATS_B | {"minus": {"predictor": "Ideal"}})
    assert (verdict.verdict, verdict.tests[0].estimate.n) == ("supported", 20)


def test_a_part_of_a_test_is_not_paired_with_the_whole():
    rows = [result("a", 0, 0, split="all"), result("a", 0, 0, contexts=20, split="held out")]
    test = {"of": {"split": "held out"}, "minus": {"split": "all"}, "within": 0.1}
    with pytest.raises(InputError, match="part of the other"):
        verdict_on(rows, test)


def test_a_claim_on_references_alone_needs_no_seeds():
    rows = [result("ceiling", None, 0, reference_for="a")]
    verdict = verdict_on(rows, {"of": {"predictor": "ceiling"}, "below": 0.3})
    assert (verdict.verdict, verdict.seeds) == ("contradicted", 0)


def test_a_rule_is_not_passed_on_some_of_its_conditions():
    test = A_BEATS_B | {"where": {"flip": [0, 0.2]}, "each": ["flip"]}
    assert verdict_on(two_runs([0.1] * 3), test).obstacles == ["some of its tests have no results"]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ({"of": {"predictor": "a"}}, "needs one of above, below, within"),
        ({"of": {"predictor": "a"}, "above": 90}, "accuracy is a fraction"),
        ({"of": {"predictor": "c"}, "above": 0}, "predictor"),
        ({"of": {"famly": "LC"}, "above": 0}, "did you mean 'family'"),
        ({"of": {"predictor": "{model}"}, "above": 0}, "key of the variant"),
        ({"of": {"metric": "accuracy"}, "above": 0}, "several results of one seed fit"),
    ],
)
def test_a_bad_rule_is_refused(test, cause):
    with pytest.raises(InputError, match=cause):
        verdict_on(two_runs([0] * 3), test)
