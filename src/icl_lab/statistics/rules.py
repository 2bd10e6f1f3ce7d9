"""From an interval and a margin to an outcome, and from outcomes to a verdict."""

from collections.abc import Collection

from icl_lab.statistics.intervals import Estimate

HOLDS, FAILS, UNCLEAR = "holds", "fails", "unclear"
SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"


def outcome(estimate: Estimate, rule: str, margin: float) -> str:
    """A test holds if its whole interval is in the rule's range, and fails if none of it is."""
    low, high = {
        "above": (margin, float("inf")),
        "below": (-float("inf"), margin),
        "within": (-margin, margin),
    }[rule]
    if low < estimate.ci_low and estimate.ci_high < high:
        return HOLDS
    return FAILS if estimate.ci_high < low or high < estimate.ci_low else UNCLEAR


def verdict(outcomes: Collection[str]) -> str:
    if FAILS in outcomes:
        return CONTRADICTED
    return SUPPORTED if set(outcomes) == {HOLDS} else INCONCLUSIVE
