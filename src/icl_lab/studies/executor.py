"""Running a study's jobs on this machine's cores."""

from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from icl_lab.errors import WorkError, describe
from icl_lab.studies.jobs import Job, jobs_left
from icl_lab.studies.study import Study
from icl_lab.studies.workers import worker_pool
from icl_lab.training.hardware import Hardware

POLL_SECONDS = 0.5


class Observer(Protocol):
    def running(self, progress: Mapping[str, float | None], overall: float) -> None:
        """The share done of each running job, where it is known, and of all the work."""

    def ended(self, label: str, error: str) -> None: ...

    def say(self, message: str) -> None: ...


class Executor(Protocol):
    @property
    def local_threads(self) -> int:
        """The cores of this machine that the report may take."""

    def execute(self, study: Study, observer: Observer) -> dict[str, str]:
        """Run every job that can run, and return the cause of each failure by the job's label."""


@dataclass(frozen=True)
class Local:
    hardware: Hardware

    @property
    def local_threads(self) -> int:
        return self.hardware.threads

    def execute(self, study: Study, observer: Observer) -> dict[str, str]:
        return _execute(jobs_left(study), *share_out(study, self.hardware), observer)


def share_out(study: Study, hardware: Hardware) -> tuple[int, Hardware]:
    """Finished runs count too. Threads decide rounding, so they must not depend on whether the
    study was interrupted."""
    return hardware.shared_by(len({member.config.id for member in study.plan.members}))


def _execute(
    jobs: Sequence[Job], workers: int, each: Hardware, observer: Observer
) -> dict[str, str]:
    waiting, total = list(jobs), sum(job.cost for job in jobs)
    running: dict[Future[None], Job] = {}
    failures = {}
    with worker_pool(workers) as pool:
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
    return failures
