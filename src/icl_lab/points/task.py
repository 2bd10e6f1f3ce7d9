"""A task of labelled points, whose labels are classes or real numbers."""

from collections.abc import Iterator, Mapping

from pydantic import Field

from icl_lab.core.prompts import MAX_POINTS, Prompts
from icl_lab.core.spaces import Classes
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor
from icl_lab.core.task import Task
from icl_lab.references.classifiers import BASELINES, MAJORITY, Baseline
from icl_lab.references.regressors import REGRESSORS, ZERO, Regressor

TEST_BATCH = 25
MAX_CLASSES = 1000
NOT_REPEATABLE = (
    "is not repeatable: the same seed gave other numbers. Draw with the generator that it is "
    "handed, and not with np.random, random or torch"
)


def test_batches(contexts: int) -> Iterator[tuple[int, slice]]:
    """Yield each test batch's number, and the rows to keep of it. Test prompts are always drawn
    `TEST_BATCH` at a time, so that memory is constant, and a smaller test is the start of a larger
    one."""
    for step, start in enumerate(range(0, contexts, TEST_BATCH)):
        yield step, slice(contexts - start)


class PointTask(Task):
    dim: int = Field(3, ge=1, le=1000, description="The width of x.")
    points: int = Field(
        100, ge=1, le=MAX_POINTS, description="Points in a prompt: the context and one query."
    )

    @property
    def context_points(self) -> int:
        return self.points - 1

    def validation_batches(self, count: int) -> Iterator[Prompts]:
        for step, start in enumerate(range(0, count, TEST_BATCH)):
            stream = Stream(SHARED_SEED, "validation", step)
            yield self.sample(min(TEST_BATCH, count - start), stream)

    def references(self) -> Mapping[str, ReferencePredictor]:
        """Return the baselines, which are fitted to each context and know nothing of the task."""
        if isinstance(self.y_space, Classes):
            return {name: Baseline(name, self.y_space.count) for name in BASELINES}
        return {name: Regressor(name) for name in REGRESSORS}

    @property
    def null(self) -> str:
        return MAJORITY if isinstance(self.y_space, Classes) else ZERO
