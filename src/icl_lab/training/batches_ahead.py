"""Training batches that other processes draw ahead of the step.

Drawing a batch on a CPU takes about as long as a small model's step on a GPU. A batch depends on
its step alone, so it is the same whichever process draws it.
"""

import multiprocessing
import pickle
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import groupby

import torch

from icl_lab.core.prompts import Prompts, concatenate
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

NUMBERS_IN_A_CHUNK = 500_000  # a chunk of steps is drawn, sent and copied to the device as one
MAX_STEPS_IN_A_CHUNK = 64
CHUNKS_AHEAD = 4
SAMPLERS_FOR_A_RUN = 4  # two fall behind the default model on an H100


def sampler_pool(hardware: Hardware, runs: int) -> AbstractContextManager[Executor | None]:
    """Return the processes that draw batches for so many `runs` on a GPU, on the cores that
    training leaves. A CPU has none to spare."""
    samplers = min(SAMPLERS_FOR_A_RUN * runs, hardware.threads - 1)
    may_have_children = not multiprocessing.current_process().daemon  # as in a user's own pool
    has_pool = samplers > 0 and hardware.device.startswith("cuda") and may_have_children
    return worker_pool(samplers, with_plugins=False) if has_pool else nullcontext()


class BatchesAhead:
    """Stands in for `batch_at`, for steps that are asked for in order. While the processes start,
    batches are drawn here. After that it waits for them: drawing a late batch here would repeat
    their work, and keep them behind."""

    def __init__(
        self, batch_at: Callable[[int], Prompts], last_step: int, pool: Executor, to: torch.device
    ) -> None:
        self.batch_at, self.last_step, self.pool, self.device = batch_at, last_step, pool, to
        self.ordered: dict[range, Future[bytes]] = {}
        self.first_unordered = 0
        self.ready: dict[int, Prompts] = {}
        self.chunk_steps = 0
        self.greeting: Future[bytes] | None = None  # an empty order, done once a process is up

    def __call__(self, step: int) -> Prompts:
        if step not in self.ready:
            self._take_delivery(step)
        batch = self.ready.pop(step) if step in self.ready else self.batch_at(step)
        if not self.chunk_steps:
            numbers = sum(part.numel() for part in batch.tensors().values())
            self.chunk_steps = max(1, min(MAX_STEPS_IN_A_CHUNK, NUMBERS_IN_A_CHUNK // numbers))
        with suppress(BrokenExecutor):  # a sampler has died, so every batch is drawn here
            self._order_after(step)
        return batch

    def _order_after(self, step: int) -> None:
        self.greeting = self.greeting or self.pool.submit(_draw, self.batch_at, range(0))
        start = max(self.first_unordered, step + 1)
        while len(self.ordered) < CHUNKS_AHEAD and start <= self.last_step:
            steps = range(start, min(start + self.chunk_steps, self.last_step + 1))
            self.ordered[steps] = self.pool.submit(_draw, self.batch_at, steps)
            start = self.first_unordered = steps.stop

    def _take_delivery(self, step: int) -> None:
        have_started = self.greeting is not None and self.greeting.done()
        for steps, future in list(self.ordered.items()):
            if steps.stop <= step:
                self.ordered.pop(steps).cancel()
            elif step in steps and have_started:
                del self.ordered[steps]
                if not future.exception():  # waits. A fault is met again when drawing here
                    batches = zip(steps, self._unpacked(future.result()), strict=True)
                    self.ready = {number: batch for number, batch in batches if number >= step}

    def _unpacked(self, chunk: bytes) -> list[Prompts]:
        batches = []
        for joined, count in pickle.loads(chunk):  # from our own worker
            on_device, size = joined.to(self.device), len(joined) // count
            batches += [on_device.rows(slice(n * size, (n + 1) * size)) for n in range(count)]
        return batches


def _draw(batch_at: Callable[[int], Prompts], steps: range) -> bytes:
    """Draw the steps' batches, and join neighbours of one shape. They are sent as bytes, since
    torch would put tensors into shared memory, of which a container has little."""
    torch.set_num_threads(1)
    alike = [list(batches) for _, batches in groupby(map(batch_at, steps), Prompts.shapes)]
    return pickle.dumps([(concatenate(batches), len(batches)) for batches in alike])
