"""What `import icl_lab` offers, and what the commands call."""

from icl_lab.api.decorators import analysis, family, model, predictor
from icl_lab.api.results import Results
from icl_lab.api.work import load, run, sample, train
from icl_lab.data.prompts import Answers, Prompts
from icl_lab.models.sites import Site
from icl_lab.runs.handle import Predictor

__all__ = [
    "Answers",
    "Predictor",
    "Prompts",
    "Results",
    "Site",
    "analysis",
    "family",
    "load",
    "model",
    "predictor",
    "run",
    "sample",
    "train",
]
