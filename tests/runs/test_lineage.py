"""What a model has seen, and where its curriculum stands, include its ancestors."""

import json
import shutil

import pytest
import torch
import yaml

import icl_lab
from icl_lab import InputError
from icl_lab.config.overrides import assign
from icl_lab.errors import DivergedError
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import parse_run, read_run_file
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.plan import Plan
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

BRIEFLY = {"steps": 2, "batch_size": 4, "validations": 1, "validation_contexts": 2, "snapshots": 1}
SMALL = {"width": 8, "layers": 1}
SUMS = {"kind": "arithmetic", "digits": 1, "shots": 2}
RAMPS = {
    "kind": "regression",
    "dim": 5,
    "points": 11,
    "dim_ramp": {"start": 1, "every": 2},
    "points_ramp": {"start": 3, "by": 2, "every": 2},
}


def child_keys(parent, data=None, **train):
    return {"data": data, "train": BRIEFLY | {"start_from": str(parent)} | train}


def trained(keys, out):
    icl_lab.train(keys, out, threads=1, quiet=True)
    return out


def first(data, out, **train):
    return trained({"data": data, "model": SMALL, "train": BRIEFLY | train}, out)


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    """The grandparent trained on a = 1, and its child, the parent, on a = 2."""
    folder = tmp_path_factory.mktemp("sums")
    first(SUMS | {"coefficients": [[1], [1, 2]]}, folder / "grandparent")
    trained(child_keys(folder / "grandparent", {"tasks": [[2, 1], [2, 2]]}), folder / "parent")
    return folder


def holding_out(a, **test):
    return {"coefficients": [[3], [1, 2]], "test": {"coefficients": [[a], [1]], **test}}


@pytest.mark.parametrize("a", [1, 2])
def test_a_task_that_any_ancestor_trained_on_cannot_be_held_out(sums, a):
    with pytest.raises(InputError, match=rf"ancestor .* \[{a}, 1\]"):
        read_run_file(child_keys(sums / "parent", holding_out(a)))
    over = {"kind": "exact_match", "over": {"tasks": [[a, 2]]}}
    with pytest.raises(InputError, match=rf"ancestor .* \[{a}, 2\]"):
        read_study({"base": child_keys(sums / "parent", holding_out(4)), "analyses": [over]})
    assert read_run_file(child_keys(sums / "parent", holding_out(a, held_out=False))).data.test


def test_a_shipped_parents_tasks_cannot_be_held_out():
    data = {"coefficients": [[0, 1], [0, 1]], "test": {"coefficients": [[1], [5]]}}
    with pytest.raises(InputError, match=r"ancestor .* \[1, 5\]"):
        read_run_file(child_keys("trained:arithmetic/train2", data))


def test_a_task_map_and_the_selector_know_the_ancestors_tasks(sums):
    study = {
        "base": child_keys(sums / "parent", holding_out(4)),
        "analyses": [{"kind": "task_map"}],
    }
    plan = read_study(study)
    data = Plan.model_validate(plan.model_dump(mode="json")).members[0].config.data
    splits = {
        tuple(next(batches).tasks[0].tolist()): where["split"]
        for where, batches in Evaluation(plan.analyses["task_map"], data).prompts()
    }
    assert splits == {
        (a, b): "held out" if a == 4 else "trained" for a in (1, 2, 3, 4) for b in (1, 2)
    }
    x, z = torch.tensor([[[1, 0], [0, 1]]]), torch.tensor([[1, 2]])  # the grandparent's x + 2y
    assert data.references()["selector"].predict(x, z, torch.tensor([[[5, 7]]])).predictions == 19


def test_a_run_knows_its_ancestors_when_their_folders_are_gone(sums, tmp_path):
    parent = shutil.copytree(sums / "parent", tmp_path / "parent")
    child = trained(child_keys(parent, holding_out(4)), tmp_path / "child")
    shutil.rmtree(parent)
    assert read_run_file(child / "config.yaml").id == Run.open(child).config.id
    with pytest.raises(InputError, match="ancestor"):
        read_run_file(child_keys(child, holding_out(2)))


def test_a_stored_child_that_names_its_parent_alone_is_traced_or_holds_nothing_out(sums, tmp_path):
    stored = shutil.copytree(sums / "parent", tmp_path / "parent")
    keys = yaml.safe_load((stored / "config.yaml").read_text())
    del keys["ancestors"], keys["data_start"]
    (stored / "config.yaml").write_text(yaml.safe_dump(keys))
    assert Run.open(stored).config.origin == Run.open(sums / "grandparent").config.id
    with pytest.raises(InputError, match=r"ancestor .* \[1, 1\]"):
        read_run_file(child_keys(stored, holding_out(1)))

    marker = json.loads((stored / "run.json").read_text())
    (stored / "run.json").write_text(json.dumps(assign(marker, {"parent.name": "gone"})))
    assert Run.open(stored).predictor()
    with pytest.raises(InputError, match="an ancestor of this model is gone"):
        read_run_file(child_keys(stored, holding_out(4)))


def test_examples_that_an_ancestor_trained_on_cannot_validate(tmp_path):
    first(SUMS | {"examples": 20, "validation_share": 0.1}, tmp_path)
    with pytest.raises(InputError, match=r"validation_share can be at most its 0\.1"):
        read_run_file(child_keys(tmp_path, {"validation_share": 0.5}))


