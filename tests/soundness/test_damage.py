"""Stored work that has changed is found, and computed again or refused."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.errors import InputError
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware

DAMAGES = {
    "cut": lambda lines: lines[:20],
    "doubled": lambda lines: lines + lines[1:],
    "emptied": lambda lines: lines[:1],
    "one row lost": lambda lines: lines[:5] + lines[6:],
    "edited": lambda lines: [lines[0], lines[1].replace("0,", "0,1", 1), *lines[2:]],
}


def damage(path, how):
    path.write_text("".join(DAMAGES[how](path.read_text().splitlines(keepends=True))))


@pytest.mark.parametrize(
    ("how", "has_checksums"),
    [*((how, True) for how in DAMAGES), *((how, False) for how in list(DAMAGES)[:4])],
)
def test_damaged_scores_are_never_reported_and_are_computed_again(
    run_study, icl, how, has_checksums
):
    assert run_study()[0] == 0
    results, (scores,) = Path("out/results.csv").read_text(), Path("out/scores").iterdir()
    if not has_checksums:  # as release 0.1 left its folders
        shutil.rmtree("out/checksums")
    damage(scores, how)

    code, _, messages = icl("report", "out")
    assert (code, f"{scores.name}: this file is damaged" in messages) == (2, True)
    with pytest.raises(InputError, match="damaged"):
        icl_lab.Results("out")
    code, messages = run_study()
    assert (code, "done: accuracy" in messages, "done: train" in messages) == (0, True, False)
    assert Path("out/results.csv").read_text() == results


@pytest.mark.parametrize("name", ["weights.safetensors", "snapshots/4.safetensors"])
def test_weights_that_another_whole_file_has_replaced_are_refused(run_study, name):
    assert run_study()[0] == 0
    (run,) = Path("out/runs").iterdir()
    shutil.copy(run / "snapshots/2.safetensors", run / name)
    code, messages = run_study()
    assert (code, f"{Path(name)}: this file is damaged" in messages) == (2, True)
    with pytest.raises(InputError, match="not the one that its run wrote"):
        icl_lab.load(run if name.startswith("weights") else f"{run}@4")


def test_edited_curves_are_refused(run_study, icl):
    assert run_study()[0] == 0
    (metrics,) = Path("out/runs").glob("*/metrics.csv")
    damage(metrics, "doubled")
    code, _, messages = icl("report", "out")
    assert (code, "metrics.csv: this file is damaged" in messages) == (2, True)


def test_a_lost_snapshot_never_shortens_a_curve_and_a_report_needs_no_weights(run_study, icl):
    assert run_study()[0] == 0
    results, (run,) = Path("out/results.csv").read_text(), Path("out/runs").iterdir()
    (run / "snapshots/4.safetensors").unlink()
    code, messages = run_study({"analyses.accuracy.kind": "over_training"})
    assert (code, "4.safetensors: this file is missing" in messages) == (1, True)

    shutil.rmtree(run / "snapshots")
    (run / "weights.safetensors").unlink()
    assert (run_study()[0], icl("report", "out")[0]) == (0, 0)
    assert Path("out/results.csv").read_text() == results


@pytest.mark.parametrize("name", ["null", "NA", "None", "nan", "True", "inf"])
def test_a_name_is_read_back_as_a_name(tmp_path, name):
    table = pd.DataFrame({"family": [name], "on": [name], "group": ["null"], "error": [None]})
    files.write_table(tmp_path / "scores.csv", table)
    *names, missing = files.read_table(tmp_path / "scores.csv").iloc[0]
    assert (names, pd.isna(missing)) == ([name, name, "null"], True)


@pytest.mark.slow
def test_no_whole_table_of_any_analysis_passes_for_damaged(smoke, arithmetic_smoke, tmp_path):
    for folder in (smoke, arithmetic_smoke):
        copy = shutil.copytree(folder, tmp_path / folder.name)
        shutil.rmtree(copy / "checksums")
        assert Study.open(copy).damaged_scores() == {}


def test_another_runs_checkpoint_is_refused(tiny, tmp_path):
    first, second = (Run(tiny({"seed": n}), RunFolder(tmp_path / str(n))) for n in range(2))
    for run in (first, second):
        run.train(Hardware("cpu", 1), must_pause=lambda step: step == 2)
    shutil.copy(first.folder.checkpoint_path, second.folder.checkpoint_path)
    with pytest.raises(InputError, match="another run's"):
        second.train(Hardware("cpu", 1))
