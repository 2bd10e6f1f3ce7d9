"""The points of a run's validation curves, and whether they show that it learned."""

from collections.abc import Iterator
from functools import lru_cache

import pandas as pd
import torch

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.functions import FunctionData
from icl_lab.data.trials import Trial
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.enumeration import Enumeration
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate
from icl_lab.statistics.metrics import exact_matches, score_contexts

QUERIES = 50
TRAINING_TASKS = "training tasks"
# A model has not learned its tasks when its whole interval lies under this share of the ceiling.
LEARNED_SHARE = 0.9

Point = tuple[str, str, Estimate]  # on what, the metric, its value


@torch.no_grad()
def validate(network: Network, data: FunctionData | ArithmeticData, contexts: int) -> pd.DataFrame:
    """The training loss on prompts that are not trained on, and accuracy."""
    network.eval()
    losses: list[float] = []
    for prompts in data.validation_batches(contexts):
        losses += network.losses(prompts.to(network.device)).tolist()
    points = [("training prompts", "loss", intervals.mean(losses, intervals.POSITIVE))]
    if isinstance(data, FunctionData):
        points += _on_families(ModelPredictor(network), data, contexts)
    else:
        points += _on_tasks(ModelPredictor(network), data, contexts)
    rows = [(on, metric, *estimate) for on, metric, estimate in points]
    return pd.DataFrame(rows, columns=["on", "metric", *Estimate._fields])


def _on_families(predictor: ModelPredictor, data: FunctionData, contexts: int) -> Iterator[Point]:
    trial = Trial("validation", data, contexts, QUERIES)
    for family in data.families:
        scores = score_contexts(predictor, trial.pure(family))
        yield family, "accuracy", intervals.mean(scores["accuracy"], intervals.UNIT)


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


def shortfall(points: pd.DataFrame) -> str:
    """From one step's points: how a model fails its own training tasks, or nothing."""
    own = {row.metric: row for row in points.itertuples() if row.on == TRAINING_TASKS}
    if not own or own["accuracy"].ci_high >= LEARNED_SHARE * own["ceiling"].value:
        return ""
    accuracy, ceiling = own["accuracy"].value, own["ceiling"].value
    return f"validation accuracy {accuracy:.1%}, against a ceiling of {ceiling:.1%}"
