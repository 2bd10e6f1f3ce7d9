"""Whether the lab has this process to itself, as a command or a worker does.

A user's script or notebook is the user's own: its settings are left alone, and a study's work is
kept out of it.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# With torch and pandas loaded, the default of 700 spends a tenth of the time on collections.
OBJECTS_BETWEEN_COLLECTIONS = 50_000

_is_command = ContextVar("is_command", default=False)


def collect_garbage_seldom() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the exit would search every module's objects once more


@contextmanager
def as_command() -> Iterator[None]:
    collect_garbage_seldom()
    token = _is_command.set(True)
    try:
        yield
    finally:
        _is_command.reset(token)


def is_command() -> bool:
    return _is_command.get()
