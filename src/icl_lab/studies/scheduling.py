"""Sharing a study's jobs out over one machine, with a group of workers for each device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from icl_lab.core.suites import BAYES_REFERENCES
from icl_lab.errors import describe
from icl_lab.references.posterior_cache import caching_posteriors
from icl_lab.studies.jobs import Job, ScoreJob, TrainJob
from icl_lab.training.hardware import Hardware

# A small model leaves most of a GPU idle. So several processes share it and, with CUDA graphs,
# each trains several runs at once, on a CUDA stream apiece.
SMALL_STEP = 1e11  # floating-point operations
MAX_WORKERS_ON_A_GPU, MAX_RUNS_IN_A_WORKER = 6, 6


@dataclass(frozen=True)
class WorkerGroup:
    """The worker processes of one device."""

    hardware: Hardware  # of each worker
    workers: int
    takes_models: bool = True
    takes_references: bool = True

    def takes(self, job: Job) -> bool:
        return self.takes_models if job.uses_network else self.takes_references

    def next_turn(self, waiting: Sequence[Job]) -> list[Job]:
        """Choose what one of the group's workers does next: one job, some references in a row, or
        some small runs side by side."""
        first = next((job for job in waiting if self.takes(job) and job.is_ready()), None)
        if first is None:
            return []
        if test := _sampled_test(first):
            return [job for job in waiting if _sampled_test(job) == test]
        if not self.hardware.device.startswith("cuda") or not _trains_side_by_side(first):
            return [first]
        return [job for job in waiting if _trains_side_by_side(job)][:MAX_RUNS_IN_A_WORKER]


def _sampled_test(job: Job) -> tuple[object, ...] | None:
    """Return what the references that share their posteriors have in common: a test, and a run."""
    if isinstance(job, ScoreJob) and job.table.subject.kind in BAYES_REFERENCES:
        return job.table.evaluation.key, job.config.id
    return None


def _trains_side_by_side(job: Job) -> bool:
    return isinstance(job, TrainJob) and job.config.train.cuda_graph and _is_small(job)


def _is_small(job: Job) -> bool:
    config = job.config
    # Compiled runs would reset each other's kernels, and a user's model may be of any size.
    if config.train.compile or config.code:
        return False
    return config.step_cost < SMALL_STEP


def groups_on_accelerators(jobs: Sequence[Job], hardware: Hardware) -> list[WorkerGroup]:
    """Give the models every GPU, and their references the cores that are left."""
    devices = [hardware.device]
    if hardware.device == "cuda":
        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    workers = 1
    are_small = all(_is_small(job) for job in jobs if job.uses_network)
    if are_small and hardware.device.startswith("cuda"):
        workers = max(1, min(MAX_WORKERS_ON_A_GPU, hardware.threads // (2 * len(devices))))
    groups = [
        WorkerGroup(replace(hardware, device=device, threads=1), workers, takes_references=False)
        for device in devices
    ]
    cores_left = max(1, hardware.threads - workers * len(devices))
    cpu_workers, each = Hardware("cpu", cores_left).shared_by(cores_left)
    return [*groups, WorkerGroup(each, cpu_workers, takes_models=False)]


def perform(jobs: Sequence[Job], hardware: Hardware) -> list[str]:
    """Do one turn of a worker. Return for each job the cause of its failure, or nothing."""
    if len(jobs) == 1:
        jobs[0].perform(hardware)
        return [""]
    if _sampled_test(jobs[0]):
        with caching_posteriors():
            return [_failure(job, hardware) for job in jobs]
    errors = [""] * len(jobs)
    training = {
        index: (job.run.steps(hardware), torch.cuda.Stream(hardware.device))
        for index, job in enumerate(jobs)
        if isinstance(job, TrainJob)
    }
    while training:
        for index, (steps, stream) in list(training.items()):
            try:
                with torch.cuda.stream(stream):
                    is_over = next(steps, None) is None
            except Exception as error:  # the others go on
                is_over, errors[index] = True, describe(error)
            if is_over:
                del training[index]
    return errors


def _failure(job: Job, hardware: Hardware) -> str:
    try:
        job.perform(hardware)
    except Exception as error:  # the others go on
        return describe(error)
    return ""
