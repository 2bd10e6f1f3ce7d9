"""`icl import`. All is read and checked before anything is written."""

import hashlib
import re
from pathlib import Path

from icl_lab.config.files import read_yaml, to_yaml
from icl_lab.errors import InputError, located
from icl_lab.importing.configs import snapshot_notes, translate, with_inherited
from icl_lab.importing.weights import read_checkpoint, renamed
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.validation import Validation
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import Status

POOL_NOTE = (
    "training.num_tasks is not carried over: its pool was never saved. So every score is on new "
    "tasks, and the run has no ideal learner"
)


def import_path(path: Path, out: Path) -> list[str]:
    """Import a config as `out`/run.yaml, or a run's folder as a trained run. Return the lines to
    print."""
    if path.suffix == ".pt":
        raise InputError(f"{path}: give its folder, which also holds config.yaml")
    return _run(path, out) if path.is_dir() else _config(path, out)


def _config(path: Path, out: Path) -> list[str]:
    # A run's own config is resolved already, and its parents lie on the machine that made it.
    content = _resolved(path) if path.with_name("state.pt").exists() else with_inherited(path)
    with located(path):
        keys, notes = translate(content)
        notes += snapshot_notes(content, RunConfig.parse(keys))
    target = out / "run.yaml"
    text = ("".join(f"# {' '.join(note.split())}\n" for note in notes) + to_yaml(keys)).encode()
    if out.is_file() or (target.exists() and target.read_bytes() != text):
        raise InputError(f"{out if out.is_file() else target} exists: choose a new folder")
    files.write_bytes(target, text)
    return [*notes, f"Written: {target}"]


def _resolved(path: Path) -> dict[str, object]:
    return {key: value for key, value in read_yaml(path).items() if key != "inherit"}


def _run(folder: Path, out: Path) -> list[str]:
    content, state_path = _resolved(folder / "config.yaml"), folder / "state.pt"
    with located(state_path):
        state = read_checkpoint(state_path)
        if not isinstance(last := state.get("train_step"), int) or last < 0:
            raise InputError("it has no train_step")
    with located(folder / "config.yaml"), state_path.open("rb") as file:
        keys, notes = translate(content)
        if keys["model"].get("position_encoding"):
            raise InputError(
                "only the weights of GPT-2 with positions can be imported. To train this model "
                "afresh, give the path of its config.yaml"
            )
        keys["pool_is_lost"] = bool(keys["data"].pop("pool", None))
        notes += [POOL_NOTE] * keys["pool_is_lost"]
        if (steps := last + 1) != keys["train"]["steps"]:  # train_step counts from 0
            notes.append(f"training.train_steps is not carried over: state.pt has {steps:,} steps")
        keys["train"]["steps"] = steps
        config = RunConfig.parse(
            keys | {"imported": hashlib.file_digest(file, "sha256").hexdigest()}
        )
    notes.append("optimizer_state_dict is not carried over: this run cannot be resumed")

    run, network = Run(config, RunFolder(out)), config.new_network()
    run.check_folder()
    with located(state_path):
        weights = renamed(state.get("model_state_dict"), network.state_dict())
    snapshots = {}
    for path in sorted(folder.glob("model_*.pt")):
        if number := re.fullmatch(r"model_(\d+)", path.stem):
            with located(path):
                snapshots[int(number[1])] = renamed(read_checkpoint(path), weights)
        else:
            notes.append(f"{path.name} is not carried over: its name has no step")

    network.load_state_dict(weights)
    points = Validation(config.data, config.train).score(network)
    with run.folder.locked():
        run.record(made_with=[])
        run.record_sizes(network)
        run.record_shortfall(network)
        for step, snapshot in snapshots.items():
            run.folder.write_snapshot(step, snapshot)
        run.folder.add_metrics(steps, points)
        run.folder.finish(weights, Status("done", steps, kept_step=steps))
    return [*notes, *run.summary(), f"Imported: {out}"]
