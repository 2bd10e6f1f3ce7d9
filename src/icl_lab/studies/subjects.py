"""Whatever takes a test: a trained model, or one of the references that it is read against."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from icl_lab.analyses.base import Steps
from icl_lab.analyses.references import RANDOM_WEIGHTS, RAW_PROMPT, RawPrompt
from icl_lab.core.capabilities import FromDataset
from icl_lab.core.prompts import Predictor
from icl_lab.core.streams import Stream
from icl_lab.core.suites import CEILING, ReferencePredictor, Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.template import Template
from icl_lab.models.wording import TextPredictor
from icl_lab.references.external import OPENAI, PluginPredictor, external_code, external_predictor
from icl_lab.references.server import BASE_URL
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.saved_model import SavedModel
from icl_lab.runs.tested_task import check_fit

# Raise it with any change to the answers of a costly reference. A cheap one's change is noticed.
REFERENCE_VERSION = 1
UNKNOWN_COST = 2e8  # floating-point operations for one context

Answerers = Iterator[tuple[Suite, Predictor, dict[str, Any]]]


class Subject(ABC):
    """A predictor before it is loaded. Making one does no work, and it can be sent to a worker."""

    name: str  # what results.csv calls it

    @property
    @abstractmethod
    def key(self) -> Any:
        """All that decides the subject's answers. Runs whose subjects have one key share their
        scores."""

    @abstractmethod
    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        """Yield each of the `suites` that the subject takes, with the predictor that answers it,
        and with any columns that tell that predictor's scores from the subject's others."""

    @property
    def kind(self) -> str:
        """The name without any setting, as in `lasso` for `lasso=0.1`. It is safe in a path."""
        return self.name.partition("=")[0].partition(" ")[0]

    @property
    def network_config(self) -> RunConfig | None:
        """The run whose network the subject computes with, if any. Only such a subject takes a
        GPU."""
        return None

    @property
    def is_costly(self) -> bool:
        """Whether the subject, as a reference, takes only an analysis's `reference_contexts`."""
        return True

    def cost(self, task: Task, queries: int) -> float:
        """Estimate the floating-point operations of one context of `task`."""
        if config := self.network_config:
            return config.model.cost(task, task.context_points, queries)
        return UNKNOWN_COST

    def check(self, task: Task) -> None:  # noqa: B027
        """Refuse a problem that is too large for the subject, as the study is read."""


def on_every_suite(suites: Sequence[Suite], predictor: Predictor, **columns: Any) -> Answerers:
    """Have one predictor answer all the `suites`."""
    return ((suite, predictor, columns) for suite in suites)


@dataclass(frozen=True)
class TrainedModel(Subject):
    """A run's final weights, or each of some snapshots."""

    name: str
    run: Run
    snapshots: Steps = ()

    @property
    def key(self) -> Any:
        weights = self.run.folder.recorded_status().digest  # empty until the run is done
        return [weights, self.run.config.id, self.snapshots]

    @property
    def kind(self) -> str:
        return "model"

    @property
    def network_config(self) -> RunConfig:
        return self.run.config

    @property
    def is_costly(self) -> bool:
        return self.run.config.model.is_pretrained

    def cost(self, task: Task, queries: int) -> float:
        planned = self.run.config.train.snapshot_steps()
        steps = planned if self.snapshots == "all" else self.snapshots
        return max(1, len(steps)) * super().cost(task, queries)

    def steps(self) -> Sequence[int | None]:
        """Return the steps whose weights are tested. None stands for the final weights."""
        if self.snapshots == "all":
            return self.run.folder.kept_steps()
        return sorted(set(self.snapshots)) or [None]

    def has_weights(self) -> bool:
        """Return whether the weights of all the tested steps are there. A published copy of a study
        has few."""
        return all(map(self.run.folder.has_weights, self.steps()))

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        for step in self.steps():
            columns = {} if step is None else {"step": step}
            yield from on_every_suite(suites, self.run.predictor(step, device), **columns)


@dataclass(frozen=True)
class ModelReference(Subject):
    """A finished model from outside the study. Like any reference, it serves all seeds."""

    name: str
    model: SavedModel

    @property
    def key(self) -> Any:
        return self.model

    @property
    def kind(self) -> str:
        return "saved"

    @property
    def is_costly(self) -> bool:
        return False

    def check(self, task: Task) -> None:
        check_fit(config := self.model.run().config, task)
        if isinstance(task, FromDataset):
            task.check_scale(config.data)

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        return on_every_suite(suites, self.model.predictor(device))


