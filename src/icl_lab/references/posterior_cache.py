"""Posteriors that several references have in common, kept so that each is sampled once.

The ideal predictor, the selector and the ceiling all need each family's posterior on the same
contexts. The sampler's random numbers are fixed, so a kept posterior is the very one it would give.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from torch import Tensor

from icl_lab.references.sampler import Posterior

MAX_BYTES = 256e6  # about 7,000 contexts of LC and CC. Later ones are sampled each time


@dataclass
class _Kept:
    posteriors: dict[Hashable, Posterior] = field(default_factory=dict)
    bytes: int = 0


_kept: ContextVar[_Kept | None] = ContextVar("kept", default=None)


@contextmanager
def caching_posteriors() -> Iterator[None]:
    """Keep the posteriors that are sampled inside the `with` block. Outside one, nothing is
    kept."""
    token = _kept.set(_Kept())
    try:
        yield
    finally:
        _kept.reset(token)


def cached_posterior(
    about: Hashable, x: Tensor, y: Tensor, sample: Callable[[], Posterior]
) -> Posterior:
    """Return the cached posterior of these contexts, or else call `sample`. `about` is all else
    that decides the posterior. The caller must not change the result."""
    if (kept := _kept.get()) is None:
        return sample()
    key = about, x.shape, hashlib.sha256(x.numpy().tobytes() + y.numpy().tobytes()).digest()
    if key in kept.posteriors:
        return kept.posteriors[key]
    posterior = sample()
    if kept.bytes < MAX_BYTES:
        kept.posteriors[key] = posterior
        kept.bytes += sum(block.nbytes for block in posterior.particles)
    return posterior
