"""A rule that a paper's own numbers fail could never be supported by reproducing them."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from icl_lab.config.names import matches
from icl_lab.papers import own_or_packaged
from icl_lab.report.gaps import LARGE
from icl_lab.statistics.intervals import Estimate
from icl_lab.statistics.rules import HOLDS
from icl_lab.studies.filters import pick
from icl_lab.studies.study_file import read_study

RESULTS = Path(__file__).parents[2] / "results"
MAIN_RESULTS = {"blended": "blended/long", "arithmetic": "arithmetic/cpu"}


def plan_of(study):
    return read_study(own_or_packaged(Path(study)))


def results_of(study):
    return pd.read_csv(RESULTS / study / "results.csv.xz", low_memory=False)


def as_published(paper, published):
    """Our references' rows, and the paper's numbers in place of our models'."""
    results = results_of(MAIN_RESULTS[paper])
    cells = results.dropna(subset="paper_cell").query("seed == 0")
    cells = cells.assign(value=cells["paper_cell"].map(published))
    # train1's test tasks are among its training tasks.
    own_tasks = cells[cells["paper_cell"].str.contains("table2.train1")].assign(split="validation")
    # The least that held-out tasks can score: they are at least a tenth of a probe's prompts.
    probes = cells[cells["paper_cell"].str.contains("table3")]
    held_out = probes.assign(
        experiment="probe-controls", split="held out", value=1 - 10 * (1 - probes["value"])
    )
    return pd.concat([cells, own_tasks, held_out, results.dropna(subset="reference_for")])


def values_of(claim, variant, test, results):
    """What the paper's numbers give for a test. Nothing, where it prints none."""
    sides = [pick(results, list(where.items())) for where in claim.sides(test, variant)]
    if all(side["paper_cell"].isna().all() for side in sides):
        return []
    first, *rest = (side[[*test.each, "value"]].assign(key=0) for side in sides)
    if not rest:
        return list(first["value"])
    pairs = first.merge(rest[0], on=["key", *test.each])
    return list(pairs["value_x"] - pairs["value_y"])


@pytest.mark.parametrize(
    ("paper", "printed"), [("blended", "B1 B2 B3 B4 B5"), ("arithmetic", "A1 A3 A4 A5")]
)
def test_the_papers_own_numbers_pass_its_rules(paper, printed):
    plan, checked = plan_of(f"{paper}/cpu"), set()
    results = as_published(paper, plan.published)
    for name, claim in plan.claims.items():
        for variant, (title, test) in product(claim.variants, claim.tests.items()):
            for value in values_of(claim, variant, test, results):
                found = test.rules[0].outcome(Estimate(value, value, value, 1))
                assert found == HOLDS, f"{name}, {variant}: {title} is {value}"
                checked.add(name)
    assert checked == set(printed.split())


def test_the_claim_on_stacked_noise_keeps_the_rules_of_b4():
    claims = plan_of("blended/readings").claims
    stacked, written = ([t.rules for t in claims[c].tests.values()] for c in ("B4-stacked", "B4"))
    assert stacked == written


def gaps_of(plan, results):
    return (results.groupby("paper_cell")["value"].mean() - pd.Series(plan.published)).abs()


def narrowed_and_attributed(plan, before, after, cause):
    """Of the large gaps: those that `after` closes or halves, and those put down to `cause`."""
    large = before.index[before > LARGE]
    narrowed = {cell for cell in large if after[cell] <= max(LARGE, before[cell] / 2)}
    patterns = [ids for ids, gap in plan.paper.gaps.items() if gap.cause == cause]
    return narrowed, {cell for cell in large if any(matches(cell, ids) for ids in patterns)}


def test_a_gap_is_put_down_to_a_reading_only_where_the_best_one_closes_or_halves_it():
    plan, readings = plan_of("blended/long"), results_of("blended/readings")
    best = readings[
        readings["predictor"].str.endswith(("-dirichlet", "-noisy30"))
        & ~readings["flip"].isin([0.2, 0.3])
    ]
    before, after = gaps_of(plan, results_of("blended/long")), gaps_of(plan, best)
    narrowed, attributed = narrowed_and_attributed(plan, before, after, "reading")
    assert len(narrowed) > 10
    assert attributed == narrowed


def test_so_it_is_on_causal_models():
    plan, results = plan_of("blended/causal"), results_of("blended/causal")
    literal = results[results["predictor"] == "s1-blended"].dropna(subset="paper_cell")
    keys = ["experiment", "metric", "family", "flip", "replaced", "seed"]
    milder = results[results["predictor"] == "s1-dirichlet"][[*keys, "value"]]
    milder = literal[[*keys, "paper_cell"]].merge(milder)
    before, after = gaps_of(plan, results), gaps_of(plan, milder)
    narrowed, attributed = narrowed_and_attributed(plan, before, after, "reading")
    assert len(narrowed) > 5
    assert attributed == narrowed


def test_a_gap_is_put_down_to_the_model_only_where_another_closes_or_halves_it():
    plan = plan_of("arithmetic/cpu")
    probes = results_of("arithmetic/probes").query(
        "experiment == 'probe-controls' and metric == 'probe_accuracy' and split == 'all'"
    )
    wide = {f"train{n}-128": f"arithmetic.table3.train{n}.4shot" for n in (2, 3)}
    probes = probes.assign(paper_cell=probes["predictor"].map(wide))
    # A model that never learned its training tasks explains nothing.
    cells = results_of("arithmetic/four-digit-cells").query("flag.isna()")
    others = pd.concat([results_of("arithmetic/four-digits"), cells, probes])
    before, after = gaps_of(plan, results_of("arithmetic/cpu")), gaps_of(plan, others)
    narrowed, attributed = narrowed_and_attributed(plan, before, after, "model")
    assert len(narrowed) > 5
    assert attributed == narrowed


@pytest.mark.parametrize("study", ["four-digits", "four-digit-cells", "two-shots", "probes"])
def test_a_study_that_restates_a_claim_keeps_its_rules(study):
    originals = plan_of("arithmetic/cpu").claims
    for name, claim in plan_of(f"arithmetic/{study}").claims.items():
        ours, theirs = ({k: t.rules for k, t in c.tests.items()} for c in (claim, originals[name]))
        assert ours == theirs


@pytest.mark.parametrize(
    ("study", "run", "other", "its_run"),
    [
        ("blended/readings", "s2-blended", "blended/long", "s2-blended"),
        ("arithmetic/bridge", "4-digits", "arithmetic/four-digits", "train3-4shot"),
        ("arithmetic/bridge", "whole-examples", "arithmetic/cpu", "train3-4shot"),
        ("arithmetic/four-digits", "one-digit-train3", "arithmetic/cpu", "train3-4shot"),
    ],
)
def test_studies_that_claim_one_model_train_the_same(study, run, other, its_run):
    ours, theirs = (
        next(member.config.id for member in plan_of(name).members if member.name == wanted)
        for name, wanted in ((study, run), (other, its_run))
    )
    assert ours == theirs


@pytest.mark.parametrize("study", ["blended/causal", "arithmetic/four-digit-cells"])
def test_a_study_tests_all_its_models(study):
    plan = plan_of(study)
    assert {member.name for _, member in plan.tests()} == {m.name for m in plan.members}
