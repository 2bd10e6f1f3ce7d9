"""Progress on standard error: bars on a terminal, and in a log a line at each validation."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from icl_lab.api.time_left import TimeLeft, duration
from icl_lab.core.metrics import LOSS
from icl_lab.runs.validation import validation_metrics
from icl_lab.studies.jobs import Job, TrainJob

REFRESH_SECONDS, LOG_SECONDS = 0.5, 60
OVERALL = "all the work"


class Bars:
    """Shows the jobs' progress. It is the `Observer` of an executor."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.time_left = progress, TimeLeft()
        self.tasks: dict[str, TaskID] = {}
        self.logged_steps: dict[str, int] = {}  # each run's last validation in the log
        self.began = self.logged = time.monotonic()
        self.refreshed = self.began - REFRESH_SECONDS

    def running(self, begun: Sequence[Job], waiting: Sequence[Job]) -> None:
        if self.progress.console.quiet:
            return
        now = time.monotonic()
        is_new = any(job.label not in self.time_left.started for job in begun)
        if not is_new and now - self.refreshed < REFRESH_SECONDS:
            return
        self.refreshed = now
        for job in begun:
            self.time_left.note_running(job)
        seconds = self.time_left.of_each([*begun, *waiting])
        left = max(sum(seconds) / max(1, len(begun)), *seconds) if seconds else None
        if self.progress.console.is_terminal:
            if len(begun) + len(waiting) > 1 or OVERALL in self.tasks:
                spent = now - self.began
                self._draw(OVERALL, 0 if left is None else spent / (spent + left), _about(left))
            for index, job in enumerate(begun):
                self._draw_job(job, seconds[index] if seconds else None)
            return
        for job in begun:
            self.log_validations(job)
        if now - self.logged > LOG_SECONDS:
            self.say(f"{len(begun) + len(waiting)} jobs to finish, {_about(left)}")
            self.logged = now

    def ended(self, job: Job, error: str) -> None:
        self.time_left.note_ended(job)
        if job.label in self.tasks:
            self.progress.remove_task(self.tasks.pop(job.label))
        self.log_validations(job)
        self.say(f"FAILED {job.label}: {error}" if error else f"done: {job.label}")

    def say(self, message: str) -> None:
        self.progress.console.print(message)

    def _draw_job(self, job: Job, left: float | None) -> None:
        if not isinstance(job, TrainJob):
            self._draw(job.label, None, "")
            return
        loss = job.run.folder.recorded_status().loss
        note = "starting" if loss is None else f"loss {loss:.4g}, {_about(left)}"
        self._draw(job.label, job.progress(), note)

    def _draw(self, label: str, share: float | None, note: str) -> None:
        if label not in self.tasks:
            total = None if share is None else 1
            self.tasks[label] = self.progress.add_task(label, total=total, note=note)
        self.progress.update(self.tasks[label], completed=share, note=note)

    def log_validations(self, job: Job) -> None:
        """Log a run's validations since the last call. A resumed run's earlier ones are not
        repeated."""
        console = self.progress.console
        if console.quiet or console.is_terminal or not isinstance(job, TrainJob):
            return
        train, status = job.config.train, job.run.folder.recorded_status()
        said = self.logged_steps.setdefault(job.label, status.step)
        if not any(said < step <= status.step for step in train.evenly_spaced(train.validations)):
            return
        metrics = validation_metrics(job.config.data, train)
        for step, points in job.run.folder.metrics().groupby("step"):
            if said < step <= status.step:
                scores = ", ".join(
                    f"{row.metric} {row.value:.4g}"
                    + ("" if row.metric == LOSS.name else f" on {row.on}")
                    for row in points.itertuples()
                    if row.metric in metrics
                )
                self.say(f"{job.label}: step {step}/{train.steps}, {scores}")
        self.logged_steps[job.label] = status.step


def _about(seconds: float | None) -> str:
    return "too early to estimate" if seconds is None else f"about {duration(seconds)} left"


@contextmanager
def bars(quiet: bool) -> Iterator[Bars]:
    console = Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=15),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}"),
    )
    is_hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=is_hidden) as progress:
        yield Bars(progress)
