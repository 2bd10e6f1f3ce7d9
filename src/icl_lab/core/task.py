"""The interface of every task, which is the `data` section of a run file."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from icl_lab.config.settings import Settings
from icl_lab.core.prompts import Points, Prompts
from icl_lab.core.spaces import Space
from icl_lab.core.streams import Stream
from icl_lab.core.suites import ReferencePredictor, Suite, SuiteSpec


class Task(Settings):
    """A distribution of prompts, with its tests and the references that a model is read against.

    Its fields are its keys. `core/capabilities.py` has what only some tasks can do.
    """

    training: ClassVar[dict[str, Any]] = {}  # this task's defaults for the `train` section
    prompt_type: ClassVar[type[Prompts]] = Points  # the models that it takes follow from this

    kind: str

    # Prompts

    @property
    def label(self) -> str:
        """A short description, which is safe in a folder's name."""
        return self.kind

    @property
    @abstractmethod
    def context_points(self) -> int:
        """The number of examples in a training prompt's context."""

    @property
    def prompt_length(self) -> int:
        """The points or tokens in the longest training prompt: its context and its queries."""
        return self.context_points + 1

    @property
    @abstractmethod
    def x_space(self) -> Space:
        """The values that an input can take."""

    @property
    @abstractmethod
    def y_space(self) -> Space:
        """The values that a label can take, which decide the loss."""

    @abstractmethod
    def sample(self, count: int, stream: Stream) -> Prompts:
        """Draw prompts of the training distribution, each with any true parameters that it has."""

    def batch(self, size: int, seed: int, step: int) -> Prompts:
        """Draw the training prompts of a step. A curriculum or a fixed data set overrides this."""
        return self.sample(size, Stream(seed, "train", step))

    @abstractmethod
    def validation_batches(self, count: int) -> Iterator[Prompts]:
        """Draw up to `count` prompts of the training distribution that are not trained on."""

    def check(self) -> None:
        """Refuse, before any work, what only drawing prompts or running a plug-in can show."""

    # Tests and references

    @abstractmethod
    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        """Yield its tests, which draw nothing until they are scored."""

    @abstractmethod
    def references(self) -> Mapping[str, ReferencePredictor]:
        """Return its baselines and ideal learners by name. The ceiling is each suite's own."""

    @property
    @abstractmethod
    def usual_references(self) -> tuple[str, ...]:
        """The names of the references that take a test, unless a study lists others."""

    @property
    @abstractmethod
    def null(self) -> str:
        """The name of the reference that a model must beat to have learned anything."""


def reference_named(task: Task, written: str) -> ReferencePredictor | None:
    """Return a task's reference by its name, which may carry a setting, as `lasso=0.1` does."""
    name, equals, setting = written.partition("=")
    reference = task.references().get(name)
    return reference.with_setting(setting) if reference and equals else reference
