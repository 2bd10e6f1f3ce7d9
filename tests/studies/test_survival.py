"""Whatever ends a study, it goes on to the same weights and results."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.config.files import to_yaml
from icl_lab.config.overrides import assign
from icl_lab.errors import InputError, WorkError
from icl_lab.runs.code_changes import keep_fingerprint
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sends signals, and reads /proc")
CPU = Hardware("cpu", 1)
KILLS = int(os.environ.get("ICL_TEST_KILLS", 4))


def start(study, out):
    """In a process group of its own, as a terminal would start it."""
    return subprocess.Popen(
        [sys.executable, "-m", "icl_lab", "run", study, "--out", out, "--device", "cpu"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def stored(folder, *patterns):
    paths = [path for pattern in patterns for path in folder.glob(pattern)]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def work_in(folder):
    """Changes whenever the study writes a checkpoint, scores or a figure."""
    with suppress(FileNotFoundError):
        parts = ("runs/*/*.safetensors", "scores/*.csv", "figures/*.pdf")
        return {path: path.stat().st_mtime_ns for part in parts for path in folder.glob(part)}


def a_worker(process):
    """Or the command itself, while it has none."""
    with suppress(FileNotFoundError):
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                return int(child)
    return process.pid


@pytest.mark.slow
def test_a_study_killed_at_random_moments_ends_the_same_to_the_bit(tiny_keys, tmp_path):
    base = assign(tiny_keys, {"train.steps": 40 * KILLS, "train.checkpoint_seconds": 0})
    analyses = [{"kind": "accuracy", "contexts": 50, "queries": 10, "references": ["knn"]}]
    runs = {"last": {}, "best": {"train": {"keep": "best", "validations": 8}}}
    study, whole, killed = tmp_path / "study.yaml", tmp_path / "whole", tmp_path / "killed"
    study.write_text(to_yaml({"base": base, "runs": runs, "analyses": analyses}))
    kills = [
        lambda process: os.killpg(process.pid, signal.SIGINT),  # Ctrl-C
        lambda process: os.kill(process.pid, signal.SIGKILL),
        lambda process: os.kill(a_worker(process), signal.SIGKILL),
        lambda process: os.killpg(process.pid, signal.SIGTERM),
    ]
    chance, cut_short = random.Random(0), 0
    for attempt in range(KILLS):
        before = work_in(killed)
        with start(study, killed) as process:
            while work_in(killed) == before and process.poll() is None:
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.6))
            with suppress(ProcessLookupError):
                kills[attempt % len(kills)](process)
            messages = process.communicate(timeout=120)[1]  # which ends when all its workers have
        assert "Traceback" not in messages
        assert process.returncode != 1 or "a worker died" in messages
        cut_short += process.returncode != 0
    assert cut_short >= KILLS / 2

    for out in (killed, whole):
        with start(study, out) as process:
            messages = process.communicate()[1]
        assert process.returncode == 0, messages
    kept = "results.csv", "scores/*", "runs/*/metrics.csv", "runs/*/weights*", "runs/*/snapshots/*"
    assert len(stored(whole, *kept)) > 10
    assert stored(killed, *kept) == stored(whole, *kept)


def paused(config, path):
    run = Run(config, RunFolder(path))
    run.train(CPU, must_pause=lambda step: step == 3)
    return run


def test_a_full_disk_is_named_and_loses_nothing(tiny, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill(step):
        disk.setattr(os, "fsync", full)

    config = tiny({"train.checkpoint_seconds": 0})
    whole, run = Run(config, RunFolder(tmp_path / "a")), paused(config, tmp_path / "b")
    with monkeypatch.context() as disk, pytest.raises(WorkError, match="No space left on device"):
        run.train(CPU, fill)
    assert not list(tmp_path.rglob("*.partial"))
    steps = []
    run.train(CPU, steps.append)
    whole.train(CPU)
    assert steps[0] == 4
    assert run.folder.status().digest == whole.folder.status().digest


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-9] + b"damaged!!"]
)
def test_damaged_tensors_are_refused_and_left_as_they_are(tiny, tmp_path, damage):
    run = paused(tiny(), tmp_path)
    path = run.folder.checkpoint_path
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: .*damaged.*Delete it"):
        run.train(CPU)
    assert path.read_bytes() == damaged
    path.unlink()
    run.train(CPU)
    weights = tmp_path / "weights.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(InputError, match=r"weights\.safetensors: this file is damaged"):
        run.predictor()


def test_scores_that_a_copy_has_cut_short_are_refused(tmp_path):
    files.write_table(path := tmp_path / "scores.csv", pd.DataFrame({"accuracy": [0.975]}))
    assert files.read_table(path)["accuracy"].item() == 0.975
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(InputError, match="cut short"):
        files.read_table(path)


def test_a_run_without_its_validation_never_passes_for_one_that_learned(tiny, tmp_path):
    run = Run(tiny(), RunFolder(tmp_path))
    run.train(CPU)
    (tmp_path / "snapshots/._2.safetensors").touch()  # as macOS leaves on a copy
    assert run.folder.kept_steps() == [2, 4, 6, 8]
    (tmp_path / "metrics.csv").unlink()
    with pytest.raises(InputError, match=r"metrics\.csv is missing"):
        run.shortfall()


def test_two_trained_runs_with_the_same_settings_are_never_taken_for_one(tiny, tmp_path):
    for name in "ab":
        Run(tiny(), folder := RunFolder(tmp_path / name)).train(CPU)
    folder.finish({key: 2 * value for key, value in folder.weights().items()}, folder.status())
    keep_fingerprint(Run.open(folder.path))
    with pytest.raises(InputError, match=r"trained\.b: .* not the same weights"):
        icl_lab.run({"trained": {name: str(tmp_path / name) for name in "ab"}}, tmp_path / "out")
