"""The processes that train one run together, as `torchrun` starts them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from icl_lab.errors import InputError
from icl_lab.training.hardware import Hardware, is_available

TIMEOUT = timedelta(hours=6)  # the others wait while the leader validates


@dataclass(frozen=True)
class ProcessGroup:
    """The processes of one run, as one of them sees them."""

    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this is the one process that validates, and writes to the folder."""
        return self.rank == 0

    def rows(self, count: int) -> range:
        """Return this process's share of a batch of `count` prompts."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def mean(self, value: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(value)
        return value / self.size

    def gather(self, value: Any) -> list[Any]:
        """Wait for every process, and return their values by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values


ONE_PROCESS = ProcessGroup()


def launched_size() -> int:
    """Return how many processes torchrun has started, or 1 without it."""
    is_launched = dist.is_available() and dist.is_torchelastic_launched()
    return int(os.environ["WORLD_SIZE"]) if is_launched else 1


@contextmanager
def process_group(hardware: Hardware) -> Iterator[tuple[ProcessGroup, Hardware]]:
    """Join the processes that torchrun started, if any. Yields the group, and this process's share
    of the machine's `hardware`."""
    if launched_size() == 1:
        yield ONE_PROCESS, hardware
        return
    if hardware.device not in ("cpu", "cuda"):
        raise InputError(f"under torchrun the device is cpu or cuda, not {hardware.device}")
    device = "cpu" if hardware.device == "cpu" else f"cuda:{os.environ['LOCAL_RANK']}"
    if not is_available(device):
        raise InputError(f"torchrun started more processes than there are GPUs: no {device}")
    if device != "cpu":
        torch.cuda.set_device(device)
    threads = max(1, hardware.threads // int(os.environ["LOCAL_WORLD_SIZE"]))
    dist.init_process_group("gloo" if device == "cpu" else "nccl", timeout=TIMEOUT)
    group = ProcessGroup(dist.get_rank(), dist.get_world_size())
    yield group, Hardware(device, threads, device_was_named=True)
    # Not after an error: this process must then end at once, so that torchrun ends the others.
    group.gather("finished")
    dist.destroy_process_group()
