"""What only some tasks can do. Such a task subclasses one of these beside `Task`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from icl_lab.core.suites import PairedSuite, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError

# A suite that is scored during training, and the name of a reference to score beside the model.
Curve = tuple[Suite, str | None]


class HasDonorPairs(ABC):
    """A task that can label the same inputs by two functions, as activation patching needs."""

    @abstractmethod
    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        """Yield suites whose prompts are the recipients, and whose partners are the donors."""


class ChoosesValidation(ABC):
    """A task that chooses its own validation curves. By default each suite has one, beside the
    task's null."""

    @abstractmethod
    def validation_curves(self, contexts: int) -> Iterator[Curve]:
        """Yield the suites to score during training, each of so many `contexts`."""


class DrawsOnDevice:
    """A task whose `sample` also takes a `DeviceStream`, unless it names a plug-in."""


class HasLineage:
    """A task that needs more, under `train.start_from`, than a copy of its parent's keys."""

    def keys_for_child(self, keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of this task's `keys` that a child inherits. `given` are the child's own
        keys."""
        return keys

    def start_after(
        self, parent: Task, parent_start: Mapping[str, int], steps: int, seed: int
    ) -> dict[str, int]:
        """Return where this task's curricula and fixed sets stand after a `parent` that began at
        `parent_start`, and took `steps` steps on the batches of `seed`. Empty means afresh."""
        return {}

    def following(self, ancestors: Sequence[Task | None], start: Mapping[str, int]) -> Self:
        """Return this task as it is for a model that has trained on `ancestors` already, and takes
        up its data at `start`. None stands for an ancestor whose data is not known."""
        return self

    def check_held_out(self) -> None:
        """Refuse to hold anything out that an ancestor has trained on."""


class AdaptsToRun(ABC):
    """A task whose keys, as an analysis's `data`, depend on the run that is tested."""

    @classmethod
    @abstractmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        """Return the keys that `given`, in lower case, stands for in a test of that run."""

    def as_test(self) -> Self:
        """Return this task with the suites that it has as an analysis's `data`."""
        return self


class FromDataset(ABC):
    """A task whose prompts reuse the rows of one data set. It is only ever a test, since a model
    that trained on it could answer from memory."""

    @abstractmethod
    def check_scale(self, trained_on: Task) -> None:
        """Refuse a model that trained on numbers of another size than the prompts are scaled to."""

    @property
    @abstractmethod
    def source(self) -> str:
        """The data set's name, in a few words."""

    @property
    @abstractmethod
    def description(self) -> str:
        """A paragraph for the report: what the prompts hold, and what an interval covers."""

    @property
    @abstractmethod
    def cautions(self) -> Sequence[str]:
        """What was done to the data set that its owner may not expect, a sentence each."""


def donor_pairs(task: Task, spec: SuiteSpec) -> Iterator[PairedSuite]:
    """Return a task's suites of donors and recipients. Raise InputError if it has none."""
    if not isinstance(task, HasDonorPairs):
        raise InputError(f"{task.kind} has no labels to change while its inputs stay the same")
    return task.donor_pairs(spec)
