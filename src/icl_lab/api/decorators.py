"""Making a user's function or class a plug-in, under its own name."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
from torch.distributions import Distribution

from icl_lab.analyses.accuracy import MIX, TIE
from icl_lab.analyses.kinds import KINDS
from icl_lab.analyses.references import NAMES
from icl_lab.config.settings import kinds_of
from icl_lab.data import families as classes
from icl_lab.data.regression import families as regression
from icl_lab.errors import InputError
from icl_lab.plugins.registry import ANALYSIS, FAMILY, MODEL, PREDICTOR, Plugin, register
from icl_lab.runs.config import MODELS

Own = TypeVar("Own", bound=Callable[..., Any])


def family(
    *,
    prior: Callable[[int], Distribution] | None = None,
    draw: Callable[[np.random.Generator, int], Any] | None = None,
) -> Callable[[Own], Own]:
    """Make `function(parameters, x)` a family. It gives a number for each row of x [points, dim]:
    the label in regression, and for classes a margin whose sign is the label.

    Give one of these. `prior(dim)` is a torch distribution of independent numbers, which brings
    a Bayes reference. `draw(generator, dim)` is one function's parameters, from anything.
    """
    if (prior is None) == (draw is None):
        raise InputError("a family takes either prior or draw")
    taken = [
        name for kind in (classes, regression) for pair in kind.LONG_NAMES.items() for name in pair
    ]
    return lambda function: _registered(FAMILY, function, taken, prior=prior, draw=draw)


def model(cls: Own) -> Own:
    """Make a torch module a `model.kind`. It is built as `cls(dim, **options)`.

    `forward(xs, ys)` takes [batch, points, dim] and [batch, points], and gives [batch, points]:
    each point's logit, or in regression its label, from the labels before it alone.
    """
    return _registered(MODEL, cls, kinds_of([one for some in MODELS.values() for one in some]))


def predictor(function: Own) -> Own:
    """Make `function(x, y, queries)` a predictor. It takes one context, and gives a number for each
    query: the answer or, for classes, the chance of label 1."""
    return _registered(PREDICTOR, function, [*NAMES, MIX, TIE])


def analysis(function: Own) -> Own:
    """Make `function(predictor, prompts, **options)` a kind of analysis. It gives a dict of scores,
    each with a number for each context in `prompts`."""
    return _registered(ANALYSIS, function, KINDS)


def _registered(role: str, function: Own, taken: Iterable[str], **more: Any) -> Own:
    name = getattr(function, "__name__", "")
    if not re.fullmatch(r"\w+", name):
        raise InputError(f"a {role} goes by its own name, so it must be a def or a class")
    if name.casefold() in map(str.casefold, taken):
        raise InputError(f"the {role} {name} is built in: rename yours")
    register(Plugin(role, name, function, **more))
    return function
