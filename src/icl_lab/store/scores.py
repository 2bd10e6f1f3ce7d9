"""Tables of scores, each with a checksum, since a table with rows lost or doubled still reads."""

from pathlib import Path

import pandas as pd

from icl_lab.errors import DamagedError
from icl_lab.store import files


def _checksum_path(path: Path) -> Path:
    return path.parent.with_name("checksums") / f"{path.name}.json"


def write_scores(path: Path, table: pd.DataFrame) -> None:
    _checksum_path(path).unlink(missing_ok=True)  # so that no interruption leaves a wrong one
    files.write_table(path, table)
    files.write_json(_checksum_path(path), files.sha256(path))


def check_scores(path: Path, contexts: int) -> None:
    """Release 0.1 wrote no checksums. Its tables must have no row twice, and each of their
    `contexts` equally often."""
    if _checksum_path(path).exists():
        if files.read_json(_checksum_path(path)) != files.sha256(path):
            raise DamagedError(f"{path}: this file is damaged (its checksum is wrong)")
        return
    table = files.read_table(path)
    if table.duplicated().any():
        raise DamagedError(f"{path}: this file is damaged (it has a row twice)")
    counts = table["context"].value_counts() if "context" in table else None
    if table.empty or (counts is not None and (len(counts), counts.nunique()) != (contexts, 1)):
        raise DamagedError(f"{path}: this file is damaged (it lacks some rows)")
