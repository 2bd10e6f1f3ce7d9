"""Classification as a task: its suites and its references."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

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
from icl_lab.points.switches import KnownSwitch
from icl_lab.references.classifiers import MAJORITY
from icl_lab.tasks.functions.bayes import Bayes, Selector
from icl_lab.tasks.functions.data import FunctionData
from icl_lab.tasks.functions.prompts import PromptSampler


class FunctionTask(FunctionData, HasDonorPairs):
    """Classes of points, from a new function in each prompt."""

    kind: Literal["functions"] = "functions"

    _inherited_families: tuple[str, ...] = ()  # that an ancestor trained on, and this run does not
    _inherits_another_cap: bool = False
    _is_test: bool = False

    @classmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        """Return the keys of a test, which has noise only if its own keys ask for it, and then in
        every prompt."""
        keys = super().keys_as_test(given, trained_on)
        if not (isinstance(trained_on, FunctionTask) and trained_on.regime == "noisy"):
            return keys
        return keys if "noise" in keys else {"regime": "vanilla"} | keys

    def as_test(self) -> Self:
        task = self.model_copy()
        task._is_test = True
        return task

    @property
    def tested_flip(self) -> float:
        """The rate at which its suites flip labels. A noisy run's own tests are clean."""
        return self.noise if self._is_test and self.regime == "noisy" else 0

    def following(self, ancestors: Sequence[Task | None], start: Mapping[str, int]) -> Self:
        alike = [ancestor for ancestor in ancestors if isinstance(ancestor, FunctionTask)]
        earlier = {name for ancestor in alike for name in ancestor.families}
        task = self.model_copy()
        task._inherited_families = tuple(sorted(earlier - {*self.families}))
        task._inherits_another_cap = any(
            ancestor.cap != self.cap for ancestor in alike if "cap" not in ancestor.unused()
        )
        return task

    @property
    def seen_families(self) -> tuple[str, ...]:
        """The families that this run or an ancestor trained on."""
        return self.families + self._inherited_families

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        families = self.tested_families(spec.families)
        return (self.suite(spec, family, self.tested_flip) for family in families)

    def suite(self, spec: SuiteSpec, family: str, flip: float = 0) -> Suite:
        """Return contexts of one family, with their labels flipped at the rate `flip`."""
        tested = self.of_one_family(family, flip)
        batches = partial(PromptSampler(spec, self).of_family, family, flip)
        metrics, pass_mark = (ACCURACY, LOG_LOSS), PASS_MARK_OF_CLASSES
        suite = partial(Suite, {"family": family}, batches, metrics, pass_mark=pass_mark)
        if self.regime != "switching":
            return suite(Bayes(tested), key=tested)
        ceiling = KnownSwitch(Bayes(tested), self.switch_at) if self.switch_at else None
        return suite(ceiling, key=[tested, self.regime, self.switch_at])

    def of_one_family(self, family: str, flip: float = 0) -> Self:
        """Return the distribution of a test without a switch, which every regime shares."""
        alone = {"families": (family,), "weights": (), "regime": "noisy", "noisy_share": 1.0}
        return self.model_copy(update=alone | {"noise": float(flip)})

    def donor_pairs(self, spec: SuiteSpec) -> Iterator[PairedSuite]:
        def batches(family: str, share: float) -> Iterator[Points]:
            return (
                prompts for prompts, _ in PromptSampler(spec, self).mixed((family, family), share)
            )

        for family in self.families:
            recipients, donors = partial(batches, family, 1), partial(batches, family, 0)
            key = self.of_one_family(family)
            yield PairedSuite({"family": family}, recipients, (), partners=donors, key=key)

    def references(self) -> Mapping[str, ReferencePredictor]:
        references: dict[str, ReferencePredictor] = {IDEAL: Bayes(self)}
        if self.regime == "switching" and self.switch_at:
            references[IDEAL] = KnownSwitch(Bayes(self.with_one_function()), self.switch_at)
        if not self._inherits_another_cap:  # or else no one cap holds all that it has trained on
            # The selector knows the families alone, so runs of any regime share its scores.
            seen = self.model_copy(update={"families": self.seen_families, "weights": ()})
            references[SELECTOR] = Selector(seen.with_one_function())
        return {**references, **super().references()}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return IDEAL, SELECTOR, MAJORITY
