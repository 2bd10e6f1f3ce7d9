"""The decorators that make a user's function or class a plug-in, under its own name."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

import numpy as np
from torch.distributions import Distribution

from icl_lab.analyses.plugin_analysis import TAKEN
from icl_lab.core.metrics import Metric
from icl_lab.core.suites import BAYES_REFERENCES
from icl_lab.errors import InputError
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import (
    ANALYSIS,
    FAMILY,
    INPUTS,
    LOSS,
    MIXER,
    MODEL,
    OPTIMIZER,
    PREDICTOR,
    TASK,
    register,
)
from icl_lab.studies.results import FIXED_COLUMNS

# A plug-in wins over a built-in of its name. These are no predictors' names, but their roles.
NAMES_WITH_A_ROLE = (*BAYES_REFERENCES, "mix", "tie")

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


def family(
    *,
    prior: Callable[[int], Distribution] | None = None,
    draw: Callable[[np.random.Generator, int], Any] | None = None,
) -> Callable[[Decorated], Decorated]:
    """Make `function(parameters, x)` a family. It gives a number for each row of x [points, dim]:
    the label in regression, and for classes a margin whose sign is the label. With over
    two classes it gives a score for each, [points, classes], or else the label itself.

    Give one of these. `prior(dim)` is a torch distribution of independent numbers, which brings
    a Bayes reference. `draw(generator, dim)` is one function's parameters, from anything.
    """
    if (prior is None) == (draw is None):
        raise InputError("a family takes either prior or draw")
    return lambda function: _registered(FAMILY, function, prior=prior, draw=draw)


def model(cls: Decorated) -> Decorated:
    """Make a torch module a `model.kind`. It is built as `cls(dim, **options)`.

    `forward(xs, ys)` takes [batch, points, dim] and [batch, points], and gives [batch, points]:
    each point's logit, or in regression its label, from the labels before it alone. With k over
    two classes it is also given `classes=k`, and gives logits [batch, points, k].

    For a task of tokens it is built as `cls(vocabulary, **options)`. `forward(tokens)` takes
    [batch, tokens], and gives the logits of what follows each, [batch, tokens, vocabulary].
    """
    return _registered(MODEL, cls)


def mixer(cls: Decorated) -> Decorated:
    """Make a torch module a choice of `model.mixer`. It is built as `cls(width, heads)`.

    `forward(h)` takes [batch, tokens, width] and gives the same shape: the heads' outputs side by
    side, each token's from itself and those before it. The block adds the output projection.
    """
    return _registered(MIXER, cls)


def optimizer(function: Decorated) -> Decorated:
    """Make `function(parameters, lr, **options)` a choice of `train.optimizer`. It is handed a list
    of the model's parameters, and gives a `torch.optim.Optimizer`, or a list of them.

    The schedule scales the `lr` of each group of parameters. Its state must be tensors and numbers.
    """
    return _registered(OPTIMIZER, function)


def loss(function: Decorated) -> Decorated:
    """Make `function(outputs, targets, **options)` a choice of `train.loss`. It gives a number for
    each of `targets`, which have one axis.

    `outputs` are the predicted labels in regression, and the logits of label 1 for two classes. For
    more classes, tokens and digits they are logits [targets, classes], and `targets` are indices.
    """
    return _registered(LOSS, function)


def predictor(function: Decorated) -> Decorated:
    """Make `function(x, y, queries)` a predictor. It takes one context, and gives a number for each
    query: the answer or, for two classes, the probability of label 1. With more classes, it gives
    the probability of each."""
    if (name := getattr(function, "__name__", "")).casefold() in NAMES_WITH_A_ROLE:
        raise InputError(f"verdicts and figures give the name {name} a meaning: rename yours")
    return _registered(PREDICTOR, function)


def inputs(function: Decorated) -> Decorated:
    """Make `function(generator, count, dim)` a choice of `data.inputs`. It draws independent
    points, [count, dim], with that NumPy generator."""
    return _registered(INPUTS, function)


def task(cls: Decorated) -> Decorated:
    """Make a class a `data.kind`. It is built as `cls(**options)`.

    `parameters(generator)` draws the numbers that make one function, with a NumPy generator.
    `sample(generator, parameters, points)` gives its x [points, dim] and y [points], and then the
    clean y if y is noisy. Labels are real, unless the attribute `classes` counts them.
    `references()`, if it is there, gives functions as for `predictor`, by name. The one named
    `ceiling` is taken for the Bayes predictor.

    A task of tokens has instead `vocabulary`, their count, and `sequence(generator)`, which draws
    one. Its references take a sequence, and give the probabilities of what follows each token.
    """
    for method in ["sequence"] if hasattr(cls, "sequence") else ["parameters", "sample"]:
        if not callable(getattr(cls, method, None)):
            raise InputError(f"a task is a class with a method `{method}`")
    return _registered(TASK, cls)


@overload
def analysis(function: Decorated) -> Decorated: ...
@overload
def analysis(
    *, by: str | Iterable[str] = (), metrics: Iterable[Metric] = ()
) -> Callable[[Decorated], Decorated]: ...
def analysis(function: Any = None, *, by: Any = (), metrics: Any = ()) -> Any:
    """Make `function(predictor, prompts, **options)` a kind of analysis. It gives a dict of scores,
    each with a number for each context in `prompts`.

    With `by`, such as ["layer", "head"], it yields a dict for each value of those conditions, and
    each dict has them as keys too. `metrics` declare the scores' ranges and units.
    """
    by, metrics = (by,) if isinstance(by, str) else tuple(by), tuple(metrics)
    if taken := set(by) & {*FIXED_COLUMNS, *TAKEN}:
        raise InputError(f"by has {taken.pop()!r}, which is a column of the results already")
    if not all(isinstance(metric, Metric) for metric in metrics):
        raise InputError("metrics takes a list of icl_lab.Metric")

    def decorate(function: Decorated) -> Decorated:
        return _registered(ANALYSIS, function, by=by, metrics=metrics)

    return decorate if function is None else decorate(function)


def _registered(role: str, function: Decorated, **more: Any) -> Decorated:
    name = getattr(function, "__name__", "")
    if not re.fullmatch(r"\w+", name):
        raise InputError(f"a {role} goes by its own name, so it must be a def or a class")
    register(Plugin(role, name, function, **more))
    return function
