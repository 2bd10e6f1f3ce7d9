"""Classification as a task: its suites and its references."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, Self

from icl_lab.core.capabilities import HasDonorPairs
from icl_lab.core.metrics import ACCURACY, LOG_LOSS
from icl_lab.core.prompts import Points
from icl_lab.core.suites import (
    IDEAL,
    PASS_MARK_OF_CLASSES,
    SELECTOR,
    PairedSuite,
    ReferencePredictor,
    Suite,
    SuiteSpec,
)
from icl_lab.core.task import Task
from icl_lab.references.classifiers import MAJORITY
from icl_lab.tasks.functions.bayes import Bayes, Selector
from icl_lab.tasks.functions.data import FunctionData
from icl_lab.tasks.functions.trials import Trial


class FunctionTask(FunctionData, HasDonorPairs):
    """Classes of points, from a new function in each prompt."""

    kind: Literal["functions"] = "functions"

    _inherited_families: tuple[str, ...] = ()  # that an ancestor trained on, and this run does not

    def following(self, ancestors: Sequence[Task | None], start: Mapping[str, int]) -> Self:
        earlier = {
            name for one in ancestors if isinstance(one, FunctionTask) for name in one.families
        }
        task = self.model_copy()
        task._inherited_families = tuple(sorted(earlier - {*self.families}))
        return task

    @property
    def seen_families(self) -> tuple[str, ...]:
        """The families that this run or an ancestor trained on."""
        return self.families + self._inherited_families

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        return (self.suite(spec, family) for family in self.tested_families(spec.families))

    def suite(self, spec: SuiteSpec, family: str, flip: float = 0) -> Suite:
        """Contexts of one function each, with their labels flipped at the rate `flip`."""
        tested, batches = (
            self.of_one_family(family, flip),
            partial(Trial(spec, self).pure, family, flip),
        )
        return Suite(
            {"family": family},
            batches,
            (ACCURACY, LOG_LOSS),
            Bayes(tested),
            key=tested,
            pass_mark=PASS_MARK_OF_CLASSES,
        )

    def of_one_family(self, family: str, flip: float = 0) -> Self:
        """Return the distribution of a test, which is the same for every regime of training."""
        alone = {"families": (family,), "weights": (), "regime": "noisy", "noisy_share": 1.0}
        return self.model_copy(update=alone | {"noise": float(flip)})

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        def batches(family: str, share: float) -> Iterator[Points]:
            return (prompts for prompts, _ in Trial(spec, self).mixed((family, family), share))

        for family in self.families:
            recipients, donors = partial(batches, family, 1), partial(batches, family, 0)
            key = self.of_one_family(family)
            yield PairedSuite({"family": family}, recipients, (), partners=donors, key=key)

    def references(self) -> Mapping[str, ReferencePredictor]:
        # The selector knows the families alone, so runs of any regime share its scores.
        plain = {"families": self.seen_families, "weights": (), "regime": "vanilla"}
        seen = self.model_copy(update=plain)
        return {IDEAL: Bayes(self), SELECTOR: Selector(seen), **super().references()}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, SELECTOR, MAJORITY
