"""Running a study's jobs on this machine's cores and GPUs."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from icl_lab.errors import WorkError, describe
from icl_lab.process import is_command
from icl_lab.studies.jobs import Job, jobs_left
from icl_lab.studies.prompt_cache import caching_prompts
from icl_lab.studies.scheduling import WorkerGroup, groups_on_accelerators, idle_workers, perform
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

POLL_SECONDS = 0.5


class Observer(Protocol):
    def running(self, begun: Sequence[Job], waiting: Sequence[Job]) -> None: ...

    def ended(self, job: Job, error: str) -> None: ...

    def say(self, message: str) -> None: ...

    def detail(self, message: str) -> None:
        """Record a line that the user need not see."""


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
        jobs = jobs_left(study)
        if self.hardware.device != "cpu":
            return execute_with(jobs, groups_on_accelerators(jobs, self.hardware), observer)
        workers, each = share_out(study, self.hardware)
        # A lone worker would spend seconds on loading what a command has loaded already. Users'
        # code still gets one, so that its crash is survived and named.
        if workers == 1 and is_command() and not study.plan.code:
            return execute_here(jobs, WorkerGroup(each, workers), observer)
        return execute_with(jobs, [WorkerGroup(each, workers)], observer)


def share_out(study: Study, hardware: Hardware) -> tuple[int, Hardware]:
    """Return how many workers share a CPU, and the hardware of each. Finished runs count too:
    threads decide rounding, so they must not depend on whether the study was interrupted."""
    runs = len({member.config.id for member in study.plan.models})
    return hardware.shared_by(runs or hardware.threads)


def execute_here(jobs: Sequence[Job], group: WorkerGroup, observer: Observer) -> dict[str, str]:
    """Do the jobs in this process, and return the cause of each failure by the job's label."""
    waiting, failures = list(jobs), dict[str, str]()
    with caching_prompts():
        while turn := _take_turn(group, waiting):
            show_progress = partial(observer.running, turn, waiting)
            show_progress()
            failures |= _ended(turn, perform(turn, group.hardware, show_progress), observer)
    return failures


def execute_with(
    jobs: Sequence[Job], groups: Sequence[WorkerGroup], observer: Observer
) -> dict[str, str]:
    """Do the jobs with these workers, and return the cause of each failure by the job's label."""
    waiting = list(jobs)
    running: dict[Future[list[str]], tuple[WorkerGroup, list[Job]]] = {}
    failures: dict[str, str] = {}
    with ExitStack() as stack:
        pools = {group: stack.enter_context(worker_pool(group.workers)) for group in groups}
        while True:
            for group in idle_workers(groups, [group for group, _ in running.values()]):
                if turn := _take_turn(group, waiting):
                    future = pools[group].submit(perform, turn, group.hardware_for(turn))
                    running[future] = group, turn
            if not running:
                return failures
            observer.running([job for _, turn in running.values() for job in turn], waiting)

            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                _, turn = running.pop(future)
                failures |= _ended(turn, _errors(future, turn), observer)


def _take_turn(group: WorkerGroup, waiting: list[Job]) -> list[Job]:
    for job in (turn := group.next_turn(waiting)):
        waiting.remove(job)
    return turn


def _ended(turn: Sequence[Job], errors: Sequence[str], observer: Observer) -> dict[str, str]:
    """Tell the observer of each job's end, and return the failures."""
    for job, error in zip(turn, errors, strict=True):
        observer.ended(job, error)
    return {job.label: error for job, error in zip(turn, errors, strict=True) if error}


def _errors(future: Future[list[str]], turn: Sequence[Job]) -> list[str]:
    error = future.exception()
    if isinstance(error, BrokenProcessPool):
        raise WorkError(
            f"a worker died during {turn[0].label!r}, perhaps for lack of memory. "
            "Finished work is kept: run the command again, with fewer --threads"
        )
    return [describe(error)] * len(turn) if error else future.result()
