"""Reading a paper's published values from a CSV file, as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from icl_lab.config.text import check_decoded, read_text
from icl_lab.errors import InputError, located

MAX_BYTES = 4 * 2**20
SEPARATORS = ",;\t|"
COLUMNS = "paper_cell", "value"
LINES_ABOVE_HEADER = 100


class _Entry(NamedTuple):
    line: int
    cell: str
    value: str


def read_published(path: Path) -> dict[str, float]:
    """Read the values by cell id. Other columns, and any title above the header, are ignored."""
    with located(path):
        text = read_text(path, MAX_BYTES)
        separator, header_line, header = _find_header(text)
        entries = list(_entries(text, separator, header_line, header))
        if not entries:
            raise InputError(f"no values follow the header in line {header_line}")
        values = _values(entries, separator)
    return {entry.cell: value for entry, value in zip(entries, values, strict=True)}


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the fields of each row that has any, with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(fields := [field.strip() for field in row]):
                yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """Find the separator under which a row names both columns, with that row's line and names."""
    for separator in SEPARATORS:
        for line, row in _rows(text, separator):
            names = [re.sub(r"[\s-]+", "_", name.casefold()) for name in row]
            if all(column in names for column in COLUMNS):
                if repeated := [column for column in COLUMNS if names.count(column) > 1]:
                    raise InputError(f"line {line}: two columns are named {repeated[0]}")
                return separator, line, names
            if line > LINES_ABOVE_HEADER:
                break
    check_decoded(text)
    raise InputError("expected a header with the columns paper_cell and value")


def _entries(text: str, separator: str, header_line: int, header: list[str]) -> Iterator[_Entry]:
    cell_column, value_column = map(header.index, COLUMNS)
    seen = set()
    for line, row in _rows(text, separator):
        if line <= header_line:
            continue
        padded = row + [""] * len(header)
        cell, value = padded[cell_column], padded[value_column]
        with located(f"line {line}"):
            check_decoded(cell + value)
            if not (cell and value):
                raise InputError(f"the row {separator.join(row)!r:.60} lacks a paper_cell or value")
            if cell in seen:
                raise InputError(f"the cell {cell!r} is listed twice")
            if separator == ",":
                _check_unsplit(row, header, value_column)
        seen.add(cell)
        yield _Entry(line, cell, value)


def _check_unsplit(row: list[str], header: list[str], value_column: int) -> None:
    """Refuse a value such as 0,98 or 1,250.5 whose comma has split it into two fields."""
    joined = ",".join(row[value_column : value_column + 2])
    if len(row) > len(header) and re.fullmatch(r"[-+]?[\d.]+,\d[\d.]*%?", joined):
        raise InputError(
            f"this row has more fields than the header: if {joined} is one number, put it in quotes"
        )


def _values(entries: list[_Entry], separator: str) -> list[float]:
    """Read the whole column with one decimal mark, so that 0,98 decides what 1,250 means."""
    with_points, with_commas = (
        [_number(entry.value, mark) for entry in entries] for mark in (".", ",")
    )
    for entry, by_point, by_comma in zip(entries, with_points, with_commas, strict=True):
        if by_point is None and by_comma is None:
            raise InputError(f"line {entry.line}: {entry.value!r:.60} is not a finite number")
    if None in with_points and None in with_commas:
        comma, point = entries[with_points.index(None)], entries[with_commas.index(None)]
        raise InputError(
            f"line {comma.line} has a decimal comma in {comma.value}, and line {point.line} a "
            f"decimal point in {point.value}: use one of the two throughout"
        )
    if None not in with_points + with_commas:
        for entry, by_point, by_comma in zip(entries, with_points, with_commas, strict=True):
            # Where commas separate the fields, a point is the decimal mark.
            if by_point != by_comma and (separator != "," or "," in entry.value):
                raise InputError(
                    f"line {entry.line}: {entry.value} may be {by_point:g} or {by_comma:g}: "
                    "write it with no mark between its thousands, or with a fourth decimal"
                )
    readings = with_commas if None in with_points else with_points
    return [value for value in readings if value is not None]


def _number(typed: str, decimal_mark: str) -> float | None:
    """Read a number with this decimal mark, and maybe marks of thousands or a percent sign."""
    text = unicodedata.normalize("NFKC", typed).replace("−", "-")
    grouping = "[_ '’,]" if decimal_mark == "." else "[_ '’.]"
    match = re.fullmatch(
        rf"(?P<whole>[-+]?(?=[{decimal_mark}]?\d)(\d{{0,99}}|[1-9]\d{{0,2}}({grouping}\d{{3}})+))"
        rf"([{decimal_mark}](?P<decimals>\d*))?(?P<exponent>[eE][-+]?\d\d?)? ?(?P<percent>%)?",
        text,
    )
    if not match:
        return None
    whole = re.sub(grouping, "", match["whole"])
    number = Decimal(f"{whole}.{match['decimals'] or 0}{match['exponent'] or ''}")
    return float(number / 100 if match["percent"] else number)