@dataclass(frozen=True)
class TaskReference(Subject):
    """One of a task's own references, such as its ideal learner or a baseline."""

    name: str
    predictor: ReferencePredictor

    @property
    def key(self) -> Any:
        return [self.name, self.predictor.key, REFERENCE_VERSION]

    @property
    def is_costly(self) -> bool:
        return self.predictor.is_costly

    def cost(self, task: Task, queries: int) -> float:
        return self.predictor.cost(task.context_points)

    def check(self, task: Task) -> None:
        self.predictor.check()

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        return on_every_suite(suites, self.predictor)


@dataclass(frozen=True)
class Ceiling(Subject):
    """On each suite, the Bayes predictor of that suite's own distribution."""

    by_suite: tuple[ReferencePredictor | None, ...]  # None where a suite has no ceiling
    name: str = CEILING

    @classmethod
    def of(cls, suites: Sequence[Suite]) -> "Ceiling":
        return cls(tuple(suite.ceiling if suite.has_ceiling else None for suite in suites))

    @property
    def key(self) -> Any:
        return [
            self.name,
            [ceiling and ceiling.key for ceiling in self.by_suite],
            REFERENCE_VERSION,
        ]

    @property
    def is_costly(self) -> bool:
        return any(ceiling.is_costly for ceiling in self.by_suite if ceiling)

    def cost(self, task: Task, queries: int) -> float:
        costs = [ceiling.cost(task.context_points) for ceiling in self.by_suite if ceiling]
        return sum(costs) / len(self.by_suite)

    def check(self, task: Task) -> None:
        for predictor in filter(None, self.by_suite):
            predictor.check()

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        return (
            (suite, ceiling, {})
            for suite, ceiling in zip(suites, self.by_suite, strict=True)
            if ceiling
        )


@dataclass(frozen=True)
class UntrainedModel(Subject):
    """A run's network before training. `random_weights` also has random weights where that starts
    at zero, so that its states depend on the whole prompt."""

    name: str
    config: RunConfig

    @property
    def key(self) -> Any:
        return [self.name, self.config.id, REFERENCE_VERSION]

    @property
    def network_config(self) -> RunConfig:
        return self.config

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        network = self.config.new_network()
        if self.name == RANDOM_WEIGHTS:
            with Stream(self.config.seed, RANDOM_WEIGHTS).seeding_torch():
                for part in network.modules():
                    if isinstance(part, nn.Linear) and not part.weight.any():
                        part.reset_parameters()
        return on_every_suite(suites, ModelPredictor(network.to(device)))


@dataclass(frozen=True)
class NoNetwork(Subject):
    """A probe's control, which reads the raw prompt."""

    name: str = RAW_PROMPT

    @property
    def key(self) -> Any:
        return [self.name, REFERENCE_VERSION]

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        return on_every_suite(suites, RawPrompt())


@dataclass(frozen=True)
class External(Subject):
    """A user's predictor, or a language model, here or served."""

    name: str
    code: str  # the hash of its code, or of its files and its template
    task: Task  # whose labels it answers with
    template: Template | None = None
    answers: Path | None = None  # the folder that keeps a served model's answers

    @property
    def key(self) -> Any:
        return [self.name, self.code, REFERENCE_VERSION]

    @property
    def kind(self) -> str:
        return "outside"

    def predictor(self) -> Predictor:
        # A job on another machine has that machine's environment.
        is_served = self.name.startswith(OPENAI)
        if is_served and self.code not in external_code(self.name, self.template).values():
            raise InputError(f"{BASE_URL} is not what it was when the study was started")
        return external_predictor(self.name, self.task, "cpu", self.template, self.answers)

    def check_before_scoring(self) -> None:
        """Refuse a predictor that cannot be loaded, cannot read a training prompt, or learns from
        the other queries of a test."""
        predictor, prompts = self.predictor(), next(self.task.validation_batches(2))
        if isinstance(predictor, TextPredictor):
            predictor.check_prompt(*prompts.inputs)
            predictor.check()
        elif isinstance(predictor, PluginPredictor) and prompts.context_length:
            predictor.check_query_independence(*prompts.inputs[:-1])

    def load(self, suites: Sequence[Suite], device: str) -> Answerers:
        return on_every_suite(suites, self.predictor())
