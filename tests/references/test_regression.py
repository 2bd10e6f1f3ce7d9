import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import icl_lab
from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.task import reference_named
from icl_lab.references.regressors import REGRESSORS, Regressor
from icl_lab.runs.task_kinds import parse_task
from icl_lab.studies.evaluation import Evaluation
from icl_lab.tasks.regression.analyses.error import Error
from icl_lab.tasks.regression.bayes import PosteriorMean
from icl_lab.tasks.regression.task import RegressionTask


def data(**keys):
    return RegressionTask.parse(keys)


def errors(predictor, one, lengths, contexts=3000):
    analysis = Error.parse({"lengths": lengths, "contexts": contexts})
    return [
        row["value"]
        for row in analysis.summarise(Evaluation(analysis, one).score_with(predictor), one)
    ]


def arrays(prompts):
    return zip(*(p.double().numpy() for p in (prompts.x, prompts.y, prompts.queries)), strict=True)


def test_errors_match_their_closed_forms():
    lengths = [1, 3, 5, 10]
    assert errors(Regressor("zero"), data(), lengths) == pytest.approx([1] * 4, rel=0.05)
    expected = [max(0, 1 - k / 5) for k in lengths]
    assert errors(Regressor("least_squares"), data(), lengths) == pytest.approx(expected, abs=0.03)
    assert errors(Regressor("averaging"), data(), [5, 10]) == pytest.approx([6 / 5, 0.6], rel=0.1)
    noisy = errors(Regressor("least_squares"), data(noise=1), [12, 20])  # σ² / (k − d − 1)
    assert noisy == pytest.approx([1 / 6, 1 / 14], rel=0.08)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Regressor("least_squares"), LinearRegression(fit_intercept=False)),
        (Regressor("knn"), KNeighborsRegressor(3)),
        (PosteriorMean(data(noise=1, scale=2)), Ridge(1 / 4, fit_intercept=False)),
    ],
)
@pytest.mark.parametrize("points", [4, 11])
def test_answers_match_scikit_learns(ours, theirs, points):
    prompts = data(noise=1, points=points).sample(5, Stream(0, "t"))
    expected = [theirs.fit(x, y).predict(queries) for x, y, queries in arrays(prompts)]
    np.testing.assert_allclose(ask(ours, prompts).predictions, expected, atol=1e-4)


def test_lasso_on_orthogonal_inputs_is_soft_thresholding():
    x, w = 3**0.5 * torch.eye(3)[None], torch.tensor([2.0, -1.0, 0.2])
    answers = Regressor("lasso", 0.5).predict(x, x @ w, torch.eye(3)[None])
    assert answers.predictions[0].tolist() == pytest.approx([1.5, -0.5, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "family"), [("network", "relu"), ("tree=4", "tree"), ("boosting", "tree")]
)
def test_a_fitted_baseline_learns_its_own_family(name, family):
    baseline = reference_named(parse_task({"kind": "regression"}), name)
    assert errors(baseline, data(families=[family], dim=2), [60], 20)[0] < 0.4


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_baseline_answers_each_context_alone_and_zero_to_an_empty_one(name):
    prompts, baseline = data().sample(3, Stream(0, "t")), Regressor(name)
    alone = ask(baseline, prompts.rows(slice(1, 2))).predictions
    torch.testing.assert_close(ask(baseline, prompts).predictions[1:2], alone, atol=1e-3, rtol=0)
    assert not ask(baseline, prompts.first_points(0)).predictions.any()
    assert ask(baseline, prompts.first_points(1)).predictions.isfinite().all()


def test_the_pools_bayes_predictor_weighs_each_function_by_its_likelihood():
    one = data(pool=6, noise=2, points=3)
    prompts, pool = one.sample(10, Stream(0, "t")), one.pool_of("linear").double().numpy()
    expected = []
    for x, y, queries in arrays(prompts):
        chances = [multivariate_normal(x @ w, 4).pdf(y) for w in pool]
        expected.append(queries @ np.average(pool, 0, chances))
    np.testing.assert_allclose(ask(PosteriorMean(one), prompts).predictions, expected, atol=1e-4)


def test_a_mixture_matches_gaussian_processes_weighed_by_their_evidence():
    keys = {"dim": 3, "points": 5, "noise": 0.7, "sparsity": 1}
    one = data(families=["linear", "quadratic", "sparse"], weights=[1, 2, 3], **keys)
    parts = [(1, lambda x: x), (2, lambda x: x**2 / 3**0.5)]
    parts += [(1, lambda x, axis=axis: x[:, [axis]]) for axis in range(3)]
    prompts, expected = one.sample(10, Stream(0, "t")), []
    for x, y, queries in arrays(prompts):
        chances, means = [], []
        for prior, features in parts:
            covariance = features(x) @ features(x).T + 0.49 * np.eye(4)
            chances.append(prior * multivariate_normal(cov=covariance).pdf(y))
            means.append(features(queries) @ features(x).T @ np.linalg.solve(covariance, y))
        expected.append(np.average(means, 0, chances))
    np.testing.assert_allclose(ask(PosteriorMean(one), prompts).predictions, expected, atol=1e-4)


def test_a_users_prior_gives_ridge_where_that_is_the_answer():
    @icl_lab.family(prior=lambda dim: torch.distributions.Normal(torch.zeros(dim), 2))
    def wide(w, x):
        return x @ w

    prompts = data(families=["wide"], dim=2, noise=1).sample(20, Stream(0, "t"))
    sampled = ask(PosteriorMean(data(families=["wide"], dim=2, noise=1)), prompts)
    exact = ask(PosteriorMean(data(dim=2, noise=1, scale=2)), prompts)
    assert (sampled.predictions - exact.predictions).abs().mean() < 0.05
    assert not sampled.diagnostics["failed"].any()
