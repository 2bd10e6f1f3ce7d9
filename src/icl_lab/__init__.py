"""A laboratory for controlled experiments on in-context learning.

The names here and the `icl` command are public; the modules under this package are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from icl_lab.errors import InputError, WorkError
from icl_lab.version import __version__

if TYPE_CHECKING:
    from icl_lab.api import (
        Answers,
        Metric,
        Predictor,
        Prompts,
        Results,
        Site,
        analysis,
        family,
        inputs,
        load,
        loss,
        mixer,
        model,
        optimizer,
        predictor,
        run,
        sample,
        task,
        train,
    )

__all__ = [
    "Answers",
    "InputError",
    "Metric",
    "Predictor",
    "Prompts",
    "Results",
    "Site",
    "WorkError",
    "__version__",
    "analysis",
    "family",
    "inputs",
    "load",
    "loss",
    "mixer",
    "model",
    "optimizer",
    "predictor",
    "run",
    "sample",
    "task",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `icl --help` never loads torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("icl_lab.api"), name)


def __dir__() -> list[str]:
    return __all__
