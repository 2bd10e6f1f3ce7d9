"""Following the jobs of a command: their progress on a display, and a line for each in a log."""

import time
from collections.abc import Callable, Sequence

from icl_lab.api.displays import OVERALL, Bar, Display
from icl_lab.api.time_left import TimeLeft, duration
from icl_lab.core.metrics import LOSS
from icl_lab.runs.validation import validation_metrics
from icl_lab.studies.jobs import Job, TrainJob

REFRESH_SECONDS = 0.5


class Progress:
    """The `Observer` of an executor. Each finished job and each validation gets a line in `log`."""

    def __init__(self, display: Display, log: Callable[[str], None]) -> None:
        self.display, self.log, self.time_left = display, log, TimeLeft()
        self.logged_steps: dict[str, int] = {}  # by run: the step that the log has reached
        self.began = time.monotonic()
        self.refreshed = self.began - REFRESH_SECONDS
        self.has_several_jobs = False

    def running(self, begun: Sequence[Job], waiting: Sequence[Job]) -> None:
        now, jobs = time.monotonic(), [*begun, *waiting]
        is_new = any(job.label not in self.time_left.started for job in begun)
        if not is_new and now - self.refreshed < REFRESH_SECONDS:
            return
        self.refreshed = now
        for job in begun:
            self.time_left.note_running(job)
            self.log_validations(job)
        seconds = self.time_left.of_each(jobs)
        bars = [_bar(job, seconds[i] if seconds else None) for i, job in enumerate(begun)]
        self.has_several_jobs |= len(jobs) > 1 or not begun
        left = max(sum(seconds) / max(1, len(begun)), *seconds) if seconds else None
        spent = now - self.began
        note = f"{len(jobs)} job{'s' * (len(jobs) > 1)} to finish, {_time_left(left, jobs)}"
        overall = Bar(OVERALL, 0 if left is None else spent / (spent + left), note)
        self.display.draw(overall if self.has_several_jobs else None, bars)

    def ended(self, job: Job, error: str) -> None:
        self.time_left.note_ended(job)
        self.log_validations(job)
        self.log(f"FAILED {job.label}: {error}" if error else f"done: {job.label}")
        if error:
            self.say(f"FAILED {job.label}: {error}")

    def say(self, message: str) -> None:
        self.display.say(message)

    def detail(self, message: str) -> None:
        self.log(message)

    def log_validations(self, job: Job) -> None:
        """Log a run's validations since the last call. A resumed run's earlier ones are not
        repeated."""
        if not isinstance(job, TrainJob):
            return
        train, status = job.config.train, job.run.folder.recorded_status()
        logged = self.logged_steps.setdefault(job.label, status.step)
        if not any(logged < step <= status.step for step in train.validation_steps()):
            return
        metrics = validation_metrics(job.config.data, train)
        for step, points in job.run.folder.metrics().groupby("step"):
            if logged < step <= status.step:
                scores = ", ".join(
                    f"{row.metric} {row.value:.4g}"
                    + ("" if row.metric == LOSS.name else f" on {row.on}")
                    for row in points.itertuples()
                    if row.metric in metrics
                )
                self.log(f"{job.label}: step {step}/{train.steps}, {scores}")
        self.logged_steps[job.label] = status.step


def _bar(job: Job, seconds_left: float | None) -> Bar:
    if not isinstance(job, TrainJob):
        return Bar(job.label, None, "scoring")
    loss = job.run.folder.recorded_status().loss
    note = "starting" if loss is None else f"loss {loss:.4g}, {_time_left(seconds_left, [job])}"
    return Bar(job.label, job.progress(), note)


def _time_left(seconds: float | None, jobs: Sequence[Job]) -> str:
    if seconds is None:
        return "too early to estimate"
    may_stop_early = any(isinstance(job, TrainJob) and job.config.train.stop_at for job in jobs)
    return f"{'up to' if may_stop_early else 'about'} {duration(seconds)} left"
