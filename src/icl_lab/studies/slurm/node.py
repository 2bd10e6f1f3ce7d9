"""What one Slurm job does on its node."""

import signal
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from icl_lab.errors import describe
from icl_lab.plugins.registry import PLUGINS
from icl_lab.store import files
from icl_lab.studies.jobs import Job, TrainJob
from icl_lab.training.hardware import Hardware


@dataclass(frozen=True)
class ArrayElement:
    """The jobs that one element of a Slurm array does on its node."""

    jobs: Sequence[Job]  # in order: a run is trained before it is tested
    device: str
    threads: int
    plugins: bytes
    failures_path: Path

    def __call__(self) -> None:
        """Do the jobs in turn. Slurm sends SIGTERM a while before SIGKILL, and training then writes
        a checkpoint."""
        PLUGINS.update(cloudpickle.loads(self.plugins))
        is_ending, failures = threading.Event(), {}
        for job in self.jobs:
            if is_ending.is_set() or not job.is_ready():
                return
            if job.is_done():  # before Slurm requeued this task
                continue
            try:
                hardware = Hardware.choose(self.device, self.threads)
                if isinstance(job, TrainJob):
                    signal.signal(signal.SIGTERM, lambda *_: is_ending.set())
                    job.run.train(hardware, must_pause=lambda _: is_ending.is_set())
                else:
                    signal.signal(signal.SIGTERM, signal.SIG_DFL)
                    job.perform(hardware)
            except Exception as error:
                traceback.print_exc()  # into the job's log
                failures[job.label] = describe(error)
                files.write_json(self.failures_path, failures)

    def failures(self) -> dict[str, str]:
        """Read the cause of each failed job so far, by its label."""
        return files.read_json(self.failures_path) if self.failures_path.exists() else {}
