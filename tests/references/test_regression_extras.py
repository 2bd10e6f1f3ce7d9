"""Gradient descent, the Gaussian process, Boolean families, noise levels, outliers and skew."""

import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import multivariate_normal

from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.core.task import reference_named
from icl_lab.errors import InputError
from icl_lab.references.gaussian_process import LENGTH_SCALES, NOISE_RATIOS
from icl_lab.runs.run_file import read_run_file


def task_of(**keys):
    return read_run_file({"data": {"kind": "regression", **keys}}).data


def first_test_batch(task, queries=4):
    return next(next(task.suites(SuiteSpec("t", 25, queries))).batches())


@pytest.mark.parametrize(("inputs", "kurtosis"), [("normal", 3), ("uniform", 1.8)])
def test_one_tuned_step_has_the_error_that_algebra_gives(inputs, kurtosis):
    task = task_of(dim=10, points=11, inputs=inputs)
    descent, spread = task.references()["gradient_descent"], 10 + kurtosis - 2
    prompts = task.sample_with(10_000, task.context_points, 20, Stream(1, "t"))
    error = (ask(descent, prompts).predictions - prompts.targets).square().mean() / 10
    assert error == pytest.approx(spread / (10 + spread), abs=0.012)  # 0.524 and 0.495
    assert descent.rate(10) == pytest.approx(10 / (10 + spread), rel=0.05)


def test_several_steps_are_torchs_sgd_at_a_rate_that_beats_its_neighbours():
    task = task_of(dim=3, points=9, noise=0.5)
    descent, prompts = (
        reference_named(task, "gradient_descent=4"),
        task.sample_with(4000, task.context_points, 5, Stream(1, "t")),
    )

    def by_sgd(rate):
        w = torch.zeros(4000, 3, 1, requires_grad=True)
        optimizer = torch.optim.SGD([w], rate)
        for _ in range(4):
            optimizer.zero_grad()
            (((prompts.x @ w)[..., 0] - prompts.y).square().mean(1).sum() / 2).backward()
            optimizer.step()
        return (prompts.queries @ w.detach())[..., 0]

    answers = [by_sgd(factor * descent.rate(8)) for factor in (1, 0.7, 1.4)]
    found = ask(descent, prompts).predictions.float()
    torch.testing.assert_close(found, answers[0], atol=1e-3, rtol=1e-3)
    assert np.argmin([(one - prompts.targets).square().mean() for one in answers]) == 0
    assert not ask(descent, prompts.first_points(0)).predictions.any()
    with pytest.raises(InputError, match="steps from 1 to 100"):
        reference_named(task, "gradient_descent=0.5")


def test_the_gaussian_process_is_scikit_learns_at_the_likeliest_settings():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    task = task_of(families=["relu"], dim=2, points=13, noise=0.2)
    prompts = task.sample_with(2, task.context_points, 5, Stream(0, "t"))
    found = ask(task.references()["gaussian_process"], prompts).predictions
    for row in range(2):
        x, y, queries = (
            part[row].double().numpy() for part in (prompts.x, prompts.y, prompts.queries)
        )
        fits = []
        for scale, ratio in product(LENGTH_SCALES, NOISE_RATIOS):
            rbf = kernels.RBF(scale * math.sqrt((x**2).sum(1).mean()))
            signal = y @ np.linalg.solve(rbf(x) + ratio * np.eye(12), y) / 12
            process = GaussianProcessRegressor(signal * rbf, alpha=signal * ratio, optimizer=None)
            fits.append(process.fit(x, y))
        best = max(fits, key=lambda process: process.log_marginal_likelihood_value_)
        np.testing.assert_allclose(found[row], best.predict(queries), atol=1e-6)


def boolean_functions(family):
    for i, j in combinations(range(4), 2):
        if family == "sparse-parity":
            yield lambda x, i=i, j=j: x[:, i] * x[:, j]
        for a, b in product([-1, 1], repeat=2) if family == "sparse-conjunction" else ():
            yield lambda x, i=i, j=j, a=a, b=b: 2.0 * ((x[:, i] == a) & (x[:, j] == b)) - 1


