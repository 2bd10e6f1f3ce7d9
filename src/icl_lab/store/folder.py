"""A folder that this program owns. A marker file says so, and gives the format's version."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from icl_lab.errors import InputError
from icl_lab.store.files import PARTIAL, read_json, write_json

FORMAT = 2  # `store/migrations` reads the lower ones
LOCK = ".lock"


@dataclass(frozen=True)
class Folder:
    """A folder of the lab's. A subclass's `kind` names its marker file, such as run.json."""

    path: Path

    kind: ClassVar[str]

    @property
    def _marker(self) -> Path:
        return self.path / f"{self.kind}.json"

    def exists(self) -> bool:
        return self._marker.is_file()

    def read_marker(self) -> dict[str, Any]:
        """Return the marker's content. Raise InputError if it is absent, foreign or of a newer
        format."""
        if not self.exists():
            raise InputError(f"{self.path} is not the folder of a {self.kind}")
        marker = read_json(self._marker)
        if not isinstance(marker, dict) or not isinstance(marker.get("format"), int):
            raise InputError(f"{self._marker} was not written by icl-lab")
        if marker["format"] > FORMAT:
            raise InputError(
                f"{self.path} has format {marker['format']}, and this version reads up to "
                f"{FORMAT}: upgrade icl-lab"
            )
        return marker

    def write_marker(self, **content: Any) -> None:
        content.pop("format", None)
        write_json(self._marker, {"format": FORMAT, **content})

    def check_writable(self) -> None:
        """Refuse a path that holds anything but a folder of this kind."""
        if self.exists():
            self.read_marker()
        elif self.path.is_dir():
            if {part.name for part in self.path.iterdir()} - {LOCK, self._marker.name + PARTIAL}:
                raise InputError(
                    f"{self.path} holds other files, and is not the folder of a {self.kind}: "
                    "choose a new or empty folder"
                )
        elif self.path.exists():
            raise InputError(f"{self.path} is a file, not a folder")

    def check_room_for_report(self, out: Path | None) -> None:
        """Refuse to write a report into a folder `out` that is in use or, without one, into this
        folder if it is read-only."""
        if out and out.exists() and (out.is_file() or any(out.iterdir())):
            raise InputError(f"{out} is in use: choose a new or empty folder for the report")
        if not (out or os.access(self.path, os.W_OK)):
            raise InputError(f"{self.path} is read-only: give --out, a new folder for the report")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands out during the `with` block. The system drops the lock however its
        holder ends."""
        self.check_writable()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK).acquire(timeout=2)  # outlasts an `is_locked`
        except Timeout:
            raise InputError(f"{self.path} is in use by another command") from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        with lock:
            yield

    def is_locked(self) -> bool:
        try:
            with FileLock(self.path / LOCK, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy, which nothing can be writing
            return False
