"""Associative recall as a task: its suites and its references."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Literal

from icl_lab.core.metrics import ACCURACY, LOG_LOSS
from icl_lab.core.prompts import UNSCORED, Sequences
from icl_lab.core.suites import IDEAL, ReferencePredictor, Suite, SuiteSpec
from icl_lab.tasks.recall.data import RecallData, Size
from icl_lab.tasks.recall.references import AnyValue, Lookup
from icl_lab.tokens.references import UNIFORM, UniformToken
from icl_lab.tokens.task import drawn_batches

ANY_VALUE = "any_value"


class RecallTask(RecallData):
    """Keys with their values, and then the keys again."""

    kind: Literal["recall"] = "recall"

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        for pairs, tokens in dict.fromkeys((size.pairs, size.tokens) for size in self.sizes):
            conditions = {"split": f"{pairs} pairs in {tokens} tokens"}
            yield self.suite(spec, Size(pairs=pairs, length=tokens), conditions)

    def suite(self, spec: SuiteSpec, size: Size, conditions: dict[str, Any]) -> Suite:
        name = f"{spec.name}/{size.pairs}/{size.tokens}"
        draw = partial(self.draw, size)
        batches = partial(drawn_batches, draw, name, spec.contexts, self.vocabulary)
        # A test may have gaps where training has none, and its identity lacks their keys.
        key = [self, size.pairs, size.tokens, size.has_gaps and [self.filler, self.gap_power]]
        metrics = (ACCURACY, LOG_LOSS)
        trained = self.sizes[0]
        is_shifted = (size.pairs, size.tokens) != (trained.pairs, trained.tokens)
        return Suite(
            conditions,
            batches,
            metrics,
            Lookup(self),
            key=key,
            fixed_queries=size.tokens,
            is_shifted=is_shifted,
        )

    def donors_for(self, recipients: Sequences, others: Sequences) -> Sequences:
        """Return the recipients' keys and queries, with the values of `others`."""
        context = recipients.context.clone()
        context[:, 1::2] = others.context[:, 1::2]
        is_its_key = recipients.queries[..., None] == context[:, None, ::2]
        values = (is_its_key * context[:, None, 1::2]).sum(-1)
        targets = values.where(is_its_key.any(-1), UNSCORED)
        return recipients.with_tensors(context=context, targets=targets)

    def references(self) -> Mapping[str, ReferencePredictor]:
        return {
            IDEAL: Lookup(self),
            ANY_VALUE: AnyValue(self),
            UNIFORM: UniformToken(self.vocabulary),
        }

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, ANY_VALUE
