"""Every key of `data` and `model` changes the prompts or the network, or is refused."""

from typing import get_args

import pytest
import torch

from icl_lab.config.overrides import assign
from icl_lab.config.settings import kinds_of
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.model_kinds import models_for
from icl_lab.runs.task_kinds import default_tasks
from icl_lab.runs.unused_keys import check_unused_keys

SMALL = {"model": {"width": 8, "layers": 2}, "train": {"batch_size": 16}}
# Other values of a key, where they do not follow from its type.
VALUES = {
    "data.families": [["CC"], ["relu"]],
    "data.weights": [[1, 9]],
    "data.inputs": ["uniform", "skewed", "signs"],
    "data.coefficients": [[[1, 2], [3, 4]]],
    "data.tasks": [[[1, 2], [3, 4]]],
    "data.examples": [20],
    "data.restrict": [{"coefficient": 5, "last_digits": [1]}],
    "data.cap": [90, [30, 60]],
    "data.noise_levels": [[0.1, 1]],
    "data.outliers": [0.5],
    "data.dim_ramp": [{"start": 1, "every": 5}],
    "data.points_ramp": [{"start": 2, "every": 5}],
    "data.length": [70],
    "data.also": [[{"pairs": size} for size in range(2, 12)]],
    "model.positions": [200],
    "model.query_share": [0, 0.4],
    "model.mixer": ["linear", "gru", ["softmax", "delta"]],
}
# Settings that some keys need beside them. Each key is tried under all of these in turn.
SETTINGS = [
    {},
    {"data.regime": "noisy"},
    {"data.regime": "blended"},
    {"data.regime": "blended", "data.families": ["linear", "quadratic"]},
    {"data.regime": "switching"},
    {"data.noise": 0.5},
    {"data.families": ["sparse", "relu", "tree"]},
    {"data.families": ["linear", "quadratic"]},
    {"data.examples": 20},
    {"data.inputs": "skewed"},
    {"data.length": 80},
    {"model.layout": "interleaved"},
    {"model.position_encoding": "learned"},
]
EXEMPT = {
    "data.kind",
    "model.kind",
    "data.test",  # it decides what is tested, and must not reach training
}
ALWAYS_REFUSED = {
    ("decoder", "model.decoder_layers"),
    *(("encoder_decoder", f"model.{key}") for key in ("mixer", "conv", "position_encoding")),
}


def cases():
    for task_kind, task in ((one.kind, type(one)) for one in default_tasks()):
        first, *_ = models = [
            kind for kind in kinds_of(models_for(task.prompt_type)) if kind != "hf"
        ]
        paths = [(first, f"data.{key}") for key in task.model_fields]
        for kind in models:
            paths += [
                (kind, f"model.{key}")
                for key in kinds_of(models_for(task.prompt_type))[kind].model_fields
            ]
        yield from ((task_kind, kind, path) for kind, path in paths if path not in EXEMPT)


def other_values(config, path):
    section, key = path.split(".")
    value = getattr(settings := getattr(config, section), key)
    choices = get_args(type(settings).model_fields[key].annotation)
    if path in VALUES:
        return VALUES[path]
    if choices and all(isinstance(choice, str) for choice in choices):
        return [choice for choice in choices if choice != value]
    if isinstance(value, bool):
        return [not value]
    assert isinstance(value, int | float | None), f"list other values of {path} in VALUES"
    return [3] if not value else [value / 2] if isinstance(value, float) else [value + 1, 2 * value]


def accepted(keys):
    try:
        check_unused_keys([config := RunConfig.parse(keys)])
    except InputError:
        return None
    return config


def outcome(config, lively):
    """The first prompts, the first weights, and the loss of a network that reads its input."""
    prompts = config.batch_at(1)
    with torch.no_grad():
        losses = lively(config).eval().losses(prompts.rows(slice(2)))
    parts = [*prompts.tensors().values(), *config.new_network().state_dict().values(), losses]
    numbers = [part.numpy().tobytes() for part in parts if part is not None]
    return numbers, list(prompts.lines(config.data.x_space, config.data.y_space))


@pytest.mark.parametrize(("task", "model", "path"), list(cases()))
def test_a_key_that_is_accepted_has_an_effect(task, model, path, lively):
    for settings in SETTINGS:
        keys = assign(SMALL, {"data.kind": task, "model.kind": model} | settings)
        if not (config := accepted(keys)):
            continue
        changed = [accepted(assign(keys, {path: value})) for value in other_values(config, path)]
        if changed := [one for one in changed if one and one.id != config.id]:
            before = outcome(config, lively)
            assert [one for one in changed if outcome(one, lively) == before] == []
            return
    assert (model, path) in ALWAYS_REFUSED, "no other value was accepted: see SETTINGS"
