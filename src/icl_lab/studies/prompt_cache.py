"""Test prompts that a model and its references have in common, kept so that each is drawn once."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial

from icl_lab.core.prompts import Prompts
from icl_lab.core.suites import Suite

MAX_BYTES = 64e6  # later suites are drawn each time


@dataclass
class _Kept:
    batches: dict[Hashable, list[Prompts]] = field(default_factory=dict)
    bytes: int = 0


_kept: ContextVar[_Kept | None] = ContextVar("kept", default=None)


@contextmanager
def caching_prompts() -> Iterator[None]:
    """Keep the prompts that are scored inside the `with` block. Outside one, nothing is kept."""
    token = _kept.set(_Kept())
    try:
        yield
    finally:
        _kept.reset(token)


def with_cached_prompts(suite: Suite, key: Hashable) -> Suite:
    """Return `suite` with its batches cached under `key`, which is all that decides them."""
    kept = _kept.get()
    return replace(suite, batches=partial(_batches, suite, key, kept)) if kept else suite


def _batches(suite: Suite, key: Hashable, kept: _Kept) -> Iterator[Prompts]:
    # Callers get copies, since a predictor may write into its arguments.
    if key in kept.batches:
        yield from map(Prompts.clone, kept.batches[key])
        return
    batches, size = [], 0
    for prompts in suite.batches():
        size += sum(part.nbytes for part in prompts.tensors().values())
        if kept.bytes + size <= MAX_BYTES:
            batches.append(prompts.clone())
        yield prompts
    if kept.bytes + size <= MAX_BYTES:
        kept.batches[key], kept.bytes = batches, kept.bytes + size
