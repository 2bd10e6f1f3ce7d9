import json
import shutil
from pathlib import Path

import pytest
import torch

import icl_lab
from icl_lab import InputError
from icl_lab.config.overrides import assign
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.store import files
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

ON = {"steps": 4, "batch_size": 8, "validations": 1, "validation_contexts": 4, "snapshots": [0]}


@pytest.fixture(scope="module")
def parent(tiny_keys, tmp_path_factory):
    out = tmp_path_factory.mktemp("parent") / "first"
    icl_lab.train(assign(tiny_keys, {"data.dim": 2}), out, threads=1, quiet=True)
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("suffix", "step"), [("", 8), ("@4", 4)])
def test_it_starts_with_its_parents_weights_and_leaves_that_folder_alone(
    parent, tmp_path, suffix, step
):
    before = contents(parent)
    keys = {"train": ON | {"start_from": f"{parent}{suffix}"}}
    icl_lab.train(keys, tmp_path / "on", threads=1, quiet=True)
    child, first = Run.open(tmp_path / "on"), Run.open(parent)
    torch.testing.assert_close(child.folder.weights(0), first.folder.weights(step), rtol=0, atol=0)
    assert child.folder.recorded_status().digest != first.folder.recorded_status().digest
    assert (child.config.data, child.config.model) == (first.config.data, first.config.model)
    record = json.loads((tmp_path / "on/run.json").read_text())["parent"]
    assert record == {"name": f"{parent}{suffix}", "id": first.config.id, "step": step}
    assert contents(parent) == before


def test_it_does_not_see_its_parents_prompts_again(parent):
    child = read_run_file({"train": ON | {"start_from": str(parent)}})
    assert not torch.equal(child.batch_at(1).x, Run.open(parent).config.batch_at(1).x)


def test_its_id_follows_the_weights_and_not_their_path(parent, tmp_path):
    shutil.copytree(parent, tmp_path / "moved")
    names = str(parent), str(tmp_path / "moved"), f"{parent}@8", f"{parent}@4"
    first, *same, other = (read_run_file({"train": {"start_from": name}}).id for name in names)
    assert same == [first, first]
    assert other != first


def test_it_goes_on_with_other_data_resumes_and_outlives_its_parent(parent, tmp_path):
    shutil.copytree(parent, tmp_path / "first")
    file = tmp_path / "on.yaml"  # its path starts from the file's folder
    keys = {"data": {"dim": 2, "families": ["QC"]}, "train": ON | {"start_from": "first"}}
    file.write_text(json.dumps(keys))
    icl_lab.train(file, tmp_path / "whole", threads=1, quiet=True)
    whole = Run.open(tmp_path / "whole")
    paused = Run(whole.config, type(whole.folder)(tmp_path / "paused"))
    paused.train(Hardware("cpu", 1), must_pause=lambda step: step == 2)
    icl_lab.train(file, tmp_path / "paused", threads=1, quiet=True)
    assert paused.folder.recorded_status().digest == whole.folder.recorded_status().digest
    assert whole.config.data.families == ("QC",)
    shutil.rmtree(tmp_path / "first")
    assert icl_lab.load(tmp_path / "whole").predict([], [], [[0, 1]]).predictions.numel() == 1


def test_runs_share_an_origin_exactly_when_they_share_a_first_ancestor(parent, tmp_path):
    icl_lab.train({"train": ON | {"start_from": f"{parent}@4"}}, tmp_path, threads=1, quiet=True)
    first, child = Run.open(parent).config, Run.open(tmp_path).config
    sibling = read_run_file({"seed": 1, "train": {"start_from": str(parent)}})
    grandchild = read_run_file({"train": {"start_from": str(tmp_path)}})
    assert {one.origin for one in (first, child, sibling, grandchild)} == {first.id}
    stranger = first.model_copy(update={"seed": 1})
    shipped = read_run_file({"train": {"start_from": "trained:regression/linear"}})
    assert len({first.origin, stranger.origin, shipped.origin}) == 3


def test_a_key_of_data_changes_that_key_alone(parent):
    child = read_run_file({"data": {"regime": "blended"}, "train": {"start_from": str(parent)}})
    assert (child.data.regime, child.data.dim, child.data.points) == ("blended", 2, 12)
    keys = {"data": {"noise": 0.5}, "train": {"start_from": "trained:regression/linear"}}
    data = read_run_file(keys).data
    assert (data.kind, data.dim, data.noise) == ("regression", 5, 0.5)


def test_a_study_sweeps_its_parents(parent):
    plan = read_study({"sweep": {"train.start_from": [f"{parent}@2", f"{parent}@4"]}})
    snapshots = [parent / f"snapshots/{step}.safetensors" for step in (2, 4)]
    assert [one.config.parent for one in plan.members] == list(map(files.sha256, snapshots))


@pytest.mark.parametrize(
    ("suffix", "keys", "cause"),
    [
        ("", {"model": {"heads": 4}}, "model.heads must stay"),  # the same shapes, another network
        ("", {"model": {"width": 32}}, "model.width must stay"),
        ("", {"data": {"dim": 5}}, "do not fit this run's data"),
        ("@3", {}, "no snapshot at step 3. Steps kept: 2, 4, 6, 8"),
        ("-lost", {}, "is not the folder of a run"),
    ],
)
def test_what_cannot_go_on_is_refused_before_any_work(parent, tmp_path, suffix, keys, cause):
    with pytest.raises(InputError, match=cause):
        icl_lab.train(keys | {"train": {"start_from": f"{parent}{suffix}"}}, tmp_path / "on")
    assert not Path(tmp_path / "on").exists()


def test_it_is_never_written_over_its_parent(parent):
    with pytest.raises(InputError, match="holds another run"):
        icl_lab.train({"train": {"start_from": str(parent)}}, parent)
