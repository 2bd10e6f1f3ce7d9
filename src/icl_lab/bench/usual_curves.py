"""The usual recipe's curves of accuracy. They take hours to train, so the race reads stored
ones."""

from pathlib import Path

import pandas as pd

from icl_lab.bench.goal import CONTEXTS, GOAL, curve_of, meets_goal
from icl_lab.bench.usual import AS_RUN
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

RATES = (1e-3, 3e-3)
# The rate is constant, so a run that is stopped early loses nothing by its nominal length.
TRAINING = {"steps": 100_000, "validations": 400, "validation_contexts": CONTEXTS}
STORED = Path(__file__).with_name("usual.csv")


def stored() -> pd.DataFrame:
    """Read the stored curves. Raise InputError if other settings made them."""
    curves = files.read_table(STORED)
    if set(curves["run"]) != {config_at(rate).id for rate in RATES}:
        raise InputError(f"{STORED} is of other settings: train it again, with --usual-steps")
    return curves


def steps_to_goal(curves: pd.DataFrame) -> tuple[int, bool]:
    """Return the steps that the better learning rate takes to the goal, and True. If it never got
    there, return the steps that it was given, and False."""
    ends = []
    for _, curve in curves.groupby("rate"):
        met = curve["step"][meets_goal(curve)]
        ends.append((int(met.min() if len(met) else curve["step"].max()), not len(met)))
    steps, is_short = min(ends)
    return steps, not is_short


def train(most_steps: int, hardware: Hardware, out: Path) -> None:
    """Train at each learning rate, resuming from `out`, and write the curves there."""
    workers, each = hardware.shared_by(len(RATES))
    runs = [Run(config_at(rate), RunFolder(out / f"usual-{rate}")) for rate in RATES]
    with worker_pool(workers) as pool:
        for future in [pool.submit(_train_one, run, most_steps, each) for run in runs]:
            future.result()
    files.write_table(out / STORED.name, _curves(runs))


def config_at(rate: float) -> RunConfig:
    return read_run_file(AS_RUN, {"train": TRAINING | {"lr": rate}})


def _train_one(run: Run, most_steps: int, hardware: Hardware) -> None:
    def is_over() -> bool:
        curve = _curves([run])
        return bool((meets_goal(curve) | (curve["step"] >= most_steps)).any())

    # The curve is read again only after a step that has added to it.
    validations = run.config.train.evenly_spaced(run.config.train.validations)
    if not is_over():
        run.train(hardware, must_pause=lambda step: step in validations and is_over())


def _curves(runs: list[Run]) -> pd.DataFrame:
    curves = [
        curve_of(points).assign(run=run.config.id, rate=run.config.train.lr)
        for run in runs
        if len(points := run.folder.metrics())
    ]
    columns = ["run", "rate", "step", *GOAL]
    return pd.concat(curves)[columns] if curves else pd.DataFrame(columns=columns)
