"""Looking up the numbers under results/, and the papers' own."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]

Rows = Iterator[list[str]]


@cache
def results(study: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "results" / study / "results.csv.xz", low_memory=False)


def in_percent(study: str, where: str) -> pd.DataFrame:
    """Return the rows that the query `where` picks, with their values in a column `percent`."""
    rows = _once_each(results(study).query(where))
    return rows.assign(percent=100 * rows["value"])


def _once_each(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the repeats of a measurement that fills several of a paper's cells."""
    return rows[~rows.drop(columns="paper_cell").duplicated()]


@cache
def published(paper: str) -> "pd.Series[float]":
    path = ROOT / "src/icl_lab/papers" / paper / "published.csv"
    return pd.read_csv(path, index_col="paper_cell")["value"]


def picked(study: str, **where: object) -> pd.DataFrame:
    """Return the one measurement that `where` picks, with a row for each seed."""
    rows = results(study)
    for column, value in where.items():
        rows = rows[rows[column] == value]
    rows = _once_each(rows)
    if rows.empty or rows["seed"].duplicated().any():
        raise ValueError(f"{len(rows)} rows of {study} have {where}")
    return rows


def score(study: str, digits: int = 1, scale: int = 100, **where: object) -> str:
    """Format a measurement's mean over seeds, by default in percent."""
    rows = picked(study, **where)
    return f"{scale * rows['value'].mean():.{digits}f}" + "†" * int(rows["flag"].notna().any())


def by_seed(study: str, digits: int = 1, scale: int = 100, **where: object) -> str:
    """Format each seed's value of a measurement, by default in percent. More than six are too many
    to read, so they give their mean and their extremes."""
    values = scale * picked(study, **where).sort_values("seed")["value"]
    show = f"{{:z.{digits}f}}".format
    if len(values) > 6:
        return f"mean {show(values.mean())}, from {show(values.min())} to {show(values.max())}"
    return ", ".join(map(show, values))


def estimate(study: str, digits: int = 1, scale: int = 100, **where: object) -> str:
    """Format a measurement of one seed, with its interval."""
    (row,) = picked(study, **where).itertuples()
    value, low, high = (f"{scale * x:.{digits}f}" for x in (row.value, row.ci_low, row.ci_high))
    return f"{value} ({low} to {high})"


def beside_paper(study: str, cell: str, **where: object) -> str:
    """Format a measurement, with the published value of `cell` in brackets. By default, the
    measurement is the one that fills that cell."""
    theirs = f"{100 * published(cell.partition('.')[0])[cell]:.2f}".removesuffix("0")
    return f"{score(study, **where or {'paper_cell': cell})} ({theirs})"


def verdicts(study: str) -> Rows:
    yield ["claim", "the paper says", "verdict"]
    for name, rows in pd.read_csv(ROOT / "results" / study / "claims.csv").groupby("claim"):
        variants = rows.groupby("verdict", sort=False)["variant"].agg("; ".join)
        cells = [
            f"**{verdict}**" + f" ({where})" * (len(variants) > 1)
            for verdict, where in variants.items()
        ]
        yield [str(name), rows["says"].iloc[0], "<br>".join(cells)]
