"""A user's code that breaks one of the lab's assumptions is refused before any work."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import icl_lab
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.training.hardware import Hardware

HERE = re.escape(Path(__file__).name) + r", line \d+: "


def normal(generator, dim):
    return generator.normal(size=dim)


def prior(dim):
    return torch.distributions.Normal(torch.zeros(dim), 1.0)


def own_family(function, **source):
    @icl_lab.family(**(source or {"draw": normal}))
    def mine(w, x):
        return function(w, x)


@pytest.mark.parametrize(
    ("kind", "function", "source", "cause"),
    [
        ("functions", lambda w, x: x @ w, {"draw": lambda _, dim: np.random.randn(dim)}, "seed"),
        ("regression", lambda w, x: x @ w + torch.randn(len(x)), {}, "no random numbers"),
        ("functions", lambda w, x: (x @ w).cumsum(0), {}, "not pointwise"),
        ("functions", lambda w, x: x @ w - (x @ w).median(), {"prior": prior}, "not pointwise"),
        ("regression", lambda w, x: x @ w / len(x), {}, "not pointwise"),
        ("functions", lambda w, x: (x * w).argmax(-1), {}, "look like classes"),
        ("regression", lambda w, x: 1 / (x @ w).relu(), {}, "infinity"),
        ("functions", lambda w, x: (x @ w).log(), {}, "NaN"),
    ],
)
def test_a_family_that_breaks_an_assumption_is_refused(kind, function, source, cause):
    own_family(function, **source)
    with pytest.raises(InputError, match=f"{HERE}the family mine .*{cause}"):
        icl_lab.sample({"data": {"kind": kind, "families": ["mine"]}}, 1)


@pytest.mark.parametrize("function", [lambda w, x: x @ w > 0, lambda w, x: x @ w / (x @ w).std()])
def test_a_family_whose_labels_are_sound_is_taken(function):
    own_family(function)
    assert icl_lab.sample({"data": {"families": ["mine"]}}, 4).y.unique().tolist() == [0, 1]


def test_a_family_that_only_a_test_uses_is_checked_before_training(run_study):
    own_family(lambda w, x: (x @ w).cumsum(0))
    code, messages = run_study({"analyses.accuracy.families": ["LC", "mine"]})
    assert (code, "not pointwise" in messages, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize("source", [{"prior": prior}, {"draw": normal}])
def test_a_family_cannot_change_the_inputs_that_others_see(source, capsys):
    def prompts(function):
        own_family(function, **source)
        return icl_lab.sample({"data": {"kind": "regression", "families": ["linear", "mine"]}}, 8)

    edited, copied = prompts(lambda w, x: x.sub_(0.5) @ w), prompts(lambda w, x: (x - 0.5) @ w)
    torch.testing.assert_close(vars(edited), vars(copied))
    assert capsys.readouterr().err.count("changes x in place") == 1


def test_inputs_and_tasks_that_ignore_their_generator_are_refused():
    @icl_lab.inputs
    def loose(generator, count, dim):
        return np.random.randn(count, dim)

    @icl_lab.task
    class Loose:
        def parameters(self, generator):
            return np.random.randn(2)

        def sample(self, generator, w, points):
            x = generator.normal(size=(points, 2))
            return x, x @ w

    for data in ({"inputs": "loose"}, {"kind": "Loose"}):
        with pytest.raises(InputError, match="is not repeatable"):
            icl_lab.sample({"data": data}, 1)


def earlier(ys):
    return F.pad(ys, (1, -1))


def own_model(function, **data):
    @icl_lab.model
    class mine(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.out, self.rnn, self.norm = nn.Linear(1, 1), nn.GRU(1, 1), nn.BatchNorm1d(1)
            self.loose = random.random()

        def forward(self, xs, ys):
            return self.out(function(self, xs, ys)[..., None])[..., 0]

    return RunConfig.parse({"data": {"points": 40} | data, "model": {"kind": "mine"}})


LEAK = "its own label.*"
BROKEN = {
    "at one place": (lambda m, xs, ys: ys * (torch.arange(40) == 37), f"{LEAK}: point 38"),
    "in training": (lambda m, xs, ys: ys if m.training else earlier(ys), f"{LEAK}.*in training"),
    "in evaluation": (lambda m, xs, ys: earlier(ys) if m.training else ys, f"{LEAK}.*in evalu"),
    "by parity": (lambda m, xs, ys: ys.sum(1, keepdim=True).expand_as(ys) % 2, LEAK),
    "under dropout": (lambda m, xs, ys: F.dropout(ys, 0.1), LEAK),
    "across the batch": (lambda m, xs, ys: m.rnn(earlier(ys)[..., None])[0][..., 0], "its batch"),
    "BatchNorm": (lambda m, xs, ys: m.norm(earlier(ys)[:, None])[:, 0], "training.*BatchNorm"),
    "NaN": (lambda m, xs, ys: xs[..., 0].log(), "gives NaN"),
    "random": (lambda m, xs, ys: earlier(ys) + random.random(), "is not repeatable"),
    "a loose constant": (lambda m, xs, ys: earlier(ys) + m.loose, "built again"),
}


@pytest.mark.parametrize("kind", ["functions", "regression"])
@pytest.mark.parametrize("name", BROKEN)
def test_a_model_that_breaks_an_assumption_is_refused(name, kind):
    function, cause = BROKEN[name]
    with pytest.raises(InputError, match=f"{HERE}the model mine .*{cause}"):
        own_model(function, kind=kind).check_model()


@pytest.mark.parametrize(
    ("function", "warning"),
    [
        (lambda m, xs, ys: F.dropout(earlier(ys), 0.1, m.training), ""),
        (lambda m, xs, ys: ys.roll(1, 1), ""),  # the label that wraps round is the query's 0
        (lambda m, xs, ys: F.dropout(earlier(ys), 0.1), "is random in evaluation"),
        (lambda m, xs, ys: xs[..., 0].flip(1), "see later points' x"),
    ],
)
def test_an_honest_model_is_taken_and_always_gives_the_same_answers(function, warning, capsys):
    config = own_model(function)
    config.check_model()
    messages = capsys.readouterr().err
    assert warning in messages if warning else not messages
    network, prompts = config.new_network().eval(), config.batch_at(1)
    assert torch.equal(network.losses(prompts), network.losses(prompts))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_marked_parameter_does_not_decay(optimizer):
    @icl_lab.model
    class marked(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.weights = nn.ParameterList(torch.ones(32, 32) for _ in range(3))
            self.weights[1]._no_weight_decay = True
            self.bias = nn.Parameter(torch.zeros(()))

        def forward(self, xs, ys):
            return xs[..., 0] + self.bias + 0 * sum(weight.sum() for weight in self.weights)

    train = {"optimizer": optimizer, "weight_decay": 1, "warmup_steps": 0}
    config = RunConfig.parse({"model": {"kind": "marked"}, "train": train})
    trainer = config.new_trainer(Hardware("cpu", 1))
    trainer.advance(config.batch_at(1))
    assert [bool((one == 1).all()) for one in trainer.network.model.weights] == [False, True, False]


def test_a_task_may_keep_its_parameters_on_itself():
    @icl_lab.task
    class Keeps:
        def parameters(self, generator):
            self.w = generator.normal(size=1)
            return self.w

        def sample(self, generator, w, points):
            x = generator.normal(size=(points, 1))
            return x, x @ self.w

    prompts = icl_lab.sample({"data": {"kind": "Keeps"}}, 4)
    torch.testing.assert_close(prompts.y, prompts.x[..., 0] * prompts.parameters)


def test_sorted_inputs_are_refused_and_a_family_of_one_label_is_mentioned(capsys):
    @icl_lab.inputs
    def grid(generator, count, dim):
        return np.sort(generator.normal(size=(count, dim)), 0)

    with pytest.raises(InputError, match="gives points in an order"):
        icl_lab.sample({"data": {"inputs": "grid"}}, 1)
    own_family(lambda w, x: (x @ w).sigmoid())
    icl_lab.sample({"data": {"families": ["mine"]}}, 1)
    assert "all of 512 points the label 1" in capsys.readouterr().err


def test_a_model_that_cannot_be_trained_is_refused():
    config = own_model(lambda m, xs, ys: m.out(xs[..., :1])[..., 0].tanh().add_(1))
    with pytest.raises(InputError, match=f"{HERE}the model mine cannot be trained"):
        config.check_model()


def test_a_random_analysis_draws_the_same_for_every_predictor(run_study):
    @icl_lab.analysis
    def draws(predictor, prompts):
        count = len(prompts.x)
        return {"drawn": torch.rand(count) + torch.tensor(np.random.rand(count)) + random.random()}

    assert run_study({"analyses.accuracy": {"kind": "draws", "references": ["majority"]}})[0] == 0
    values = icl_lab.Results("out").table["value"]
    assert (len(values), values.nunique()) == (2, 1)
