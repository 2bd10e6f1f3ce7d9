"""That project's config as a run file, with a note on each key that is not carried over."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from icl_lab.config.files import read_yaml
from icl_lab.config.overrides import flatten, merge
from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, located, unknown
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.regression.data import OPTION_OF
from icl_lab.tasks.regression.families import LONG_NAMES

MAX_FILES = 64  # that one config may inherit from, counted with repeats
TASKS = {long: short for short, long in LONG_NAMES.items()} | {"noisy_linear_regression": "linear"}
TASK_KEYS = {
    "scale": "scale",
    "noise_std": "noise",
    "renormalize_ys": "renormalise",
    "sparsity": "sparsity",
    "hidden_layer_size": "hidden",
    "depth": "depth",
}
WHY_NOT = {
    "out_dir": "--out names the folder",
    "wandb": "curves go to the run's folder, and to TensorBoard with train.tensorboard",
    "test_run": "use --dry-run, or --set train.steps=100",
    "training.save_every_steps": "checkpoints go by time: train.checkpoint_seconds",
    "training.resume_id": "run a command again on its folder to resume",
}


# These refuse an unknown key: a fork's own may change what the weights or the task mean.
class _Model(Settings):
    family: str = "gpt2"
    n_dims: PositiveInt
    n_positions: PositiveInt
    n_embd: PositiveInt
    n_layer: PositiveInt
    n_head: PositiveInt


class _Schedule(Settings):
    start: PositiveInt
    end: PositiveInt
    inc: int = Field(ge=0)
    interval: PositiveInt

    @property
    def last(self) -> int:
        return self.end if self.inc else min(self.start, self.end)

    @property
    def ramp(self) -> dict[str, int] | None:
        is_level = self.start >= self.last
        return None if is_level else {"start": self.start, "by": self.inc, "every": self.interval}


class _Curriculum(Settings):
    dims: _Schedule
    points: _Schedule


class _Training(Settings):
    task: str
    task_kwargs: dict[str, Any] | None = None
    data: str = "gaussian"
    num_tasks: PositiveInt | None = None
    num_training_examples: PositiveInt | None = None
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 3e-4
    train_steps: PositiveInt = 1000
    save_every_steps: Any = None
    keep_every_steps: int = -1
    resume_id: Any = None
    curriculum: _Curriculum


class _Config(Settings):
    model: _Model
    training: _Training


def with_inherited(path: Path, opened: list[Path] | None = None) -> dict[str, Any]:
    """A later parent wins over an earlier one, and the file itself over both."""
    opened = [] if opened is None else opened
    opened.append(path)
    if len(opened) > MAX_FILES:
        raise InputError(f"{path}: inherit goes round in a circle, or over {MAX_FILES} files")
    content = {key.casefold(): value for key, value in read_yaml(path).items()}
    parents, merged = content.pop("inherit", None) or [], dict[str, Any]()
    for parent in parents if isinstance(parents, list) else [parents]:
        merged = merge(merged, with_inherited(path.parent / str(parent), opened))
    return merge(merged, content)


def translate(content: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The keys of a run file, and the notes."""
    content = {key.casefold(): value for key, value in content.items()}
    config = _Config.parse(
        {key: content.pop(key) for key in _Config.model_fields if key in content}
    )
    model, training = config.model, config.training
    if model.family.casefold() != "gpt2":
        raise InputError(f"model.family: only gpt2 can be imported, not {model.family!r}")
    shape = {"width": model.n_embd, "layers": model.n_layer, "heads": model.n_head}
    train = {"recipe": "usual", "steps": training.train_steps, "lr": training.learning_rate}
    kept = training.train_steps // training.keep_every_steps if training.keep_every_steps > 0 else 1
    keys = {
        "data": _data(model, training),
        "model": {"kind": "gpt2", "layout": "shared", **shape, "positions": model.n_positions},
        "train": train | {"batch_size": training.batch_size, "snapshots": max(kept, 1)},
    }
    content["training"] = training.model_dump(include={"save_every_steps", "resume_id"})
    notes = [
        f"{path} is not carried over: "
        + WHY_NOT.get(path, WHY_NOT.get(path.partition(".")[0], "nothing here reads it"))
        for path, value in flatten(content).items()
        if value or (value is not None and path not in WHY_NOT)
    ]
    return keys, notes


def snapshot_notes(content: dict[str, Any], config: RunConfig) -> list[str]:
    """For a config that has been translated, and is yet to be trained."""
    paths = {path.casefold(): value for path, value in flatten(content).items()}
    every = int(paths.get("training.keep_every_steps", 0))
    kept = config.train.snapshot_steps()
    if every <= 0 or all(step % every == 0 for step in kept):
        return []
    return [
        "training.keep_every_steps is not carried over exactly: snapshots are evenly spaced, "
        f"from step {min(kept)} to {max(kept)}"
    ]


def _data(model: _Model, training: _Training) -> dict[str, Any]:
    dims, points = training.curriculum.dims, training.curriculum.points
    if training.data.casefold() != "gaussian":
        raise InputError(f"training.data: only gaussian can be imported, not {training.data!r}")
    if dims.last < model.n_dims:
        raise InputError(
            f"training.curriculum.dims stops at {dims.last}, and a curriculum here rises to "
            f"model.n_dims, {model.n_dims}"
        )
    with located("training"):
        if not (family := TASKS.get(training.task.casefold())):
            raise unknown("task", training.task, TASKS)
        idle = {key for name, key in OPTION_OF.items() if name != family}
        offered = {theirs: ours for theirs, ours in TASK_KEYS.items() if ours not in idle}
        options = {key.casefold(): value for key, value in (training.task_kwargs or {}).items()}
        for key in options.keys() - offered.keys():
            raise unknown("key in task_kwargs", key, offered)
    data = {
        "kind": "regression",
        "families": [family],
        "dim": model.n_dims,
        "points": points.last,
        **{offered[key]: value for key, value in options.items()},
        "pool": training.num_tasks,
        "examples": training.num_training_examples,
        "dim_ramp": dims.ramp,
        "points_ramp": points.ramp,
    }
    return {key: value for key, value in data.items() if value is not None}
