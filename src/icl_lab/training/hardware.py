"""Devices, threads and precision: where and how a run computes."""

import ctypes
import platform
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import torch

from icl_lab.errors import InputError

# Floating-point operations. The threads of a smaller step mostly wait for one another: they gain
# little on idle cores, and take several times as long as one thread beside a busy process.
MIN_STEP_FOR_THREADS = 1e10
MAX_WORKERS_ON_WINDOWS = 61  # in one ProcessPoolExecutor


@dataclass(frozen=True)
class Hardware:
    """A device, and the number of CPU threads to use."""

    device: str
    threads: int
    device_was_named: bool = False

    @classmethod
    def choose(cls, device: str = "auto", threads: int | None = None) -> "Hardware":
        """Return the hardware that the user asked for, after checking it. The default is the best
        device and every core."""
        check_threads(threads)
        device = device.casefold()
        was_named = device != "auto"
        if not was_named:
            device = "cuda" if is_available("cuda") else "cpu"  # MPS has never been run
        elif not re.fullmatch(r"cpu|mps|cuda(:\d+)?", device):
            raise InputError(f"unknown device {device!r}; choose from auto, cpu, cuda, cuda:N, mps")
        elif not is_available(device):
            raise InputError(f"the device {device!r} is not available on this machine")
        return cls(device, threads or core_count(), was_named)

    def resuming(self, device: str, threads: int) -> "Hardware":
        """Return the hardware for resuming a run that began on `device` with `threads`. That is the
        same again if possible, since only that is exact to the bit, unless the user has named
        another device. A GPU is never exact, so the run takes whichever it is given."""
        if device.startswith("cuda") and self.device.startswith("cuda"):
            return self
        is_moved = self.device_was_named and self.device != device
        if is_moved or not is_available(device) or threads > max(core_count(), self.threads):
            return self
        return Hardware(device, threads)

    def shared_by(self, runs: int) -> tuple[int, "Hardware"]:
        """Return how many workers to start for so many `runs`, and the hardware of each. Small
        models gain far more from a process each than from threads, so a run gets several threads
        only when cores outnumber runs."""
        if self.device != "cpu":
            return 1, self
        workers = allowed_workers(min(self.threads, runs))
        return workers, replace(self, threads=self.threads // workers)

    def activate(self) -> None:
        """Set this process up to compute here."""
        torch.set_num_threads(self.threads)
        if self.device.startswith("cuda:"):  # or this process would also open GPU 0
            torch.cuda.set_device(self.device)
        if platform.libc_ver()[0] == "glibc":
            # Keep freed activations in the heap, or the kernel zeroes their pages at every step.
            for trim_or_mmap_threshold in (-1, -3):
                ctypes.CDLL("libc.so.6").mallopt(trim_or_mmap_threshold, 1 << 30)

    def leaving_callers_gpu(self) -> AbstractContextManager[object]:
        """Return a `with` block, after which plain "cuda" means the GPU that it meant before."""
        return torch.cuda.device(self.device) if self.device.startswith("cuda:") else nullcontext()

    def precision_for(self, wanted: str) -> str:
        """Resolve `train.precision` on this hardware. `auto` is bf16 only where that is native."""
        is_ampere = (
            self.device.startswith("cuda") and torch.cuda.get_device_capability(self.device)[0] >= 8
        )
        if wanted == "tf32" and not is_ampere:
            raise InputError(
                f"train.precision tf32 would have no effect on {self.device}: it needs an NVIDIA "
                "GPU from Ampere on"
            )
        if wanted != "auto":
            return wanted
        # Emulated bf16 is several times slower than fp32.
        is_native = is_ampere or (
            self.device == "cpu" and "avx512_bf16" in _cpu_info().get("flags", "")
        )
        return "bf16" if is_native else "fp32"

    @property
    def processor(self) -> str:
        if self.device.startswith("cuda"):
            return torch.cuda.get_device_name(self.device)
        return _cpu_info().get("model name") or platform.machine()


def check_threads(threads: int | None) -> None:
    if threads is not None and threads < 1:
        raise InputError(f"threads is at least 1, not {threads}")


def is_available(device: str) -> bool:
    kind, _, index = device.partition(":")
    if kind == "cuda":
        return int(index or 0) < torch.cuda.device_count()
    return kind == "cpu" or torch.backends.mps.is_available()


def core_count() -> int:
    """Count the cores that this process may use: a cluster's or a container's share of the
    machine."""
    return joblib.cpu_count()


def allowed_workers(wanted: int) -> int:
    """Return how many of the `wanted` processes one pool may have on this system."""
    return min(wanted, MAX_WORKERS_ON_WINDOWS) if sys.platform == "win32" else wanted


def _cpu_info() -> dict[str, str]:
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
