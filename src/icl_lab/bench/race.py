"""The full benchmark: races to a fixed quality, for any model and for a causal one."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from icl_lab.bench import usual_curves
from icl_lab.bench.goal import CONTEXTS, GOAL, curve_of, meets_goal
from icl_lab.bench.rows import Row, gain_row
from icl_lab.bench.steps import Step, in_workers, peer_side
from icl_lab.bench.usual import UsualModel
from icl_lab.config.files import Source
from icl_lab.runs.run_file import read_run_file
from icl_lab.runs.validation import Validation
from icl_lab.training.hardware import Hardware

CAUSAL_RACER = Path(__file__).with_name("causal.yaml")
# Each racer's run file and seeds. Its recipe was tuned on other seeds.
RACERS: dict[str, tuple[Source, tuple[int, ...]]] = {
    "any model": (Path(__file__).with_name("race.yaml"), (1, 2, 3)),
    "a causal model": (CAUSAL_RACER, (21, 22, 23)),
}
# Our side trains in so many legs, and the usual step is timed after each. So a drift in the
# machine's speed falls on both alike.
LEGS = 10
# Validation takes as long as many steps, and these recipes near the goal only as their rates fall.
VALIDATED_LEGS = (9, 10)


class Finish(NamedTuple):
    """How one seed did in the race."""

    seconds: float  # of our training alone, to the goal; infinite if it fell short
    usual_step: float  # the seconds that a step of the usual recipe took meanwhile


def rows(hardware: Hardware, say: Callable[[str], None]) -> Iterator[Row]:
    one_thread = replace(hardware, threads=1)
    with in_workers([partial(peer_side, UsualModel)], one_thread) as (usual_turn,):
        for name, (recipe, seeds) in RACERS.items():
            finishes = []
            for seed in seeds:
                finishes.append(finish := run_to_goal(recipe, seed, one_thread, usual_turn))
                ours = f"{finish.seconds:.1f} s" if finish.seconds < math.inf else "fell short"
                say(f"Seed {seed}: {ours}, beside a usual step of {finish.usual_step:.3g} s")
            yield median_row(name, read_run_file(recipe).model.label, finishes)


def run_to_goal(
    recipe: Source, seed: int, hardware: Hardware, usual_turn: Callable[[], Step]
) -> Finish:
    """Train one seed up to the first validation that meets the goal, and time the usual step
    between its legs."""
    config = read_run_file(recipe, {"seed": seed})
    trainer, seconds, usual_steps = config.new_trainer(hardware), 0.0, []
    for leg in range(1, LEGS + 1):
        start = time.perf_counter()
        while trainer.step < config.train.steps * leg / LEGS:
            trainer.advance(config.batch_at(trainer.step + 1, hardware.device))
        trainer.sync()
        seconds += time.perf_counter() - start
        usual_steps.append(usual_turn().seconds)
        if leg in VALIDATED_LEGS:
            settings = config.train.model_copy(update={"validation_contexts": CONTEXTS})
            points = Validation(config.data, settings).score(trainer.network)
            points = points.assign(step=trainer.step)
            if meets_goal(curve_of(points)).any():
                return Finish(seconds, mean(usual_steps))
    return Finish(math.inf, mean(usual_steps))


def median_row(racer: str, model: str, finishes: list[Finish]) -> Row:
    """Return the benchmark's row for the seed whose speed-up is the median."""
    goal = " and ".join(f"{family} {least}" for family, least in GOAL.items())
    measure = f"time to {goal}: {racer}"
    by_ratio = sorted(finishes, key=lambda finish: finish.seconds / finish.usual_step)
    middle = by_ratio[len(by_ratio) // 2]
    if middle.seconds == math.inf:
        return Row(measure, math.nan, math.nan, "s", math.nan, "our median seed fell short")

    steps, has_reached = usual_curves.steps_to_goal(usual_curves.stored())
    if has_reached:
        note = f"the usual recipe takes {steps:,} steps"
    else:
        note = f"a lower bound: the usual recipe is short of the goal after {steps:,} steps"
    reached = sum(finish.seconds < math.inf for finish in finishes)
    note += f" of {middle.usual_step:.3g} s; ours is {model}"
    note += f"; seeds that got there: {reached} of {len(finishes)}"
    return gain_row(measure, steps * middle.usual_step, middle.seconds, "s", note)
