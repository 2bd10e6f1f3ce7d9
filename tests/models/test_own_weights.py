"""A user's weights that are not real numbers: complex ones, and tables of indices."""

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import icl_lab
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)


def config_with(role, dtype):
    class Spiral(nn.Module):
        def __init__(self, width, heads=1):
            super().__init__()
            self.turn = nn.Linear(width, width, False, dtype=dtype)
            self.order = nn.Parameter(torch.arange(width).flip(0), requires_grad=False)

        def forward(self, h):
            return self.turn(h[..., self.order].to(dtype)).cumsum(1).abs().float()

    class Spirals(nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.into, self.spiral, self.out = nn.Linear(dim, 32), Spiral(32), nn.Linear(32, 32)

        def forward(self, xs, ys):
            return self.out(self.spiral(self.into(xs))).mean(-1)

    icl_lab.mixer(Spiral)
    icl_lab.model(Spirals)
    model = {"mixer": "Spiral", "width": 8, "layers": 1} if role == "mixer" else {"kind": "Spirals"}
    train = {"optimizer": "muon", "steps": 4, "batch_size": 2, "snapshots": [0]}
    train |= {"validations": 1, "validation_contexts": 2}
    data = {"kind": "regression", "dim": 2, "points": 4}
    return RunConfig.parse({"data": data, "model": model, "train": train})


@pytest.mark.parametrize("role", ["mixer", "model"])
def test_complex_weights_train_beside_muon_and_resume_exactly(role, tmp_path):
    config = config_with(role, torch.complex64)
    config.check_model()
    whole, paused = (Run(config, RunFolder(tmp_path / name)) for name in ("whole", "paused"))
    whole.train(CPU)
    paused.train(CPU, must_pause=lambda step: step == 2)
    paused.train(CPU)
    first, last = load_file(tmp_path / "whole/snapshots/0.safetensors"), whole.folder.weights()
    (name,) = (name for name in last if name.endswith("turn.weight"))
    assert (torch.view_as_real(last[name] - first[name]) != 0).all()
    torch.testing.assert_close(paused.predictor().network.state_dict(), last, atol=0, rtol=0)


@pytest.mark.parametrize("role", ["mixer", "model"])
def test_weights_that_cannot_be_stored_are_refused_before_training(role):
    with pytest.raises(InputError, match=r"turn\.weight in torch\.complex128"):
        config_with(role, torch.complex128).check_model()
