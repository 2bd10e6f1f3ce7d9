import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.config.overrides import assign
from icl_lab.runs.run_file import parse_run
from icl_lab.training.hardware import Hardware, is_available

pytestmark = pytest.mark.skipif(not is_available("cuda"), reason="needs cuda")
GPU = Hardware("cuda", 1)


@pytest.fixture
def tiny_tokens():
    return lambda changes: parse_run(assign({"train": {"batch_size": 8}}, changes))


@pytest.mark.parametrize(
    ("run", "changes"),
    [
        ("tiny", {}),
        ("tiny", {"model.kind": "set"}),
        ("tiny", {"model.kind": "gpt2", "train.recipe": "usual"}),
        ("tiny", {"data.kind": "regression", "data.points_ramp": {"start": 11, "every": 4}}),
        ("tiny", {"model.mixer": "linear"}),
        ("tiny", {"model.mixer": "mamba2"}),
        ("tiny_tokens", {"data.kind": "markov"}),
        ("tiny_tokens", {"data.kind": "recall"}),
        ("tiny_sums", {}),
        ("tiny_sums", {"model.kind": "decoder"}),
    ],
)
def test_a_replayed_step_is_the_plain_step(request, run, changes):
    config = request.getfixturevalue(run)(changes | {"train.warmup_steps": 4})
    graphed, plain = (config.new_trainer(GPU, "fp32") for _ in range(2))
    plain.graph = None
    for step in range(1, 9):
        graphed.advance(config.batch_at(step))
        plain.advance(config.batch_at(step))
    assert graphed.graph.recordings
    torch.testing.assert_close(graphed.unread_losses, plain.unread_losses, atol=1e-3, rtol=1e-3)
    # Adam turns the rounding noise of a gradient that is zero, as a key's bias has, into steps.
    found, expected = (trainer.network.hidden_matrices() for trainer in (graphed, plain))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode is a prototype")
def test_the_default_step_passes_its_check_and_never_waits():
    config = parse_run({})
    trainer = config.new_trainer(GPU)
    for step in range(1, 5):
        trainer.advance(config.batch_at(step))
    assert trainer.graph.recordings
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.advance(config.batch_at(5))
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_graphed_run_resumes(tiny):
    config = tiny()
    whole, first, second = (config.new_trainer(GPU, "fp32") for _ in range(3))
    for step in range(1, 9):
        whole.advance(config.batch_at(step))
        (first if step <= 4 else second).advance(config.batch_at(step))
        if step == 4:
            second.restore({name: value.cpu() for name, value in first.state().items()})
    torch.testing.assert_close(second.state(), whole.state(), atol=1e-4, rtol=0)


def test_a_step_that_cannot_be_recorded_goes_on_plainly(tiny, capsys):
    config = tiny()
    reading, plain = (config.new_trainer(GPU, "fp32") for _ in range(2))
    reading.network.out.register_forward_hook(lambda _, __, out: out + 0 * out.sum().item())
    for step in range(1, 7):
        reading.advance(config.batch_at(step))
        plain.advance(config.batch_at(step))
    assert "recording failed" in capsys.readouterr().err
    torch.testing.assert_close(reading.state(), plain.state(), atol=1e-4, rtol=0)
    assert torch.rand(9, device="cuda").std() > 0  # which an unfinished recording would forbid


def test_runs_side_by_side_score_as_on_a_cpu_and_one_may_fail(tiny_keys, tmp_path):
    study = {
        "base": tiny_keys,
        "runs": {"a": {}, "b": {"seed": 1}, "diverges": {"train": {"lr": 1e20}}},
        "analyses": [{"kind": "accuracy", "contexts": 20, "references": ["majority"]}],
    }
    tables = []
    for device in ("cuda", "cpu"):
        keys = {"train.precision": "fp32"}
        with pytest.raises(icl_lab.WorkError, match="train diverges"):
            icl_lab.run(study, tmp_path / device, set=keys, device=device, threads=2, quiet=True)
        tables.append(pd.read_csv(tmp_path / device / "results.csv").query("metric == 'log_loss'"))
    assert set(tables[0]["predictor"]) == {"a", "b", "majority"}
    pd.testing.assert_series_equal(tables[0]["value"], tables[1]["value"], atol=1e-3)
