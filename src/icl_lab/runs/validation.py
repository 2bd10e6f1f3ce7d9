"""The points of a run's validation curves."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import torch

from icl_lab.core.capabilities import ChoosesValidation, Curve
from icl_lab.core.metrics import LOSS, Metric
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import CEILING, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.network import Network, TargetLoss
from icl_lab.models.predictor import ModelPredictor
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import UNBOUNDED, Estimate
from icl_lab.training.settings import TrainSettings

QUERIES = 50  # in each validation context


@torch.no_grad()
def validation_losses(
    network: Network, task: Task, contexts: int, loss: TargetLoss | None = None
) -> list[float]:
    """Return the training loss of each prompt that is not trained on."""
    network.eval()
    batches = (prompts.to(network.device) for prompts in task.validation_batches(contexts))
    return [value for prompts in batches for value in network.losses(prompts, loss).tolist()]


class Validation:
    """Scores a network on prompts that it does not train on, as often as it is asked."""

    def __init__(self, task: Task, settings: TrainSettings) -> None:
        self.task, self.settings = task, settings
        self._of_references: dict[str, Estimate] = {}  # by suite. They never change

    @torch.no_grad()
    def score(self, network: Network) -> pd.DataFrame:
        """Return a row for the training loss, and for each curve. A reference's row has the
        reference's name in the column `metric`."""
        settings, contexts = self.settings, self.settings.validation_contexts
        losses = validation_losses(network, self.task, contexts, settings.plugin_loss())
        loss = intervals.mean(losses, loss_metric(settings).bounds)
        rows, model = [("training prompts", LOSS.name, *loss)], ModelPredictor(network)
        for suite, reference in validation_curves(self.task, contexts):
            scores = suite.score(model)
            for metric in _recorded_metrics(suite, settings):
                mean = intervals.mean(scores[metric.name], metric.bounds)
                rows.append((suite.name, metric.name, *mean))
            if reference:
                rows.append((suite.name, reference, *self._reference_score(suite, reference)))
        return pd.DataFrame(rows, columns=["on", "metric", *Estimate._fields])

    def meets_goal(self, rows: pd.DataFrame) -> bool:
        """Return whether the `rows` of `score` meet `train.stop_at`. A curve on held-out tasks is a
        test, and has no say."""
        if not (goal := self.settings.stop_at):
            return False
        tests = [suite.name for suite, _ in validation_curves(self.task, 0) if suite.is_shifted]
        return goal.is_met_by(rows[~rows["on"].isin(tests)])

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


def validation_metrics(task: Task, settings: TrainSettings) -> dict[str, Metric]:
    """Return the metrics of a run's validation curves by their names in metrics.csv: the loss, and
    then the main metric of its task."""
    suites = (suite for suite, _ in validation_curves(task, 0))
    scores = {
        metric.name: metric for suite in suites for metric in _recorded_metrics(suite, settings)
    }
    return {LOSS.name: loss_metric(settings), **scores}


def loss_metric(settings: TrainSettings) -> Metric:
    """Return the metric of a run's loss. Runs whose losses can be compared have equal ones."""
    if not settings.has_plugin_loss:
        return LOSS
    options = (f"{key} {value}" for key, value in settings.loss_options.items())
    name = ", ".join([f"{LOSS.name}: {settings.loss}", *options])
    return replace(LOSS, name=name, bounds=UNBOUNDED)


def check_goal(task: Task, settings: TrainSettings) -> None:
    """Refuse a goal on a metric that the task lacks, or at a level that the metric cannot have."""
    if not (goal := settings.stop_at):
        return
    suites = (suite for suite, _ in validation_curves(task, 0) if not suite.is_shifted)
    metrics = {metric.name: metric for suite in suites for metric in suite.metrics if metric.score}
    metrics[LOSS.name] = loss_metric(settings)
    if goal.metric not in metrics:
        raise InputError(
            f"{task.kind} has no metric {goal.metric!r}; choose from {', '.join(metrics)}"
        )
    low, high = metrics[goal.metric].bounds
    if not low <= goal.level <= high:
        raise InputError(f"{goal.metric} is from {low:g} to {high:g}, and never {goal.level:g}")


def _recorded_metrics(suite: Suite, settings: TrainSettings) -> list[Metric]:
    """Return the suite's main metric, and the one that the run's goal is on."""
    of_goal = settings.stop_at and settings.stop_at.metric
    return [metric for metric in suite.metrics if metric.name in (suite.metric.name, of_goal)]


def _mean_score(suite: Suite, predictor: Predictor) -> Estimate:
    return intervals.mean(suite.score(predictor)[suite.metric.name], suite.metric.bounds)
