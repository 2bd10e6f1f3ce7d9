"""The points of a run's validation curves."""

from collections.abc import Iterator
from functools import lru_cache, partial

import pandas as pd
import torch

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.functions import FunctionData
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.data.regression.shifts import Shift
from icl_lab.data.trials import Trial
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.baselines import Baseline
from icl_lab.references.enumeration import Enumeration
from icl_lab.references.regression.baselines import ZERO, Regressor
from icl_lab.runs.config import Data
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate
from icl_lab.statistics.metrics import by_context, exact_matches, regression_scores, score_contexts

QUERIES = 50
NULLS = ("majority", ZERO)  # as metrics, their scores on the same prompts
TRAINING_TASKS = "training tasks"

Point = tuple[str, str, Estimate]  # on what, the metric, its value


@torch.no_grad()
def validate(network: Network, data: Data, contexts: int) -> pd.DataFrame:
    """The training loss on prompts that are not trained on, and accuracy."""
    network.eval()
    losses: list[float] = []
    for prompts in data.validation_batches(contexts):
        losses += network.losses(prompts.to(network.device)).tolist()
    points = [("training prompts", "loss", intervals.mean(losses, intervals.POSITIVE))]
    if isinstance(data, FunctionData):
        points += _on_families(ModelPredictor(network), data, contexts)
    elif isinstance(data, RegressionData):
        points += _on_values(ModelPredictor(network), data, contexts)
    else:
        points += _on_tasks(ModelPredictor(network), data, contexts)
    rows = [(on, metric, *estimate) for on, metric, estimate in points]
    return pd.DataFrame(rows, columns=["on", "metric", *Estimate._fields])


def _on_families(predictor: ModelPredictor, data: FunctionData, contexts: int) -> Iterator[Point]:
    trial = Trial("validation", data, contexts, QUERIES)
    for family in data.families:
        scores = score_contexts(predictor, trial.pure(family))
        yield family, "accuracy", intervals.mean(scores["accuracy"], intervals.UNIT)
        scores = score_contexts(Baseline("majority"), trial.pure(family))
        yield family, "majority", intervals.mean(scores["accuracy"], intervals.UNIT)


def _on_values(predictor: ModelPredictor, data: RegressionData, contexts: int) -> Iterator[Point]:
    for family in data.families:
        sizes = data.context_points, contexts, QUERIES // 5
        score = partial(regression_scores, family, data.mean_square(family))
        batches = partial(Shift("none").prompts, "validation", data, family, *sizes)
        scores = by_context(predictor, batches(), score)
        if "error" in scores:
            scores[ZERO] = by_context(Regressor(ZERO), batches(), score)["error"]
        for metric in scores.columns.drop("context"):
            yield family, metric, intervals.mean(scores[metric], intervals.bounds_of(metric))


def _on_tasks(predictor: ModelPredictor, data: ArithmeticData, contexts: int) -> Iterator[Point]:
    scores = exact_matches(predictor, data.validation_batches(contexts))
    yield TRAINING_TASKS, "accuracy", intervals.share(scores["correct"])
    yield TRAINING_TASKS, "ceiling", _ceiling(data, contexts)
    if data.test:
        scores = exact_matches(predictor, data.test_batches("test", data.test, contexts))
        # Named by its tasks, since they may change while the run stays the same.
        yield f"test: {data.test.summary}", "accuracy", intervals.share(scores["correct"])


@lru_cache(maxsize=1)
def _ceiling(data: ArithmeticData, contexts: int) -> Estimate:
    scores = exact_matches(Enumeration(data, data), data.validation_batches(contexts))
    return intervals.share(scores["correct"])
