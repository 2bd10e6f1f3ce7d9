"""From intervals to the outcomes of tests, from those to a verdict, and when to add seeds."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from icl_lab.statistics.intervals import Bounds, Estimate

HOLDS, FAILS, UNCLEAR = "holds", "fails", "unclear"
SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"


class Look(NamedTuple):
    """An interim analysis of a sequential test: the claims are judged once they have so many
    seeds."""

    seeds: int
    alpha: float  # how often an interval may miss, over both of its ends


# Judging again after every seed at 95% would decide falsely about 18% of the time. Together, these
# three looks do so under 5% of the time.
LOOKS = (Look(3, 0.01), Look(6, 0.02), Look(12, 0.025))


class Rule(NamedTuple):
    """What a test of a claim requires of a value: to be above, below or within a margin."""

    word: str  # above, below or within
    margin: float

    @property
    def range(self) -> Bounds:
        """The values that the rule accepts."""
        return {
            "above": (self.margin, float("inf")),
            "below": (-float("inf"), self.margin),
            "within": (-self.margin, self.margin),
        }[self.word]

    def outcome(self, estimate: Estimate) -> str:
        """Judge an estimate. It holds if its whole interval is in the range, and fails if none of
        it is."""
        low, high = self.range
        if low < estimate.ci_low and estimate.ci_high < high:
            return HOLDS
        return FAILS if estimate.ci_high < low or high < estimate.ci_low else UNCLEAR

    def deciding_alpha(
        self, estimate_at: Callable[[float], Estimate], alpha: float, tests: int
    ) -> float:
        """Return the level at which to judge one of a claim's `tests`.

        Support needs every test, so it takes no correction. Any one failure contradicts the claim,
        so a test that fails is judged again with Bonferroni's correction.
        """
        return alpha / tests if self.outcome(estimate_at(alpha)) == FAILS else alpha


def verdict(outcomes: Collection[str]) -> str:
    """Combine the outcomes of a claim's tests: any failure contradicts it, and only all holding
    supports it."""
    if FAILS in outcomes:
        return CONTRADICTED
    return SUPPORTED if set(outcomes) == {HOLDS} else INCONCLUSIVE
