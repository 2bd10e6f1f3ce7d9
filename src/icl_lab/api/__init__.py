"""What `import icl_lab` offers, and what the commands call."""

from icl_lab.api.decorators import (
    analysis,
    family,
    inputs,
    loss,
    mixer,
    model,
    optimizer,
    predictor,
    task,
)
from icl_lab.api.results import Results
from icl_lab.api.work import load, run, sample, train
from icl_lab.core.answers import Answers
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Points as Prompts
from icl_lab.models.sites import Site
from icl_lab.runs.public_predictor import LoadedPredictor as Predictor

__all__ = [
    "Answers",
    "Metric",
    "Predictor",
    "Prompts",
    "Results",
    "Site",
    "analysis",
    "family",
    "inputs",
    "load",
    "loss",
    "mixer",
    "model",
    "optimizer",
    "predictor",
    "run",
    "sample",
    "task",
    "train",
]
