"""A task whose prompts are sequences of tokens, with an answer after each."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from icl_lab.core.capabilities import HasDonorPairs
from icl_lab.core.prompts import Prompts, Sequences
from icl_lab.core.spaces import MAX_LOGITS, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import PairedSuite, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.points.task import TEST_BATCH, test_batches
from icl_lab.tokens.references import UNIFORM

MAX_VOCABULARY = 65_536

Batch = TypeVar("Batch", bound=Prompts)


class TokenTask(Task, HasDonorPairs):
    prompt_type = Sequences
    training = {"precision": "fp32"}

    @property
    @abstractmethod
    def y_space(self) -> Tokens: ...

    @property
    def x_space(self) -> Tokens:
        return self.y_space

    @property
    def null(self) -> str:
        return UNIFORM

    def validation_batches(self, count: int) -> Iterator[Prompts]:
        return drawn_batches(self.sample, "validation loss", count, self.y_space.count)

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        def donors(suite: Suite, other: Suite) -> Iterator[Sequences]:
            return map(self.donors_for, suite.batches(), other.batches())

        others = self.suites(replace(spec, name=f"{spec.name}/donors"))
        for suite, other in zip(self.suites(spec), others, strict=True):
            partners = partial(donors, suite, other)
            yield PairedSuite(suite.conditions, suite.batches, (), partners=partners, key=suite.key)

    def donors_for(self, recipients: Sequences, others: Sequences) -> Sequences:
        """Return sequences that ask what `recipients` ask, and answer as `others` do, which were
        drawn apart from them. Where a task cannot part the two, they are `others` themselves."""
        return others

    def check(self) -> None:
        self.y_space.check_length(self.prompt_length)


def drawn_batches(
    draw: Callable[[int, Stream], Batch], stream_name: str, count: int, vocabulary: int = 1
) -> Iterator[Batch]:
    """Yield `count` test prompts in batches, which are the same for every predictor.

    With a large `vocabulary` a batch comes in parts, so that the answers to each fit in memory.
    """
    for step, keep in test_batches(count):
        batch = draw(TEST_BATCH, Stream(SHARED_SEED, stream_name, step)).rows(keep)
        rows = max(1, MAX_LOGITS // (batch.queries.shape[1] * vocabulary))
        for start in range(0, len(batch), rows):
            yield batch.rows(slice(start, start + rows))
