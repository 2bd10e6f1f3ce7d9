import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.training.hardware import Hardware, is_available

pytestmark = pytest.mark.skipif(not is_available("cuda"), reason="needs cuda")
GPU = Hardware("cuda", 1)


@pytest.mark.parametrize(
    ("run", "changes"),
    [
        ("tiny", {}),
        ("tiny", {"model.kind": "set"}),
        ("tiny", {"model.kind": "gpt2", "train.recipe": "usual"}),
        ("tiny", {"data.kind": "regression", "data.points_ramp": {"start": 11, "every": 4}}),
        ("tiny_sums", {}),
        ("tiny_sums", {"model.kind": "decoder"}),
    ],
)
def test_a_replayed_step_is_the_plain_step(request, run, changes):
    config = request.getfixturevalue(run)(
        changes | {"train.warmup_steps": 4, "train.cuda_graph": True}
    )
    graphed, plain = (config.new_trainer(GPU, "fp32") for _ in range(2))
    plain.graph = None
    for step in range(1, 9):
        graphed.advance(config.batch_at(step))
        plain.advance(config.batch_at(step))
    assert graphed.graph.recording
    torch.testing.assert_close(graphed.unread_losses, plain.unread_losses, atol=1e-3, rtol=1e-3)
    # Adam turns the rounding noise of a gradient that is zero, as a key's bias has, into steps.
    found, expected = (trainer.network.hidden_matrices() for trainer in (graphed, plain))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


def test_a_graphed_run_resumes(tiny):
    config = tiny({"train.cuda_graph": True})
    whole, first, second = (config.new_trainer(GPU, "fp32") for _ in range(3))
    for step in range(1, 9):
        whole.advance(config.batch_at(step))
        (first if step <= 4 else second).advance(config.batch_at(step))
        if step == 4:
            second.restore({name: value.cpu() for name, value in first.state().items()})
    torch.testing.assert_close(second.state(), whole.state(), atol=1e-4, rtol=0)


def test_runs_side_by_side_score_as_on_a_cpu_and_one_may_fail(tiny_keys, tmp_path):
    study = {
        "base": tiny_keys,
        "runs": {"a": {}, "b": {"seed": 1}, "diverges": {"train": {"lr": 1e20}}},
        "analyses": [{"kind": "accuracy", "contexts": 20, "references": ["majority"]}],
    }
    tables = []
    for device in ("cuda", "cpu"):
        keys = {"train.precision": "fp32", "train.cuda_graph": device == "cuda"}
        with pytest.raises(icl_lab.WorkError, match="train diverges"):
            icl_lab.run(study, tmp_path / device, set=keys, device=device, threads=2, quiet=True)
        tables.append(pd.read_csv(tmp_path / device / "results.csv").query("metric == 'log_loss'"))
    assert set(tables[0]["predictor"]) == {"a", "b", "majority"}
    pd.testing.assert_series_equal(tables[0]["value"], tables[1]["value"], atol=1e-3)
