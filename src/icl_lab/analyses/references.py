"""A reference as a study names it, and the predictor that this name means for a run."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from torch import nn

from icl_lab.core.prompts import Predictor
from icl_lab.core.streams import Stream
from icl_lab.core.suites import CEILING, IDEAL, ReferencePredictor
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.template import Template
from icl_lab.references.external import external_predictor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.task_kinds import default_tasks

# A probe's controls: the run's first weights, those with no zeros left, and no network at all.
UNTRAINED, RANDOM_WEIGHTS, RAW_PROMPT = CONTROLS = "untrained", "random_weights", "raw_prompt"
OUTSIDE = "outside"  # the kind of every external predictor
VERSION = 1  # raise it with any change to a reference's answers


@cache
def reference_names() -> tuple[str, ...]:
    """Return the names of the built-in references."""
    of_tasks = (name for task in default_tasks() for name in task.references())
    return tuple(dict.fromkeys([CEILING, *of_tasks, *CONTROLS]))


@dataclass(frozen=True)
class Reference:
    written: str
    other_noise: float | None = None  # an assumed noise rate, to compare with the usual one
    is_external: bool = False
    device: str = "cpu"  # for one that `is_network`
    template: Template | None = field(default=None, compare=False)  # of a language model
    answers: Path | None = None  # the folder of a served model's

    @property
    def kind(self) -> str:
        return OUTSIDE if self.is_external else self.written.partition("=")[0]

    @property
    def name(self) -> str:
        return self.written + (f" at {self.other_noise:g}" if self.other_noise else "")

    @property
    def is_network(self) -> bool:
        """It is the run's own network, and so computes where that does."""
        return self.kind in (UNTRAINED, RANDOM_WEIGHTS)

    def of_task(self, config: RunConfig) -> ReferencePredictor | None:
        """The predictor, if it is one of the task's own."""
        if self.other_noise:
            return config.data.ideal_assuming(self.other_noise)
        return None if self.is_external else config.data.reference(self.written)

    def exists_for(self, config: RunConfig) -> bool:
        """For any but the ceiling, which is each suite's own."""
        if self.kind in (OUTSIDE, *CONTROLS):
            return True
        if self.kind == IDEAL and config.pool_is_lost:
            return False
        predictor = self.of_task(config)
        return predictor is not None and predictor.exists

    def knowledge(self, config: RunConfig) -> Any:
        """All that it is told of a run. Runs that agree in this share its scores."""
        if self.is_network:
            return config.id
        return config.data.known_to(self.kind)

    def build(self, config: RunConfig) -> Predictor:
        if self.kind == OUTSIDE:
            return external_predictor(self.written, config.data, "cpu", self.template, self.answers)
        if self.kind == UNTRAINED:
            return ModelPredictor(config.new_network().to(self.device))
        if self.kind == RANDOM_WEIGHTS:
            return ModelPredictor(_with_random_weights(config).to(self.device))
        predictor = self.of_task(config)
        assert predictor, f"{self.name} is no predictor"
        return predictor


def _with_random_weights(config: RunConfig) -> Network:
    """The untrained network, with random weights where it starts at zero. Its states then depend
    on the whole prompt, which an untrained one's do not."""
    network = config.new_network()
    with Stream(config.seed, RANDOM_WEIGHTS).seeding_torch():
        for part in network.modules():
            if isinstance(part, nn.Linear) and not part.weight.any():
                part.reset_parameters()
    return network
