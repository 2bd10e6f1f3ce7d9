"""Picking results by the values in their columns, for tables and for claims."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from icl_lab.config.names import matches

# The value that a row must have, or a list of those that it may have. Text may hold `*`.
Wanted = str | float | list[str | float]
Where = dict[str, Wanted]
Conditions = Sequence[tuple[str, Wanted]]


def fits(value: Any, wanted: Wanted) -> bool:
    if isinstance(wanted, list):
        return any(fits(value, one) for one in wanted)
    if isinstance(wanted, str):
        return isinstance(value, str) and matches(value, wanted)
    return bool(value == wanted)


def pick(results: pd.DataFrame, conditions: Conditions) -> pd.DataFrame:
    """A reference's rows are picked only by its whole name, so that none passes for a model's."""
    for key, wanted in conditions:
        if key not in results:
            return results[:0]
        column = results[key]
        results = results[column.isin([v for v in column.unique() if fits(v, wanted)])]
    named = [one for key, wanted in conditions if key == "predictor" for one in listed(wanted)]
    is_named = results["predictor"].str.casefold().isin([str(one).casefold() for one in named])
    return results[results["reference_for"].isna() | is_named]


def listed(wanted: Wanted) -> list[str | float]:
    return wanted if isinstance(wanted, list) else [wanted]
