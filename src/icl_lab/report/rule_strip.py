"""Where to draw a test's estimate and intervals against its rule, on a strip of the page."""

import math
from dataclasses import dataclass

from icl_lab.report.text import as_published
from icl_lab.studies.evidence import Evidence

PADDING = 0.12  # of the values' span, on each side


@dataclass(frozen=True)
class Strip:
    """The positions in a drawing of one test against its rule, in percent of the strip's width."""

    value: float
    interval: tuple[float, float]
    deciding: tuple[float, float]
    accepted: tuple[float, float]  # the values that the rule accepts
    bars: list[tuple[float, str]]  # each finite end of that range: its position and its value


def strip_of(test: Evidence) -> Strip | None:
    """Lay out the strip of a test, or return None if it has no interval to draw."""
    numbers = [*test.estimate[:3], *test.deciding[1:3]]
    if not test.rule or not all(map(math.isfinite, numbers)):
        return None
    bars = list(filter(math.isfinite, test.rule.range))
    least, most = min(*numbers, *bars), max(*numbers, *bars)
    span = (most - least) or 1

    def position(value: float) -> float:
        share = (value - least + PADDING * span) / ((1 + 2 * PADDING) * span)
        return round(100 * min(max(share, 0), 1), 1)

    def between(low: float, high: float) -> tuple[float, float]:
        return position(low), position(high)

    return Strip(
        position(test.estimate.value),
        between(*test.estimate[1:3]),
        between(*test.deciding[1:3]),
        between(*test.rule.range),
        [(position(bar), as_published(bar, test.metric).replace("-", "−")) for bar in bars],
    )
