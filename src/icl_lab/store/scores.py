"""Tables of scores. Each has a checksum, since a table with rows lost or doubled still reads, and a
record of what it was computed from."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from icl_lab.errors import DamagedError
from icl_lab.store import files


class Record(NamedTuple):
    """What decides a table of scores, beside the settings that its name is a hash of."""

    prompts: Tensor  # the fingerprint of the test's first prompts
    mends: int  # how many fixes to scoring the code had: see `store/migrations/mends.py`
    run: str  # the id of the run whose weights were tested, if any


def record_path(path: Path) -> Path:
    name = path.name.removesuffix(files.COMPRESSED)
    return path.parent.with_name("fingerprints") / f"{name}.json"


def write_record(path: Path, record: Record) -> None:
    prompts = [[float(f"{number:.6g}") for number in row] for row in record.prompts.tolist()]
    content = json.dumps(record._asdict() | {"prompts": prompts})
    files.write_bytes(record_path(path), content.encode())


def read_record(path: Path) -> Record | None:
    if not record_path(path).exists():
        return None
    stored = files.read_json(record_path(path))
    return Record(**stored | {"prompts": torch.tensor(stored["prompts"], dtype=torch.float64)})


def scores_of_runs(directory: Path, ids: Collection[str]) -> list[Path]:
    """Return the tables that were computed from these runs, by any analysis."""
    paths = directory.glob("*.csv*") if ids else ()
    return [path for path in paths if (record := read_record(path)) and record.run in ids]


def checksum_path(path: Path) -> Path:
    return path.parent.with_name("checksums") / f"{path.name}.json"


def write_scores(path: Path, table: pd.DataFrame, record: Record) -> None:
    write_record(path, record)
    checksum_path(path).unlink(missing_ok=True)  # so that no interruption leaves a wrong one
    files.write_table(path, table)
    write_checksum(path)


def write_checksum(path: Path) -> None:
    files.write_json(checksum_path(path), files.sha256(path))


def check_checksum(path: Path) -> None:
    """Raise DamagedError unless the table has the checksum that was recorded for it."""
    if files.read_json(checksum_path(path)) != files.sha256(path):
        raise DamagedError(f"{path}: this file is damaged (its checksum is wrong)")
