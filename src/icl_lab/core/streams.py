"""Independent random streams, each a function of (seed, stream, step) and nothing else."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

# Validation and test prompts ignore a run's seed, so that all predictors see the same ones.
SHARED_SEED = 0


class Stream:
    """Draws tensors on the CPU.

    NumPy does the drawing because torch's CPU generator keeps only 32 bits of its seed: over a
    long run, some training batch would share its seed with a test batch.
    """

    def __init__(self, seed: int, name: str, step: int = 0) -> None:
        key = hashlib.sha256(f"{seed}/{step}/{name}".encode()).digest()
        self.generator = np.random.default_rng(np.random.SeedSequence(int.from_bytes(key)))

    @contextmanager
    def seeding_torch(self, device: torch.device | None = None) -> Iterator[None]:
        """Seed torch's generators from this stream inside the `with` block, and restore them after
        it. That is for draws that only torch can make: initial weights, and dropout on `device`."""
        seed = int(self.integers(2**32, 1))
        others = [device] if device and device.type != "cpu" else []
        with torch.random.fork_rng(others, device_type=others[0].type if others else "cuda"):
            if others:
                torch.manual_seed(seed)
            else:
                torch.default_generator.manual_seed(seed)
            yield

    def normal(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.generator.standard_normal(shape, dtype=np.float32))

    def uniform(self, *shape: int) -> Tensor:
        return torch.from_numpy(self.generator.random(shape, dtype=np.float32))

    def integers(self, high: int, *shape: int) -> Tensor:
        return torch.from_numpy(self.generator.integers(high, size=shape))

    def between(self, low: Tensor, high: Tensor) -> Tensor:
        """Draw whole numbers uniformly from `low` up to, but not including, `high`."""
        return torch.from_numpy(self.generator.integers(low.numpy(), high.numpy()))

    def permutation(self, count: int) -> Tensor:
        return torch.from_numpy(self.generator.permutation(count))

    def dirichlet(self, concentration: Tensor, count: int) -> Tensor:
        return torch.from_numpy(self.generator.dirichlet(concentration.numpy(), count)).float()

    def categorical(self, shares: Tensor, draws: int) -> Tensor:
        """Draw indices [rows, draws], each row by its own probabilities `shares`
        [rows, choices]."""
        edges = shares.cumsum(-1)[:, None, :-1]
        return (self.uniform(len(shares), draws, 1) >= edges).sum(-1)


class DeviceStream(Stream):
    """Draws the floats of a training batch on `device`, with that device's own generator."""

    def __init__(self, seed: int, name: str, step: int, device: torch.device) -> None:
        super().__init__(seed, name, step)
        self.device = device
        self.on_device = torch.Generator(device).manual_seed(int(self.integers(2**63, 1)))

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.on_device, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.on_device, device=self.device)

    def categorical(self, shares: Tensor, draws: int) -> Tensor:
        is_cuda = self.device.type == "cuda"
        return super().categorical(shares.float().to(self.device, non_blocking=is_cuda), draws)
