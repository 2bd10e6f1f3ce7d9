"""A user's optimiser and loss, against loops and formulas that are written out here."""

import random

import pytest
import torch
from torch.nn import functional as F

import icl_lab
from icl_lab.config.overrides import assign
from icl_lab.errors import InputError
from icl_lab.plugins.registry import PLUGINS
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)


def sgd(parameters, lr, momentum=0.9):
    first, *rest = parameters
    groups = [{"params": [first], "lr": 3 * lr}, {"params": rest}]
    return torch.optim.SGD(groups, lr, momentum=momentum)


def rmsprop(parameters, lr):
    return torch.optim.RMSprop(parameters, lr, momentum=0.5, centered=True)


def adafactor(parameters, lr):
    return torch.optim.Adafactor(parameters, lr)


def nadam(parameters, lr):
    return torch.optim.NAdam(parameters, lr)


def two(parameters, lr):
    return [torch.optim.Adagrad(parameters[:2], lr), torch.optim.Rprop(parameters[2:], lr)]


class Mixed(torch.optim.Optimizer):
    """It keeps every kind of state that a checkpoint takes, and draws noise."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr, "gain": 1.0})
        self.steps = 0

    @torch.no_grad()
    def step(self):
        self.steps += 1
        for group in self.param_groups:
            group["gain"] *= 0.9
            for weight in (one for one in group["params"] if one.grad is not None):
                state = self.state[weight]
                if not state:
                    state |= {"count": 0, "total": 0.1, "unset": None, "rose": weight < 0}
                assert (type(state["count"]), state["unset"]) == (int, None)
                state["count"] += 1
                state["total"] += weight.grad.sum().item() / 7
                state["rose"] = state["rose"] ^ (weight.grad > 0)
                noise = torch.randn_like(weight) * state["rose"] * state["total"] / self.steps
                weight -= group["lr"] * group["gain"] * (weight.grad + noise) / state["count"]


class Renamed(torch.optim.SGD):
    pass


def trained(config, folder, pause_at=None):
    run = Run(config, RunFolder(folder))
    if pause_at:
        run.train(CPU, must_pause=lambda step: step == pause_at)
        assert run.folder.status().step == pause_at
    run.train(CPU)
    return run


def test_an_optimiser_takes_the_steps_of_a_plain_loop_with_the_schedule(tiny):
    icl_lab.optimizer(sgd)
    schedule = {"lr": 0.1, "steps": 5, "warmup_steps": 2, "decay_share": 0.4, "clip": None}
    own = {"optimizer": "SGD", "optimizer_options": {"Momentum": 0.5}}
    config = tiny({"train": schedule | own})
    trainer, network = config.new_trainer(CPU, "fp32"), config.new_network()
    weights = list(network.parameters())
    velocities = [torch.zeros_like(weight) for weight in weights]
    for step, factor in enumerate([0.5, 1, 1, 1, 0.5], 1):
        trainer.advance(prompts := config.batch_at(step))
        gradients = torch.autograd.grad(network.losses(prompts).mean(), weights)
        for index, gradient in enumerate(gradients):
            velocities[index] = 0.5 * velocities[index] + gradient
            weights[index].data -= (0.1 if index else 0.3) * factor * velocities[index]
    torch.testing.assert_close(trainer.network.state_dict(), network.state_dict())


@pytest.mark.parametrize("function", [sgd, rmsprop, adafactor, nadam, two, Mixed, Renamed])
def test_a_paused_run_ends_bit_for_bit_as_an_unbroken_one(tiny, tmp_path, monkeypatch, function):
    monkeypatch.setattr(Run, "record_shortfall", lambda run, network: None)  # most of the time
    icl_lab.optimizer(function)
    config = tiny(keys := {"train.optimizer": function.__name__, "train.warmup_steps": 2})
    config.check_training()
    whole, paused = trained(config, tmp_path / "a"), trained(config, tmp_path / "b", pause_at=3)
    torch.testing.assert_close(paused.folder.weights(), whole.folder.weights(), rtol=0, atol=0)
    assert not whole.folder.weights()["out.weight"].equal(config.new_network().out.weight)
    assert tiny(keys).id == config.id  # though torch has wrapped the `step` of its class by now


def lbfgs(parameters, lr):
    return torch.optim.LBFGS(parameters, lr)


def forgetful(parameters, lr):
    torch.optim.SGD(parameters, lr)


def of_copies(parameters, lr):
    return torch.optim.SGD([weight.detach().clone() for weight in parameters], lr)


class Historian(torch.optim.SGD):
    def step(self):
        for weight in self.param_groups[0]["params"]:
            self.state[weight].setdefault("history", []).append(weight.grad)


class Hoarder(torch.optim.SGD):
    def step(self):
        self.kept = [*getattr(self, "kept", []), None]
        self.param_groups[0]["params"][0].data += len(self.kept)


class Gambler(torch.optim.SGD):
    def step(self):
        self.param_groups[0]["params"][0].data += random.random()


def reduced(outputs, targets):
    return F.mse_loss(outputs, targets)


def crossed(outputs, targets):
    return (outputs[:, None] - targets).square()


def of_many_classes(outputs, targets):
    return F.cross_entropy(outputs, targets, reduction="none")


def of_logits(outputs, targets):
    return -(outputs - 10).log()


def mistakes(outputs, targets):
    return ((outputs > 0) != targets).float()


def rounded(outputs, targets):
    return (outputs.round() - targets).square()


def steep(outputs, targets):
    return (outputs - outputs.detach()).sqrt()


@pytest.mark.parametrize(
    ("role", "function", "cause"),
    [
        ("optimizer", lbfgs, "needs a closure"),
        ("optimizer", forgetful, "gives a NoneType"),
        ("optimizer", of_copies, "not among the `parameters`"),
        ("optimizer", Historian, "'history' is a list"),
        ("optimizer", Hoarder, "would not resume exactly"),
        ("optimizer", Gambler, "would not resume exactly"),
        ("loss", reduced, r"gives shape \[\]"),
        ("loss", crossed, "a number for each target"),
        ("loss", of_many_classes, "binary_cross_entropy_with_logits"),
        ("loss", of_logits, "is not finite"),
        ("loss", mistakes, "has no gradient"),
        ("loss", rounded, "gradient of zero"),
        ("loss", steep, "gradient that is not finite"),
    ],
)
def test_bad_code_is_refused_before_any_training(tiny_keys, tmp_path, role, function, cause):
    getattr(icl_lab, role)(function)
    keys = assign(tiny_keys, {f"train.{role}": function.__name__})
    with pytest.raises(InputError, match=f"the {role} {function.__name__} .*{cause}"):
        icl_lab.train(keys, tmp_path / "out", quiet=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        ({"optimizer": "sdg"}, "did you mean 'sgd'"),
        ({"loss": "huber"}, "unknown loss"),
        ({"optimizer": "sgd", "weight_decay": 0.2}, "weight_decay would have no effect"),
        ({"optimizer": "sgd", "muon_lr": 0.2}, "muon_lr would have no effect"),
        ({"optimizer_options": {"momentum": 0}}, "optimizer_options would have no effect"),
        ({"loss_options": {"scale": 2}}, "loss_options would have no effect"),
        ({"optimizer": "sgd", "optimizer_options": {"beta": 0}}, "unexpected keyword .*beta"),
    ],
)
def test_wrong_keys_are_refused(tiny_keys, tmp_path, train, cause):
    icl_lab.optimizer(sgd)
    with pytest.raises(InputError, match=cause):
        icl_lab.train(assign(tiny_keys, {"train": train}), tmp_path / "out", quiet=True)


def test_a_users_name_wins_only_where_it_is_written(tiny):
    before = [tiny().id, tiny({"train.recipe": "usual"}).id]
    for name in ("muon", "adam"):

        def mine(parameters, lr):
            return torch.optim.SGD(parameters, lr)

        mine.__name__ = name
        icl_lab.optimizer(mine)
        config = read_run_file({"train": {"optimizer": name, "recipe": "quick"}})
        assert list(map(type, config.new_trainer(CPU).optimizers.values())) == [torch.optim.SGD]
    assert [tiny().id, tiny({"train.recipe": "usual"}).id] == before


def usual(outputs, targets, scale=1.0):
    """The default loss of classes, as a user would write it."""
    assert targets.ndim == 1
    of_classes = F.cross_entropy if outputs.ndim == 2 else F.binary_cross_entropy_with_logits
    return scale * of_classes(outputs, targets, reduction="none")


class Table(torch.nn.Embedding):
    def __init__(self, vocabulary):
        super().__init__(vocabulary, vocabulary)


class Line(torch.nn.Linear):
    def __init__(self, dim):
        super().__init__(dim, 1)

    def forward(self, xs, ys):
        return super().forward(xs)[..., 0]


@pytest.mark.parametrize(
    ("data", "model"),
    [
        ({}, {}),
        ({"classes": 3, "families": ["LC"]}, {"kind": "set"}),
        ({}, {"kind": "Line"}),
        ({"kind": "recall"}, {}),
        ({"kind": "recall"}, {"kind": "Table"}),
        ({"kind": "items"}, {}),
        ({"kind": "arithmetic"}, {"kind": "decoder"}),
        ({"kind": "arithmetic"}, {"kind": "encoder_decoder"}),
        ({"kind": "arithmetic"}, "byt5"),
    ],
)
def test_a_loss_takes_the_place_of_the_default_in_any_model(request, data, model):
    for decorate, one in ((icl_lab.loss, usual), (icl_lab.model, Table), (icl_lab.model, Line)):
        decorate(one)
    keys = request.getfixturevalue(model) if model == "byt5" else {"model": model}
    train = {"loss": "usual", "loss_options": {"scale": 3}, "batch_size": 2, "precision": "fp32"}
    config = read_run_file(assign({"data": data, "train": train}, keys))
    trainer = config.new_trainer(CPU)
    network, prompts = trainer.network.eval(), config.batch_at(1)
    found, expected = trainer.add_gradients(prompts), 3 * network.losses(prompts).mean()
    torch.testing.assert_close(found, expected.detach())


def tripled(outputs, targets):
    return (outputs - 3 * targets).square() - 8


def test_a_model_is_validated_and_judged_by_its_own_loss(tmp_path):
    """It learns to answer 3y, whose squared error is four times that of answering 0."""
    icl_lab.loss(tripled)
    data = {"kind": "regression", "dim": 1, "points": 6}
    train = {"recipe": "quick", "loss": "tripled", "validations": 1}
    keys = {"data": data, "model": {"width": 16, "layers": 1}, "train": train}
    idle, good = (
        trained(read_run_file(keys, {"train.steps": steps}), tmp_path / str(steps))
        for steps in (1, 150)
    )
    final = good.final_metrics().set_index("metric")
    assert final.loc["error", "ci_low"] > final.loc["zero", "value"]
    assert final.loc["loss", "ci_low"] < final.loc["loss", "value"] < 0
    assert (bool(idle.shortfall()), bool(good.shortfall())) == (True, False)

    with pytest.raises(InputError, match="minimises the default loss"):
        icl_lab.load(f"bayes:{good.folder.config_path}")
    prompts = icl_lab.sample(keys, 200, seed=1)
    PLUGINS.clear()  # a trained model answers without the code that trained it
    answers = icl_lab.load(good.folder.path).predict(prompts.x, prompts.y, prompts.queries)
    assert (answers.predictions * prompts.targets).mean() > 1.2 * prompts.targets.square().mean()


def test_an_id_follows_the_code_and_the_options(tiny):
    ids = {tiny().id}
    for power in (1, 3):

        @icl_lab.loss
        def mine(outputs, targets, scale=1, power=power):
            return scale * (outputs - targets).abs() ** power

        ids |= {tiny({"train.loss": "mine", "train.loss_options.scale": n}).id for n in (1, 2)}
    assert len(ids) == 5
    assert tiny({"train.loss": "Default", "train.stop_at": None}).id == tiny().id
