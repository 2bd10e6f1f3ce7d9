"""The opening sentences say what the results show, and no more."""

import math

import pandas as pd
import pytest

from icl_lab.report.findings import Findings
from icl_lab.report.summary import finding
from icl_lab.studies.results import NEVER_LEARNED, SOME_NEVER_LEARNED, measure, pool_seeds
from icl_lab.studies.study import Study

ESTIMATE = ["value", "ci_low", "ci_high"]


@pytest.fixture
def said(stored):
    """The finding, if these are the only results. Each is a value and the ends of its interval."""
    findings = Findings(Study.open(stored("accuracy")))
    pooled = findings.pooled.query("metric == 'accuracy' and family == 'R' and flip == 0")
    template = pooled[pooled["reference_for"].isna()].iloc[0]

    def say(models, references=None, flagged=(), flag=NEVER_LEARNED):
        rows = [(name, None, one) for name, one in models.items()]
        rows += [(name, run, one) for name, one in (references or {}).items() for run in models]
        results = pooled.loc[[template.name] * len(rows)].reset_index(drop=True)
        results["predictor"] = results["label"] = [name for name, _, _ in rows]
        results["reference_for"] = results["reference_for"].astype(object)
        results.loc[:, "reference_for"] = [run for _, run, _ in rows]
        results[ESTIMATE] = [one for _, _, one in rows]
        results["flag"] = [flag * (name in flagged) for name, _, _ in rows]
        findings.pooled = results
        return finding(findings, "accuracy")

    return say


def near(value, margin=0.01):
    return value, value - margin, value + margin


@pytest.mark.parametrize(
    ("values", "claim"),
    [
        ([0.9, 0.8], "“a” has the higher accuracy"),
        ([0.8, 0.9, 0.805], "“b” has the highest accuracy"),
        ([0.9, 0.7, 0.895], "“b” has the lowest accuracy"),
        ([0.9, 0.895, 0.7, 0.705], "“a” and “b” have the highest accuracy"),
        ([0.9, 0.885, 0.87], "“a” has a higher accuracy than “c”, and others overlap in between"),
        ([0.9, 0.885], "the intervals do not set “a” and “b” apart in accuracy"),
    ],
)
def test_only_intervals_that_do_not_overlap_give_an_order(said, values, claim):
    found = said(dict(zip("abcd", map(near, values), strict=False)))
    assert found.says == f"On R functions, {claim}."


def test_a_lone_model_faces_its_references(said):
    references = {"ceiling": near(0.99), "knn": near(0.895), "majority": near(0.6)}
    found = said({"a": near(0.9)}, references)
    assert found.says == (
        "On R functions, the accuracy of “a” is higher than that of majority, "
        "and lower than that of the ceiling."
    )
    numbers = found.numbers.replace("\u00a0", " ")
    assert numbers == "90.0 ± 1.0% for “a”; the ceiling is 99.0 ± 1.0%."


def test_a_model_that_never_learned_wins_nothing(said):
    found = said({"a": near(0.9), "b": near(0.8), "c": near(0.7)}, flagged=["a"])
    assert found.says.startswith("On R functions, “b” has the higher accuracy. Left out")
    assert found.says.endswith(": a.")
    assert "90" not in found.numbers


def test_a_mean_says_whether_all_its_seeds_never_learned(stored):
    first = measure(Study.open(stored("accuracy"))).query("seed == 0")[:1]
    for flags, pooled in (
        ([NEVER_LEARNED, ""], SOME_NEVER_LEARNED),
        ([NEVER_LEARNED, NEVER_LEARNED], NEVER_LEARNED),
    ):
        seeds = first.iloc[[0, 0]].assign(seed=[0, 1], flag=flags)
        assert pool_seeds(seeds)["flag"].tolist() == [pooled]


def test_a_run_with_one_such_seed_is_compared_and_marked(said):
    found = said({"a": near(0.9), "b": near(0.8)}, flagged=["a"], flag=SOME_NEVER_LEARNED)
    assert found.says == (
        "On R functions, “a”† has the higher accuracy. † With seeds that never learned: a."
    )


def test_a_value_that_few_contexts_have_is_no_headline(stored):
    findings = Findings(Study.open(stored("accuracy")))
    pooled = findings.pooled.query("family == 'R' and flip == 0")
    findings.pooled = pd.concat(
        [pooled.assign(n=100), pooled.assign(flip=0.1, n=10), pooled.assign(flip=0.2, n=9)],
        ignore_index=True,
    )
    assert "with 10% of the labels flipped" in finding(findings, "accuracy").says


def test_one_without_a_score_is_named(said):
    found = said({"a": near(0.9), "b": near(0.8), "c": near(math.nan)})
    assert found.says.endswith("Left out, having no defined score: c.")


@pytest.mark.parametrize(
    ("estimate", "shown"),
    [((0.9, 0.8399, 0.92), "90.0\u00a0±\u00a06.1%"), ((0.9, math.nan, math.nan), "90.0% (no")],
)
def test_a_margin_covers_the_whole_interval(said, estimate, shown):
    assert said({"a": estimate}).numbers.startswith(shown)


def test_a_sentence_names_the_conditions_of_its_numbers(stored):
    findings = Findings(Study.open(stored("context_length")))
    found = finding(findings, "context_length")
    results = findings.of("context_length").query("metric == 'accuracy'")
    longest = results["context_points"].max()
    assert f"after {longest:.0f} examples" in found.says
    for value in results.query("context_points == @longest")["value"]:
        assert f"{100 * value:.1f}\u00a0±" in found.numbers
