"""Faster ways to compute parts of a block, for training narrow models on a CPU.

Each gives the values and gradients of the plain code that calls it, up to rounding. They skip the
sites and have no second derivatives, so only the trainer switches them on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

_are_on = ContextVar("fast_paths", default=False)


@contextmanager
def switched_on() -> Iterator[None]:
    token = _are_on.set(True)
    try:
        yield
    finally:
        _are_on.reset(token)


def apply_to(h: Tensor) -> bool:
    """Return whether a block should take the fast paths for its input `h`."""
    if not h.is_cpu or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling():
        return False
    return _are_on.get()
