"""The benchmark's timings. Each runs in a new process, so that the usual recipe gains nothing from
our settings of the allocator, and no timing inherits another's peak of memory."""

import math
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import torch

from icl_lab import api
from icl_lab.bench.usual import AS_RUN, UsualModel
from icl_lab.core.prompts import Points, ask
from icl_lab.core.suites import Suite, SuiteSpec
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware
from icl_lab.training.workers import worker_pool

SECONDS = 2  # for each median
QUERIES = 2000

Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak so far


def in_new_process(timing: Callable[..., Result], *arguments: Any) -> Result:
    with worker_pool(1) as pool:
        return pool.submit(timing, *arguments).result()


def peak_megabytes(device: str) -> float:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device) / 1e6
    # Linux only. Unlike `getrusage`, it does not start from the parent's peak.
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 / 1e6 if peak else math.nan


def _once(work: Callable[[], object], device: str) -> Cost:
    start = time.perf_counter()
    work()
    return Cost(time.perf_counter() - start, peak_megabytes(device))


def median_cost(work: Callable[[], object], device: str) -> Cost:
    """Time `work` at least three times after a warm-up, and return the median."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        times.append(_once(work, device).seconds)
    return Cost(median(times), peak_megabytes(device))


def _suite(config: RunConfig, contexts: int, queries: int) -> Suite:
    return next(config.data.suites(SuiteSpec("bench", contexts, queries, ("LC",))))


def _one_context(config: RunConfig) -> Points:
    return next(_suite(config, 1, QUERIES).batches())


def usual_queries(hardware: Hardware) -> Cost:
    """Time the usual recipe on many queries of one context. A single run is long enough to time."""
    torch.set_num_threads(hardware.threads)
    config = read_run_file(AS_RUN)
    usual, prompt = UsualModel(config, hardware.device).eval(), _one_context(config)
    answer = partial(usual.answer, prompt.x[0], prompt.y[0])
    answer(prompt.queries[0, :50])
    return _once(partial(answer, prompt.queries[0]), hardware.device)


def our_queries(hardware: Hardware) -> Cost:
    """Time our predictor on the same queries, with the usual recipe's model."""
    config = read_run_file(AS_RUN)
    predictor = ModelPredictor(config.new_trainer(hardware).network)
    return median_cost(partial(ask, predictor, _one_context(config)), hardware.device)


def our_tests(sizes: list[tuple[int, int]], hardware: Hardware) -> list[Cost]:
    """Time a test of accuracy at each of the `sizes`, which are numbers of contexts and queries."""
    config = read_run_file({})
    predictor, costs = ModelPredictor(config.new_trainer(hardware).network), []
    for size in [sizes[0], *sizes]:  # the first warms up
        costs.append(_once(partial(_suite(config, *size).score, predictor), hardware.device))
    return costs[1:]


def our_study(study: Mapping[str, Any], seeds: int, hardware: Hardware) -> Cost:
    """Time a study from its start to its report. The memory is the command's, without its
    workers'."""
    where: dict[str, Any] = {"threads": hardware.threads, "device": hardware.device}
    with tempfile.TemporaryDirectory() as out:
        return _once(partial(api.run, study, out, seeds=seeds, quiet=True, **where), "cpu")
