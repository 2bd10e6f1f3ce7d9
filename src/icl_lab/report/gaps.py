"""Every published cell against its measurement, and the cause of each large gap."""

from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Any

import pandas as pd

from icl_lab.config.names import matches
from icl_lab.studies.plan import Plan
from icl_lab.studies.results import RUN_RANGE
from icl_lab.studies.tables import Attribution

LARGE = 0.03
UNEXPLAINED = "unexplained"
CAUSES = {"training": "training", "reading": "a reading", "model": "the model"}


@dataclass(frozen=True)
class Gap:
    """A value that the paper publishes, beside our measurement of it."""

    cell: str  # the cell's id in the paper
    table: str  # the table's title
    label: str
    published: float
    result: Any = None  # a row of the results, if the cell is measured
    attribution: Attribution | None = None
    warning: str = ""  # on the published value

    @property
    def size(self) -> float:
        """The measured value minus the published one."""
        return float(round(self.result["value"] - self.published, 9))

    @property
    def is_large(self) -> bool:
        """Whether a percentage is off by over `LARGE`, or any other published value lies outside
        the measured interval."""
        if self.result is None:
            return False
        if self.result["declared"].is_fraction:
            return abs(self.size) > LARGE
        return not self.result["ci_low"] <= self.published <= self.result["ci_high"]

    @property
    def fits_one_run(self) -> bool | None:
        """Whether the published value lies in the prediction interval of one run of ours. None with
        fewer than three seeds."""
        if self.result is None or pd.isna(self.result["run_low"]):
            return None
        return bool(self.result["run_low"] <= self.published <= self.result["run_high"])

    @property
    def cause(self) -> str:
        """What a large gap is attributed to. Empty for a small one."""
        if not self.is_large:
            return ""
        return CAUSES[self.attribution.cause] if self.attribution else UNEXPLAINED


def papers_warning(plan: Plan, cell: str) -> str:
    """Return the study's warnings about the published value of a cell."""
    flags = plan.paper.flags if plan.paper else {}
    return " ".join(warning for ids, warning in flags.items() if matches(cell, ids))


def gaps(plan: Plan, pooled: pd.DataFrame) -> list[Gap]:
    """Return a gap for each published cell. A cell that several tables measure, as other readings
    of a paper do, is taken from the first."""
    if plan.paper is None:
        return []
    places: dict[str, tuple[str, str, Any]] = {}
    measured = pooled.dropna(subset="value")
    for name, table in plan.tables.items():
        for cell in table.cells():
            if cell.id in plan.published and places.get(cell.id, [None])[-1] is None:
                picked = cell.pick(measured)
                row, column = table.rows[cell.row].label, table.columns[cell.column].label
                label = f"{row or cell.row}, {column or cell.column}"
                if len(picked) or cell.id not in places:
                    places.pop(cell.id, None)
                    result = picked.iloc[0] if len(picked) else None
                    places[cell.id] = table.title or name, label, result
    places |= {cell: ("In no table", cell, None) for cell in plan.published if cell not in places}
    all_gaps = []
    for key, (title, label, result) in places.items():
        causes = [cause for ids, cause in plan.paper.gaps.items() if matches(key, ids)]
        cause, warning = causes[-1] if causes else None, papers_warning(plan, key)
        all_gaps.append(Gap(key, title, label, plan.published[key], result, cause, warning))
    return all_gaps


def gaps_table(all_gaps: list[Gap]) -> pd.DataFrame:
    """Return the rows of gaps.csv: one for each published cell that is measured."""
    columns = ["value", "ci_low", "ci_high", *RUN_RANGE]
    rows = [
        [gap.cell, gap.published, *gap.result[columns], gap.fits_one_run, len(gap.result["seeds"])]
        for gap in all_gaps
        if gap.result is not None
    ]
    return pd.DataFrame(rows, columns=["paper_cell", "published", *columns, "in_range", "seeds"])


def gaps_summary(all_gaps: list[Gap]) -> str:
    """Say in a few sentences how close the measurements are to the paper. Return "" if no cell is
    measured."""
    measured = [gap for gap in all_gaps if gap.result is not None]
    if not measured:
        return ""
    shares = [gap for gap in measured if gap.result["declared"].is_fraction]
    others = [gap for gap in measured if not gap.result["declared"].is_fraction]
    words = [f"Of the paper's {len(all_gaps)} numbers, this study measures {len(measured)}."]
    if shares:
        words.append(
            f"Within {100 * LARGE:g} percentage points of the published value: "
            f"{sum(not gap.is_large for gap in shares)} of {len(shares)}, with a median gap of "
            f"{100 * median(abs(gap.size) for gap in shares):.1f}."
        )
    if others:
        words.append(
            f"With the published value inside the interval: "
            f"{sum(not gap.is_large for gap in others)} of the {len(others)} that are not shares."
        )
    if fits := [gap.fits_one_run for gap in measured if gap.fits_one_run is not None]:
        words.append(
            f"In the range that one run of ours would fall in: {sum(fits)} of the {len(fits)} "
            "with three seeds or more."
        )
    counts = Counter(gap.cause for gap in measured)
    causes = [f"{counts[cause]} put down to {cause}" for cause in CAUSES.values() if counts[cause]]
    causes += [f"{counts[UNEXPLAINED]} {UNEXPLAINED}"] if counts[UNEXPLAINED] else []
    return " ".join([*words, *([f"The larger gaps: {', '.join(causes)}."] if causes else [])])
