"""Suites of test prompts, and the references that a model is compared with."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, fields, is_dataclass
from typing import Any, Self

import pandas as pd
from torch import Tensor

from icl_lab.core.metrics import Metric, score_contexts
from icl_lab.core.prompts import OrderedPoints, Predictor
from icl_lab.errors import InputError

# The Bayes predictor of the tested distribution; that of the training distribution; and the one
# training function that fits the context best.
CEILING, IDEAL, SELECTOR = BAYES_REFERENCES = "ceiling", "ideal", "selector"
PASS_MARK_OF_CLASSES = 0.25  # as a `Suite.pass_mark`, where points are classified


class ReferencePredictor(Predictor):
    """A predictor that needs no training. Making one does no work, and needs no plug-in."""

    @property
    def key(self) -> Any:
        """All that decides this reference's answers, beside its name: by default, the values that
        it was made with. Runs whose references have the same key share those references' scores."""
        if is_dataclass(self):
            return [getattr(self, field.name) for field in fields(self) if field.compare]
        return list(vars(self).values())

    @property
    def exists(self) -> bool:
        """Whether this reference can be computed. Bayes cannot for a family without a prior, for
        example."""
        return True

    @property
    def ignores_rule(self) -> bool:
        """Whether this reference is a mere guess. To count as having learned, a model must beat it
        as well as the task's null."""
        return False

    def check(self) -> None:
        """Refuse, before any work, a problem that is too large for this reference."""

    def check_prompt(self, *inputs: Tensor) -> None:
        """Refuse a user's prompt that this reference could not answer exactly."""

    def with_setting(self, text: str) -> Self | None:
        """Return this reference as `NAME=text` asks for it, or None if it takes no setting."""
        return None

    def assuming_noise(self, rate: float) -> Self:
        """Return this ideal learner, taking labels to flip at `rate` where no function fits."""
        raise InputError(f"the {IDEAL} learner of this task takes no assumed noise")

    def cost(self, points: int) -> float:
        """Estimate the time of one context of so many `points`, as a network's floating-point
        operations."""
        return 1e6

    @property
    def is_costly(self) -> bool:
        """Whether this reference is slow, and so takes only an analysis's first
        `reference_contexts` contexts."""
        return False


@dataclass(frozen=True)
class SuiteSpec:
    """What an analysis asks a task for. The same spec gives every predictor the same prompts."""

    name: str  # of the suites' random streams
    contexts: int
    queries: int
    families: tuple[str, ...] = ()  # in place of the run's own
    points: int | None = None  # in a context, in place of training's


@dataclass(frozen=True)
class Suite:
    """Test prompts of one distribution. Nothing is drawn until `batches` is called."""

    conditions: dict[str, Any]  # what tells it from the other suites, such as {"family": "LC"}
    batches: Callable[[], Iterator[Any]]  # each of the task's `prompt_type`
    metrics: tuple[Metric, ...]  # the main one first
    ceiling: ReferencePredictor | None = None
    _: KW_ONLY
    # All that decides its prompts and their scores, beside the `SuiteSpec`: as a rule, the task
    # whose distribution it tests. Stored scores are named by it. Settings, or plain data.
    key: Any
    fixed_queries: int | None = None  # in each prompt, where the task ignores `SuiteSpec.queries`
    is_shifted: bool = False  # the prompts are not of the distribution that the task trains on
    # A model has learned once it has come this share of the way from a guess to the ceiling.
    pass_mark: float = 0.1
    check: Callable[[], None] = lambda: None  # raises InputError if the test would not be sound
    # Draws the same prompts with only so many examples, where `first_points` would not do: as when
    # inputs are scaled by their context, which a shorter one must not know the rest of.
    shortened: Callable[[int], Iterator[Any]] | None = None

    @property
    def metric(self) -> Metric:
        """The main metric."""
        return self.metrics[0]

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.conditions.values()))

    @property
    def has_ceiling(self) -> bool:
        return self.ceiling is not None and self.ceiling.exists

    def has_ordered_points(self) -> bool:
        """Return whether a label may depend on its place, or on the points before it. A task says
        so by drawing `OrderedPoints`, so this draws a batch."""
        return isinstance(next(self.batches()), OrderedPoints)

    def score(self, predictor: Predictor) -> pd.DataFrame:
        return score_contexts(predictor, self.batches(), self.metrics)


@dataclass(frozen=True, kw_only=True)
class PairedSuite(Suite):
    """A suite in which each prompt has a partner: the same inputs, under another function."""

    partners: Callable[[], Iterator[Any]]  # batch for batch
    sides: tuple[str, str] = ("recipient", "donor")  # the names of a prompt and of its partner

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.batches(), self.partners(), strict=True)
