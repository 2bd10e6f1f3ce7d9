import pytest

from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.runs.unused_keys import check_unused_keys
from icl_lab.store.run_folder import RunFolder


def test_a_stored_run_keeps_its_name():
    """Run folders are found by this hash. See `Settings.identity` before adding a key."""
    keys = {
        "seed": 0,
        "data": {"families": ["LC", "CC"], "regime": "vanilla", "dim": 3, "points": 100},
        "model": {"kind": "tuned", "layout": "paired", "width": 64, "layers": 4, "heads": 2},
        "train": {"steps": 2000, "batch_size": 32, "optimizer": "muon", "lr": 3e-3}
        | {"muon_lr": 0.02, "weight_decay": 0.01, "warmup_steps": 50, "decay_share": 0.6}
        | {"clip": 1, "precision": "auto"},
    }
    assert RunConfig.parse(keys).folder_name == "LC-CC-vanilla-seed0-2a148dd8e24b"


def test_spelling_does_not_change_a_run():
    typed = {"Data": {"FAMILIES": ["linear_classification", "cc"], "regime": "Vanilla"}}
    typed |= {"train": {"lr": "3e-3", "steps": 2e3}, "model": None}
    assert RunConfig.parse(typed) == RunConfig()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"data.weights": [1, 2]},
        {"train.lr": 0.1},
        {"model.heads": 4},
        {"train.clip": None},
    ],
)
def test_what_decides_the_weights_decides_the_name(tiny, change):
    assert tiny(change).id != tiny().id


@pytest.mark.parametrize(
    "change", [{"train.validations": 3}, {"train.snapshots": 2}, {"data.noise": 0.1}]
)
def test_nothing_else_does(tiny, change):
    assert tiny(change).id == tiny().id


def test_a_key_without_effect_is_refused_unless_some_run_uses_it(tiny):
    vanilla = tiny({"data.blend_concentration": 0.5})
    with pytest.raises(InputError, match=r"data\.blend_concentration would have no effect"):
        check_unused_keys([vanilla])
    check_unused_keys([vanilla, tiny({"data.blend_concentration": 0.5, "data.regime": "blended"})])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train.stpes": 1}, "train: unknown key 'stpes'; did you mean 'steps'?"),
        ({"data.families": ["LC", "XYZ"]}, "data.families: unknown family 'XYZ'"),
        ({"data.families": ["LC", "lc"]}, "LC is listed twice"),
        ({"data.families": []}, "data.families: the list is empty"),
        ({"data.regime": "blend"}, "did you mean 'blended'?"),
        ({"data.weights": [1]}, "1 weights for 2 families"),
        ({"data.weights": [1, -1]}, "data.weights.1: should be greater than 0, not -1"),
        ({"data.noise": 1.5}, "data.noise: should be less"),
        ({"train.steps": True}, "steps cannot be true or false"),
        ({"train.lr": "nan"}, "train.lr: should be a finite number"),
        ({"model.heads": 3}, "width 16 is not a multiple of heads 3"),
        ({"model.width": 10**6}, "parameters"),
        ({"train": 5}, "train: expected keys with values, not 5"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cause(tiny, change, message):
    with pytest.raises(InputError) as refusal:
        tiny(change)
    assert message in str(refusal.value)


def test_noise_without_its_regime_is_refused_and_a_stored_config_is_a_run_file(tiny, tmp_path):
    with pytest.raises(InputError, match=r"data\.noise would have no effect"):
        read_run_file({"data": {"noise": 0.3}})
    run = Run(tiny(), RunFolder(tmp_path))
    run.record(made_with=[])
    assert read_run_file(run.folder.config_path).id == run.config.id
