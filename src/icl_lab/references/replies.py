"""A served model's replies on disk: a file for each request, written as it comes."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from icl_lab.references.server import Reply, Request


def users_cache() -> Path:
    """For what is asked outside a study."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icl-lab" / "answers"


@dataclass(frozen=True)
class Replies:
    folder: Path  # of one server

    def path(self, request: Request) -> Path:
        name = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self.folder / name[:2] / f"{name[2:32]}.json"

    def get(self, request: Request) -> Reply | None:
        """A file that a crash cut short is no valid JSON, and counts as absent."""
        try:
            return Reply.model_validate_json(self.path(request).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def keep(self, request: Request, reply: Reply) -> None:
        path = self.path(request)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(reply.model_dump_json().encode())

    @contextmanager
    def held(self) -> Iterator[None]:
        """Processes take turns to send, so that two never send one request, and a server's load
        does not grow with the number of cores."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield
