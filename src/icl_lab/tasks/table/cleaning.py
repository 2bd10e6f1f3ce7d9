"""From a table's cells to the rows of numbers that prompts are drawn from."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icl_lab.config.settings import Settings
from icl_lab.config.text import check_decoded
from icl_lab.config.typed_numbers import has_marks
from icl_lab.errors import InputError, unknown

UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as pandas and R write an index, and pandas reads it
NAMED_AS_ID = re.compile(r"(?i:(.*[ _.-])?id|index)|.*[a-z]I[dD]")
DROPPED_AS_COPIES = "They are left out, unless you give `duplicates: keep`"
KEPT_AS_CHANCE = (
    "Columns of so few values repeat by chance, so they are kept, and a context may hold a row "
    "equal to its query. If they are copies, give `duplicates: drop`"
)


class Choice(NamedTuple):
    """The keys of a table that decide its rows."""

    label: str
    columns: tuple[str, ...]
    labels: str
    positive: tuple[str | float, ...]
    threshold: float | None
    duplicates: str


class Contents(Settings):
    """What a study records of a table, so that its report needs none of the rows."""

    incidental = frozenset({"columns", "classes", "cautions"})

    digest: str = ""  # of the numbers that are used
    rows: int = 0
    columns: tuple[str, ...] = ()
    classes: dict[str, int] = {}  # the rows of each, in the order of their labels
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Rows:
    x: np.ndarray  # [rows, columns], float64
    y: np.ndarray  # [rows], float64: real labels, or the numbers of classes
    contents: Contents

    @cached_property
    def standard_y(self) -> np.ndarray:
        """Real labels, in standard deviations from their mean."""
        standard: np.ndarray = (self.y - self.y.mean()) / self.y.std()
        return standard


def cleaned(frame: pd.DataFrame, choice: Choice) -> Rows:
    """Check the chosen cells of `frame`, and return them as numbers. Messages call a row by its
    index."""
    frame = frame.rename(columns=lambda name: str(name).strip()).dropna(how="all")
    if len(frame) < 2:
        raise InputError(f"the table is too short: it has {len(frame)} rows")
    label = _column(frame, choice.label)
    inputs, cautions = _input_columns(frame, label, choice.columns)
    advice = "" if choice.columns else ". To leave it out, list the others under `columns`"
    x = np.stack([_numbers(column, advice) for column in inputs], 1)
    y, classes = _labels(label, choice)

    table = pd.DataFrame(np.column_stack([x, y]))
    is_repeat, drops_repeats = table.duplicated().to_numpy(), choice.duplicates == "drop"
    if choice.duplicates == "auto" and is_repeat.any():
        drops_repeats = _repeats_by_chance(table) < 1
        cautions.append(
            f"{is_repeat.sum():,} of {len(y):,} rows are duplicates of earlier ones. "
            + (DROPPED_AS_COPIES if drops_repeats else KEPT_AS_CHANCE)
        )
    if drops_repeats:
        x, y = x[~is_repeat], y[~is_repeat]
    counts = np.bincount(y.astype(int)).tolist() if classes else []
    contents = Contents(
        digest=hashlib.sha256(x.tobytes() + y.tobytes()).hexdigest(),
        rows=len(y),
        columns=tuple(str(column.name) for column in inputs),
        classes=dict(zip(classes, counts, strict=True)),
        cautions=tuple(cautions),
    )
    return Rows(x, y, contents)


def _column(frame: pd.DataFrame, written: str) -> pd.Series:
    """Return the column of that name, in any case if no name fits exactly."""
    names = [name for name in frame.columns if name == written.strip()]
    names = names or [
        name for name in frame.columns if name.casefold() == written.strip().casefold()
    ]
    if not names:
        check_decoded("".join(frame.columns))
        raise unknown("column", written, frame.columns)
    if len(names) > 1:
        raise InputError(f"{len(names)} columns are named {written!r}")
    return frame[names[0]]


def _input_columns(
    frame: pd.DataFrame, label: pd.Series, listed: Sequence[str]
) -> tuple[list[pd.Series], list[str]]:
    """Return the `listed` columns or else all that may be inputs, and why any are left out."""
    if listed:
        columns = [_column(frame, name) for name in listed]
        names = [label.name, *(column.name for column in columns)]
        for name in names:
            if names.count(name) > 1:
                cause = "the label" if name == label.name else "listed twice"
                raise InputError(f"columns has {name!r}, which is {cause}")
        return columns, []
    columns, left_out = [], defaultdict(list)
    for name, column in frame.dropna(axis=1, how="all").items():
        if name == label.name:
            continue
        if reason := _why_no_input(column):
            left_out[reason].append(repr(name))
        else:
            columns.append(column)
    cautions = [
        f"the column {first} {reason}, and is left out unless `columns` lists it"
        + f". The same goes for {', '.join(others)}" * bool(others)
        for reason, (first, *others) in left_out.items()
    ]
    if not columns:
        raise InputError(". ".join(["it has no column of inputs", *cautions]))
    return columns, cautions


def _why_no_input(column: pd.Series) -> str:
    """Return why a column is no input, or "". An index would give the label away, in a table that
    is sorted by it."""
    if column.nunique(dropna=False) == 1:
        return "is constant"
    if UNNAMED.fullmatch(name := str(column.name)):
        return "has no name, like an index"
    is_whole = pd.api.types.is_numeric_dtype(column) and (column.astype(float) % 1 == 0).all()
    if NAMED_AS_ID.fullmatch(name) and (is_whole or not pd.api.types.is_numeric_dtype(column)):
        return "is named like an id"
    if is_whole and column.is_unique:
        is_in_order = column.is_monotonic_increasing or column.is_monotonic_decreasing
        if is_in_order or np.ptp(column.to_numpy(float)) == len(column) - 1:
            return "numbers the rows"
    return ""


def _refuse_empty_cells(column: pd.Series, is_empty: pd.Series) -> None:
    if is_empty.any():
        raise InputError(
            f"the column {column.name!r} has an empty cell in row {is_empty.idxmax()} "
            f"({is_empty.sum():,} in all): fill them in, or take out those rows"
        )


def _numbers(column: pd.Series, advice: str = "") -> np.ndarray:
    _refuse_empty_cells(column, column.isna())
    numbers = column
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).str.strip().str.lower().replace({"true": "1", "false": "0"})
        if column.attrs.get("decimal") == ",":  # so that a point, which may mark thousands, fails
            text = text.str.translate(str.maketrans(",.", ".,"))
        numbers = pd.to_numeric(text, errors="coerce")
    values = numbers.to_numpy(float)
    if len(wrong := np.flatnonzero(~np.isfinite(values))):
        row, cell = column.index[wrong[0]], str(column.iloc[wrong[0]])
        if has_marks(cell):
            advice = (
                '. Say which mark is for decimals, as in `decimal: ","`, and use none for thousands'
            )
        raise InputError(
            f"the column {column.name!r} has the text {cell!r:.40} in row {row}, where a finite "
            f"number is needed{advice}"
        )
    return values


def _labels(column: pd.Series, choice: Choice) -> tuple[np.ndarray, list[str]]:
    """Return each row's label and, for classes, their names in the order of their numbers."""
    if choice.labels == "real":
        y, names = _numbers(column), []
    elif choice.threshold is not None:
        y = _numbers(column) > choice.threshold
        names = [f"{side} {choice.threshold:g}" for side in ("up to", "over")]
    else:
        y, names = _classes(column)
    if choice.positive:
        by_spelling = {_loosely(name): name for name in names}
        wanted = [_loosely(_class_name(one)) for one in choice.positive]
        for stranger in sorted(set(wanted) - by_spelling.keys()):
            raise unknown("class in `positive`", stranger, names[:20])
        y = np.array([_loosely(name) in wanted for name in names])[y]
        names = ["all others", " or ".join(by_spelling[one] for one in wanted)]
    else:
        _refuse_twin_classes(names, column)
    if (y == y[0]).all():
        raise InputError(f"every row has the same label in {column.name!r}")
    return y.astype(float), names


def _classes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Number the classes in sorted order, so that 0 and 1, or no and yes, become 0 and 1."""
    _refuse_empty_cells(column, column.isna())
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.strip()
        _refuse_empty_cells(column, column == "")
    numbers, values = pd.factorize(column, sort=True)
    names = [_class_name(value) for value in values]
    check_decoded("".join(names))
    return numbers, names


def _loosely(name: str) -> str:
    """Return a class's name without what people vary in typing it."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _refuse_twin_classes(names: list[str], column: pd.Series) -> None:
    first_spelling: dict[str, str] = {}
    for name in names:
        if (twin := first_spelling.setdefault(_loosely(name), name)) != name:
            raise InputError(
                f"the column {column.name!r} has both {twin!a:.40} and {name!a:.40}: spell them "
                "alike if they are one class, and further apart if they are two"
            )


def _class_name(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _repeats_by_chance(table: pd.DataFrame) -> float:
    """Return how many pairs of rows would be equal, on average, if the columns were independent."""
    agree = [(column.value_counts(normalize=True) ** 2).sum() for _, column in table.items()]
    return float(np.prod(agree)) * len(table) ** 2 / 2
