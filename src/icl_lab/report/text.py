"""Numbers as text, and users' text kept as text in LaTeX, spreadsheets and file names."""

import math
import re
from typing import Any

from icl_lab.config.settings import digest
from icl_lab.statistics.intervals import is_fraction

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ or a rule, a bare bracket or star would be read as an argument
    "]": "{]}",
    "*": "{*}",
    "×": r"$\times$",
    "−": "$-$",
    "±": r"$\pm$",
    "≠": r"$\neq$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "\n": " ",
}


def scale(metric: str) -> float:
    """Shares are shown in percent."""
    return 100 if is_fraction(metric) else 1


def metric_label(metric: str) -> str:
    unit = " (%)" if is_fraction(metric) else " (nats)" * (metric == "log_loss")
    return metric.replace("_", " ") + unit


def number(value: float, metric: str, sign: str = "") -> str:
    if math.isnan(value):
        return "undefined"
    form = ".1f" if is_fraction(metric) else ".3f" if metric.endswith("loss") else ".3g"
    return f"{value * scale(metric):{sign}z{form}}".replace("-", "−")


def as_published(value: float, metric: str) -> str:
    """With the paper's own digits, neither rounded nor padded."""
    return f"{value * scale(metric):.6g}"


def plain(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{value:g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def spreadsheet_safe(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads it."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def file_stem(name: str) -> str:
    """`name` if it is a safe file name, and else what is safe of it with a hash of the whole."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80]
    return stem if stem == name else f"{stem}-{digest(name)[:6]}".lstrip("-")
