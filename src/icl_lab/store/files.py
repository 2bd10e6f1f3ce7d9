"""Files that are either whole or absent, and reading them back."""

import io
import json
import lzma
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from icl_lab.errors import DamagedError, InputError, WorkError

PARTIAL, COMPRESSED = ".partial", ".xz"


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):  # on a full disk, this makes room to record the failure
            partial.unlink()
        raise WorkError(
            f"{path} could not be written: {error.strerror}. Finished work is kept: "
            "mend that, and run the command again"
        ) from None


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, table.to_csv(index=False, lineterminator="\n").encode())


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    # Copied, since safetensors refuses tied weights.
    on_cpu = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(on_cpu, {"crc32": _checksum(on_cpu)}))


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    """safetensors checks its header alone, and a changed weight would pass for a poor model."""
    crc = 0
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), crc)
        crc = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: this file is missing") from None
    except (ValueError, lzma.LZMAError, safetensors.SafetensorError) as error:
        raise DamagedError(f"{path}: this file is damaged ({error})") from None


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def plain_or_compressed(path: Path) -> Path:
    """A published study keeps its tables compressed."""
    compressed = path.with_name(path.name + COMPRESSED)
    return compressed if compressed.exists() and not path.exists() else path


def read_table(path: Path) -> pd.DataFrame:
    with _reading(path):
        content = path.read_bytes()
        if path.suffix == COMPRESSED:
            content = lzma.decompress(content)
        if not content.endswith(b"\n"):
            raise ValueError("its last line is cut short")
        return pd.read_csv(io.BytesIO(content))


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _reading(path), safetensors.safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (file.metadata() or {}).get("crc32") not in (None, _checksum(tensors)):
            raise ValueError("its checksum is wrong")
        return tensors
