"""Bursty items as a task: its tests and its references."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal

from icl_lab.core.capabilities import HasDonorPairs
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import Prompts
from icl_lab.core.suites import IDEAL, PairedSuite, ReferencePredictor, Suite, SuiteSpec
from icl_lab.errors import InputError
from icl_lab.tasks.items.data import ItemData
from icl_lab.tasks.items.references import InContext, InWeights, ItemBayes, UniformLabel
from icl_lab.tokens.references import UNIFORM
from icl_lab.tokens.task import drawn_batches

IN_CONTEXT, IN_WEIGHTS = "in_context", "in_weights"


class ItemTask(ItemData, HasDonorPairs):
    """Noisy items of fixed classes, which a context or the weights can label."""

    training = {"precision": "fp32"}

    kind: Literal["items"] = "items"

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        if spec.points is not None:
            raise InputError("items has no contexts of other lengths, which would cut the bursts")
        samplers = {
            "training": self.sample,
            "new classes": self.new_classes,
            "shifted labels": self.shifted_labels,
            "absent class": self.absent_class,
        }
        for split, draw in samplers.items():
            batches = partial(drawn_batches, draw, f"{spec.name}/{split}", spec.contexts)
            # The tests have bursts even where training has none, and its identity lacks `burst`.
            key = [self, self.burst]
            yield Suite(
                {"split": split},
                batches,
                (ACCURACY,),
                key=key,
                fixed_queries=1,
                is_shifted=split != "training",
            )

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        recipients = partial(drawn_batches, self.new_classes, spec.name, spec.contexts)
        yield PairedSuite(
            {"split": "new classes"},
            recipients,
            (),
            partners=lambda: map(self.with_next_labels, recipients()),
            key=[self, self.burst],
        )

    def validation_batches(self, count: int) -> Iterator[Prompts]:
        return drawn_batches(self.sample, "validation loss", count)

    def references(self) -> Mapping[str, ReferencePredictor]:
        strategies = {IN_CONTEXT: InContext(self), IN_WEIGHTS: InWeights(self)}
        return {IDEAL: ItemBayes(self), **strategies, UNIFORM: UniformLabel(self)}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IN_CONTEXT, IN_WEIGHTS, UNIFORM

    @property
    def null(self) -> str:
        return UNIFORM
