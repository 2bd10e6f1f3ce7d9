"""A study's own tables. They lay results out, and so also map them to a paper's cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, Field

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError
from icl_lab.plugins.registry import is_stored
from icl_lab.studies.filters import Conditions, Where, pick, value_matches


def _with_sound_maths(name: str) -> str:
    """Refuse a display name whose maths cannot be typeset: now, and not when a figure is drawn
    after all the training."""
    if "$" not in name or is_stored():
        return name
    if name.count("$") % 2:
        raise InputError(f"{name!r} has a $ that opens maths, and none that closes it")
    from matplotlib.mathtext import MathTextParser  # matplotlib is slow to load

    for maths in name.split("$")[1::2]:
        try:
            MathTextParser("path").parse(f"${maths}$")
        except ValueError:
            raise InputError(f"${maths}$ is not maths that matplotlib can set") from None
    return name


DisplayName = Annotated[str, AfterValidator(_with_sound_maths)]


class Attribution(Settings):
    """Why some measurements lie far from their published cells."""

    cause: Literal["training", "reading", "model"] = Field(
        description="What explains the gap: too little `training`, another `reading` of the "
        "paper's text, or another `model`."
    )
    shown_by: str = Field(
        min_length=1,
        description="The experiment that shows the cause: an analysis or a table of this study, "
        "which the report links to, or another study's name.",
    )
    note: str = Field("", description="A sentence on what that experiment shows.")


class Line(Settings):
    """A row or a column of a table."""

    label: str = Field("", description="The heading of the row or column. By default, its key.")
    where: Where = Field(
        {},
        description="The filter that picks its results: columns of results.csv with their values.",
    )


@dataclass(frozen=True)
class Cell:
    """One cell of a table, with the conditions that pick its result."""

    id: str
    row: str
    column: str
    conditions: Conditions

    def accepts(self, values: Mapping[str, Any]) -> bool:
        """Return whether `values` meet the cell's conditions. A condition on a key that `values`
        lacks counts as met."""
        return all(
            value_matches(values[key], wanted) for key, wanted in self.conditions if key in values
        )

    def pick(self, results: pd.DataFrame) -> pd.DataFrame:
        return pick(results, self.conditions)


class Table(Settings):
    """A layout of results in rows and columns."""

    title: str = Field("", description="The table's heading.")
    about: str = Field("", description="A paragraph under that heading.")
    where: Where = Field({}, description="The filter that all the table's cells share.")
    rows: dict[str, Line] = Field(min_length=1, description="The rows by key, in order.")
    columns: dict[str, Line] = Field(min_length=1, description="The columns by key, in order.")
    cell: str = Field("", description="A cell's id in the paper, with `{row}` and `{column}`.")

    def cells(self) -> Iterator[Cell]:
        for row, across in self.rows.items():
            for column, down in self.columns.items():
                conditions = [*self.where.items(), *across.where.items(), *down.where.items()]
                cell_id = self.cell.replace("{row}", row).replace("{column}", column)
                yield Cell(cell_id, row, column, conditions)