def test_the_selector_knows_the_families_of_an_ancestor(tmp_path):
    data = {"dim": 2, "points": 12}
    first(data | {"families": ["LC", "CC"], "weights": [1, 3]}, tmp_path)
    child = read_run_file(child_keys(tmp_path, {"families": ["R"]})).data
    assert set(child.references()["selector"].data.families) == {"LC", "CC", "R"}
    assert child.references()["ideal"].data.families == ("R",)


def shape_of(prompts):
    """The number of points, and of coordinates that are not held at 0."""
    return prompts.x.shape[1] + 1, int(prompts.x.abs().sum((0, 1)).count_nonzero())


def test_ramps_go_on_as_in_one_longer_run(tmp_path):
    first(RAMPS, tmp_path / "first", steps=3, snapshots=[1])
    trained(child_keys(tmp_path / "first"), tmp_path / "second")
    whole = parse_run({"data": RAMPS})
    for parent, gone_by in (("first@1", 1), ("first", 3), ("second", 5)):
        child = read_run_file(child_keys(tmp_path / parent))
        for step in range(1, 8):
            assert shape_of(child.batch_at(step)) == shape_of(whole.batch_at(gone_by + step))
    assert shape_of(Run.open(tmp_path / "second").config.batch_at(1)) == (5, 2)
    assert child.steps_label == "2 steps after its ancestors' 5"
    anew = read_run_file(child_keys(tmp_path / "second", {"dim_ramp": {"every": 9}}))
    assert shape_of(anew.batch_at(1)) == (7, 1)


def test_a_curriculum_of_digits_goes_on(tmp_path):
    first(SUMS | {"digits": 3, "curriculum_steps": 4}, tmp_path / "first")
    trained(child_keys(tmp_path / "first"), tmp_path / "second")
    for parent, digits in (("first", [2, 2, 3]), ("second", [3, 3, 3])):
        child = read_run_file(child_keys(tmp_path / parent, batch_size=64))
        assert [len(str(int(child.batch_at(step).x.max()))) for step in (1, 2, 3)] == digits


@pytest.mark.parametrize("data", [{"kind": "regression"}, SUMS | {"validation_share": 0.4}])
def test_a_fixed_set_of_examples_stays_the_same(tmp_path, data):
    first(data | {"examples": 10}, tmp_path / "first")
    trained(child_keys(tmp_path / "first") | {"seed": 1}, tmp_path / "second")
    configs = [Run.open(tmp_path / name).config for name in ("first", "second")]
    configs.append(read_run_file(child_keys(tmp_path / "second") | {"seed": 2}))
    sets = [
        {str(row.tolist()) for step in range(1, 30) for row in config.batch_at(step).x}
        for config in configs
    ]
    assert sets[0] == sets[1] == sets[2]
    assert len(sets[0]) <= 10


def test_children_of_a_runs_seeds_are_seeds_of_one_run(tmp_path):
    for seed in (0, 1):
        keys = {"seed": seed, "data": RAMPS, "model": SMALL, "train": BRIEFLY}
        parent = trained(keys, tmp_path / f"parent{seed}")
        trained(child_keys(parent) | {"seed": seed}, tmp_path / f"child{seed}")
    plan = read_study({"trained": {"on": [tmp_path / "child0", tmp_path / "child1"]}})
    assert [member.name for member in plan.members] == ["on", "on"]
    assert len({member.config.origin for member in plan.members}) == 2


def test_a_child_has_diverged_only_if_its_loss_dwarfs_an_untrained_models():
    config = read_run_file(child_keys("trained:regression/linear"))
    trainer = config.new_trainer(Hardware("cpu", 1))
    trainer.first_loss = 1e-3
    trainer.note_validation(config.data.dim)  # the loss of answering 0
    with pytest.raises(DivergedError):
        trainer.note_validation(1000 * config.data.dim)


def test_a_paused_child_goes_on_without_its_parent(tmp_path):
    parent = first(RAMPS, tmp_path / "parent")
    whole = Run.open(trained(child_keys(parent, steps=4), tmp_path / "whole"))
    paused = Run(whole.config, RunFolder(tmp_path / "paused"))
    paused.train(Hardware("cpu", 1), must_pause=lambda step: step == 2)
    shutil.rmtree(parent)
    trained(paused.folder.config_path, paused.folder.path)
    assert paused.folder.recorded_status().digest == whole.folder.recorded_status().digest


def test_a_users_task_trains_on_at_another_length(tmp_path):
    @icl_lab.task
    class ends:
        vocabulary = 2

        def __init__(self, length=4):
            self.length = length

        def sequence(self, generator):
            bits = generator.integers(0, 2, self.length)
            return bits.tolist(), (bits != bits[0]).astype(int).tolist()

    first({"kind": "ends"}, tmp_path / "short")
    longer = trained(child_keys(tmp_path / "short", {"options": {"length": 9}}), tmp_path / "long")
    assert Run.open(longer).config.batch_at(1).queries.shape[1] == 9


@pytest.mark.parametrize(
    ("keys", "overrides", "name"),
    [
        ({"set": {"data.points": 40}}, {}, "data.points"),
        ({}, {"train.steps": 5}, "train.steps"),
        ({"sweep": {"seed": [0, 1]}}, {}, "sweep.seed"),
    ],
)
def test_a_key_for_new_runs_is_refused_where_all_are_trained(keys, overrides, name):
    study = {"trained": "trained:regression/linear", "analyses": [{"kind": "error"}]}
    with pytest.raises(InputError, match=f"{name} would have no effect"):
        read_study(study | keys, overrides)
    assert read_study(study, {"analyses.error.contexts": 7}).analyses["error"].contexts == 7
