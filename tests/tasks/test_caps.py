"""Caps, against rejection sampling and quadrature, neither of which uses the lab's own draws."""

import numpy as np
import pytest
import torch
from scipy import stats

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation

LC, LINEAR = {"families": ["LC"]}, {"kind": "regression"}


def task_of(*keys, **more):
    return RunConfig.parse({"data": dict(*keys, **more)}).data


def degrees(w):
    w = np.asarray(w, float)
    return np.degrees(np.arctan2(np.linalg.norm(w[:, 1:], axis=1), w[:, 0]))


def normal_within(low, high, dim, count):
    w = np.random.default_rng(0).normal(size=(count, dim))
    return w[(low <= degrees(w)) & (degrees(w) <= high)]


@pytest.mark.parametrize(
    ("keys", "dim", "cap"), [(LC, 2, 45), (LC, 3, [100, 150]), (LINEAR, 10, 70), (LINEAR, 5, 120)]
)
def test_w_is_a_normal_vector_that_fell_within_the_cap(keys, dim, cap):
    prompts = task_of(keys, dim=dim, points=3, cap=cap).batch(4000, 0, 1)
    w, band = prompts.parameters.numpy(), cap if isinstance(cap, list) else (0, cap)
    assert band[0] - 1e-3 <= degrees(w).min() < degrees(w).max() <= band[1] + 1e-3
    expected = normal_within(*band, dim, 50_000)
    for measure in (degrees, lambda w: np.linalg.norm(w, axis=1), lambda w: w[:, -1]):
        assert stats.ks_2samp(measure(w), measure(expected)).pvalue > 1e-3
    values = (prompts.x @ prompts.parameters[..., None])[..., 0]
    assert torch.allclose(prompts.y, (values > 0).float() if keys is LC else values, atol=1e-5)


def test_a_small_cap_in_many_dimensions_has_nearly_all_its_area_at_the_rim():
    angles = degrees(task_of(LINEAR, dim=1000, points=2, cap=10).batch(50, 0, 1).parameters)
    assert 9.9 < angles.min() < angles.max() < 10.001


def test_the_whole_sphere_is_the_run_without_a_cap():
    caps = {}, {"cap": 180}, {"cap": [0, 180]}, {"cap": 179}
    plain, *ids = (RunConfig.parse({"data": LC | cap}).id for cap in caps)
    assert [one == plain for one in ids] == [True, True, False]


@pytest.mark.parametrize("reference", ["ideal", "ceiling"])
@pytest.mark.parametrize("keys", [LC, LINEAR | {"noise": 0.5}], ids=["LC", "linear"])
def test_bayes_matches_weighted_draws_from_the_cap(keys, reference):
    task = task_of(keys, dim=3, points=3, cap=50)
    (suite,) = task.suites(SuiteSpec("test", 4, 10))
    prompts, w = next(suite.batches()), normal_within(0, 50, 3, 300_000)
    answers = ask(suite.ceiling if reference == "ceiling" else task.references()["ideal"], prompts)
    found = answers.probabilities if keys is LC else answers.predictions
    for x, y, queries, given in zip(*map(np.asarray, prompts.inputs), found, strict=True):
        if keys is LC:
            weights, values = ((w @ x.T > 0) == y).all(1), w @ queries.T > 0
        else:
            weights, values = stats.norm.pdf(y, w @ x.T, 0.5).prod(1), w @ queries.T
        expected = weights @ values.astype(float) / weights.sum()
        assert given.numpy() == pytest.approx(expected, abs=0.07)


def test_without_noise_bayes_matches_quadrature_along_the_line_that_fits():
    task = task_of(LINEAR, dim=2, points=2, cap=40)
    prompts = task.sample_with(6, 1, 5, Stream(0, "test"))
    found = ask(task.references()["ideal"], prompts).predictions
    for (x,), (y,), queries, given in zip(*map(np.asarray, prompts.inputs), found, strict=True):
        steps = np.linspace(-8, 8, 20_001)
        w = y * x / (x @ x) + np.outer(steps, [-x[1], x[0]]) / np.linalg.norm(x)
        weights = stats.norm.pdf(steps) * (degrees(w) <= 40)
        errors = given.numpy() - queries @ (weights @ w) / weights.sum()
        assert (abs(errors) < 0.08 * np.linalg.norm(queries, axis=1)).all()


def test_outside_its_cap_the_selector_takes_the_rim_and_ridge_is_still_exact():
    task = task_of(LC, dim=2, points=200, cap=30)
    (suite,) = task.at_angle(120).suites(SuiteSpec("test", 5, 500))
    assert suite.score(task.references()["selector"])["accuracy"].mean() == pytest.approx(
        1 - (120 - 30) / 180, abs=0.08
    )
    task = task_of(LINEAR, cap=30)
    (suite,) = task.at_angle(120).suites(SuiteSpec("test", 5, 5))
    assert suite.score(task.references()["ridge"])["error"].max() < 1e-6


def test_reach_turns_the_same_functions_to_each_angle(predictor_of):
    """To answer by the first axis alone is right on 1 − angle / 180 of the queries."""
    task = task_of(families=["CC", "LC"], cap=60, points=5)
    test = Evaluation(
        parse_analysis({"kind": "reach", "angles": [0, 45, 180], "contexts": 50}), task
    )
    drawn = {where["angle"]: next(batches) for where, batches in test.prompts()}
    for angle, prompts in drawn.items():
        assert degrees(prompts.parameters) == pytest.approx(angle, abs=1e-3)
        assert prompts.x.equal(drawn[0].x)
    scores = test.score_with(predictor_of(lambda x, y, queries: queries[..., 0]))
    by_angle = scores.groupby("angle")["accuracy"].mean()
    assert by_angle.to_dict() == pytest.approx({0: 1, 45: 0.75, 180: 0}, abs=0.02)


def test_the_ceiling_of_reach_knows_the_angle():
    """In two dimensions one example then leaves one direction, or two that it cannot tell apart."""
    task = task_of(LC, dim=2, points=2)
    (suite,) = parse_analysis({"kind": "reach", "angles": 60, "contexts": 8}).suites(task)
    prompts, w = next(suite.batches()), torch.tensor([[1, 1], [3**0.5, -(3**0.5)]])
    fits = ((prompts.x @ w > 0) == prompts.y[..., None]).float()
    expected = ((prompts.queries @ w > 0) * fits).sum(-1) / fits.sum(-1)
    assert ask(suite.ceiling, prompts).probabilities == pytest.approx(expected.numpy(), abs=0.08)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"cap": 200}, "0 to 180"),
        ({"cap": [90, 30]}, "in order"),
        ({"cap": "wide"}, "degrees"),
        ({"cap": 90, "dim": 1}, "dim of 2"),
        ({"cap": 90, "classes": 3}, "two classes"),
        ({"cap": 90, "families": ["CC"]}, "no effect"),
        ({"cap": 90, "kind": "regression", "families": ["sparse"]}, "no effect"),
        ({"classes": 3}, "two classes"),
        ({"kind": "arithmetic"}, "linear or LC"),
    ],
)
def test_a_cap_or_a_reach_that_means_nothing_is_refused(data, cause, tmp_path):
    with pytest.raises(icl_lab.InputError, match=cause):
        icl_lab.run({"base": {"data": data}, "analyses": [{"kind": "reach"}]}, tmp_path / "out")
