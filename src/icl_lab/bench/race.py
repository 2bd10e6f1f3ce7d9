"""The full form: a race to a fixed quality, on vanilla prompts of LC and CC."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from icl_lab.bench import timings
from icl_lab.bench.quick import Row, lower
from icl_lab.bench.steps import USUAL, in_turns
from icl_lab.bench.usual import AS_RUN
from icl_lab.runs.config import RunConfig, read_run_file
from icl_lab.runs.run import Run
from icl_lab.runs.validation import validate
from icl_lab.store import files
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.workers import worker_pool
from icl_lab.training.hardware import Hardware

GOAL = {"LC": 0.97, "CC": 0.92}
CONTEXTS = 1000  # of validation, for both sides
SEEDS = (1, 2, 3)  # the recipe was tuned on 0 and 4 to 6
RECIPE = Path(__file__).with_name("race.yaml")
USUAL_RATES = (1e-3, 3e-3)
# The rate is constant, so a run that is stopped early loses nothing by its nominal length.
USUAL_TRAINING = {"steps": 100_000, "validations": 400, "validation_contexts": CONTEXTS}
KEPT_CURVES = Path(__file__).with_name("usual.csv")
ENOUGH = {"fp32": 50, "bf16": 100}  # the usual recipe is stopped once it has lost by so much


def rows(hardware: Hardware, out: Path, say: Callable[[str], None]) -> Iterator[Row]:
    one, times, usual = replace(hardware, threads=1), [], []
    for seed in SEEDS:  # in turns, as a machine's speed drifts
        times.append(timings.afresh(seconds_to_goal, RECIPE, seed, one))
        usual.append(in_turns([USUAL], one)[0].seconds)
        say(f"Seed {seed}: {f'{times[-1]:.1f} s' if times[-1] < math.inf else 'short of the goal'}")
    ours, step = median(times), median(usual)
    measure = "time to " + " and ".join(f"{family} {least}" for family, least in GOAL.items())
    if ours == math.inf:
        yield Row(measure, math.nan, math.nan, "s", math.nan, "our median seed fell short")
        return
    needed = ENOUGH[hardware.precision_for("auto")] * ours / step
    curves = files.read_table(KEPT_CURVES) if KEPT_CURVES.exists() else _curves([])
    if not is_decided(curves, needed):
        say(f"Training the usual recipe for up to {needed:,.0f} steps at each rate")
        curves = usual_curves(needed, hardware, out)
    steps, has_reached = usual_steps(curves)
    reached = sum(seconds < math.inf for seconds in times)
    note = f"one seed's {steps:,} steps at {step:.3g} s, against {reached} of {len(SEEDS)} seeds"
    note += f" that got there, of the model {read_run_file(RECIPE).model.label}"
    note = note if has_reached else f"at least, since it was still short: {note}"
    yield lower(measure, steps * step, ours, "s", note)


def seconds_to_goal(recipe: Path | Mapping[str, Any], seed: int, hardware: Hardware) -> float:
    """Of training alone, up to the first validation that meets the goal. Else infinity."""
    config = read_run_file(recipe, {"seed": seed})
    trainer, seconds = config.new_trainer(hardware), 0.0
    for stop in sorted(config.train.evenly_spaced(config.train.validations)):
        start = time.perf_counter()
        while trainer.step < stop:
            trainer.advance(config.batch_at(trainer.step + 1, hardware.device))
        trainer.settle()
        seconds += time.perf_counter() - start
        points = validate(trainer.network, config.data, CONTEXTS).assign(step=stop)
        if _meets_goal(_curve(points)).any():
            return seconds
    return math.inf


def usual_steps(curves: pd.DataFrame) -> tuple[int, bool]:
    """At its better rate: the steps to the goal, or else the steps that were too few."""
    ends = []
    for _, curve in curves.groupby("rate"):
        met = curve["step"][_meets_goal(curve)]
        ends.append((int(met.min() if len(met) else curve["step"].max()), not len(met)))
    steps, is_short = min(ends)
    return steps, not is_short


def is_decided(curves: pd.DataFrame, needed: float) -> bool:
    """Not by curves of other settings than today's, which their runs' ids give away."""
    if set(curves["run"]) != {usual_config(rate).id for rate in USUAL_RATES}:
        return False
    steps, has_reached = usual_steps(curves)
    return has_reached or steps >= needed


def usual_curves(needed: float, hardware: Hardware, out: Path) -> pd.DataFrame:
    """Train at each rate, or go on from `out`, and write the curves there."""
    workers, each = hardware.shared_by(len(USUAL_RATES))
    runs = [usual_run(rate, out) for rate in USUAL_RATES]
    with worker_pool(workers) as pool:
        for future in [pool.submit(train_usual, run, needed, each) for run in runs]:
            future.result()
    files.write_table(out / KEPT_CURVES.name, curves := _curves(runs))
    return curves


def usual_config(rate: float) -> RunConfig:
    return read_run_file(AS_RUN, {"train": USUAL_TRAINING | {"lr": rate}})


def usual_run(rate: float, out: Path) -> Run:
    return Run(usual_config(rate), RunFolder(out / f"usual-{rate}"))


def train_usual(run: Run, needed: float, hardware: Hardware) -> None:
    def is_over() -> bool:
        curve = _curves([run])
        return bool((_meets_goal(curve) | (curve["step"] >= needed)).any())

    # The curve is read again only after a step that has added to it.
    validations = run.config.train.evenly_spaced(run.config.train.validations)
    if not is_over():
        run.train(hardware, must_pause=lambda step: step in validations and is_over())


def _curves(runs: list[Run]) -> pd.DataFrame:
    curves = [
        _curve(points).assign(run=run.config.id, rate=run.config.train.lr)
        for run in runs
        if len(points := run.folder.metrics())
    ]
    columns = ["run", "rate", "step", *GOAL]
    return pd.concat(curves)[columns] if curves else pd.DataFrame(columns=columns)


def _curve(points: pd.DataFrame) -> pd.DataFrame:
    """A row for each step, with a column of accuracy for each family."""
    accuracy = points[points["metric"] == "accuracy"]
    return accuracy.pivot(index="step", columns="on", values="value").round(6).reset_index()


def _meets_goal(curve: pd.DataFrame) -> "pd.Series[bool]":
    return (curve[list(GOAL)] >= pd.Series(GOAL)).all(axis=1)
