"""Formatting numbers and names, and making users' text safe in spreadsheets and file names."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from icl_lab.analyses.references import reference_names
from icl_lab.analyses.steps_to_goal import NEVER_MET, SOME_NEVER_MET, UNFINISHED
from icl_lab.config.settings import digest
from icl_lab.core.metrics import Metric

NAMED_ALONE = ("family", "split", "category", "group")


def in_place_of_a_number(flag: str) -> str:
    """Return the word for a result that has no value, by its flag."""
    words = {NEVER_MET: "never", SOME_NEVER_MET: "not every seed", UNFINISHED: "unfinished"}
    return words.get(flag, "undefined")


def number(value: float, metric: Metric, sign: str = "") -> str:
    """Format a value in its metric's unit and digits. A `sign` of "+" marks positive values too."""
    if math.isnan(value):
        return "undefined"
    decimals = 1 if metric.is_fraction else metric.decimals
    form = ".3g" if decimals is None else f".{decimals}f"
    return f"{value * metric.scale:{sign}z{form}}".replace("-", "−")


def as_published(value: float, metric: Metric) -> str:
    """Format a value with the paper's own digits, neither rounded nor padded."""
    return f"{value * metric.scale:.6g}"


def plain(value: Any) -> str:
    """Format a setting or a condition, with commas between the thousands of a whole number."""
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{value:g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def count(counts: Iterable[int], thing: str) -> str:
    """Write counts of a `thing`, such as "1 seed" or "3 or 5 seeds"."""
    distinct = sorted(set(counts))
    return " or ".join(f"{value:,}" for value in distinct) + f" {thing}" + "s" * (distinct != [1])


def listed(words: Sequence[str], most: int | None = None) -> str:
    """Join `words` as "a, b and c". Those beyond the first `most` are only counted."""
    if most and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def predictor(result: Any) -> str:
    """Name a result's predictor: a run as it was written, and a built-in reference with spaces for
    underscores."""
    name, of, run = result["predictor"].partition(" of ")
    is_built_in = result["reference_for"] is not None and name in reference_names()
    return str((name.replace("_", " ") if is_built_in else name) + of + run)


def conditions(values: Mapping[str, Any]) -> str:
    """Describe a set of conditions, such as "LC, layer 2"."""
    return ", ".join(
        plain(value) if key in NAMED_ALONE else f"{key.replace('_', ' ')} {plain(value)}"
        for key, value in values.items()
    )


def spreadsheet_safe(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def file_stem(name: str) -> str:
    """Return `name` if it is a safe file name, and else its safe characters with a hash of the
    whole."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    return stem if stem == name else f"{stem}-{digest(name)[:6]}".lstrip("-")
