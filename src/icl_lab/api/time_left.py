"""How long a command's jobs will still take, from the speed of those like them so far."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from icl_lab.studies.jobs import Job, TrainJob

TRUSTED_SECONDS = 2  # of a run's steps, whose first few are slow

Group = tuple[str, str]  # a type of job, and what sets its speed


def duration(seconds: float) -> str:
    """Write a time in the largest unit of which it has two or more."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"


def _group(job: Job) -> Group:
    """Return the group of jobs whose time follows their count of operations at one rate. Between
    groups the rates differ widely."""
    if isinstance(job, TrainJob):
        return "train", f"{job.config.model.label} {job.config.data.kind}"
    kinds = f"{job.table.evaluation.analysis.kind} {job.table.subject.kind}"
    return "score" if job.uses_network else "reference", kinds


@dataclass
class TimeLeft:
    """Times the jobs that run, and estimates the others from them."""

    started: dict[str, float] = field(default_factory=dict)  # each by a job's label
    costs: dict[str, float] = field(default_factory=dict)
    timed: dict[str, tuple[Group, float, float]] = field(default_factory=dict)  # cost, seconds

    def cost(self, job: Job) -> float:
        if job.label not in self.costs:
            self.costs[job.label] = job.cost
        return self.costs[job.label]

    def note_running(self, job: Job) -> None:
        self.started.setdefault(job.label, time.monotonic())
        if isinstance(job, TrainJob):  # a run's own clock leaves out its process's start
            status = job.run.folder.recorded_status()
            if status.step and (status.seconds >= TRUSTED_SECONDS or status.state == "done"):
                done = self.cost(job) * status.step / job.config.train.steps
                self.timed[job.label] = _group(job), done, status.seconds

    def note_ended(self, job: Job) -> None:
        if isinstance(job, TrainJob):
            self.note_running(job)
        elif job.label in self.started:
            seconds = time.monotonic() - self.started[job.label]
            self.timed[job.label] = _group(job), self.cost(job), seconds

    def of_each(self, jobs: Sequence[Job]) -> list[float] | None:
        """Return the seconds that each job has left, or None until some work has been timed."""
        totals: dict[tuple[str, ...], list[float]] = {}
        for group, cost, seconds in self.timed.values():
            for key in (group, group[:1], ()):
                total = totals.setdefault(key, [0, 0])
                total[0] += cost
                total[1] += seconds
        rates = {key: seconds / cost for key, (cost, seconds) in totals.items() if cost}
        if not rates:
            return None
        left = []
        for job in jobs:
            group = _group(job)
            whole = self.cost(job) * rates.get(group, rates.get(group[:1], rates[()]))
            if isinstance(job, TrainJob) and job.label in self.timed:
                _, done, seconds = self.timed[job.label]
                left.append(seconds * (self.cost(job) / done - 1))
            else:
                now = time.monotonic()
                spent = now - self.started.get(job.label, now)
                # An overdue job, such as a language model's, is given as long again.
                left.append(abs(whole - spent))
        return left
