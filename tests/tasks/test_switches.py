"""Prompts whose function changes, blends of real functions, and their Bayes predictors."""

import numpy as np
import pytest
import torch
from scipy import stats

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.code_changes import what_changed
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.studies.evaluation import Evaluation

LC, LINEAR = {"families": ["LC"]}, {"kind": "regression"}


def switching(keys, **more):
    return RunConfig.parse({"data": keys | {"regime": "switching"} | more}).data


def labels_by(parameters, x, keys):
    values = (x @ parameters[..., None])[..., 0]
    return (values > 0).float() if keys is LC else values


@pytest.mark.parametrize("keys", [LC, LINEAR], ids=["LC", "linear"])
def test_a_training_prompt_switches_once_at_a_uniform_place(keys):
    prompts = switching(keys, points=6).batch(2000, 0, 1)
    assert stats.chisquare(prompts.switch_at.bincount()[1:]).pvalue > 1e-3
    assert prompts.switch_at.unique().tolist() == [1, 2, 3, 4, 5]
    x = torch.cat([prompts.x, prompts.queries], 1)
    first, second = (labels_by(w, x, keys) for w in (prompts.first_parameters, prompts.parameters))
    expected = first.where(torch.arange(6) < prompts.switch_at[:, None], second)
    assert torch.allclose(prompts.training_targets, expected, atol=1e-5)
    assert abs(torch.cosine_similarity(prompts.first_parameters, prompts.parameters).mean()) < 0.05


@pytest.mark.parametrize("longer", [[], [30]])
@pytest.mark.parametrize("keys", [LC, LINEAR], ids=["LC", "linear"])
def test_a_query_is_labelled_by_the_function_of_its_place(keys, longer):
    task = switching(keys, points=21, switch_at=10)
    analysis = parse_analysis({"kind": "context_length", "lengths": [0, 9, 10], "longer": longer})
    for where, batches in Evaluation(analysis, task).prompts():
        prompts, is_early = next(batches), where["context_points"] < 10
        assert prompts.queries.shape[1] == 200
        assert prompts.parameters.equal(prompts.first_parameters) == is_early
        expected = labels_by(prompts.parameters, prompts.queries, keys)
        assert torch.allclose(prompts.targets, expected, atol=1e-5)
        expected = labels_by(prompts.first_parameters, prompts.x[:, :10], keys)
        assert torch.allclose(prompts.y[:, :10], expected, atol=1e-5)


def by_enumeration(x, y, queries, places, scale, noise):
    """For each place, all the labels are one normal vector, which is conditioned on the context."""
    points, weights, means = np.vstack([x, queries]).astype(float), [], []
    for place in places:
        is_late = np.minimum(np.arange(len(points)), len(x)) >= place
        covariance = scale**2 * points @ points.T * (is_late[:, None] == is_late)
        of_context = covariance[: len(x), : len(x)] + noise**2 * np.eye(len(x))
        weights.append(stats.multivariate_normal.pdf(y, cov=of_context))
        means.append(covariance[len(x) :, : len(x)] @ np.linalg.solve(of_context, y))
    return np.average(means, 0, weights)


@pytest.mark.parametrize("switch_at", [None, 4])
@pytest.mark.parametrize("length", [1, 3, 4, 8, 11])
def test_bayes_for_linear_regression_matches_enumeration(length, switch_at):
    task = switching(LINEAR, dim=2, points=9, noise=0.4, scale=1.5, switch_at=switch_at)
    (suite,) = task.suites(SuiteSpec("test", 4, 3, points=length))
    prompts, places = next(suite.batches()), [switch_at] if switch_at else range(1, 9)
    rows = zip(*map(np.asarray, prompts.inputs), strict=True)
    expected = np.array([by_enumeration(*row, places, 1.5, 0.4) for row in rows])
    for bayes in (suite.ceiling, task.references()["ideal"]):
        assert ask(bayes, prompts).predictions.numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("more", [{}, {"outliers": 0.2}, {"pool": 3}, {"noise_levels": [0, 1]}])
