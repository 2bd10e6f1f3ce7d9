"""Timing steps of training. Each side has a process of its own, and they take turns, so that a
machine whose speed drifts slows them alike."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from statistics import median
from typing import Any, NamedTuple

import torch

from icl_lab.bench.timings import peak_megabytes
from icl_lab.bench.usual import AS_RUN, PeerModel
from icl_lab.core.prompts import Prompts
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.batches_ahead import sampler_pool
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

TURNS = 7
TURN_SECONDS = 0.5  # at least


class Step(NamedTuple):
    """The cost of one training step."""

    seconds: float
    batch_seconds: float  # the part of them that goes into making the batch
    megabytes: float  # what training adds to the peak, since the sides import different libraries


class Side:
    """One contestant: a training loop that is warmed up, and then timed a turn at a time."""

    def __init__(
        self,
        batch_at: Callable[[int], Prompts],
        advance: Callable[[Any], object],
        device: str,
        sync: Callable[[], None] = lambda: None,
    ) -> None:
        self.batch_at, self.advance, self.device, self.sync = batch_at, advance, device, sync
        self.steps, self.megabytes = count(1), peak_megabytes(device)
        for _ in range(3):  # to warm up
            self.advance(self.batch_at(next(self.steps)))

    def turn(self) -> Step:
        """Take steps for at least `TURN_SECONDS`, and return their mean cost."""
        start, taken, making = time.perf_counter(), 0, 0.0
        while not taken or time.perf_counter() - start < TURN_SECONDS:
            began = time.perf_counter()
            prompts = self.batch_at(next(self.steps))
            making += time.perf_counter() - began
            self.advance(prompts)
            taken += 1
        self.sync()
        seconds = time.perf_counter() - start
        return Step(seconds / taken, making / taken, peak_megabytes(self.device) - self.megabytes)


def peer_side(peer: type[PeerModel], hardware: Hardware) -> Side:
    torch.set_num_threads(hardware.threads)
    config, device = read_run_file(AS_RUN), hardware.device
    return Side(partial(config.batch_at, device=device), peer(config, device).advance, device)


def our_side(keys: Mapping[str, Any], hardware: Hardware) -> Side:
    config = read_run_file(keys, {"train.steps": 10**6})  # more than will be timed
    trainer = config.new_trainer(hardware)
    samplers = _samplers.enter_context(sampler_pool(hardware, runs=1))
    batch_at = config.batches_for(trainer, samplers)
    return Side(batch_at, trainer.advance, hardware.device, trainer.sync)


_sides: list[Side] = []  # those that live in this worker process
_samplers = ExitStack()  # and their processes, which the worker would wait for at its exit


def _begin(new_side: Callable[[Hardware], Side], hardware: Hardware) -> int:
    _sides.append(new_side(hardware))
    return len(_sides) - 1


def _end() -> None:
    _samplers.close()


def _turn(side: int) -> Step:
    return _sides[side].turn()


def _turn_in(pool: Executor, side: int) -> Step:
    return pool.submit(_turn, side).result()


@contextmanager
def in_workers(
    sides: Sequence[Callable[[Hardware], Side]], hardware: Hardware
) -> Iterator[list[Callable[[], Step]]]:
    """Start each side in a process of its own. Once all are warm, yield for each a function that
    times one turn."""
    with ExitStack() as stack:
        pools = [stack.enter_context(worker_pool(1)) for _ in sides]
        starting = [
            pool.submit(_begin, new_side, hardware)
            for pool, new_side in zip(pools, sides, strict=True)
        ]
        yield [
            partial(_turn_in, pool, start.result())
            for pool, start in zip(pools, starting, strict=True)
        ]
        for pool in pools:
            pool.submit(_end)


def in_turns(sides: Sequence[Callable[[Hardware], Side]], hardware: Hardware) -> list[Step]:
    """Time the sides in alternating turns, and return each side's median cost."""
    with in_workers(sides, hardware) as workers:
        turns = [[take_turn() for take_turn in workers] for _ in range(TURNS)]
    by_side = zip(*turns, strict=True)
    return [Step(*map(median, zip(*steps, strict=True))) for steps in by_side]
