"""The Bayes predictor of regression whose function changes once, at an unknown place."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.suites import ReferencePredictor
from icl_lab.tasks.regression.bayes import PosteriorMean
from icl_lab.tasks.regression.data import RegressionData


@dataclass(frozen=True)
class ChangePoint(ReferencePredictor):
    """Averages the posterior mean after each possible switch. A switch weighs as much as the
    evidence of the examples before it, times that of the examples after it."""

    data: RegressionData

    @property
    def _of_one_function(self) -> PosteriorMean:
        return PosteriorMean(self.data.with_one_function())

    @property
    def exists(self) -> bool:
        """A sampler's estimates of the evidence are too rough, and too slow, to compare places."""
        return self._of_one_function.exists and not self._of_one_function.is_sampled

    @property
    def is_costly(self) -> bool:
        return self._of_one_function.is_costly

    def cost(self, points: int) -> float:
        return 2 * points * self._of_one_function.cost(points)

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        infer, places = self._of_one_function.infer, self.data.switch_places
        passed = [place for place in places if place <= x.shape[1]]
        log_weights, means = [], []
        for place in passed:
            before, _ = infer(x[:, :place], y[:, :place], queries[:, :1])
            after, answers = infer(x[:, place:], y[:, place:], queries)
            log_weights.append(before + after)
            means.append(answers.predictions)
        if still_to_come := len(places) - len(passed):
            whole, answers = infer(x, y, queries)
            log_weights.append(whole + math.log(still_to_come))
            means.append(answers.predictions)
        weights = torch.stack(log_weights).softmax(0)  # [places, batch]
        return Answers((weights[..., None] * torch.stack(means)).sum(0))