def test_the_errors_of_bayes_cannot_be_told_from_its_answers(more):
    """That is so of a posterior mean, and not of one that misjudges where the switch is."""
    task = switching(LINEAR, dim=2, points=9, **more)
    prompts = task.sample_with(1500, 5, 4, Stream(0, "test"))
    correlations = []
    for assumed in (task, task.model_copy(update={"switch_at": 4})):
        answers = ask(assumed.references()["ideal"], prompts).predictions
        products = (answers * (prompts.targets - answers)).mean(1)
        correlations.append(abs(stats.ttest_1samp(products, 0).statistic))
    assert correlations[0] < 3 < correlations[1]


def test_the_ceiling_of_classes_forgets_what_came_before_a_known_switch():
    """One example of a linear function gives one minus the angle to it over π."""
    (suite,) = switching(LC, points=12, switch_at=10).suites(SuiteSpec("test", 4, 10))
    prompts = next(suite.batches())
    same_side = 1 - torch.cosine_similarity(prompts.x[:, 10:], prompts.queries, -1).acos() / np.pi
    expected = same_side.where(prompts.y[:, 10:] == 1, 1 - same_side)
    assert ask(suite.ceiling, prompts).probabilities == pytest.approx(expected.numpy(), abs=0.08)


@pytest.mark.parametrize(
    ("data", "has_ceiling"),
    [
        (LC | {"regime": "switching"}, False),
        (LINEAR | {"regime": "switching", "cap": 90}, False),
        (LINEAR | {"regime": "blended", "families": ["linear", "quadratic"]}, True),
    ],
)
def test_a_bayes_predictor_that_would_not_be_exact_is_not_offered(data, has_ceiling):
    task = RunConfig.parse({"data": data}).data
    assert not task.references()["ideal"].exists
    assert next(task.suites(SuiteSpec("test", 2, 2))).has_ceiling == has_ceiling


def test_blended_regression_draws_a_family_for_each_point_and_is_tested_on_one():
    keys = LINEAR | {"families": ["linear", "sign"], "weights": [3, 1], "regime": "blended"}
    task = RunConfig.parse({"data": keys | {"dim": 2, "points": 401}}).data
    prompts = task.batch(5, 0, 1)
    assert prompts.parameters is None
    for x, y in zip(prompts.x.numpy(), prompts.y.numpy(), strict=True):
        is_linear = abs(y) != 1
        assert is_linear.mean() == pytest.approx(0.75, abs=0.07)
        assert np.linalg.lstsq(x[is_linear], y[is_linear], rcond=None)[1] < 1e-8
    linear, _ = task.suites(SuiteSpec("test", 2, 2))
    assert linear.score(linear.ceiling)["error"].max() < 1e-6


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        ({"regime": "switching", "switch_at": 100}, "accuracy", "more than 100 points"),
        ({"switch_at": 10}, "accuracy", "no effect"),
        ({"regime": "switching"}, "ideal_gap", "random place"),
        ({"regime": "switching"}, "task_vector", "order"),
    ],
)
def test_what_a_switch_rules_out_is_refused(data, kind, cause, tmp_path):
    with pytest.raises(icl_lab.InputError, match=cause):
        icl_lab.run({"base": {"data": data}, "analyses": [{"kind": kind}]}, tmp_path / "out")


@pytest.mark.parametrize("keys", [LC, LINEAR], ids=["LC", "linear"])
def test_a_run_that_trained_on_switches_opens_again_unchanged(keys, tmp_path):
    data = keys | {"regime": "switching", "points": 8}
    train = {"steps": 2, "validation_contexts": 2}
    icl_lab.train({"data": data, "train": train}, tmp_path, threads=1, quiet=True)
    assert not what_changed(Run.open(tmp_path))
