"""Reading a table's cells from a CSV file or from scikit-learn. `cleaning.py` checks them."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from itertools import islice, product

import pandas as pd

from icl_lab.config.text import check_decoded, decoded
from icl_lab.config.typed_numbers import ONE_POINT_OF_THOUSANDS, has_marks
from icl_lab.errors import InputError, unknown

SKLEARN_TABLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")  # which need no download
SKLEARN_LABEL = "target"
SEPARATORS = ",;\t|"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?")
FIRST_LINES = 1000  # in which the header, and any decimal comma, are looked for
# Such as 0,5 or 12,25, and not 1,250, whose comma may mark thousands.
DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)


def read_sklearn(name: str) -> pd.DataFrame:
    from sklearn import datasets  # slow to import

    if name.casefold() not in SKLEARN_TABLES:
        raise unknown("table of scikit-learn", name, SKLEARN_TABLES)
    frame: pd.DataFrame = getattr(datasets, f"load_{name.casefold()}")(as_frame=True).frame
    return frame.loc[:, frame.nunique() > 1]  # three pixels of the digits are always blank


def read_csv(content: bytes, label: str, decimal: str | None) -> pd.DataFrame:
    """Return a file's cells, indexed by the numbers that a spreadsheet shows beside their rows.
    Its header is the first line that names the column `label`."""
    text = "".join(decoded([content]))
    lines = [line.rstrip("\r\n") for line in islice(io.StringIO(text, newline=""), FIRST_LINES)]
    place, separator = _header(lines, label)
    names, *rows = (_cells(line, separator) for line in lines[place:])
    decimal = decimal or _decimal_mark([cell for row in rows for cell in row], separator)
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO(text),
                sep=separator,
                decimal=decimal,
                names=range(len(names)),  # pandas would rename a repeated one
                skiprows=place + 1,
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                na_values=MISSING,
                keep_default_na=False,
                low_memory=False,
            )
    except pd.errors.ParserWarning:
        raise InputError(f"its rows have more cells than the {len(names)} of its header") from None
    except pd.errors.ParserError as error:
        raise InputError(str(error).rpartition("error: ")[2].strip()) from None
    frame.attrs["decimal"] = decimal
    return frame.set_axis(names, axis=1).set_axis(frame.index + place + 2)


def _header(lines: Sequence[str], label: str) -> tuple[int, str]:
    """Return the header's place among the `lines`, and what separates its cells."""
    for (place, line), separator in product(enumerate(lines), SEPARATORS):
        names = [cell.casefold() for cell in _cells(line, separator) if cell]
        if label.strip().casefold() in names and len(names) > 1:
            return place, separator
    check_decoded("".join(lines[:1]))
    splits = (_cells(line, separator) for line in lines[:10] for separator in SEPARATORS)
    if len(names := max(splits, key=lambda cells: len(set(cells)), default=[])) < 2:
        raise InputError("it has no header of two or more columns")
    raise unknown("column", label, names)


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    """Refuse to guess where semicolons suggest a country in which 1.250 is over a thousand."""
    if any(map(DECIMAL_COMMA.fullmatch, cells)):
        return ","
    marked = [cell for cell in cells if has_marks(cell)]
    if separator == ";" and marked and all(map(ONE_POINT_OF_THOUSANDS.fullmatch, marked)):
        raise InputError(
            f'the point in {marked[0]} may mark decimals or thousands: give `decimal: "."`, or '
            "save the file with no mark between thousands"
        )
    return "."


def _cells(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]
