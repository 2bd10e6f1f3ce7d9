"""Reading the validation curves and the tables of scores that earlier releases wrote."""

from pathlib import Path

import pandas as pd

from icl_lab.errors import DamagedError
from icl_lab.store import files


def upgraded_curves(stored: pd.DataFrame) -> pd.DataFrame:
    """Cut the interval of the error of answering 0, which could start below 0."""
    if "metric" not in stored or "ci_low" not in stored:
        return stored
    is_negative = (stored["metric"] == "zero") & (stored["ci_low"] < 0)
    return stored.assign(ci_low=stored["ci_low"].mask(is_negative, 0.0))


def check_scores_without_checksum(path: Path, contexts: int) -> None:
    """Raise DamagedError unless the table has no row twice, and each of the `contexts` of its
    analysis equally often. Release 0.1 wrote no checksums, and published copies had none."""
    if path.name.startswith("probe-"):  # a probe is scored on the last tenth alone
        contexts //= 10
    table = files.read_table(path)
    if table.duplicated().any():
        raise DamagedError(f"{path}: this file is damaged (it has a row twice)")
    counts = table["context"].value_counts() if "context" in table else None
    if table.empty or (counts is not None and (len(counts), counts.nunique()) != (contexts, 1)):
        raise DamagedError(f"{path}: this file is damaged (it lacks some rows)")
