"""Verdicts on made-up scores, whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from icl_lab.analyses.rows import mean_row
from icl_lab.config.files import to_yaml
from icl_lab.core.metrics import ACCURACY
from icl_lab.errors import InputError
from icl_lab.studies.study_file import read_study
from icl_lab.studies.verdicts import judge

A_BEATS_B = {"of": {"predictor": "a"}, "minus": {"predictor": "b"}, "above": 0}
# Contexts differ far more than the predictors do, so only a paired comparison can decide.
HARDNESS = pd.Series(np.random.default_rng(0).uniform(0.2, 0.8, 100))


def result(predictor, seed, gain, contexts=100, **columns):
    noise = np.random.default_rng([seed or 0, ord(predictor[0])]).normal(0, 0.005, 100)
    row = {"experiment": "accuracy", "predictor": predictor, "seed": seed, "flip": 0}
    row |= {"reference_for": None, "flag": ""} | columns
    return row | mean_row(ACCURACY, (HARDNESS + gain + noise)[:contexts])


def two_runs(gains, **columns):
    seeds = range(len(gains))
    return [result("a", s, gains[s], **columns) for s in seeds] + [result("b", s, 0) for s in seeds]


@pytest.fixture
def verdict_on(tmp_path):
    def make(rows, test=A_BEATS_B, **more):
        claims = {"C": {"where": {"experiment": "accuracy"}, "tests": {"it": test}, **more}}
        study = {"runs": {"a": {}, "b": {}}, "analyses": [{"kind": "accuracy"}], "claims": claims}
        (tmp_path / "study.yaml").write_text(to_yaml(study))
        (verdict,) = judge(read_study(tmp_path / "study.yaml"), pd.DataFrame(rows, dtype=object))
        return verdict

    return make


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.01, 0.01, 0.01], "supported"),
        ([-0.01, -0.01, -0.01], "contradicted"),
        ([0, 0, 0], "inconclusive"),
        ([0.1, 0.01, 0.01], "inconclusive"),  # each seed gains, but three do not agree on how much
    ],
)
def test_a_verdict_is_paired_and_takes_in_the_seeds(verdict_on, gains, expected):
    verdict = verdict_on(two_runs(gains))
    assert (verdict.verdict, verdict.seeds) == (expected, 3)


def test_two_seeds_are_too_few(verdict_on):
    verdict = verdict_on(two_runs([0.1, 0.1]))
    assert (verdict.verdict, verdict.by_tests_alone) == ("inconclusive", "supported")
    assert verdict.obstacles == ["it has 2 seeds of the 3 that it needs"]


def test_a_model_that_never_learned_decides_nothing(verdict_on):
    verdict = verdict_on(two_runs([-0.1] * 3, flag="never learned"))
    assert (verdict.verdict, verdict.obstacles) == ("inconclusive", ["a never learned"])


@pytest.mark.parametrize(
    ("ideal_gains", "obstacles"),
    [
        ((-0.03, 0), []),  # even perfect training leaves a behind
        ((0.01, 0), ["a lies 6.1 points from its ideal learner, which could decide it"]),
        ((-0.05, -0.1), ["b lies 9.9 points from its ideal learner, which could decide it"]),
        ((-0.05,), ["b has not been compared with its ideal learner"]),
    ],
)
def test_a_verdict_that_training_could_turn_is_open(verdict_on, ideal_gains, obstacles):
    ideals = zip("ab", ideal_gains, strict=False)
    rows = two_runs([-0.05] * 3) + [result("ideal", None, g, reference_for=r) for r, g in ideals]
    assert verdict_on(rows).verdict == "contradicted"
    verdict = verdict_on(rows, ideal_learners={"*": {}})
    assert verdict.obstacles == obstacles
    assert verdict.verdict == ("inconclusive" if obstacles else "contradicted")


def test_the_gap_to_an_ideal_learner_may_be_taken_on_another_test(verdict_on):
    rows = two_runs([0.05] * 3) + two_runs([0] * 3, flip=0.1)[:3]
    rows += [
        result("ideal", None, gain, reference_for="a", flip=f) for f, gain in ((0, -0.2), (0.1, 0))
    ]
    test = A_BEATS_B | {"where": {"flip": 0}}
    assert verdict_on(rows, test, ideal_learners={"a": {}}).verdict == "inconclusive"
    assert verdict_on(rows, test, ideal_learners={"a": {"flip": 0.1}}).verdict == "supported"


def test_a_reference_is_paired_on_the_contexts_that_it_took(verdict_on):
    rows = [*two_runs([0.01] * 3), result("ideal", None, 0, contexts=20, reference_for="a")]
    verdict = verdict_on(rows, A_BEATS_B | {"minus": {"predictor": "Ideal"}})
    assert (verdict.verdict, verdict.tests[0].estimate.n) == ("supported", 20)


def test_a_claim_on_references_alone_needs_no_seeds(verdict_on):
    rows = [result("ceiling", None, 0, reference_for="a")]
    verdict = verdict_on(rows, {"of": {"predictor": "ceiling"}, "below": 0.3})
    assert (verdict.verdict, verdict.seeds) == ("contradicted", 0)


def test_a_rule_is_not_passed_on_some_of_its_conditions(verdict_on):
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
def test_a_bad_rule_is_refused(verdict_on, test, cause):
    with pytest.raises(InputError, match=cause):
        verdict_on(two_runs([0] * 3), test)
