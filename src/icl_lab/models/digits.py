"""Writing real numbers with enough digits that a language model can tell them apart."""

import math
from collections.abc import Sequence
from statistics import median

USUAL_DECIMALS = 2
SMALLEST_USUAL_SCALE = 0.25  # at which two decimals move a number by at most 2% of the scale
SIGNIFICANT_DIGITS = 3  # of a smaller scale
MAX_FIXED_DECIMALS = 12  # beyond which a number is written with an exponent


def spread(numbers: Sequence[float]) -> float:
    """Return the median distance of the numbers from their median, which no outlier moves. Those at
    the median are left out, so the result is 0 only where no two numbers differ."""
    centre = median(numbers) if numbers else 0
    return median([abs(number - centre) for number in numbers if number != centre] or [0])


def written_at_scale(number: float, scale: float) -> str:
    """Write `number` with two decimals, or with more where differences of `scale` need them."""
    if scale >= SMALLEST_USUAL_SCALE or not scale:
        return f"{number:z.{USUAL_DECIMALS}f}"
    decimals = SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(scale))
    if decimals > MAX_FIXED_DECIMALS:
        return f"{round(number, decimals):z}"
    whole, _, fraction = f"{number:z.{decimals}f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(USUAL_DECIMALS, '0')}"
