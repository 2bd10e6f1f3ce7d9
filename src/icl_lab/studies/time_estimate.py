"""How long jobs will take, from timing a step of each shape of model on this machine."""

import time
from collections.abc import Sequence

import torch

from icl_lab.config.settings import digest
from icl_lab.runs.config import RunConfig
from icl_lab.studies.jobs import Job
from icl_lab.training.hardware import Hardware

TRIAL_COST = 3e10  # of a timed step on a CPU, which keeps a dry run to seconds
MAX_SHAPES = 8
MATRIX_SHARE = 0.5  # of a large model's step that goes into matrix products


def seconds_by_job(jobs: Sequence[Job], hardware: Hardware) -> list[float]:
    """Estimate each job's remaining seconds. That is rough, since time is taken to be proportional
    to the count of operations."""
    hardware.activate()
    rates: dict[str, float] = {}
    seconds, rate_of_references = [], 0.0
    for job in jobs:
        config = job.config
        if not job.uses_network:
            # Always on the CPU, and at a speed that no model's size decides.
            if not rate_of_references:
                on_cpu = Hardware("cpu", hardware.threads)
                rate_of_references = _seconds_per_operation(RunConfig.parse({}), on_cpu)
            seconds.append(rate_of_references * job.cost)
            continue
        shape = digest([config.model.identity(), config.step_cost])
        if shape not in rates and len(rates) < MAX_SHAPES:
            rates[shape] = _seconds_per_operation(config, hardware)
        rate = rates.get(shape, sum(rates.values()) / len(rates))
        seconds.append(rate * job.cost * (1 - (job.progress() or 0)))
    return seconds


def _seconds_per_operation(config: RunConfig, hardware: Hardware) -> float:
    if config.model.is_pretrained:  # a dry run fetches no weights
        return _seconds_per_matrix_operation(hardware) / MATRIX_SHARE
    batch_size = config.train.batch_size
    if hardware.device == "cpu":
        batch_size = max(1, int(batch_size * min(1, TRIAL_COST / config.step_cost)))
    harmless = {"batch_size": batch_size, "lr": 1e-6, "muon_lr": 1e-6}  # so it cannot diverge
    train = config.train.model_copy(update=harmless | {"compile": False})
    config = config.model_copy(update={"train": train})
    trainer, times = config.new_trainer(hardware), []
    for step in range(1, 7 if trainer.graph else 4):  # a graph is first replayed at step 3
        start = time.perf_counter()
        trainer.advance(config.batch_at(step, hardware.device))
        trainer.sync()
        times.append(time.perf_counter() - start)
    return min(times[1:]) / config.step_cost  # the first step also warms up


def _seconds_per_matrix_operation(hardware: Hardware) -> float:
    size = 1024 if hardware.device == "cpu" else 8192
    matrix, times = torch.ones(size, size, device=hardware.device), []
    for _ in range(3):
        start = time.perf_counter()
        (matrix @ matrix).sum().item()
        times.append(time.perf_counter() - start)
    return min(times) / (2 * size**3)
