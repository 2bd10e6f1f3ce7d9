"""The predictors that an analysis tests beside a run, and what each knows of that run."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.families import has_prior
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.data.streams import Stream
from icl_lab.data.tasks import TaskSet
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.baselines import BASELINES, Baseline
from icl_lab.references.bayes import ASSUMED_NOISE, Bayes, Selector, check_size
from icl_lab.references.enumeration import Blind, Enumeration, TaskSelector
from icl_lab.references.hypothesis import hypotheses_of
from icl_lab.references.outside import outside_predictor
from icl_lab.references.regression.baselines import REGRESSORS, Regressor
from icl_lab.references.regression.bayes import PosteriorMean, has_bayes, ridge_for
from icl_lab.runs.config import RunConfig

CEILING, IDEAL, SELECTOR = THE_THREE = "ceiling", "ideal", "selector"
BLIND, UNTRAINED, RAW_PROMPT = "blind", "untrained", "raw_prompt"
RANDOM_WEIGHTS = "random_weights"
RIDGE, OUTSIDE = "ridge", "outside"
NAMES = (*THE_THREE, *BASELINES, BLIND, UNTRAINED, RANDOM_WEIGHTS, RAW_PROMPT, RIDGE, *REGRESSORS)
VERSION = 1  # raise it with any change to a reference's answers

# Roughly, as a model's operations: for one context point and one unknown, and for one fit.
SAMPLER_COST, BASELINE_COST = 1.6e6, 2e8


class Ceiling:
    """Stands for the Bayes predictor of whatever distribution is being tested. It answers nothing
    itself, so it can never be mistaken for the Bayes predictor of another distribution."""


def on_family(
    predictor: Predictor | Ceiling, data: FunctionData, family: str, flip: float = 0
) -> Predictor:
    """Who answers contexts of one `family`, with labels flipped at the rate `flip`."""
    if not isinstance(predictor, Ceiling):
        return predictor
    return Bayes(FunctionData(families=(family,), dim=data.dim, regime="noisy", noise=flip))


def on_tasks(predictor: Predictor | Ceiling, data: ArithmeticData, tasks: TaskSet) -> Predictor:
    return Enumeration(data, tasks) if isinstance(predictor, Ceiling) else predictor


class RawPrompt:
    """For a probe: in place of a model's state, the prompt's own digits, each one-hot."""

    def __init__(self, data: ArithmeticData) -> None:
        self.places = len(str(max(*map(abs, data.z_range(data)), 10**data.digits))) + 1

    def features(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        numbers = torch.cat([x.flatten(1), y, query.flatten(1)], 1)
        return F.one_hot(numbers[..., None] // 10 ** torch.arange(self.places) % 10, 10).flatten(1)


def with_random_weights(config: RunConfig) -> ModelPredictor:
    """The untrained network, with random weights where it starts at zero. Its states then depend
    on the whole prompt, which an untrained one's do not."""
    network = config.new_network()
    with Stream(config.seed, RANDOM_WEIGHTS).seeding_torch():
        for part in network.modules():
            if isinstance(part, nn.Linear) and not part.weight.any():
                part.reset_parameters()
    return ModelPredictor(network)


@dataclass(frozen=True)
class Reference:
    written: str
    other_noise: float | None = None  # an assumed noise rate, to compare with the usual one

    @property
    def kind(self) -> str:
        kind = self.written.partition("=")[0]
        return kind if kind in NAMES else OUTSIDE

    @property
    def name(self) -> str:
        return self.written + (f" at {self.other_noise:g}" if self.other_noise else "")

    def exists_for(self, config: RunConfig) -> bool:
        """Whether a run's kind of data has it, and its families give what it must know."""
        data, kind = config.data, self.kind
        if isinstance(data, ArithmeticData):
            return kind not in (*BASELINES, *REGRESSORS, RIDGE)
        if isinstance(data, RegressionData):
            is_ideal = kind == IDEAL and has_bayes(data, config.code) and not config.pool_is_lost
            return is_ideal or kind in (*REGRESSORS, RIDGE, OUTSIDE)
        if kind in (IDEAL, SELECTOR):
            return all(has_prior(name, config.code) for name in data.families)
        return self.written in BASELINES or kind in (CEILING, OUTSIDE)

    def knowledge(self, config: RunConfig) -> Any:
        """All that it is told of a run. Runs that agree in this share its scores."""
        data = config.data
        if self.kind in (UNTRAINED, RANDOM_WEIGHTS):
            return config.id
        if isinstance(data, RegressionData):
            return None  # its test is of the run's own distribution already
        if isinstance(data, ArithmeticData) or self.kind == IDEAL:
            return data.identity()
        return data.families if self.kind == SELECTOR else None

    def check(self, config: RunConfig, tested: tuple[str, ...]) -> None:
        data = config.data
        if isinstance(data, FunctionData) and self.kind in THE_THREE:
            alone = data.model_copy(update={"families": tested, "weights": (), "regime": "vanilla"})
            check_size(alone if self.kind == CEILING else data)

    def cost(self, data: FunctionData) -> float:
        """Of one whole context."""
        if self.kind not in THE_THREE:
            return BASELINE_COST * (self.kind != "majority") + 1e6
        unknowns = sum(sum(hypothesis.sizes(data.dim)) for _, hypothesis in hypotheses_of(data))
        share = 1 / len(data.families) if self.kind == CEILING else 1
        return SAMPLER_COST * share * unknowns * (data.points + 30)

    def build(self, config: RunConfig) -> Any:
        """A predictor, or a stand-in that the analyses which offer it know how to ask."""
        data = config.data
        if self.kind == CEILING:
            return Ceiling()
        if self.kind == UNTRAINED:
            return ModelPredictor(config.new_network())
        if self.kind == RANDOM_WEIGHTS:
            return with_random_weights(config)
        if self.kind == OUTSIDE:
            return outside_predictor(self.written, data.kind)
        if isinstance(data, RegressionData):
            bayes = {IDEAL: PosteriorMean(data), RIDGE: ridge_for(data)}
            return bayes.get(self.kind) or Regressor.named(self.written)
        if isinstance(data, ArithmeticData):
            others = {SELECTOR: TaskSelector, BLIND: Blind, RAW_PROMPT: RawPrompt}
            return Enumeration(data, data) if self.kind == IDEAL else others[self.kind](data)
        if self.kind == IDEAL:
            return Bayes(data, self.other_noise or ASSUMED_NOISE)
        return Selector(data.families) if self.kind == SELECTOR else Baseline(self.kind)
