import copy

import pytest
import torch

from icl_lab.config.overrides import assign
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware
from icl_lab.training.optimizers import Muon, momentum_at, rate_factor
from icl_lab.training.settings import TrainSettings
from icl_lab.training.trainer import Trainer


def test_muon_takes_the_steps_of_torchs_own():
    generator = torch.Generator().manual_seed(0)
    shapes = [(48, 16), (16, 64), (16, 16), (48, 16)]
    start = [torch.randn(shape, generator=generator) for shape in shapes]
    ours, theirs = ([torch.nn.Parameter(weight.clone()) for weight in start] for _ in range(2))
    optimizers = [Muon(ours, 0.02, 0.1, torch.float32), torch.optim.Muon(theirs, 0.02)]
    for _ in range(5):
        for size, a, b in zip([1, 10, 0.1, 100], ours, theirs, strict=True):
            a.grad = size * torch.randn(a.shape, generator=generator)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for first, a, b in zip(start, ours, theirs, strict=True):
        assert (a - b).norm() < 0.03 * (b - first).norm()  # torch's rounds to bf16


def test_a_rising_momentum_is_that_of_torchs_muon_at_the_same_values(tiny):
    config = tiny({"train.momentum_warmup_steps": 4})
    assert [momentum_at(config.train, step) for step in (0, 2, 4, 9)] == pytest.approx(
        [0.85, 0.9, 0.95, 0.95]
    )
    trainer, generator = config.new_trainer(Hardware("cpu", 1)), torch.Generator().manual_seed(0)
    trainer.advance(config.batch_at(1))
    assert trainer.optimizers["muon"].momentum == pytest.approx(0.875)

    ours, theirs = (torch.nn.Parameter(torch.zeros(8, 16)) for _ in range(2))
    muon, torchs = Muon([ours], 0.02, 0.1, torch.float32), torch.optim.Muon([theirs], 0.02)
    for momentum in (0.1, 0.5, 0.3):
        muon.momentum = torchs.param_groups[0]["momentum"] = momentum
        ours.grad = theirs.grad = torch.randn(8, 16, generator=generator)
        muon.step()
        torchs.step()
    assert ours.dist(theirs) < 0.03 * theirs.norm()


def test_the_usual_recipe_is_plain_adam(tiny):
    config = tiny({"model.kind": "gpt2", "train.recipe": "usual"})
    network = config.new_network()
    plain = copy.deepcopy(network)
    trainer, adam = (
        Trainer(network, config.train, "fp32"),
        torch.optim.Adam(plain.parameters(), 1e-3),
    )
    for step in range(1, 4):
        trainer.advance(config.batch_at(step))
        adam.zero_grad()
        plain.losses(config.batch_at(step)).mean().backward()
        adam.step()
    torch.testing.assert_close(network.state_dict(), plain.state_dict(), atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    ("keys", "muon_lr"),
    [
        ({}, 0.02),
        ({"train.LR": "6e-3"}, 0.04),
        ({"train.lr": 0.0009}, 0.006),
        ({"train.lr": 0.005, "train.recipe": "quick"}, 0.006),
        ({"train.lr": 0.002, "model.kind": "set"}, 0.003),
        ({"train.lr": 0.002, "train.recipe": "usual", "train.optimizer": "muon"}, 0.04),
        ({"train.lr": 0.006, "data": {"kind": "arithmetic"}}, 0.02),
        ({"train.lr": 0.1, "train.Muon_LR": 0.02}, 0.02),
    ],
)
def test_muons_rate_follows_lr_unless_it_is_set(tiny_keys, keys, muon_lr):
    config = RunConfig.parse(assign({"model": tiny_keys["model"]}, keys))
    assert config.train.muon_lr == muon_lr
    assert RunConfig.parse(config.model_dump(exclude={"data": {"noise"}})).id == config.id


@pytest.mark.parametrize("recipe", ["tuned", "quick"])
def test_adam_alone_takes_any_lr(recipe):
    keys = {"recipe": recipe, "optimizer": "adam", "lr": 0.5}
    assert read_run_file({"train": keys}).train.lr == 0.5


def test_a_tiny_lr_leaves_every_weight_where_it_began(tiny):
    config = tiny({"train.lr": 1e-7, "train.warmup_steps": 0})
    trainer = Trainer(config.new_network(), config.train, "fp32")
    for step in range(1, 6):
        trainer.advance(config.batch_at(step))
    first = config.new_network().state_dict()
    torch.testing.assert_close(trainer.network.state_dict(), first, atol=1e-5, rtol=0)


def test_the_tuned_rate_rises_holds_and_falls_without_reaching_zero():
    factors = [rate_factor(TrainSettings(steps=1000), step) for step in (1, 50, 401, 701, 1000)]
    assert factors == pytest.approx([1 / 50, 1, 1, 0.5, 1 / 600])


def test_subnormal_numbers_count_as_zero_within_a_step_alone(tiny):
    def is_kept():
        return bool(torch.tensor(1e-37) * 1e-3 > 0)

    config, seen = tiny(), []
    network = config.new_network()
    next(network.parameters()).register_hook(lambda _: seen.append(is_kept()))
    threads = torch.get_num_threads()
    for count in (1, 2):
        torch.set_num_threads(count)
        Trainer(network, config.train, "fp32").advance(config.batch_at(1))
        seen.append(is_kept())
    torch.set_num_threads(threads)
    assert seen == [False, True, True, True]
