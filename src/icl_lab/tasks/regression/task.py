"""Regression as a task: its suites and its references."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, Self

from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.capabilities import ChoosesValidation, Curve, HasDonorPairs
from icl_lab.core.metrics import ACCURACY, squared_error
from icl_lab.core.prompts import Prompts
from icl_lab.core.suites import (
    IDEAL,
    PASS_MARK_OF_CLASSES,
    PairedSuite,
    ReferencePredictor,
    Suite,
    SuiteSpec,
)
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.points.switches import KnownSwitch
from icl_lab.references.classifiers import MAJORITY
from icl_lab.references.regressors import ZERO, MeanLabel
from icl_lab.tasks.regression.bayes import PosteriorMean, ridge_for
from icl_lab.tasks.regression.boolean import Boolean
from icl_lab.tasks.regression.change_point import ChangePoint
from icl_lab.tasks.regression.data import RegressionData
from icl_lab.tasks.regression.descent import GRADIENT_DESCENT, GradientDescent
from icl_lab.tasks.regression.shifts import NO_SHIFT, Shift


def _right_signs(prompts: Prompts, answers: Answers) -> Tensor:
    """Return each context's share of answers with the right sign. An answer or a logit of 0 earns
    half, and NaN nothing."""
    predictions = answers.predictions.double()
    if answers.logits is not None:
        predictions = predictions * (answers.logits != 0)
    return (((predictions * prompts.targets).sign() + 1) / 2 * ~predictions.isnan()).mean(1)


NO_SCHEDULE = dict.fromkeys(["examples", "dim_ramp", "points_ramp"])
SIGN_ACCURACY = replace(ACCURACY, score=_right_signs)


def _bayes(data: RegressionData) -> ReferencePredictor:
    """Return the Bayes predictor of a distribution, in whichever regime it has."""
    if data.regime != "switching":
        return PosteriorMean(data)
    if data.switch_at:
        return KnownSwitch(PosteriorMean(data.with_one_function()), data.switch_at)
    return ChangePoint(data)


class RegressionTask(RegressionData, HasDonorPairs, ChoosesValidation):
    """Real labels of points, from a new function in each prompt."""

    training = {"precision": "fp32"}  # bf16 has too few digits for an error of 0.001

    kind: Literal["regression"] = "regression"

    @classmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        has_pool = isinstance(trained_on, RegressionTask) and trained_on.pool
        if has_pool and "pool" not in given and {"families", "cap"} & given.keys():
            raise InputError(
                "this run trains on a pool of functions, which other families or another cap would "
                "fill anew. Give `pool: null` for a fresh function in each prompt, or a pool's size"
            )
        return NO_SCHEDULE | super().keys_as_test(given, trained_on)

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        return (self.suite(spec, family) for family in self.tested_families(spec.families))

    def suite(self, spec: SuiteSpec, family: str, shift: Shift = NO_SHIFT) -> Suite:
        task, conditions = self._without_schedule(), {"family": family}
        batches = partial(shift.prompts, spec, self, family)
        tested = shift.distribution(task, family)
        key, check = [task, tested, shift.kind, shift.size], partial(tested.check_family, family)
        suite = partial(Suite, conditions, batches, ceiling=_bayes(tested), key=key, check=check)
        if self.family(family).has_sign_labels:
            return suite((SIGN_ACCURACY,), pass_mark=PASS_MARK_OF_CLASSES)
        return suite((squared_error(cache(partial(self.mean_square, family))),))

    def _without_schedule(self) -> Self:
        """Return this task without the keys that only say how training goes through the
        distribution."""
        return self.model_copy(update=NO_SCHEDULE)

    def validation_curves(self, contexts: int) -> Iterator[Curve]:
        for suite in self.suites(SuiteSpec("validation", contexts, queries=10)):
            is_a_coin = self.null == ZERO and suite.metric == SIGN_ACCURACY  # which needs no score
            yield suite, None if is_a_coin else self.null

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        task = self.with_one_function()
        for family in self.families:
            suite = task.suite(spec, family)
            donors = partial(NO_SHIFT.prompts, spec, task, family, functions="donors")
            yield PairedSuite(suite.conditions, suite.batches, (), partners=donors, key=suite.key)

    def references(self) -> Mapping[str, ReferencePredictor]:
        task = self._without_schedule()
        references: dict[str, ReferencePredictor] = {
            IDEAL: _bayes(task),
            "ridge": ridge_for(task),
            GRADIENT_DESCENT: GradientDescent(task),
        }
        if any(isinstance(self.family(name), Boolean) for name in self.families):
            references[MAJORITY] = MeanLabel()
        return {**references, **super().references()}

    @property
    def null(self) -> str:
        """`majority` for Boolean families, and else `zero`. A conjunction is mostly false, so a
        model can beat a coin without learning anything."""
        are_boolean = all(isinstance(self.family(name), Boolean) for name in self.families)
        return MAJORITY if are_boolean else ZERO

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, self.null, "least_squares", "knn", "averaging"
