"""Tracing the ancestors of a child run that recorded only the name and the id of its parent."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from icl_lab.errors import InputError
from icl_lab.store.locating import locate
from icl_lab.store.migrations.settings import Keys
from icl_lab.store.run_folder import RunFolder

# Given a parent's folder, its name and its step: the `ancestors` that a new child would record.
Lineage = Callable[[RunFolder, str, int], list[Keys]]


def with_ancestors(config: Any, folder: RunFolder, lineage_of_child: Lineage) -> Any:
    """Return the `config` of the run in `folder` with its ancestors, as far back as their folders
    still lie where they did. An ancestor that cannot be found has no `data`."""
    if not isinstance(config, dict) or config.get("ancestors") or not config.get("parent"):
        return config
    parent = folder.read_marker().get("parent") or {"name": "", "id": config["parent"]}
    ancestors = [parent]
    with suppress(InputError):  # it is gone, or another run has taken its place
        if (there := locate(parent["name"])[0]).read_marker()["id"] == parent["id"]:
            ancestors = lineage_of_child(there, parent["name"], parent["step"])
    return config | {"ancestors": ancestors}
