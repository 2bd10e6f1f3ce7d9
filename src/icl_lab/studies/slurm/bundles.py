"""Grouping a study's jobs into Slurm's, and telling whether one has made progress."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from icl_lab.studies.jobs import Job

LAG_SECONDS = 60  # NFS may take so long to show a file that a node has written


@dataclass(eq=False)
class Bundle:
    """The jobs that go into one Slurm job: a run with its tests, or the references of one run. So
    no Slurm job waits for another, and no reference holds a GPU."""

    jobs: list[Job]  # those that have not ended
    has_model: bool
    furthest: tuple[int, float]  # the highest `reached` after any try
    stalled_tries: int = 0
    last_queued: float = 0  # when Slurm's queue last had it

    @property
    def reached(self) -> tuple[int, float]:
        """How far the bundle has come. It rises with each job that ends, and each training step."""
        return -len(self.jobs), (self.jobs[0].progress() if self.jobs else None) or 0

    def is_progress_visible(self) -> bool:
        """Return whether the folder can be trusted to show how far an ended Slurm job came."""
        return self.reached > self.furthest or time.monotonic() - self.last_queued >= LAG_SECONDS

    def note_attempt(self) -> None:
        """Count a try that has ended, as stalled unless it made progress."""
        self.stalled_tries = 0 if self.reached > self.furthest else self.stalled_tries + 1
        self.furthest = max(self.reached, self.furthest)


def bundled(jobs: Sequence[Job]) -> list[Bundle]:
    """Group jobs by their run, with the references' apart from the model's."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.config.id, job.uses_network].append(job)
    return [Bundle(group, has_model, (-len(group), 0)) for (_, has_model), group in groups.items()]
