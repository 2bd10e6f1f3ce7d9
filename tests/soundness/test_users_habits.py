"""Habits in a user's code that would mislead get a word, and their honest neighbours get none."""

from contextlib import nullcontext
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.errors import InputError
from icl_lab.plugins.fingerprint import fingerprint
from icl_lab.runs.config import RunConfig

HERE = r"test_users_habits.py, line \d+: "
MASKS, SETTINGS = {}, {}


def sample_task(points_of, count=None):
    @icl_lab.task
    class mine:
        classes = count

        def parameters(self, generator):
            return generator.normal(size=2)

        def sample(self, generator, parameters, points):
            return points_of(generator.normal(size=(points, 2)), parameters)

    return icl_lab.sample({"data": {"kind": "mine"}}, 2)


def test_a_task_may_give_reversed_views():
    assert sample_task(lambda x, w: (x[:, ::-1], x[::-1, 0])).x.shape == (2, 20, 2)


def test_classes_may_be_a_numpy_integer():
    assert sample_task(lambda x, _: (x, x.argmax(1)), np.int64(3)).y.max() == 1
    with pytest.raises(InputError, match=f"{HERE}the task mine has classes 1"):
        sample_task(lambda x, _: (x, x.argmax(1)), np.int64(1))


def sample_family(function, draw=lambda generator, dim: generator.normal(size=dim)):
    @icl_lab.family(draw=draw)
    def mine(w, x):
        return function(w, x)

    return icl_lab.sample({"data": {"families": ["mine"], "dim": 3}}, 2)


@pytest.mark.parametrize(
    ("make", "is_random"),
    [(torch.randn, True), (np.random.randn, True), (np.random.default_rng(0).random, False)],
)
def test_a_family_with_a_random_constant_is_refused(make, is_random):
    constant = cache(lambda: torch.as_tensor(make(3)).float())
    with pytest.raises(InputError, match="on first use") if is_random else nullcontext():
        assert len(sample_family(lambda w, x: x * constant() @ w).x) == 2


def test_a_draw_of_indices_or_of_several_parts_is_explained():
    with pytest.raises(InputError, match=rf"{HERE}.*\.long\(\)"):
        sample_family(lambda i, x: x[:, i].prod(-1), lambda g, dim: g.choice(dim, 2))
    with pytest.raises(InputError, match=f"{HERE}the family mine must draw one array"):
        sample_family(lambda p, x: x @ p[0] + p[1], lambda g, dim: (g.normal(size=dim), 1.0))


def counted(model, logits):
    model.passes += 1
    return logits * (1 + (model.passes > 1000))


def test_a_model_that_gives_probabilities_for_logits_is_refused():
    @icl_lab.model
    class mine(nn.Linear):
        def __init__(self, dim):
            super().__init__(dim, 1)

        def forward(self, xs, ys):
            return super().forward(xs).sigmoid()[..., 0]

    with pytest.raises(InputError, match="read as logits"):
        RunConfig.parse({"data": {"points": 4}, "model": {"kind": "mine"}}).check_model()


@pytest.mark.parametrize(
    ("last_step", "cause"),
    [
        (lambda model, logits: model.listed[0](logits), "not among its parameters"),
        (lambda _, logits, make=cache(torch.randn): logits * make(1), "first pass alone"),  # noqa: B008
        (counted, "attribute passes"),
        (lambda _, logits: logits * logits.sigmoid(), ""),
    ],
)
def test_a_model_that_would_mislead_gets_a_warning(last_step, cause, capsys):
    @icl_lab.model
    class mine(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.layer, self.listed, self.passes = nn.Linear(dim, 1), [nn.Linear(1, 1)], 0

        def forward(self, xs, ys):
            return last_step(self, self.layer(xs))[..., 0]

    config = RunConfig.model_validate({"data": {"points": 6}, "model": {"kind": "mine"}})
    config.model.check(config.data)
    messages = capsys.readouterr().err
    assert cause in messages
    assert messages.count("warning") == bool(cause)


def test_filling_a_cache_is_no_change_of_code():
    def mask(size):
        if size not in MASKS:
            MASKS[size] = torch.ones(size, size).tril()
        return MASKS[size] * SETTINGS.get(size, 1)

    def code():
        return fingerprint([MASKS, mask], __name__, {})

    before = code()
    mask(3)
    assert code() == before
    SETTINGS[3] = torch.ones(1)
    assert code() != before
