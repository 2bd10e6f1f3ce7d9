import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from icl_lab.config.files import to_yaml
from icl_lab.studies.executor import share_out
from icl_lab.studies.jobs import jobs_left
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.tasks.functions.analyses.accuracy import FunctionAccuracy
from icl_lab.training.hardware import Hardware


@pytest.fixture
def study_file(tmp_path, tiny_keys):
    def write(**keys):
        analyses = [{"kind": "accuracy", "contexts": 6, "queries": 10, "references": []}]
        (tmp_path / "study.yaml").write_text(
            to_yaml({"base": tiny_keys, "analyses": analyses} | keys)
        )
        return tmp_path / "study.yaml"

    return write


@pytest.mark.usefixtures("blank_figures")
def test_a_diverged_run_is_shown_as_failed_and_the_others_go_on(icl, study_file, tmp_path):
    table = {"where": {"metric": "accuracy", "family": "LC"}, "columns": {"LC": {}}}
    table["rows"] = {"calm": {"where": {"train.lr": 0.003}}, "wild": {"where": {"train.lr": 1e20}}}
    path = study_file(sweep={"train.lr": [1e20, 0.003]}, tables={"rates": table})
    code, _, messages = icl("run", path, "--out", "out")
    assert code == 1
    assert "train lr=1e+20, seed 0: diverged at step" in messages
    assert set(pd.read_csv("out/results.csv")["train.lr"]) == {0.003}
    assert "lr=1e+20, seed 0: failed (diverged" in (tmp_path / "out/report.html").read_text()
    assert r"wild & failed \\" in (tmp_path / "out/tables/rates.tex").read_text()
    assert [line.split()[2] for line in icl("status", "out")[1].splitlines()[1:3]] == [
        "failed",
        "done",
    ]


@pytest.mark.usefixtures("blank_figures")
def test_more_seeds_add_to_a_study_and_nothing_is_done_twice(
    icl, study_file, tmp_path, monkeypatch
):
    path = study_file(runs={"a": {}, "twin": {}})
    assert icl("run", path, "--out", "out")[0] == 0
    first = pd.read_csv("out/results.csv")
    code, _, messages = icl("run", path, "--out", "out", "--seeds", 2)
    assert code == 0
    done = [line for line in messages.splitlines() if line.startswith("done")]
    assert done == ["done: train a, seed 1", "done: accuracy of a, seed 1"]
    both = pd.read_csv("out/results.csv")
    assert both.query("seed == 0").reset_index(drop=True).equals(first)
    assert len(both) == 2 * len(first)
    assert "2 seeds" in (tmp_path / "out/report.html").read_text()

    def left(overrides):
        return [
            job.label
            for job in jobs_left(Study(read_study(path, overrides), StudyFolder(tmp_path / "out")))
        ]

    assert left({"analyses.*.title": "New"}) == []
    assert left({"analyses.*.queries": 11}) == ["accuracy of a, seed 0"]
    assert left({"train.steps": 9}) == ["train a, seed 0", "accuracy of a, seed 0"]
    monkeypatch.setattr(FunctionAccuracy, "version", FunctionAccuracy.version + 1)
    assert left({}) == ["accuracy of a, seed 0"]


def test_a_moved_folder_gives_the_same_results_and_report(icl, arithmetic_smoke, tmp_path):
    moved = shutil.copytree(arithmetic_smoke, tmp_path / "moved")
    for name in ("results.csv", "report.html"):
        (moved / name).unlink()
    (moved / "figures/mine.pdf").write_text("mine")
    assert icl("report", moved)[0] == 0
    for name in ("results.csv", "report.html"):
        assert (moved / name).read_bytes() == (arithmetic_smoke / name).read_bytes()
    assert (moved / "figures/mine.pdf").exists()


@pytest.mark.parametrize(
    ("runs", "cores", "shared"), [(5, 2, (2, 1)), (1, 8, (1, 8)), (3, 8, (3, 2))]
)
def test_runs_fill_the_cores(study_file, tmp_path, runs, cores, shared):
    study = Study(read_study(study_file(), seeds=runs), StudyFolder(tmp_path / "out"))
    workers, each = share_out(study, Hardware("cpu", cores))
    assert (workers, each.threads) == shared


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_no_worker_outlives_its_command(study_file, tmp_path, stop):
    path = study_file(set={"train.steps": 10**7})
    study = Study(read_study(path), StudyFolder(tmp_path / "out"))
    folder = study.run(study.plan.members[0]).folder

    def reaches(state):
        deadline = time.monotonic() + 120
        while folder.status().state != state and time.monotonic() < deadline:
            time.sleep(0.1)
        return folder.status().state == state

    command = [sys.executable, "-m", "icl_lab", "run", path, "--out", study.folder.path]
    # A shell that runs the tests in the background would have the command ignore Ctrl-C.
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert reaches("running")
            process.send_signal(stop)
            assert process.wait(120) != 0
        finally:
            process.kill()
    assert reaches("waiting")
