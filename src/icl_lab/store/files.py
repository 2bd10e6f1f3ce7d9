"""Atomic writes, which leave a file either complete or absent, and reading those files back.

pandas and torch are imported on use, so that `icl status` needs neither.
"""

from __future__ import annotations

import errno
import hashlib
import io
import json
import lzma
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import safetensors

from icl_lab.errors import DamagedError, InputError, WorkError

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor

PARTIAL, COMPRESSED = ".partial", ".xz"
RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 2)
# Columns of names, which stay text even if a family is called `null`, `true` or `inf`.
TEXT_COLUMNS = {"family": str, "on": str}

Result = TypeVar("Result")


def with_retries(action: Callable[[], Result]) -> Result:
    """Call `action`, and retry it after the errors that pass in a moment.

    Windows refuses to replace or delete a file while any program reads it, and NFS reports a stale
    handle for one that another machine has just replaced.
    """
    for seconds in RETRY_SECONDS:
        try:
            return action()
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno != errno.ESTALE:
                raise
        time.sleep(seconds)
    return action()


@contextmanager
def _replacing(path: Path, partial: Path) -> Iterator[None]:
    """Rename `partial`, which the `with` block writes, to `path` in one atomic step."""
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        yield
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        with_retries(lambda: partial.replace(path))
    except (OSError, safetensors.SafetensorError) as error:
        with suppress(OSError):  # on a full disk, this makes room to record the failure
            partial.unlink()
        raise write_error(path, error) from error


def write_error(path: Path, error: Exception) -> WorkError:
    cause = getattr(error, "strerror", None) or error
    return WorkError(
        f"{path} could not be written: {cause}. Finished work is kept: "
        "mend that, and run the command again"
    )


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    with _replacing(path, partial):
        partial.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())


def write_table(path: Path, table: pd.DataFrame) -> None:
    write_bytes(path, table.to_csv(index=False, lineterminator="\n").encode())


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Write tensors with a checksum, straight from their own memory, so that saving does not double
    it."""
    from safetensors.torch import save_file

    on_cpu, storages = {}, set()
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage().data_ptr()
        is_tied = storage in storages  # safetensors refuses tensors that share memory
        on_cpu[name] = tensor.detach().to("cpu", copy=is_tied).contiguous()
        storages.add(storage)
    # safetensors makes a temporary file of its own, which only its owner can read. A folder
    # collects any that a killed process left, and gives the user's usual permissions.
    scratch = path.with_name(PARTIAL)
    partial = scratch / path.name
    try:
        with _replacing(path, partial):
            save_file(on_cpu, partial, {"crc32": _checksum(on_cpu)})
            partial.chmod(scratch.stat().st_mode & 0o666)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def copy_folder(source: Path, target: Path) -> None:
    partial = target.with_name(target.name + PARTIAL)
    try:
        for file in filter(Path.is_file, source.rglob("*")):
            copy = partial / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        with_retries(lambda: partial.rename(target))
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise write_error(target, error) from None


def move(source: Path, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with_retries(lambda: source.rename(target))
    except OSError as error:
        raise write_error(target, error) from None


def sha256(path: Path) -> str:
    with _reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    """Return a CRC of the tensors. safetensors checks its header alone, and a changed weight would
    pass for a poor model."""
    import torch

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
        return json.loads(with_retries(path.read_bytes))


def plain_or_compressed(path: Path) -> Path:
    """Return `path`, or its compressed form if only that exists, as in a published study."""
    compressed = path.with_name(path.name + COMPRESSED)
    return compressed if compressed.exists() and not path.exists() else path


def read_table(path: Path) -> pd.DataFrame:
    import pandas as pd

    with _reading(path):
        content = with_retries(path.read_bytes)
        if path.suffix == COMPRESSED:
            content = lzma.decompress(content)
        if not content.endswith(b"\n"):
            raise ValueError("its last line is cut short")
        return pd.read_csv(
            io.BytesIO(content), dtype=TEXT_COLUMNS, keep_default_na=False, na_values=[""]
        )


def read_tensors(path: Path) -> dict[str, Tensor]:
    with _reading(path), safetensors.safe_open(path, "pt") as file:
        # Copied out of the mapped file, which Windows would not let a later save replace.
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if (file.metadata() or {}).get("crc32") != _checksum(tensors):
            raise ValueError("its checksum is wrong")
        return tensors
