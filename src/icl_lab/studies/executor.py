"""Running a study's jobs on this machine's cores."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from itertools import islice
from multiprocessing.connection import Connection
from typing import Protocol

from icl_lab.errors import WorkError, describe
from icl_lab.studies.jobs import Job
from icl_lab.training.hardware import Hardware

POLL_SECONDS = 0.5


class Observer(Protocol):
    def running(self, progress: Mapping[str, float | None], overall: float) -> None:
        """The share done of each running job, where it is known, and of all the work."""

    def ended(self, label: str, error: str) -> None: ...


def share_out(jobs: Sequence[Job], hardware: Hardware) -> tuple[int, Hardware]:
    """How many workers, and the hardware of each. Small models gain far more from a process
    each than from threads, so a run gets several threads only when cores outnumber runs."""
    if hardware.device != "cpu":
        return 1, hardware
    workers = max(1, min(hardware.threads, len({job.config.id for job in jobs})))
    return workers, replace(hardware, threads=hardware.threads // workers)


def execute(jobs: Sequence[Job], hardware: Hardware, observer: Observer) -> dict[str, str]:
    """Run every job that can run, and return the cause of each failure by the job's label."""
    workers, each = share_out(jobs, hardware)
    waiting, total = list(jobs), sum(job.cost for job in jobs)
    running: dict[Future[None], Job] = {}
    failures = {}
    context = multiprocessing.get_context("spawn")  # a fork cannot use CUDA or OpenMP safely
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (lifeline,))
    try:
        while True:
            ready = (job for job in waiting if job.is_ready())
            for job in list(islice(ready, workers - len(running))):
                waiting.remove(job)
                running[pool.submit(job.perform, each)] = job
            if not running:
                break
            progress = {job.label: job.progress() for job in running.values()}
            left = sum(job.cost for job in waiting)
            left += sum(job.cost * (1 - (progress[job.label] or 0)) for job in running.values())
            observer.running(progress, 1 - left / total)

            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                job, error = running.pop(future), future.exception()
                if isinstance(error, BrokenProcessPool):
                    raise WorkError(
                        f"a worker died during {job.label!r}, perhaps for lack of memory. "
                        "Finished work is kept: run the command again, with fewer --threads"
                    )
                if error:
                    failures[job.label] = describe(error)
                observer.ended(job.label, failures.get(job.label, ""))
        pool.shutdown()
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()
    return failures


def _start_worker(lifeline: Connection) -> None:
    """A worker ends when the lifeline closes, which it does however the command ends."""

    def end_with_the_command() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_command, daemon=True).start()
