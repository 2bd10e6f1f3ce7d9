"""What a kind of task tells the rest of the lab. It is the `data` section of a run file."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from icl_lab.config.settings import Settings
from icl_lab.core.prompts import Points, Prompts
from icl_lab.core.spaces import Space
from icl_lab.core.streams import Stream
from icl_lab.core.suites import IDEAL, ReferencePredictor, Suite, SuiteSpec
from icl_lab.errors import InputError


class Task(Settings):
    models: ClassVar[tuple[type[Settings], ...]]  # the first is the default
    own_model: ClassVar[type[Settings] | None] = None  # for a user's kind, if it takes any
    training: ClassVar[dict[str, Any]] = {}  # its own defaults for the `train` section
    prompt_type: ClassVar[type[Prompts]] = Points

    kind: str

    if TYPE_CHECKING:  # each is a key in some tasks, and a property in others

        @property
        def dim(self) -> int:
            """The width of x."""

        @property
        def queries(self) -> int:
            """On each training context."""

    # Its prompts

    @property
    @abstractmethod
    def label(self) -> str:
        """A short description, which is safe in a folder's name."""

    @property
    @abstractmethod
    def context_points(self) -> int: ...

    @property
    @abstractmethod
    def x_space(self) -> Space: ...

    @property
    @abstractmethod
    def y_space(self) -> Space: ...

    @abstractmethod
    def sample(self, count: int, stream: Stream) -> Prompts:
        """Prompts of the training distribution, each with its true parameters if it has any."""

    def batch(self, size: int, seed: int, step: int) -> Prompts:
        """The training prompts of a step."""
        return self.sample(size, Stream(seed, "train", step))

    @abstractmethod
    def validation_batches(self, count: int) -> Iterator[Prompts]:
        """Draw up to `count` prompts of the training distribution that are not trained on."""

    def check(self) -> None:
        """Refuse, before any work, what only drawing prompts or running a plug-in can show."""

    # Its tests

    @abstractmethod
    def suites(self, spec: SuiteSpec) -> Iterator[Suite]: ...

    @property
    def has_ordered_points(self) -> bool:
        """Whether a labelled point may depend on its place, or on the points before it. Its tests
        then have one query a prompt. Finding out may run a plug-in."""
        return False

    def family_names(self, written: tuple[str, ...]) -> tuple[str, ...]:
        """The families that an analysis lists, as `suites` takes them."""
        if written:
            raise InputError(f"{self.kind} has no families")
        return ()

    def check_families(self, names: tuple[str, ...]) -> None:
        """Refuse families that cannot be tested with these settings."""

    # Its references

    @abstractmethod
    def references(self) -> Mapping[str, ReferencePredictor]:
        """By name. The ceiling is not among them: each suite has its own."""

    @property
    @abstractmethod
    def usual_references(self) -> tuple[str, ...]:
        """Those that take a test unless a study lists others."""

    @property
    @abstractmethod
    def null(self) -> str:
        """The reference that a model must beat to have learned anything."""

    def reference(self, name: str) -> ReferencePredictor | None:
        return self.references().get(name)

    def ideal_assuming(self, noise: float) -> ReferencePredictor:
        """The ideal learner, taking labels to be flipped at this rate where no function fits."""
        raise InputError(f"the {IDEAL} learner of {self.kind} takes no assumed noise")
