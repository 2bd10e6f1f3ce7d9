"""A study's own tables. They lay results out, and so also map them to a paper's cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import Field

from icl_lab.config.settings import Settings
from icl_lab.studies.where import Conditions, Where, fits, pick


class Line(Settings):
    """A row or a column."""

    label: str = Field("", description="Its heading, if not its key.")
    where: Where = Field({}, description="What picks its results.")


@dataclass(frozen=True)
class Cell:
    id: str
    row: str
    column: str
    conditions: Conditions

    def accepts(self, values: Mapping[str, Any]) -> bool:
        """Whether those of the conditions that `values` speaks of hold."""
        return all(fits(values[key], wanted) for key, wanted in self.conditions if key in values)

    def pick(self, results: pd.DataFrame) -> pd.DataFrame:
        return pick(results, self.conditions)


class Table(Settings):
    title: str = Field("", description="Its heading.")
    about: str = Field("", description="A paragraph under that heading.")
    where: Where = Field({}, description="What all its results have in common.")
    rows: dict[str, Line] = Field(min_length=1, description="By key, in order.")
    columns: dict[str, Line] = Field(min_length=1, description="By key, in order.")
    cell: str = Field("", description="A cell's id in the paper, with `{row}` and `{column}`.")

    def cells(self) -> Iterator[Cell]:
        for row, across in self.rows.items():
            for column, down in self.columns.items():
                conditions = [*self.where.items(), *across.where.items(), *down.where.items()]
                cell_id = self.cell.replace("{row}", row).replace("{column}", column)
                yield Cell(cell_id, row, column, conditions)
