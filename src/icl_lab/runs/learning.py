"""Whether a model has learned its training tasks: it must beat the best guess, context by context.

Scores are compared as errors, so that less is always better, and 0 is perfect.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Predictor, ask
from icl_lab.core.spaces import Integers
from icl_lab.core.suites import Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.models.network import Network, TargetLoss
from icl_lab.plugins.registry import PluginName
from icl_lab.runs.guesses import guesses_for
from icl_lab.runs.validation import validation_losses
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Array

CONTEXTS, QUERIES = 200, 10
MAX_CEILING_COST = 1e8  # of one context
MIN_GAIN = 0.1  # of a user's loss, as a share of its size

Values = TypeVar("Values", Array, float)


def shortfall_of(model: Predictor, task: Task) -> str:
    """Test `model` on new prompts of its training distribution. Return a sentence with the numbers
    by which it has not learned them, or "" if it has."""
    queries = 1 if isinstance(task.y_space, Integers) else QUERIES  # a number is slow to write out
    for threshold in thresholds_for(task, SuiteSpec("learning", CONTEXTS, queries)):
        if shortfall := threshold.shortfall(_errors(threshold.suite, [model])[0]):
            return shortfall
    return ""


def has_learned_by_its_loss(network: Network, task: Task, loss: TargetLoss) -> bool:
    """Return whether a model that falls short on its task's metric has learned all the same.

    A user's loss may aim at a quantile or a margin, which rightly has a poor squared error or log
    loss. Such a model has learned if, by that loss, its outputs fit their own targets clearly
    better than other prompts' targets. An accuracy is fair to any loss, and has the last word.
    """
    if all(suite.metric.higher_is_better for suite in task.suites(SuiteSpec("learning", 0, 1))):
        return False

    def of_other_prompts(outputs: Tensor, targets: Tensor) -> Tensor:
        return loss(outputs.roll(len(outputs) // 2, 0), targets)

    own, mismatched = (
        np.array(validation_losses(network, task, CONTEXTS, one))
        for one in (loss, of_other_prompts)
    )
    gain = (mismatched - own).mean()
    return _beats(own, mismatched) and bool(gain >= MIN_GAIN * np.abs(mismatched).mean())


@dataclass(frozen=True)
class LearningThreshold:
    """What a model must beat on one suite."""

    task: Task
    suite: Suite
    twin: Suite  # other prompts of the same distribution, which guesses are fitted to

    def shortfall(self, errors: Array | float) -> str:
        """Return a sentence with the numbers by which a model falls short, or "" if it does not.
        `errors` are its error on each context, or their mean."""
        # A model that passes against a perfect ceiling needs no real one, which takes longer.
        return self._against(errors, 0.0) and self._against(errors, self._ceiling_errors)

    def _against(self, errors: Array | float, ceiling: Array | float) -> str:
        # A guess that even the ceiling cannot beat solves the task, as where one value is shown.
        beatable = {
            name: values for name, values in self._guess_errors.items() if _beats(ceiling, values)
        }
        if not beatable:
            return ""
        name, guess = min(beatable.items(), key=lambda pair: pair[1].mean())
        gain, room = (guess - errors).mean(), (guess - ceiling).mean()
        if _beats(errors, guess) and gain >= self.suite.pass_mark * room:
            return ""
        metric = self.suite.metric
        ours, theirs, best = (
            metric.scale * flipped(metric, float(np.mean(values)))
            for values in (errors, guess, ceiling)
        )
        return (
            f"{metric.label} on {self.suite.name} is {ours:.3g}, against {theirs:.3g} for {name} "
            f"and {best:.3g} at best"
        )

    @cached_property
    def _guess_errors(self) -> dict[str, Array]:
        guesses = guesses_for(self.task, self.twin)
        return dict(zip(guesses, _errors(self.suite, guesses.values()), strict=True))

    @cached_property
    def _ceiling_errors(self) -> Array | float:
        """The ceiling's errors, or 0 where there is none, or a built-in one would take long."""
        task, ceiling = self.task, self.suite.ceiling
        if not ceiling or not self.suite.has_ceiling:
            return 0.0
        is_slow = ceiling.is_costly or ceiling.cost(task.context_points) > MAX_CEILING_COST
        if is_slow and not isinstance(task.kind, PluginName):
            return 0.0
        return _errors(self.suite, [ceiling])[0]


def thresholds_for(task: Task, spec: SuiteSpec) -> list[LearningThreshold]:
    """Return what a model must beat on each suite of its training distribution."""
    twins = task.suites(replace(spec, name="guesses", contexts=CONTEXTS))
    pairs = zip(task.suites(spec), twins, strict=True)
    return [LearningThreshold(task, suite, twin) for suite, twin in pairs if not suite.is_shifted]


def _errors(suite: Suite, predictors: Collection[Predictor]) -> Array:
    """Return each predictor's error on each context by the suite's main metric, as
    [predictors, contexts]."""
    score = suite.metric.score
    assert score
    by_batch = [
        torch.stack([score(prompts, ask(predictor, prompts)).double() for predictor in predictors])
        for prompts in suite.batches()
    ]
    return flipped(suite.metric, torch.cat(by_batch, 1).numpy())


def flipped(metric: Metric, values: Values) -> Values:
    """Turn scores into errors, or errors into scores."""
    return 1 - values if metric.higher_is_better else values


def _beats(errors: Array | float, guess: Array) -> bool:
    """Return whether the whole interval of the paired difference is in favour of `errors`. A mean
    alone has no such interval, and need only be less."""
    if isinstance(errors, float):
        return bool(errors < guess.mean())
    return intervals.mean(guess - errors).ci_low > 0
