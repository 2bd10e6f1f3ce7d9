"""`icl train` of the default run against `--threads 1`: on idle cores, and on busy ones."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from icl_lab import api
from icl_lab.bench.rows import Row, gain_row, growth_row
from icl_lab.bench.timings import in_new_process
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

SHORT_RUN = {"train": {"steps": 20, "validations": 1, "validation_contexts": 10}}
TURNS = 3


class Training(NamedTuple):
    """The time that `icl train` took, and the threads that it used."""

    seconds: float
    threads: int


def rows(hardware: Hardware) -> Iterator[Row]:
    if hardware.device == "cpu" and hardware.threads > 1:
        yield from in_new_process(compare)


def compare() -> list[Row]:
    train(2)  # to warm up
    one_thread, two_threads = in_turns(1, 2)
    with busy_process():
        busy_one, busy_default = in_turns(1, None)
    note = f"against --threads 1; by default it takes {busy_default.threads}"
    return [
        growth_row(
            "icl train beside a busy process", busy_one.seconds, busy_default.seconds, "s", note
        ),
        gain_row(
            "icl train --threads 2, on idle cores",
            one_thread.seconds,
            two_threads.seconds,
            "s",
            note,
        ),
    ]


def in_turns(*threads: int | None) -> list[Training]:
    """Time `icl train` at each number of threads in alternating turns, and return the medians."""
    turns = [[train(count) for count in threads] for _ in range(TURNS)]
    return [
        Training(median(training.seconds for training in side), side[0].threads)
        for side in zip(*turns, strict=True)
    ]


def train(threads: int | None) -> Training:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        api.train(SHORT_RUN, out, threads=threads, device="cpu", quiet=True)
        seconds = time.perf_counter() - start
        return Training(seconds, RunFolder(Path(out)).read_marker()["made_with"][-1]["threads"])


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one core busy during the `with` block."""
    with worker_pool(1) as pool, tempfile.TemporaryDirectory() as folder:
        pool.submit(_spin_while_there_is, Path(folder, "nothing")).result()  # wait for its start
        pool.submit(_spin_while_there_is, Path(folder))
        yield


def _spin_while_there_is(path: Path) -> None:
    while path.exists():
        sum(range(100_000))
