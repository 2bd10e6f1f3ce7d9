"""Timing steps of training. Each side has a process of its own, and they take turns, so that a
machine whose speed drifts slows them alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from statistics import median
from typing import Any, NamedTuple

import torch

from icl_lab.bench.timings import peak_megabytes
from icl_lab.bench.usual import AS_RUN, Usual
from icl_lab.runs.config import read_run_file
from icl_lab.studies.workers import worker_pool
from icl_lab.training.hardware import Hardware

TURNS = 15
TURN_SECONDS = 0.5  # at least
USUAL = None  # in place of a run file's keys


class Step(NamedTuple):
    seconds: float
    batch_seconds: float  # the part of them that goes into making the batch
    megabytes: float  # what training adds to the peak, since the sides import different libraries


class Side:
    def __init__(self, keys: Mapping[str, Any] | None, hardware: Hardware) -> None:
        config, self.device = read_run_file(AS_RUN if keys is None else keys), hardware.device
        self.batch_at, self.steps = partial(config.batch_at, device=self.device), count(1)
        self.settle: Callable[[], None] = lambda: None
        if keys is None:
            torch.set_num_threads(hardware.threads)
            self.advance: Callable[..., object] = Usual(config, self.device).advance
        else:
            trainer = config.new_trainer(hardware)
            self.advance, self.settle = trainer.advance, trainer.settle
        self.megabytes = peak_megabytes(self.device)
        for _ in range(3):  # to warm up
            self.advance(self.batch_at(next(self.steps)))

    def turn(self) -> Step:
        start, taken, making = time.perf_counter(), 0, 0.0
        while not taken or time.perf_counter() - start < TURN_SECONDS:
            began = time.perf_counter()
            prompts = self.batch_at(next(self.steps))
            making += time.perf_counter() - began
            self.advance(prompts)
            taken += 1
        self.settle()
        seconds = time.perf_counter() - start
        return Step(seconds / taken, making / taken, peak_megabytes(self.device) - self.megabytes)


_sides: list[Side] = []  # in a worker, its own


def _begin(keys: Mapping[str, Any] | None, hardware: Hardware) -> int:
    _sides.append(Side(keys, hardware))
    return len(_sides) - 1


def _turn(side: int) -> Step:
    return _sides[side].turn()


def in_turns(sides: Sequence[Mapping[str, Any] | None], hardware: Hardware) -> list[Step]:
    """Each side's medians."""
    with ExitStack() as stack:
        pools = [stack.enter_context(worker_pool(1)) for _ in sides]
        begun = [
            (pool, pool.submit(_begin, keys, hardware).result())
            for pool, keys in zip(pools, sides, strict=True)
        ]
        turns = [[pool.submit(_turn, side).result() for pool, side in begun] for _ in range(TURNS)]
    by_side = zip(*turns, strict=True)
    return [Step(*map(median, zip(*steps, strict=True))) for steps in by_side]
