import pytest
import torch

from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)


@pytest.mark.parametrize(("kind", "spelling"), [("gpt2", "layout."), ("set", "")])
def test_a_checkpoint_from_before_codecs_goes_on_exactly(tiny, tmp_path, kind, spelling):
    config = tiny({"model.kind": kind, "train.steps": 4, "train.validations": 1})
    paused, whole = (Run(config, RunFolder(tmp_path / name)) for name in ("paused", "whole"))
    paused.train(CPU, must_pause=lambda step: step == 2)
    state = files.read_tensors(path := paused.folder.checkpoint_path)
    assert any(name.startswith("optimizers/adam/codec.") for name in state)
    files.write_tensors(path, {name.replace("codec.", spelling): state[name] for name in state})
    for run in (paused, whole):
        run.train(CPU)
    torch.testing.assert_close(paused.folder.weights(), whole.folder.weights(), atol=0, rtol=0)
