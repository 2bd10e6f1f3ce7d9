"""A row of the benchmark."""

import math
from typing import NamedTuple


class Row(NamedTuple):
    """A measurement, `found`, beside the baseline that it is set `against`. The fields are the
    columns of bench.csv."""

    measure: str
    against: float
    found: float
    unit: str
    ratio: float  # against / found from `gain_row`, and found / against from `growth_row`
    note: str = ""
    share_of_matrix_rate: float = math.nan  # of a step of ours: see matrix_rate.py


def gain_row(measure: str, against: float, found: float, unit: str, note: str = "") -> Row:
    """Return the row of a saving in time or memory, whose ratio should be large."""
    return Row(measure, against, found, unit, against / found if found else math.nan, note)


def growth_row(measure: str, against: float, found: float, unit: str, note: str = "") -> Row:
    """Return the row of an added cost, such as that of ten times the work, whose ratio should be
    small."""
    return Row(measure, against, found, unit, found / against if against else math.nan, note)


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def percent(share: float) -> str:
    return "" if math.isnan(share) else f"{share:.0%}"
