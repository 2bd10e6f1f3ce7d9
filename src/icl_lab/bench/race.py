"""The full form: races to a fixed quality, for any model and for a causal one."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from icl_lab.bench import timings, usual_curves
from icl_lab.bench.goal import CONTEXTS, GOAL, curve_of, meets_goal
from icl_lab.bench.rows import Row, lower
from icl_lab.bench.steps import in_turns, usual_side
from icl_lab.config.files import Source
from icl_lab.runs.config import read_run_file
from icl_lab.runs.validation import validate
from icl_lab.training.hardware import Hardware

# Each racer's run file and seeds. Its recipe was tuned on other seeds.
RACERS: dict[str, tuple[Source, tuple[int, ...]]] = {
    "any model": (Path(__file__).with_name("race.yaml"), (1, 2, 3)),
    "a causal model": (Path(__file__).with_name("causal.yaml"), (21, 22, 23)),
}
# Validation takes as long as many steps, and these recipes near the goal only as their rates fall.
CHECKED_SHARES = (0.9, 1.0)


def rows(hardware: Hardware, say: Callable[[str], None]) -> Iterator[Row]:
    one = replace(hardware, threads=1)
    steps, has_reached = usual_curves.steps_to_goal(usual_curves.kept())
    goal = " and ".join(f"{family} {least}" for family, least in GOAL.items())
    for name, (recipe, seeds) in RACERS.items():
        step = in_turns([usual_side], one)[0].seconds  # for each race, as a machine's speed drifts
        times = timings.afresh(_seconds_of_seeds, recipe, seeds, one)
        for seed, seconds in zip(seeds, times, strict=True):
            say(f"Seed {seed}: {f'{seconds:.1f} s' if seconds < math.inf else 'short of the goal'}")
        measure, ours = f"time to {goal}: {name}", median(times)
        if ours == math.inf:
            yield Row(measure, math.nan, math.nan, "s", math.nan, "our median seed fell short")
            continue
        if has_reached:
            note = f"the usual recipe takes {steps:,} steps"
        else:
            note = f"a lower bound: the usual recipe is short of the goal after {steps:,} steps"
        reached = sum(seconds < math.inf for seconds in times)
        note += f" of {step:.3g} s; ours is {read_run_file(recipe).model.label}"
        note += f"; seeds that got there: {reached} of {len(seeds)}"
        yield lower(measure, steps * step, ours, "s", note)


def _seconds_of_seeds(recipe: Source, seeds: tuple[int, ...], hardware: Hardware) -> list[float]:
    return [seconds_to_goal(recipe, seed, hardware) for seed in seeds]


def seconds_to_goal(recipe: Source, seed: int, hardware: Hardware) -> float:
    """Of training alone, up to the first validation that meets the goal. Else infinity."""
    config = read_run_file(recipe, {"seed": seed})
    trainer, seconds = config.new_trainer(hardware), 0.0
    for share in CHECKED_SHARES:
        start = time.perf_counter()
        while trainer.step < share * config.train.steps:
            trainer.advance(config.batch_at(trainer.step + 1, hardware.device))
        trainer.settle()
        seconds += time.perf_counter() - start
        points = validate(trainer.network, config.data, CONTEXTS).assign(step=trainer.step)
        if meets_goal(curve_of(points)).any():
            return seconds
    return math.inf
