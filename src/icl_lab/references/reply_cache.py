"""A served model's replies on disk: a file for each request, written as it comes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from icl_lab.references.protocol import LIMIT_KEYS, Reply, Request

VERSION = 2  # raise it with any change to which replies are kept


def users_cache() -> Path:
    """Return the folder for the replies of unfinished commands outside a study."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "icl-lab" / "answers"


def request_id(request: Request) -> str:
    """Hash a request, whatever its limit on tokens: an answer stays whole under a higher limit."""
    keys = {key: value for key, value in request.items() if key not in LIMIT_KEYS}
    return hashlib.sha256(json.dumps([VERSION, keys], sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class ReplyCache:
    """The stored replies of one server, by request."""

    folder: Path  # of one server
    command: str = ""  # outside a study, a hash of all that one command asks

    def path(self, request: Request) -> Path:
        name = request_id(request)
        return self.folder / self.command / name[:2] / f"{name[2:]}.json"

    def get(self, request: Request) -> Reply | None:
        """Read a reply. A file that a crash cut short is no valid JSON, and counts as absent."""
        try:
            return Reply.model_validate_json(self.path(request).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def keep(self, request: Request, reply: Reply) -> None:
        path = self.path(request)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(reply.model_dump_json().encode())

    def discard(self) -> None:
        """Delete the replies of a command that has finished."""
        assert self.command, "a study keeps its replies"
        with self.locked():
            shutil.rmtree(self.folder / self.command, ignore_errors=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take turns with other processes, so that two never send one request, and a server's load
        does not grow with the number of cores."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            yield
