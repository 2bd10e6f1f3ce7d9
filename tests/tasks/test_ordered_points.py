"""A query after n examples is labelled as the example at place n would be."""

import numpy as np
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation


def config_of(points_of, **members):
    """`points_of` gives x and y from a generator, independent x and four parameters."""

    class mine:
        def parameters(self, generator):
            return generator.normal(size=4)

        def sample(self, generator, parameters, points):
            return points_of(generator, generator.normal(size=(points, 2)), parameters)

    for name, value in members.items():
        setattr(mine, name, value)
    icl_lab.task(mine)
    return RunConfig.parse({"data": {"kind": "mine", "points": 21}})


def switching(x, w, at):
    return x, np.where(np.arange(len(x)) < at, x @ w[:2], x @ w[2:])


ORDERED = {
    "a switch": lambda g, x, w: switching(x, w, 10),
    "a switch after the context": lambda g, x, w: switching(x, w, 40),
    "a rare switch": lambda g, x, w: switching(x, w, 5 if w[0] > 1.2 else np.inf),
    "a slow drift": lambda g, x, w: (x, x @ w[:2] * (1 + 1e-4 * np.arange(len(x)))),
    "the point before": lambda g, x, w: (x, np.roll(x, 1, 0) @ w[:2]),
    "a walk": lambda g, x, w: (x.cumsum(0), x @ w[:2]),
    "sorted": lambda g, x, w: (np.sort(x, 0), np.sort(x, 0) @ w[:2]),
    "standardised": lambda g, x, w: (x, (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()),
    "scaled by the largest": lambda g, x, w: (x, x @ w[:2] / abs(x @ w[:2]).max()),
    "few rows": lambda g, x, w: (x, g.choice(30, len(x), replace=False)),
}
INDEPENDENT = {
    "heavy tails": lambda g, x, w: (x + 9 * w[:2], np.exp(3 * x @ w[2:])),
    "sorted within a point": lambda g, x, w: (np.sort(x, 1), x @ w[:2] > 4),
    "noise about a mean": lambda g, x, w: (x, g.normal(x @ w[:2], scale=abs(x[:, 0])), x @ w[:2]),
    "drawn by columns": lambda g, x, w: (g.uniform(size=(2, len(x))).T, g.choice(w, len(x))),
}


@pytest.mark.parametrize("name", ORDERED | INDEPENDENT)
def test_points_that_come_in_an_order_get_one_query(name):
    (suite,) = config_of((ORDERED | INDEPENDENT)[name]).data.suites(SuiteSpec("test", 2, 5))
    assert next(suite.batches()).queries.shape[1] == (1 if name in ORDERED else 5)


@pytest.mark.parametrize("longer", [[], [30]])
@pytest.mark.parametrize("is_halfway", [False, True])
def test_least_squares_is_exact_until_the_switch(is_halfway, longer):
    task = config_of(lambda g, x, w: switching(x, w, len(x) // 2 if is_halfway else 10)).data
    keys = {"contexts": 200, "queries": 5, "lengths": [5, 9, 10], "longer": longer}
    analysis = parse_analysis({"kind": "context_length", **keys})
    scores = Evaluation(analysis, task).score_with(task.references()["least_squares"])
    errors = scores.groupby("context_points")["error"].mean()
    assert errors[[5, 9]].max() < 1e-6
    assert errors[10] == pytest.approx(2, abs=0.6)  # the gap between two independent functions


def test_a_label_that_depends_on_the_point_before_has_that_point_before_it():
    task = config_of(lambda g, x, w: (x, np.roll(x[:, 0], 1))).data
    analysis = parse_analysis({"kind": "context_length", "lengths": [1, 20], "longer": [25]})
    for where, batches in Evaluation(analysis, task).prompts():
        prompts = next(batches)
        assert prompts.x.shape[1] == where["context_points"]
        assert torch.equal(prompts.targets, prompts.x[:, -1:, 0])


def test_a_markov_chain_is_asked_about_the_token_that_follows_its_context():
    task = RunConfig.parse({"data": {"kind": "markov", "length": 12}}).data
    analysis = parse_analysis({"kind": "context_length", "lengths": [3, 11]})
    short, whole = (next(batches) for _, batches in Evaluation(analysis, task).prompts())
    assert torch.equal(short.tokens, whole.context[:, :4])


def test_a_task_that_draws_point_by_point_can_declare_them_independent():
    def one_by_one(generator, x, w):
        return x, np.array([generator.normal() for _ in x])

    analysis = parse_analysis({"kind": "task_vector"})
    with pytest.raises(icl_lab.InputError, match="independent"):
        analysis.check(config_of(one_by_one))
    assert not config_of(one_by_one, independent=True).data.has_ordered_points
