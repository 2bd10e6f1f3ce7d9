"""The points of a run's validation curves."""

import pandas as pd
import torch

from icl_lab.core.metrics import LOSS
from icl_lab.core.task import Task
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate


@torch.no_grad()
def validation_losses(network: Network, task: Task, contexts: int) -> list[float]:
    """Return the training loss of each prompt that is not trained on."""
    network.eval()
    batches = (prompts.to(network.device) for prompts in task.validation_batches(contexts))
    return [loss for prompts in batches for loss in network.losses(prompts).tolist()]


@torch.no_grad()
def validate(network: Network, task: Task, contexts: int) -> pd.DataFrame:
    """The training loss on prompts that are not trained on, and then the task's own scores."""
    losses = validation_losses(network, task, contexts)
    points = [("training prompts", LOSS.name, intervals.mean(losses, LOSS.bounds))]
    points += task.validation_points(ModelPredictor(network), contexts)
    rows = [(on, metric, *estimate) for on, metric, estimate in points]
    return pd.DataFrame(rows, columns=["on", "metric", *Estimate._fields])
