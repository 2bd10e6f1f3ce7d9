"""Each analysis, on predictors and scores whose results are known beforehand."""

import math

import numpy as np
import pandas as pd
import pytest
import torch

from icl_lab.analyses.context_length import ContextLength
from icl_lab.studies.evaluation import Evaluation
from icl_lab.tasks.functions.analyses.accuracy import FunctionAccuracy
from icl_lab.tasks.functions.analyses.agreement import Agreement
from icl_lab.tasks.functions.analyses.ambiguity import Ambiguity
from icl_lab.tasks.functions.analyses.mixture import Mixture
from icl_lab.tasks.functions.analyses.picture import Picture
from icl_lab.tasks.functions.task import FunctionTask

DATA = FunctionTask()


def results(analysis, predictor, data=DATA):
    return pd.DataFrame(analysis.summarise(Evaluation(analysis, data).score_with(predictor), data))


def value(table, query):
    return table.query(query)["value"].item()


@pytest.fixture
def linear(predictor_of):
    """Answers along the mean of the signed points, which is always an LC function."""
    return predictor_of(lambda x, y, q: (q * (x * (2 * y[..., None] - 1)).sum(1, True)).sum(-1))


def test_a_linear_rule_solves_lc_and_not_cc_and_inverts_with_the_labels(linear):
    table = results(FunctionAccuracy(contexts=100, flips=[0, 1]), linear).query(
        "metric == 'accuracy'"
    )
    assert value(table, "family == 'LC' and flip == 0") > 0.93
    assert value(table, "family == 'LC' and flip == 1") < 0.07
    assert value(table, "family == 'CC' and flip == 0") == pytest.approx(0.5, abs=0.015)


def test_intervals_are_over_contexts_and_not_queries(predictor_of):
    """On R, a constant answer's accuracy is uniform over contexts, however many the queries."""
    constant = predictor_of(lambda x, y, q: torch.ones(q.shape[:2]))
    table = results(FunctionAccuracy(families=["R"], contexts=400, queries=2000), constant)
    found = table.query("metric == 'accuracy'").iloc[0]
    assert found["n"] == 400
    assert found["ci_high"] - found["value"] == pytest.approx(1.96 / math.sqrt(12 * 400), rel=0.1)


def test_a_predictor_that_gives_nan_does_not_score_chance(predictor_of):
    broken = predictor_of(lambda x, y, q: torch.full(q.shape[:2], torch.nan))
    assert (
        Evaluation(FunctionAccuracy(contexts=4), DATA).score_with(broken)["accuracy"] == 0
    ).all()


def test_mix_and_wins_are_taken_context_by_context():
    scores = {
        name: pd.DataFrame({"context": range(4), "accuracy": values, "family": "R", "flip": 0})
        for name, values in {"a": [1, 0.5, 0.6, 0.9], "b": [0.5, 1, 0.6, 0.8]}.items()
    }
    analysis = FunctionAccuracy(mix=["a", "b"], contest=["a", "b"])
    found = {row["predictor"]: row["value"] for row in analysis.combine(scores)}
    assert found == {"mix": 0.875, "a": 0.5, "b": 0.25, "tie": 0.25}
    assert not list(analysis.combine({"a": scores["a"]}))


def test_context_length_meets_the_closed_forms(linear):
    """One point fixes the side of one direction: the answer is right where the angle allows."""
    analysis = ContextLength(families=["LC"], lengths=[0, 1], contexts=2000)
    table = results(analysis, linear)
    assert value(table, "context_points == 0 and metric == 'log_loss'") == pytest.approx(
        math.log(2)
    )
    one_point = value(table, "context_points == 1 and metric == 'accuracy'")
    assert one_point == pytest.approx(1 - 1 / math.pi, abs=0.01)  # the mean angle is 1 radian


def test_a_linear_rule_reads_ambiguous_contexts_as_lc(linear):
    table = results(Ambiguity(replaced=[0]), linear)
    assert value(table, "metric == 'share_choosing_LC'") == 1
    swapped = results(Ambiguity(replaced=[99], families=["CC", "LC"]), linear)
    assert value(swapped, "metric == 'share_choosing_CC'") == 0


def test_ties_are_counted_apart():
    scores = pd.DataFrame({"accuracy_LC": [1, 0.5, 0.7, 1], "accuracy_CC": [0.5, 1, 0.7, 0.9]})
    assert [row["value"] for row in Ambiguity().summarise(scores.assign(replaced=0), DATA)] == [
        0.5,
        0.25,
        0.25,
    ]


@pytest.mark.parametrize(
    ("lc", "cc", "category"),
    [
        (0.9, 0.5, "LC"),
        (0.5, 0.9, "CC"),
        (0.95, 0.61, "Target"),
        (0.7, 0.55, "Others"),
        (0.9, 0.6, "Others"),
        (0.55, 0.35, "Others"),
    ],
)
def test_mixed_contexts_are_sorted_by_the_papers_rule(lc, cc, category):
    scores = pd.DataFrame({"accuracy_LC": [lc], "accuracy_CC": [cc]})
    scores[["accuracy_agreeing", "confidence_agreeing", "confidence_differing"]] = 0
    assert [row["category"] for row in Mixture().summarise(scores, DATA) if row["value"] == 1] == [
        category
    ]


def test_lc_and_cc_agree_on_half_of_all_points(linear):
    analysis = Agreement(contexts=200)
    scores = Evaluation(analysis, DATA).score_with(linear)
    (agreement,) = analysis.combine({"linear": scores})
    assert (agreement["value"], agreement["n"]) == (pytest.approx(0.5, abs=0.01), 200)
    table = pd.DataFrame(analysis.summarise(scores, DATA))
    assert value(table, "shown == 'LC' and family == 'LC'") > 0.93
    assert value(table, "shown == 'CC' and family == 'LC'") == pytest.approx(0.5, abs=0.05)


def test_a_picture_puts_each_prediction_at_its_point(predictor_of):
    scores = Evaluation(Picture(families=["R"]), DATA).score_with(
        predictor_of(lambda x, y, q: q[..., 1])
    )
    assert len(scores) == 2000
    assert np.array_equal(scores["prediction"], scores["x2"] > 0)
