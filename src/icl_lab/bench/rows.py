"""A row of the benchmark."""

import math
from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    against: float
    found: float
    unit: str
    ratio: float  # how many times less is found; from `growth_row`, how many times more
    note: str = ""


def gain_row(measure: str, against: float, found: float, unit: str, note: str = "") -> Row:
    """Of a gain, whose ratio should be large."""
    return Row(measure, against, found, unit, against / found if found else math.nan, note)


def growth_row(measure: str, against: float, found: float, unit: str, note: str = "") -> Row:
    """Of a cost, such as that of ten times the work, whose ratio should be small."""
    return Row(measure, against, found, unit, found / against if against else math.nan, note)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
