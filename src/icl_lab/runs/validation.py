"""The points of a run's validation curves."""

from collections.abc import Iterator

import pandas as pd
import torch

from icl_lab.core.capabilities import ChoosesValidation, Curve
from icl_lab.core.metrics import LOSS, Metric
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import CEILING, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate

QUERIES = 50  # in each validation context


@torch.no_grad()
def validation_losses(network: Network, task: Task, contexts: int) -> list[float]:
    """Return the training loss of each prompt that is not trained on."""
    network.eval()
    batches = (prompts.to(network.device) for prompts in task.validation_batches(contexts))
    return [loss for prompts in batches for loss in network.losses(prompts).tolist()]


class Validation:
    """Scores a network on prompts that it does not train on, as often as it is asked."""

    def __init__(self, task: Task, contexts: int) -> None:
        self.task, self.contexts = task, contexts
        self._of_references: dict[str, Estimate] = {}  # by suite. They never change

    @torch.no_grad()
    def score(self, network: Network) -> pd.DataFrame:
        """Return a row for the training loss, and for each curve. A reference's row has the
        reference's name in the column `metric`."""
        losses = validation_losses(network, self.task, self.contexts)
        rows = [("training prompts", LOSS.name, *intervals.mean(losses, LOSS.bounds))]
        model = ModelPredictor(network)
        for suite, reference in validation_curves(self.task, self.contexts):
            rows.append((suite.name, suite.metric.name, *_mean_score(suite, model)))
            if reference:
                rows.append((suite.name, reference, *self._reference_score(suite, reference)))
        return pd.DataFrame(rows, columns=["on", "metric", *Estimate._fields])

    def _reference_score(self, suite: Suite, name: str) -> Estimate:
        if suite.name not in self._of_references:
            predictor = suite.ceiling if name == CEILING else self.task.references()[name]
            assert predictor
            self._of_references[suite.name] = _mean_score(suite, predictor)
        return self._of_references[suite.name]


def validation_curves(task: Task, contexts: int) -> Iterator[Curve]:
    """Return the suites that are scored during training, each with a reference to score too."""
    if isinstance(task, ChoosesValidation):
        return task.validation_curves(contexts)
    return ((suite, task.null) for suite in task.suites(SuiteSpec("validation", contexts, QUERIES)))


def validation_metrics(task: Task) -> list[Metric]:
    """Return the metric of each validation curve but the loss."""
    return [suite.metric for suite, _ in validation_curves(task, 0)]


def _mean_score(suite: Suite, predictor: Predictor) -> Estimate:
    return intervals.mean(suite.score(predictor)[suite.metric.name], suite.metric.bounds)
