"""Sharing a study's jobs out over one machine, with a group of workers for each device."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch

from icl_lab.core.suites import BAYES_REFERENCES
from icl_lab.errors import describe
from icl_lab.references.posterior_cache import caching_posteriors
from icl_lab.runs.run import Run
from icl_lab.studies.jobs import Job, ScoreJob, TrainJob
from icl_lab.training.batches_ahead import sampler_pool
from icl_lab.training.hardware import Hardware

# A small model leaves most of a GPU idle, so several processes share it. Processes only take turns
# on a GPU, whereas the streams of one process run at once. So runs that replay CUDA graphs train
# side by side in one worker, on a stream apiece.
SMALL_STEP = 1e11  # floating-point operations
MAX_WORKERS_ON_A_GPU = 6
MAX_RUNS_SIDE_BY_SIDE = 12  # the most seeds that `--seeds auto` asks for


@dataclass(frozen=True)
class WorkerGroup:
    """The worker processes of one device."""

    hardware: Hardware  # of each worker
    workers: int
    takes_models: bool = True
    takes_references: bool = True
    graphed: frozenset[str] = frozenset()  # the labels of the runs that may train side by side
    side_by_side: int = 1  # how many of them, so that every GPU gets its share
    cores: int = 1  # that such a turn has, for drawing its batches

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
        if first.label not in self.graphed:
            return [first]
        return [job for job in waiting if job.label in self.graphed][: self.side_by_side]

    def hardware_for(self, turn: Sequence[Job]) -> Hardware:
        is_graphed = turn[0].label in self.graphed
        return replace(self.hardware, threads=self.cores) if is_graphed else self.hardware


def idle_workers(groups: Sequence[WorkerGroup], busy: Sequence[WorkerGroup]) -> list[WorkerGroup]:
    """Return the group of each idle worker, in the order in which to give them work: no GPU gets a
    second turn while another has none. `busy` has the group of each worker that has a turn."""
    idle = [(place, group) for group in groups for place in range(busy.count(group), group.workers)]
    return [group for _, group in sorted(idle, key=lambda worker: worker[0])]


def _sampled_test(job: Job) -> tuple[object, ...] | None:
    """Return what the references that share their posteriors have in common: a test, and a run."""
    if isinstance(job, ScoreJob) and job.table.subject.kind in BAYES_REFERENCES:
        return job.table.evaluation.key, job.config.id
    return None


def _is_graphed(job: TrainJob) -> bool:
    config = job.config
    if not config.train.cuda_graph or config.train.why_no_graph or config.model.is_pretrained:
        return False
    return _is_small(job) and config.new_network().can_be_graphed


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
    workers, graphed = 1, frozenset[str]()
    if hardware.device.startswith("cuda"):
        training = (job for job in jobs if isinstance(job, TrainJob))
        graphed = frozenset(job.label for job in training if _is_graphed(job))
        if all(_is_small(job) for job in jobs if job.uses_network):
            workers = max(1, min(MAX_WORKERS_ON_A_GPU, hardware.threads // (2 * len(devices))))
    on_each = math.ceil(len(graphed) / len(devices))
    turns_at_once = len(devices) * max(1, min(workers, math.ceil(on_each / MAX_RUNS_SIDE_BY_SIDE)))
    groups = [
        WorkerGroup(
            replace(hardware, device=device, threads=1),
            workers,
            takes_references=False,
            graphed=graphed,
            side_by_side=min(MAX_RUNS_SIDE_BY_SIDE, on_each),
            cores=max(1, hardware.threads // turns_at_once),
        )
        for device in devices
    ]
    cores_left = max(1, hardware.threads - workers * len(devices))
    cpu_workers, each = Hardware("cpu", cores_left).shared_by(cores_left)
    return [*groups, WorkerGroup(each, cpu_workers, takes_models=False)]


def perform(
    jobs: Sequence[Job], hardware: Hardware, on_step: Callable[[], None] = lambda: None
) -> list[str]:
    """Do one turn of a worker. Return for each job the cause of its failure, or nothing."""
    if len(jobs) == 1:
        return [_failure(jobs[0], hardware, on_step)]
    if _sampled_test(jobs[0]):
        with caching_posteriors():
            return [_failure(job, hardware, on_step) for job in jobs]
    return _train_side_by_side([job.run for job in jobs if isinstance(job, TrainJob)], hardware)


def _train_side_by_side(runs: Sequence[Run], hardware: Hardware) -> list[str]:
    """Take a step of each run in turn, each on its own CUDA stream, until all have ended."""
    hardware.activate()
    errors = [""] * len(runs)
    with sampler_pool(hardware, len(runs)) as samplers:
        training = {
            index: (run.steps(hardware, samplers=samplers), torch.cuda.Stream())
            for index, run in enumerate(runs)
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


def _failure(job: Job, hardware: Hardware, on_step: Callable[[], None]) -> str:
    try:
        if isinstance(job, TrainJob):
            job.run.train(hardware, lambda _: on_step())
        else:
            job.perform(hardware)
    except Exception as error:  # the others go on
        return describe(error)
    return ""
