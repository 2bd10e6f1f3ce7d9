"""Configs in the forms that forks of dtsip/in-context-learning use."""

from pathlib import Path

import pytest
import yaml

from icl_lab.config.overrides import assign, flatten
from icl_lab.runs.run_file import read_run_file

LEVEL = {"start": 4, "end": 4, "inc": 0, "interval": 1}
BASE = {
    "model": {"family": "gpt2", "n_dims": 4, "n_embd": 16, "n_layer": 2, "n_head": 2},
    "training": {
        "task": "linear_regression",
        "data_sampler_kwargs": {},
        "train_steps": 1000,
        "curriculum": {"dims": LEVEL, "points": LEVEL},
    },
}
MIXTURE = {"task1": "decision_tree", "task2": "sparse_linear_regression", "mixing_ratio": 0.25}
NOISY = [
    {"name": "noisy_linear_regression", "kwargs": {"normalize_w": True, "noise_std": 0.5}},
    {"name": "linear_regression", "kwargs": {"normalize_w": True}},
]


def imported(icl, model, training):
    config = {"model": BASE["model"] | model, "training": BASE["training"] | training}
    Path("c.yaml").write_text(yaml.safe_dump(config).replace("'250_0'", "250_0"))
    return icl("import", "c.yaml", "--out", "ours")


@pytest.mark.parametrize(
    ("model", "training", "expected", "said"),
    [
        (
            {"family": "mamba", "n_head": None, "interleave": True},
            {"seed": 3, "learning_rate_schedule": "cosine"},
            {"model.mixer": "mamba2", "model.conv": 4, "seed": 3, "train.decay_share": 1},
            "Mamba-2 for mamba",
        ),
        ({"family": "lstm"}, {}, {"model.mixer": "lstm"}, "n_head is not carried over"),
        ({"pos_encode": False}, {}, {"model.position_encoding": "none"}, ""),
        ({"remove_pos_embedding": True}, {}, {"model.position_encoding": "none"}, ""),
        (
            {},
            {"data": "skewed_gaussian", "data_kwargs": {"exp": 1}, "gradient_clip": 10},
            {"data.inputs": "skewed", "data.skew_each_prompt": True, "train.clip": 10},
            "its own axes",
        ),
        (
            {},
            {"task": None, "tasks": NOISY},
            {"data.noise_levels": [0.5, 0], "data.scale": 0.5, "train.batch_size": 128},
            "one mixed batch",
        ),
        (
            {},
            {"task": "two_task_mixer", "task_kwargs": MIXTURE},
            {"data.families": ["tree", "sparse"], "data.weights": [0.25, 0.75]},
            "",
        ),
        (
            {},
            {
                "task": "noisy_lr_task_diversity",
                "task_kwargs": {"noise_scale": 0.5, "task_seed": 1},
                "num_tasks": 8,
                "train_steps": 10_000,
                "schedule": "triangle",
                "warmup_steps": "250_0",
                "eval_every_steps": 500,
            },
            {
                "data.noise": 0.5,
                "data.pool": 8,
                "train.warmup_steps": 2500,
                "train.decay_share": 0.75,
                "train.validations": 20,
            },
            "task_seed is not carried over",
        ),
        (
            {},
            {"task": "sparse_parity", "task_kwargs": {"k": 2}, "data": "sparse_parity_sampler"},
            {"data.families": ["sparse-parity"], "data.sparsity": 2, "data.inputs": "signs"},
            "",
        ),
        (
            {},
            {"task": "filter_linear_regression", "data": "filter", "data_kwargs": {"prob": 0.9}},
            {"data.outliers": 0.9},
            "",
        ),
    ],
)
def test_a_forks_config_becomes_a_run_that_can_train(icl, model, training, expected, said):
    code, _, messages = imported(icl, model, training)
    assert (code, said in messages) == (0, True), messages
    config = read_run_file(Path("ours/run.yaml"))
    found = flatten(config.model_dump(mode="json"))
    assert {path: found[path] for path in expected} == expected
    assert config.new_network().losses(config.batch_at(1)).isfinite().all()


UNLIKE_SCALES = assign(
    MIXTURE, {"task_spec_params_dict": {"sparse_linear_regression": {"normalize_outputs": True}}}
)


@pytest.mark.parametrize(
    ("model", "training", "lack"),
    [
        ({"family": "s4d"}, {}, "a mixer for 's4d'"),
        ({"interleave": False}, {}, "a layout"),
        ({}, {"data": "skewed_gaussian", "data_kwargs": {"exp": 2}}, "skewed_gaussian with exp: 2"),
        ({}, {"task": "two_task_mixer", "task_kwargs": UNLIKE_SCALES}, "a `scale` for each task"),
        ({}, {"schedule": "steps"}, "'steps'"),
    ],
)
def test_what_the_lab_lacks_is_named(icl, model, training, lack):
    code, _, messages = imported(icl, model, training)
    assert (code, f"the lab lacks {lack}" in messages) == (2, True), messages


@pytest.mark.parametrize("switch", ["eval_ood", "log_model_norm"])
@pytest.mark.parametrize("value", [True, False])
def test_an_optional_switch_is_accepted(icl, switch, value):
    code, _, messages = imported(icl, {}, {switch: value})
    assert (code, f"{switch} is not carried over" in messages) == (0, True)


@pytest.mark.parametrize(("word", "scale"), [("no", 1), ("Off", 1), ("yes", 4**-0.5)])
def test_a_switch_in_the_words_of_yaml_1_1_keeps_its_meaning(icl, word, scale):
    imported(icl, {}, {"task_kwargs": {"normalize_w": word}})
    assert read_run_file("ours/run.yaml").data.scale == scale
