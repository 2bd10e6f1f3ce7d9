"""A study's own tables. They lay results out, and so also map them to a paper's cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import Field

from icl_lab.config.names import matches
from icl_lab.config.settings import Settings

# Columns of results.csv, each with the value that a row must have. Text may hold `*`.
Where = dict[str, str | float]


class Line(Settings):
    """A row or a column."""

    label: str = Field("", description="Its heading, if not its key.")
    where: Where = Field({}, description="What picks its results.")


@dataclass(frozen=True)
class Cell:
    id: str
    row: str
    column: str
    conditions: Sequence[tuple[str, str | float]]

    def accepts(self, values: Mapping[str, Any]) -> bool:
        """Whether those of the conditions that `values` speaks of hold."""
        return all(_fits(values[key], wanted) for key, wanted in self.conditions if key in values)

    def pick(self, results: pd.DataFrame) -> pd.DataFrame:
        for key, wanted in self.conditions:
            column = results.get(key, [None] * len(results))
            results = results.loc[[_fits(value, wanted) for value in column]]
        return results


def _fits(value: Any, wanted: str | float) -> bool:
    if isinstance(wanted, str):
        return isinstance(value, str) and matches(value, wanted)
    return bool(value == wanted)


class Table(Settings):
    title: str = ""
    about: str = ""
    where: Where = Field({}, description="What all its results have in common.")
    rows: dict[str, Line] = Field(min_length=1)
    columns: dict[str, Line] = Field(min_length=1)
    cell: str = Field("", description="A cell's id in the paper, with `{row}` and `{column}`.")

    def cells(self) -> Iterator[Cell]:
        for row, across in self.rows.items():
            for column, down in self.columns.items():
                conditions = [*self.where.items(), *across.where.items(), *down.where.items()]
                cell_id = self.cell.replace("{row}", row).replace("{column}", column)
                yield Cell(cell_id, row, column, conditions)
