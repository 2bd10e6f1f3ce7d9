"""A config of dtsip/in-context-learning as a run file, with a note on each key that is not carried
over."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from icl_lab.config.files import read_yaml
from icl_lab.config.overrides import flatten, merge
from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, located
from icl_lab.importing.tasks import FILTERED, ListedTask, input_keys, task_keys
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.regression.boolean import Boolean
from icl_lab.tasks.regression.families import FAMILIES

MAX_FILES = 64  # that one config may inherit from, counted with repeats
MAMBA_HEAD_WIDTH = 64
IDLE_KEYS = {"save_every_steps", "resume_id", "eval_ood", "log_model_norm"}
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
    n_positions: PositiveInt | None = None
    n_embd: PositiveInt
    n_layer: PositiveInt
    n_head: PositiveInt | None = None
    # Keys that only forks have
    interleave: bool = True
    pos_encode: bool = True
    remove_pos_embedding: bool = False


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
    task: str | None = None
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
    # Keys that only forks have
    tasks: list[ListedTask] = []
    data_kwargs: dict[str, Any] | None = None
    data_sampler_kwargs: dict[str, Any] | None = None
    seed: NonNegativeInt | None = None
    eval_every_steps: PositiveInt | None = None
    gradient_clip: PositiveFloat | None = None
    schedule: str | None = None
    warmup_steps: NonNegativeInt | None = None
    learning_rate_schedule: Literal["constant", "linear", "cosine"] = "constant"
    eval_ood: bool | None = None
    log_model_norm: bool | None = None


class _Config(Settings):
    model: _Model
    training: _Training


def with_inherited(path: Path, opened: list[Path] | None = None) -> dict[str, Any]:
    """Read a config with those that it inherits from. A later parent wins over an earlier one, and
    the file itself over both."""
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
    """Return the keys of the run file for a config, and notes on what was changed or dropped."""
    content = {key.casefold(): value for key, value in content.items()}
    config = _Config.parse(
        {key: content.pop(key) for key in _Config.model_fields if key in content}
    )
    model, training = config.model, config.training
    notes: list[str] = []
    keys: dict[str, Any] = {} if training.seed is None else {"seed": training.seed}
    keys["data"] = _data(model, training, notes)
    keys["model"], keys["train"] = _model(model, notes), _train(training, notes)
    content["training"] = training.model_dump(include=IDLE_KEYS)
    notes += [
        f"{path} is not carried over: "
        + WHY_NOT.get(path, WHY_NOT.get(path.partition(".")[0], "nothing here reads it"))
        for path, value in flatten(content).items()
        if value or (value is not None and path not in WHY_NOT)
    ]
    return keys, notes


def snapshot_notes(content: dict[str, Any], config: RunConfig) -> list[str]:
    """Return a note if the translated `config` keeps snapshots at other steps than the original
    did."""
    paths = {path.casefold(): value for path, value in flatten(content).items()}
    every = int(paths.get("training.keep_every_steps", 0))
    kept = config.train.snapshot_steps()
    if every <= 0 or all(step % every == 0 for step in kept):
        return []
    return [
        "training.keep_every_steps is not carried over exactly: snapshots are evenly spaced, "
        f"from step {min(kept)} to {max(kept)}"
    ]


def _model(model: _Model, notes: list[str]) -> dict[str, Any]:
    if not model.interleave:
        raise InputError("model.interleave: the lab lacks a layout in which points have no labels")
    keys = {"kind": "gpt2", "layout": "shared", "width": model.n_embd, "layers": model.n_layer}
    family = model.family.casefold()
    if family == "gpt2":
        if not model.n_head:
            raise InputError("model.n_head: this key is missing")
        keys["heads"] = model.n_head
        if model.remove_pos_embedding or not model.pos_encode:
            return keys | {"position_encoding": "none"}
        return keys | {"positions": model.n_positions}

    keys |= {"mixer": family, "mlp": "none", "position_encoding": "none"}
    if family in ("mamba", "mamba2"):
        heads = 1 if model.n_embd % MAMBA_HEAD_WIDTH else model.n_embd // MAMBA_HEAD_WIDTH
        keys |= {"mixer": "mamba2", "heads": heads, "conv": 4}
        change = f"Mamba-2 for {family}, with a convolution of 4 and no inner expansion"
    elif family in ("lstm", "gru"):
        change = f"each {family} layer sits in a residual block, with a norm and a projection"
    else:
        raise InputError(f"model.family: the lab lacks a mixer for {model.family!r}")
    notes.append(f"model.family is changed: {change}. So the parameter count differs")
    for key in ("n_head", "n_positions"):
        if getattr(model, key):
            notes.append(f"model.{key} is not carried over: {family} does without it")
    return keys


def _train(training: _Training, notes: list[str]) -> dict[str, Any]:
    steps, warmup = training.train_steps, training.warmup_steps or 0
    kept = steps // training.keep_every_steps if training.keep_every_steps > 0 else 1
    keys: dict[str, Any] = {"recipe": "usual", "steps": steps, "lr": training.learning_rate}
    keys |= {"batch_size": training.batch_size, "snapshots": max(kept, 1)}
    if (count := len(training.tasks)) > 1:
        keys["batch_size"] *= count
        notes.append(
            f"training.tasks is changed: a step takes one mixed batch, {count} times as large, "
            "and not a batch of each task in turn"
        )
    if training.eval_every_steps:
        keys["validations"] = min(max(steps // training.eval_every_steps, 1), 10_000)
    if training.gradient_clip:
        keys["clip"] = training.gradient_clip
    if training.schedule:
        if training.schedule.casefold() != "triangle":
            raise InputError(f"training.schedule: the lab lacks {training.schedule!r}")
        keys |= {"warmup_steps": warmup, "decay_share": max(1 - warmup / steps, 0)}
    elif warmup:
        notes.append("training.warmup_steps is not carried over: it takes a schedule")
    if (decay := training.learning_rate_schedule) != "constant":
        keys["decay_share"] = 1.0
        notes.append(
            f"training.learning_rate_schedule is changed: a straight fall to 0 for {decay}"
        )
    return keys


def _data(model: _Model, training: _Training, notes: list[str]) -> dict[str, Any]:
    dims, points = training.curriculum.dims, training.curriculum.points
    if dims.last < model.n_dims:
        raise InputError(
            f"training.curriculum.dims stops at {dims.last}, and a curriculum here rises to "
            f"model.n_dims, {model.n_dims}"
        )
    if bool(training.task) == bool(training.tasks):
        raise InputError("training: expected either task or tasks")
    tasks = training.tasks or [ListedTask(name=training.task or "", kwargs=training.task_kwargs)]
    with located("training"):
        of_task = task_keys(tasks, model.n_dims, notes)
    options = (training.data_kwargs or {}) | (training.data_sampler_kwargs or {})
    is_filtered = all(task.name.casefold().startswith(FILTERED) for task in tasks)
    data: dict[str, Any] = {
        "kind": "regression",
        "families": of_task.pop("families"),
        "dim": model.n_dims,
        "points": points.last,
        **of_task,
        **input_keys(training.data, options, is_filtered, notes),
        "pool": training.num_tasks,
        "examples": training.num_training_examples,
        "dim_ramp": dims.ramp,
        "points_ramp": points.ramp,
    }
    if all(
        issubclass(FAMILIES[name], Boolean) for name in data["families"]
    ):  # whose default is otherwise
        data.setdefault("inputs", "normal")
    return {key: value for key, value in data.items() if value is not None}
