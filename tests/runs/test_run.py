import json

import pytest
import torch

from icl_lab.core.prompts import ask
from icl_lab.errors import DivergedError, InputError
from icl_lab.runs.run import Run
from icl_lab.store.locating import locate
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware, is_available

CPU = Hardware("cpu", 1)


def trained(config, path, hardware=CPU):
    run = Run(config, RunFolder(path))
    run.train(hardware)
    return run


def open_predictor(name):
    folder, step = locate(name)
    return Run.open(folder.path).predictor(step)


def interrupted(config, path, at_step):
    def stop(step):
        if step == at_step:
            raise KeyboardInterrupt

    run = Run(config, RunFolder(path))
    with pytest.raises(KeyboardInterrupt):
        run.train(CPU, stop)
    return run


def test_a_model_learns_in_context(tiny, tmp_path):
    keys = {"data.families": ["LC"], "data.dim": 1, "train.steps": 150, "train.batch_size": 32}
    run = trained(tiny(keys | {"train.validation_contexts": 100}), tmp_path)
    final = run.final_metrics().query("on == 'LC' and metric == 'accuracy'")
    assert final["value"].item() > 0.95


@pytest.mark.parametrize("keys", [{}, {"train.recipe": "usual"}, {"train.precision": "bf16"}])
def test_a_resumed_run_is_the_same_to_the_bit(tiny, tmp_path, keys):
    config = tiny(keys | {"train.checkpoint_seconds": 0})
    whole, resumed = trained(config, tmp_path / "a"), interrupted(config, tmp_path / "b", 4)
    assert resumed.folder.status().state == "waiting"
    steps = []
    resumed.train(Hardware("cpu", 2), steps.append)
    assert steps == [4, 5, 6, 7, 8]
    assert resumed.folder.status().digest == whole.folder.status().digest
    assert resumed.folder.metrics().equals(whole.folder.metrics())
    assert [used["threads"] for used in resumed.folder.read_marker()["made_with"]] == [1]


def test_seeds_give_different_weights(tiny, tmp_path):
    runs = [trained(tiny({"seed": seed}), tmp_path / str(seed)) for seed in (0, 2**32)]
    assert runs[0].folder.status().digest != runs[1].folder.status().digest


def test_a_snapshot_holds_the_weights_of_its_step(tiny, tmp_path):
    constant_rate = {"train.decay_share": 0}
    trained(tiny(constant_rate), tmp_path / "long")
    short = trained(tiny(constant_rate | {"train.steps": 4}), tmp_path / "short")
    snapshot = open_predictor(f"{tmp_path}/long@4").network.state_dict()
    torch.testing.assert_close(snapshot, short.folder.weights(), atol=0, rtol=0)
    with pytest.raises(InputError, match=r"no snapshot at step 5\. Steps kept: 2, 4, 6, 8"):
        open_predictor(f"{tmp_path}/long@5")


@pytest.mark.parametrize(
    "keys", [{"train.lr": 1e30}, {"train.lr": 1e4}, {"train.lr": 1e6, "train.steps": 1}]
)
def test_a_run_that_diverges_is_marked_failed_and_is_no_predictor(tiny, tmp_path, keys):
    with pytest.raises(DivergedError):
        trained(tiny(keys), tmp_path)
    status = RunFolder(tmp_path).status()
    assert (status.state, status.error[:16]) == ("failed", "diverged at step")
    with pytest.raises(InputError, match="the run is failed"):
        open_predictor(str(tmp_path))


def test_a_folder_never_takes_another_config(tiny, tmp_path):
    digest = trained(tiny(), tmp_path).folder.status().digest
    with pytest.raises(InputError, match=r"train\.steps is 8 there and 9 here"):
        trained(tiny({"train.steps": 9}), tmp_path)
    assert RunFolder(tmp_path).status().digest == digest


def test_a_folder_that_is_not_ours_is_left_alone(tiny, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        trained(tiny(), tmp_path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("config.yaml", "mine")]


def test_a_run_is_running_only_while_its_folder_is_held(tiny, tmp_path):
    run = interrupted(tiny(), tmp_path, 2)
    with run.folder.locked():
        assert run.folder.status().state == "running"
        with pytest.raises(InputError, match="in use by another command"):
            run.train(CPU)
    assert run.folder.status().state == "waiting"


def test_a_newer_format_is_refused(tiny, tmp_path):
    marker = trained(tiny(), tmp_path).folder.read_marker()
    (tmp_path / "run.json").write_text(json.dumps(marker | {"format": 99}))
    with pytest.raises(InputError, match="upgrade icl-lab"):
        Run.open(tmp_path)


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_trains_and_answers_as_the_cpu_does(tiny, tmp_path, device):
    if not is_available(device):
        pytest.skip(f"needs {device}")
    config = tiny({"train.precision": "fp32"})
    there, here = (
        trained(config, tmp_path / "a", Hardware(device, 1)),
        trained(config, tmp_path / "b"),
    )
    found = ask(there.predictor(device=device), config.batch_at(9)).logits
    torch.testing.assert_close(
        found, ask(here.predictor(), config.batch_at(9)).logits, atol=1e-2, rtol=0
    )
