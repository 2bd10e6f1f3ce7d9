from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from icl_lab.bench import mixers, steps
from icl_lab.models.mixers.base import Causal
from icl_lab.models.stack import MIXERS
from icl_lab.training.hardware import Hardware

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", mixers.THEIRS)
def test_both_sides_compute_the_same_function(name):
    torch.manual_seed(0)
    ours, h = MIXERS[name](8, 2), torch.randn(2, 150, 8)
    theirs = mixers.THEIRS[name](8, 2, chunk=64)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(theirs(h, Causal(1)), ours(h, Causal(1)), atol=1e-3, rtol=1e-3)


def test_their_mamba2_has_its_default_chunks():
    from transformers import Mamba2Config

    assert mixers.THEIR_CHUNKS["mamba2"] == Mamba2Config().chunk_size


def test_each_mixer_has_its_rows(monkeypatch):
    monkeypatch.setattr(steps, "worker_pool", ThreadPoolExecutor)
    monkeypatch.setattr(steps, "TURN_SECONDS", 0)
    monkeypatch.setattr(steps, "TURNS", 1)
    for name, small in {"TOKENS": 2, "BATCH": 1, "WIDTH": 4}.items():
        monkeypatch.setattr(mixers, name, small)
    rows = list(mixers.rows(Hardware.choose("cpu", 1)))
    assert [row.unit for row in rows] == ["s", "s", "s", "MB"] * 2
    assert rows[0].ratio == rows[0].against / rows[0].found
    assert rows[2].ratio == rows[2].found / rows[0].found
