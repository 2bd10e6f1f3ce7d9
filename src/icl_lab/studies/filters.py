"""Filters, written as `where`, that pick results by the values in their columns, for tables and for
claims."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from icl_lab.config.names import matches
from icl_lab.errors import InputError, unknown

# The value that a row must have, or a list of those that it may have. Text may hold `*`.
Wanted = str | float | list[str | float]
Where = dict[str, Wanted]
Conditions = Sequence[tuple[str, Wanted]]


def value_matches(value: Any, wanted: Wanted) -> bool:
    if isinstance(wanted, list):
        return any(value_matches(value, item) for item in wanted)
    if isinstance(wanted, str):
        return isinstance(value, str) and matches(value, wanted)
    return bool(value == wanted)


def column_of(results: pd.DataFrame, key: str) -> pd.Series:
    """Return a column by its name in any case. One that no analysis has filled is all None."""
    names = [name for name in results.columns if name.casefold() == key.casefold()]
    return results[names[0]] if names else pd.Series(None, results.index, dtype=object)


def no_match(key: str, wanted: Wanted, values: Iterable[Any]) -> InputError:
    """Return the error for a condition that none of `values` matches."""
    known = [str(value) for value in dict.fromkeys(values) if not pd.isna(value)]
    first = next(iter(as_list(wanted)), "")
    if not known:
        return InputError(f"no such result has a {key}")
    if isinstance(first, str) and first in known:
        return InputError(f"{key} is a number: write {first} without quotes")
    if isinstance(first, str):
        return unknown(key, first, known)
    return InputError(f"no result has {key} {first:g}; choose from {', '.join(known)}")


def pick(results: pd.DataFrame, conditions: Conditions) -> pd.DataFrame:
    """Return the results that meet all the `conditions`. A reference's rows are picked only by its
    whole name, so that none passes for a model's."""
    rows = np.arange(len(results))  # taking all the columns at each condition would be slow
    for key, wanted in conditions:
        codes, values = pd.factorize(column_of(results, key).to_numpy()[rows])
        fits = [value_matches(value, wanted) for value in values]
        rows = rows[np.array([*fits, False])[codes]]  # the code of a missing value is -1
    wanted_names = (
        name for key, wanted in conditions if key == "predictor" for name in as_list(wanted)
    )
    named = {str(name).casefold() for name in wanted_names}
    is_named = [str(name).casefold() in named for name in results["predictor"].to_numpy()[rows]]
    is_model = pd.isna(results["reference_for"].to_numpy()[rows])
    return results.iloc[rows[is_model | np.array(is_named, dtype=bool)]]


def as_list(wanted: Wanted) -> list[str | float]:
    return wanted if isinstance(wanted, list) else [wanted]
