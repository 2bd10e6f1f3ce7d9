"""The points of a run's validation curves."""

import pandas as pd
import torch

from icl_lab.data.functions import FunctionData
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.data.trials import BATCH, Trial
from icl_lab.models.decoder import Decoder
from icl_lab.models.predictor import ModelPredictor
from icl_lab.statistics import intervals
from icl_lab.statistics.metrics import score_contexts

QUERIES = 50


@torch.no_grad()
def validate(network: Decoder, data: FunctionData, contexts: int) -> pd.DataFrame:
    """The training loss on fresh prompts, and accuracy on clean contexts of each family."""
    device = next(network.parameters()).device
    losses: list[float] = []
    for step, start in enumerate(range(0, contexts, BATCH)):
        prompts = data.sample(min(BATCH, contexts - start), Stream(SHARED_SEED, "validation", step))
        losses += network.losses(prompts.to(device)).tolist()
    rows = [("training prompts", "loss", *intervals.mean(losses, intervals.POSITIVE))]

    trial = Trial("validation", data, contexts, QUERIES)
    for family in data.families:
        scores = score_contexts(ModelPredictor(network), trial.pure(family))
        rows.append((family, "accuracy", *intervals.mean(scores["accuracy"], intervals.UNIT)))
    return pd.DataFrame(rows, columns=["on", "metric", *intervals.Estimate._fields])
