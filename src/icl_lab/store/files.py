"""Files that are either whole or absent, and reading them back."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
from torch import Tensor

from icl_lab.errors import InputError

PARTIAL = ".partial"


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL)
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, table.to_csv(index=False, lineterminator="\n").encode())


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Copied, since safetensors refuses tied weights.
    on_cpu = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(on_cpu))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: this file is missing") from None
    except (ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: this file is damaged ({error})") from None


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def read_table(path: Path) -> pd.DataFrame:
    with _reading(path):
        return pd.read_csv(path)


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _reading(path):
        return safetensors.torch.load_file(path)
