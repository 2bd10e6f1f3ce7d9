"""What a kind of task tells the rest of the lab. It is the `data` section of a run file."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from icl_lab.config.settings import Settings
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import Points, Predictor, Prompts
from icl_lab.core.spaces import Space
from icl_lab.core.streams import Stream
from icl_lab.core.suites import IDEAL, PairedSuite, ReferencePredictor, Suite, SuiteSpec
from icl_lab.errors import InputError
from icl_lab.statistics import intervals
from icl_lab.statistics.intervals import Estimate

# A model has not learned its tasks when it surely makes over these shares of the null's errors.
LEARNED_WRONG_ANSWERS, LEARNED_ERROR = 0.75, 0.9

ValidationPoint = tuple[str, str, Estimate]  # on what, the metric's name, its value


class Task(Settings):
    models: ClassVar[tuple[type[Settings], ...]]  # the first is the default
    own_model: ClassVar[type[Settings] | None] = None  # for a user's kind, if it takes any
    training: ClassVar[dict[str, Any]] = {}  # its own defaults for the `train` section
    prompt_type: ClassVar[type[Prompts]] = Points
    trains_on_first_suite_alone: ClassVar[bool] = False  # and the others test what lies beyond it
    validation_queries: ClassVar[int] = 50
    validation_caption: ClassVar[str] = (
        "Loss on fresh prompts, and the score after a whole context. Bands are 95% intervals."
    )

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

    @property
    def can_draw_on_device(self) -> bool:
        """Whether `sample` works with a `DeviceStream`."""
        return False

    def check(self) -> None:
        """The last check before training. It may draw prompts, and run plug-ins."""

    def check_code(self, families: tuple[str, ...] = ()) -> None:
        """Refuse plug-ins that break what the lab assumes: its own, or else those in `families`."""

    # Its place in a lineage of runs, under `train.start_from`

    def keys_for_child(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the keys that a child takes over, beside the `given` ones that it sets itself."""
        return self.model_dump(mode="json")

    def start_after(
        self, parent: "Task", parent_start: Mapping[str, int], steps: int, seed: int
    ) -> dict[str, int]:
        """Return where its curricula and fixed sets stand after a `parent` that began at
        `parent_start`, and took `steps` steps on the batches of `seed`. Empty means afresh."""
        return {}

    def following(self, ancestors: Sequence["Task | None"], start: Mapping[str, int]) -> Self:
        """Return this task as it is for a model that has trained on `ancestors` already, and takes
        up its data at `start`. None stands for an ancestor whose data is not known."""
        return self

    def check_held_out(self) -> None:
        """Refuse to hold anything out that an ancestor has trained on."""

    # Its tests

    @abstractmethod
    def suites(self, spec: SuiteSpec) -> Iterator[Suite]: ...

    @abstractmethod
    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]: ...

    @property
    def has_ordered_points(self) -> bool:
        """Whether a labelled point may depend on its place, or on the points before it. Its tests
        then have one query a prompt. Finding out may run a plug-in."""
        return False

    def check_analysis(self, kind: str, changed_keys: set[str]) -> None:
        """Refuse an analysis, or a key of one, that would mean nothing on these prompts."""

    def family_names(self, written: tuple[str, ...]) -> tuple[str, ...]:
        """The families that an analysis lists, as `suites` takes them."""
        if written:
            raise InputError(f"{self.kind} has no families")
        return ()

    def check_families(self, names: tuple[str, ...]) -> None:
        """Refuse families that cannot be tested with these settings."""

    def suites_key(self, families: tuple[str, ...]) -> Any:
        """What decides its suites, and is no part of a run's id."""
        return None

    def pairs_key(self) -> Any:
        """The same for its pairs."""
        return self.suites_key(())

    def prompts_key(self, families: tuple[str, ...]) -> list[Any]:
        """What decides its suites' prompts. Runs that agree in it share their baselines' scores."""
        return [self.identity()]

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

    @property
    def rule_blind_references(self) -> tuple[str, ...]:
        """The references that ignore the task's rule."""
        return (self.null,)

    def reference(self, name: str) -> ReferencePredictor | None:
        return self.references().get(name)

    def ideal_assuming(self, noise: float) -> ReferencePredictor:
        """The ideal learner, taking labels to be flipped at this rate where no function fits."""
        raise InputError(f"the {IDEAL} learner of {self.kind} takes no assumed noise")

    def known_to(self, reference: str) -> Any:
        """All that a reference is told of this task, beside what `prompts_key` holds."""
        return self.identity()

    # Its validation

    @abstractmethod
    def validation_batches(self, count: int) -> Iterator[Prompts]:
        """Up to `count` prompts of the training distribution that are not trained on."""

    def validation_spec(self, contexts: int) -> SuiteSpec:
        return SuiteSpec("validation", contexts, self.validation_queries)

    def validation_suites(self, contexts: int) -> Iterator[Suite]:
        return self.suites(self.validation_spec(contexts))

    def training_suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        """Return the suites whose prompts are of the training distribution."""
        return islice(self.suites(spec), 1 if self.trains_on_first_suite_alone else None)

    def validation_points(self, predictor: Predictor, contexts: int) -> Iterator[ValidationPoint]:
        """Each suite's main metric. The null's score goes by the null's name."""
        for suite in self.validation_suites(contexts):
            metric = suite.metric
            scores = suite.score(predictor)[metric.name]
            yield suite.name, metric.name, intervals.mean(scores, metric.bounds)
            if suite.has_null:
                scores = suite.score(self.references()[self.null])[metric.name]
                yield suite.name, self.null, intervals.mean(scores, metric.bounds)

    def shortfall(self, points: pd.DataFrame) -> str:
        """From one step's validation: how a model fails its own training tasks, or nothing."""
        found = {(point.on, point.metric): point for point in points.itertuples()}
        for suite in self.validation_suites(0):
            own, null = found[suite.name, suite.metric.name], found.get((suite.name, self.null))
            level = null.value if null else 0.5  # without a null, the labels are a fair coin's
            if suite.metric == ACCURACY:
                if 1 - own.ci_high > LEARNED_WRONG_ANSWERS * (1 - level):
                    return (
                        f"{own.value:.1%} on {own.on}, against {level:.1%} for the majority label"
                    )
            elif own.ci_low > LEARNED_ERROR * level:
                return (
                    f"an error of {own.value:.2f} on {own.on}, against {level:.2f} for answering 0"
                )
        return ""

    def curve_group(self, form: str, is_causal: bool) -> str:
        """Runs with the same name here have losses that can be compared, and share a figure.
        A causal model's loss is over all context lengths, and another's is at one."""
        return self.kind if is_causal else f"{self.kind}-{form}"