@pytest.mark.parametrize("family", ["sparse-parity", "sparse-conjunction"])
def test_a_boolean_family_is_uniform_over_its_functions_and_its_ceiling_counts_them(family):
    task = task_of(families=[family], dim=4, sparsity=2, points=4)
    prompts, functions = (
        task.sample_with(30, task.context_points, 16, Stream(0, "t")),
        list(boolean_functions(family)),
    )
    assert set(prompts.x.unique().tolist()) == {-1, 1}
    found = ask(next(task.suites(SuiteSpec("t", 2, 2))).ceiling, prompts).predictions
    for row, (x, y, queries) in enumerate(zip(prompts.x, prompts.y, prompts.queries, strict=True)):
        fitting = torch.stack([f(queries) for f in functions if f(x).equal(y)])
        assert (fitting == prompts.targets[row]).all(1).any()
        torch.testing.assert_close(found[row].float(), fitting.mean(0))
    _, counts = task.sample(12_000, Stream(0, "t")).parameters.unique(dim=0, return_counts=True)
    assert counts.tolist() == pytest.approx([12_000 / len(functions)] * len(functions), rel=0.15)
    assert not task_of(families=[family], dim=100).references()["ideal"].exists


def test_answering_false_throughout_is_not_learning_conjunctions():
    task = task_of(families=["sparse-conjunction"], dim=6, points=41)
    suite, beside = next(task.validation_curves(200))
    assert beside == "majority"
    null = suite.score(task.references()[task.null])["accuracy"].mean()
    assert null == pytest.approx(7 / 8, abs=0.03)


def posterior_mean(x, y, queries, levels):
    """From the normal distribution of the labels under each level."""
    x, y, queries = (part.double().numpy() for part in (x, y, queries))
    if not len(y):
        return np.zeros(len(queries))
    covariances = [x @ x.T + level**2 * np.eye(len(y)) for level in levels]
    weights = softmax([multivariate_normal(cov=one).logpdf(y) for one in covariances])
    return weights @ [queries @ x.T @ np.linalg.solve(one, y) for one in covariances]


@pytest.mark.parametrize("outliers", [0, 0.7])
def test_the_ceiling_weighs_the_noise_levels_and_leaves_out_outliers(outliers):
    task = task_of(dim=2, points=7, noise_levels=[0.2, 1.0], outliers=outliers)
    prompts = first_test_batch(task)
    found = ask(task.references()["ideal"], prompts).predictions
    for row, (x, y, queries) in enumerate(zip(prompts.x, prompts.y, prompts.queries, strict=True)):
        expected = posterior_mean(x[y != 1], y[y != 1], queries, [0.2, 1.0])
        np.testing.assert_allclose(found[row], expected, atol=1e-5)


def test_training_and_tests_have_the_noise_levels_outliers_and_skew():
    def both(**keys):
        task = task_of(dim=3, points=401, **keys)
        return task.batch(25, 0, 1), first_test_batch(task)

    for prompts in both(noise_levels=[0.1, 2]):
        assert set((prompts.y - prompts.clean_y).std(1).log10().round().tolist()) == {-1, 0}
    for prompts in both(outliers=0.3):
        is_outlier = (prompts.x == 1).all(-1)
        assert is_outlier.float().mean() == pytest.approx(0.3, abs=0.02)
        assert is_outlier.equal(prompts.y == 1)
        assert (prompts.queries != 1).all()
    for prompts in both(inputs="skewed", skew_each_prompt=True):
        covariances = prompts.x.mT @ prompts.x / 400
        spectrum = torch.linalg.eigvalsh(covariances).mean(0)
        assert (spectrum / spectrum[-1]).tolist() == pytest.approx([1 / 9, 1 / 4, 1], rel=0.1)
        assert torch.linalg.cond(covariances.mean(0)) < 2.5  # the axes differ between prompts


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"noise": 1, "noise_levels": [1, 2]}, "not both"),
        ({"skew_each_prompt": True}, "skew_each_prompt would have no effect"),
        ({"families": ["sparse-parity"], "outliers": 0.5}, "could not be told"),
        ({"families": ["sparse-conjunction"], "dim": 2}, "sparsity is 3, and dim is 2"),
        ({"families": ["sparse-parity"], "scale": 2}, "sparse-parity are ±1"),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        task_of(**keys)
