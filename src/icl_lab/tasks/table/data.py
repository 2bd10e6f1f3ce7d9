"""The settings of a table, and the prompts that are drawn from its rows."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field, ModelWrapValidatorHandler, model_validator

from icl_lab.core.prompts import MAX_POINTS, Points
from icl_lab.core.spaces import Classes, Reals
from icl_lab.core.streams import Stream
from icl_lab.errors import InputError, located
from icl_lab.plugins.registry import is_stored
from icl_lab.points.task import MAX_CLASSES, PointTask
from icl_lab.store.locating import SKLEARN
from icl_lab.tasks.table.cleaning import Choice, Contents, Rows, cleaned
from icl_lab.tasks.table.prompts import (
    ScaledPoints,
    mean_and_spread,
    principal_components,
    standardised,
)
from icl_lab.tasks.table.reading import SKLEARN_LABEL, read_csv, read_sklearn

DATA_FRAME = "DataFrame"  # the stored `path` of one
CLASSES_SHOWN = 6


class TableData(PointTask):
    # `contents` stands for these, so that a table may move, and any edit of its numbers shows.
    incidental = frozenset(
        {"path", "decimal", "label_column", "columns", "positive", "threshold", "duplicates"}
    )

    path: str = Field(
        min_length=1,
        description="A CSV file, from the study file's folder; in Python, a DataFrame; or "
        "`sklearn:NAME`, for `breast_cancer`, `diabetes`, `digits`, `iris` or `wine`.",
    )
    # Written `label`, which is the name of a property of every task.
    label_column: str = Field(title="label", description="The name of the column to predict.")
    columns: tuple[str, ...] = Field(
        (), description="The inputs. Empty means all other columns, but ids and constant ones."
    )
    labels: Literal["classes", "real"] = Field("classes", description="What the labels are.")
    positive: tuple[str | bool | float, ...] = Field(
        (), description="Makes two classes: these are class 1, and all others class 0."
    )
    threshold: float | None = Field(
        None, description="Makes two classes of numbers: a label over this is class 1."
    )
    reduce: Literal["random", "pca"] = Field(
        "random",
        description="What a context gets of more columns than `dim`: a random choice of them, or "
        "its own principal components.",
    )
    duplicates: Literal["auto", "drop", "keep"] = Field(
        "auto",
        description="For rows that are equal in the label and every input. `auto` drops them, "
        "unless the columns have so few values that rows repeat by chance.",
    )
    decimal: Literal[".", ","] | None = Field(
        None,
        description="The file's decimal mark. `null` takes a comma if a cell like 0,5 has one.",
    )
    dim: int = Field(3, ge=1, le=1000, description="The width of x. In a test, the run's own.")
    points: int = Field(
        100,
        ge=1,
        le=MAX_POINTS,
        description="A context's rows and one query. In a test, the run's own.",
    )
    classes: int | None = Field(
        None,
        ge=2,
        le=MAX_CLASSES,
        description="The classes that an answer chooses from. In a test, the run's own.",
    )
    input_scale: float = Field(
        1.0, gt=0, description="The spread of each input in a context. In a test, that of training."
    )
    label_scale: float = Field(1.0, gt=0, description="As `input_scale`, but for real labels.")
    contents: Contents = Contents()

    # They are read once, and go to a worker with the task. A stored task has none.
    _rows: Rows | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _read_rows(cls, given: Any, parse: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, Mapping) or is_stored():
            return parse(given)
        keys = {str(key).casefold(): value for key, value in given.items()}
        frame = keys["path"] if isinstance(keys.get("path"), pd.DataFrame) else None
        task = parse(_as_fields(keys))
        with located(task.path):
            task._rows = task._read(frame)
            task.__dict__["contents"] = task._rows.contents
            task._check_contents()
        return task

    def _read(self, frame: pd.DataFrame | None) -> Rows:
        if bool(self.positive) + (self.threshold is not None) + (self.labels == "real") > 1:
            raise InputError("give only one of positive, threshold and `labels: real`")
        choice = Choice(
            self.label_column,
            self.columns,
            self.labels,
            self.positive,
            self.threshold,
            self.duplicates,
        )
        if self.path.casefold().startswith(SKLEARN):
            frame = read_sklearn(self.path[len(SKLEARN) :].strip())
        if frame is not None:
            return cleaned(frame, choice)
        try:
            return _rows_of_file(Path(self.path).read_bytes(), self.decimal, choice)
        except OSError as error:
            raise InputError(error.strerror) from None

    def _check_contents(self) -> None:
        names = list(self.contents.classes)
        if len(names) > (most := self.classes or MAX_CLASSES):
            shown = ", ".join(names[:CLASSES_SHOWN]) + ", ..." * (len(names) > CLASSES_SHOWN)
            raise InputError(
                f"{self.label_column!r} has {len(names):,} classes ({shown}), and the model has "
                f"{most}. Make two with `positive` or `threshold`, or give `labels: real`"
            )
        self.check_length(self.context_points)

    def check_length(self, points: int) -> None:
        """Refuse a table that has too few rows for a context of so many `points` and a query."""
        if self.contents.rows <= points:
            cause = (
                f"the table is too short: it has {self.contents.rows:,} rows, and a context of "
                f"{points:,} and a query need {points + 1:,}. Lower `points`"
            )
            raise InputError(". Also, ".join([cause, *self.contents.cautions]))

    @property
    def x_space(self) -> Reals:
        return Reals(dim=self.dim)

    @property
    def y_space(self) -> Classes | Reals:
        if self.labels == "real":
            return Reals()
        return Classes(self.classes or len(self.contents.classes))

    def sample(self, count: int, stream: Stream) -> Points:
        return self.draw(count, self.context_points, 1, stream)

    def draw(
        self, count: int, points: int, queries: int, stream: Stream, kept: int | None = None
    ) -> Points:
        """Draw prompts whose rows all differ. Each has `queries`, or all the rows that its context
        leaves. With `kept`, they are the same prompts with only so many of their examples."""
        rows, generator = self._rows, stream.generator
        assert rows, "a stored study only reports"
        total = min(points + queries, len(rows.y))
        chosen = np.stack([generator.choice(len(rows.y), total, False) for _ in range(count)])
        columns = np.tile(np.arange(rows.x.shape[1]), (count, 1))
        if self.reduce == "random" and columns.shape[1] > self.dim:
            columns = generator.permuted(columns, axis=1)[:, : self.dim]
        if kept is not None:
            chosen, points = np.delete(chosen, slice(kept, points), 1), kept

        x = standardised(rows.x[chosen[..., None], columns[:, None]], points)
        if self.reduce == "pca":
            x = principal_components(x, points, self.dim)
        x = np.pad(self.input_scale * x, [(0, 0), (0, 0), (0, self.dim - x.shape[-1])])
        if self.labels == "classes":
            return _split(x, rows.y[chosen], points)

        y = rows.standard_y[chosen]
        mean, spread = mean_and_spread(y[:, :points]) if points else (0, np.zeros((count, 1)))
        # A context without spread shows only zeros, so the table's own spread gives nothing away.
        unit = np.where(spread > 0, spread, 1) / self.label_scale
        prompts = _split(x, (y - mean) / unit, points)
        return ScaledPoints(**vars(prompts), label_unit=torch.from_numpy(unit[:, 0]).float())


def _as_fields(keys: dict[str, Any]) -> dict[str, Any]:
    """Return a table's written keys as its fields, which are all plain data."""
    path = DATA_FRAME if isinstance(keys.get("path"), pd.DataFrame) else keys.get("path", "")
    label = keys.pop("label", keys.get("label_column"))
    if label is None and not str(path).casefold().startswith(SKLEARN):
        raise InputError("label is missing: name the column to predict")
    fields = {"path": str(path), "label_column": SKLEARN_LABEL if label is None else str(label)}
    if isinstance(columns := keys.get("columns"), list | tuple):  # a name may be a number
        keys["columns"] = [str(name) for name in columns]
    return keys | fields


@lru_cache(maxsize=2)  # a study reads a table for each of its runs
def _rows_of_file(content: bytes, decimal: str | None, choice: Choice) -> Rows:
    return cleaned(read_csv(content, choice.label, decimal), choice)


def _split(x: np.ndarray, y: np.ndarray, points: int) -> Points:
    inputs, labels = torch.from_numpy(x).float(), torch.from_numpy(y).float()
    return Points.split(inputs, labels, labels, points, None)
