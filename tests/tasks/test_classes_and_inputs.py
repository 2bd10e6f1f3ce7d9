"""More than two classes, other input distributions, and the parameters that prompts carry."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.task_kinds import parse_task
from icl_lab.studies.evaluation import Evaluation


def drawn(count=50, **data):
    return parse_task(data).sample(count, Stream(0, "test"))


def test_the_label_of_five_class_lc_is_the_largest_of_five_scores():
    prompts = drawn(families=["LC"], classes=5)
    scores = np.einsum("bpd,bkd->bpk", prompts.x, prompts.parameters.view(50, 5, 3))
    assert (scores.argmax(-1) == prompts.y.numpy()).all()
    assert set(prompts.y.unique().tolist()) == {0, 1, 2, 3, 4}


def test_a_flipped_label_becomes_any_other_class_alike():
    prompts = drawn(400, classes=4, regime="noisy", noise=0.3)
    offsets = ((prompts.y - prompts.clean_y) % 4).long().flatten().bincount() / prompts.y.numel()
    assert offsets.tolist() == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.01)


@pytest.mark.parametrize(
    "keys", [{}, {"scale": 3}, {"families": ["sparse"]}, {"noise": 1, "renormalise": True}]
)
def test_a_regressions_parameters_are_its_w(keys):
    prompts = drawn(kind="regression", **keys)
    expected = torch.einsum("bpd,bd->bp", prompts.x, prompts.parameters)
    torch.testing.assert_close(prompts.clean_y, expected, atol=1e-5, rtol=1e-5)


def test_each_line_has_the_parameters_of_its_own_family():
    task = parse_task({"families": ["LC", "CC"]})
    lines = list(task.batch(20, 0, 1).lines(task.x_space, task.y_space))
    assert {len(line["parameters"]) for line in lines} == {3, 6}
    for line in lines:
        margins = np.prod(np.reshape(line["parameters"], (-1, 3)) @ np.transpose(line["x"]), 0)
        assert (margins > 0).tolist() == line["y"]
    assert drawn(regime="blended").parameters is None


@pytest.mark.parametrize("noise", [0, 0.2])
def test_the_bayes_predictor_of_three_classes_agrees_with_importance_sampling(noise):
    task = parse_task({"families": ["LC"], "classes": 3, "dim": 2, "points": 6})
    suite = task.suite(SuiteSpec("test", 4, 10), "LC", noise)
    prompts, w = next(suite.batches()), np.random.default_rng(0).normal(size=(200_000, 3, 2))
    found = ask(suite.ceiling, prompts).probabilities.numpy()
    for row in range(4):
        seen, asked = ((w @ x[row].numpy().T).argmax(1) for x in (prompts.x, prompts.queries))
        weights = np.where(seen == prompts.y[row].numpy(), 1 - noise, noise / 2).prod(1)
        expected = np.stack([weights @ (asked == label) for label in range(3)], 1) / weights.sum()
        assert np.abs(found[row] - expected).mean() < 0.025


def test_baselines_give_each_class_its_own_chance():
    references = parse_task({"classes": 4, "dim": 1}).references()
    x, y = torch.tensor([[[0.0], [0.1], [5.0]]]), torch.tensor([[3.0, 3, 1]])
    majority, tree = (references[name].predict(x, y, x) for name in ("majority", "tree"))
    assert majority.probabilities[0, 0].tolist() == pytest.approx([1 / 7, 2 / 7, 1 / 7, 3 / 7])
    assert tree.predictions.equal(y)
    assert tree.probabilities[0, 2].tolist() == pytest.approx([1 / 7, 5 / 7, 1 / 7, 0])


def test_a_guess_among_five_classes_has_a_log_loss_of_log_five(predictor_of):
    task = parse_task({"families": ["LC"], "classes": 5, "points": 5})
    analysis = parse_analysis({"kind": "context_length", "contexts": 4, "lengths": [2]})
    guess, sure = (
        Evaluation(analysis, task).score_with(
            predictor_of(lambda x, y, q, one=one: one.expand(*q.shape[:2], 5))
        )
        for one in (torch.zeros(5), torch.tensor([99.0, 0, 0, 0, 0]))
    )
    found = pd.DataFrame(analysis.summarise(guess, task)).set_index("metric")["value"]
    assert found["log_loss"] == pytest.approx(math.log(5))
    assert [row["value"] for row in analysis.against(guess, sure, task)] == pytest.approx([0.8])


@pytest.mark.parametrize("model", [{}, {"layout": "shared"}, {"kind": "gpt2"}, {"kind": "set"}])
def test_a_models_loss_is_the_log_loss_of_its_answers(tiny, lively, model):
    config = tiny({"data.classes": 5, "data.points": 1, "model": model})
    network, prompts = lively(config), config.batch_at(1)
    chances = network.answer(prompts.x, prompts.y, prompts.queries).probabilities[:, 0]
    expected = -chances[range(8), prompts.targets[:, 0].long()].log()
    torch.testing.assert_close(network.losses(prompts).double(), expected, atol=1e-5, rtol=0)


def test_lines_of_five_classes_are_answered_with_five_chances(icl, tmp_path):
    (tmp_path / "run.yaml").write_text("data: {families: [LC], classes: 5, points: 4}")
    (tmp_path / "in.jsonl").write_text('{"x": [[1, 0, 0]], "y": [4], "queries": [[2, 0, 0]]}')
    answer = json.loads(icl("predict", "bayes:run.yaml", "in.jsonl")[1])
    assert answer["predictions"] == [4]
    assert answer["probabilities"] == [pytest.approx([0, 0, 0, 0, 1], abs=0.002)]
    counted = json.loads(icl("predict", "majority:run.yaml", "in.jsonl")[1])
    assert counted["probabilities"] == [pytest.approx([1 / 6] * 4 + [2 / 6])]
    (tmp_path / "in.jsonl").write_text('{"x": [[1, 0, 0]], "y": [5], "queries": [[2, 0, 0]]}')
    assert "from 0 to 4" in icl("predict", "bayes:run.yaml", "in.jsonl")[2]


def test_a_users_family_gives_scores_or_labels_and_never_a_margin():
    def prior(dim):
        return torch.distributions.Normal(torch.zeros(3, dim), 2)

    @icl_lab.family(prior=prior)
    def nearest(centres, x):
        return -(x[:, None] - centres).norm(dim=-1)

    @icl_lab.family(prior=prior)
    def labelled(centres, x):
        return (x[:, None] - centres).norm(dim=-1).argmin(1)

    @icl_lab.family(prior=prior)
    def margin(centres, x):
        return x @ centres[0]

    for name in ("nearest", "labelled"):
        prompts = drawn(families=[name], classes=3)
        distances = torch.cdist(prompts.x, prompts.parameters.view(50, 3, 3))
        assert (distances.argmin(-1) == prompts.y).double().mean() > 0.999
    with pytest.raises(icl_lab.InputError, match="3 scores a point"):
        drawn(families=["margin"], classes=3)


@pytest.mark.parametrize("kind", ["functions", "regression"])
@pytest.mark.parametrize(
    ("inputs", "fourth_moment", "spreads"),
    [("uniform", 1.8, [1, 1, 1]), ("signs", 1, [1, 1, 1]), ("skewed", None, [1 / 3, 1 / 2, 1])],
)
def test_training_and_tests_take_the_chosen_inputs(kind, inputs, fourth_moment, spreads):
    task = parse_task({"kind": kind, "inputs": inputs, "dim": 3, "points": 500})
    test = next(next(task.suites(SuiteSpec("test", 25, 500))).batches())
    variances = 3 * np.square(spreads) / np.square(spreads).sum()
    for x in (task.batch(25, 0, 1).x, test.x, test.queries):
        x = x.flatten(0, 1).double().numpy()
        assert np.linalg.eigvalsh(x.T @ x / len(x)) == pytest.approx(variances, rel=0.06)
        assert fourth_moment is None or (x**4).mean() == pytest.approx(fourth_moment, rel=0.03)


@pytest.mark.parametrize("family", ["linear", "quadratic", "relu"])
@pytest.mark.parametrize("inputs", ["signs", "far"])
def test_answering_zero_scores_one_on_any_inputs(family, inputs):
    @icl_lab.inputs
    def far(generator, count, dim):
        return generator.normal(3, 1, (count, dim))

    task = parse_task({"kind": "regression", "families": [family], "inputs": inputs, "points": 2})
    scores = next(task.suites(SuiteSpec("test", 4000, 10))).score(task.references()["zero"])
    assert scores["error"].mean() == pytest.approx(1, abs=0.1)


def test_runs_that_differ_in_classes_or_inputs_share_no_scores(tiny):
    configs = [tiny(), tiny({"data.classes": 3}), tiny({"data.inputs": "signs"})]
    analysis = parse_analysis({"kind": "accuracy"})
    assert len({Evaluation.of(analysis, config).key for config in configs}) == 3
    assert tiny({"data.classes": 2, "data.inputs": "Normal"}).id == configs[0].id
