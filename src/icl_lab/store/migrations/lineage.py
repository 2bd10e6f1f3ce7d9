"""Tracing the ancestors of a child run that recorded only the name and the id of its parent."""

from contextlib import suppress
from typing import Any

from icl_lab.errors import InputError
from icl_lab.plugins.registry import reading_stored
from icl_lab.runs.config import RunConfig
from icl_lab.store.locating import locate
from icl_lab.store.run_folder import RunFolder


def keys_with_ancestors(folder: RunFolder) -> Any:
    """Return the keys of the run in `folder` with its ancestors, as far back as their folders
    still lie where they did. An ancestor that cannot be found has no `data`."""
    keys = folder.read_config()
    if not isinstance(keys, dict) or keys.get("ancestors") or not keys.get("parent"):
        return keys
    parent = folder.read_marker().get("parent") or {"name": "", "id": keys["parent"]}
    ancestors = [parent]
    with suppress(InputError):  # the parent is gone, or another run has taken its place
        if (there := locate(parent["name"])[0]).read_marker()["id"] == parent["id"]:
            lineage = _config_in(there).lineage_of_child(parent["name"], parent["step"])
            ancestors = [ancestor.model_dump(mode="json") for ancestor in lineage]
    return keys | {"ancestors": ancestors}


def config_with_ancestors(config: RunConfig, folder: RunFolder) -> RunConfig:
    """Return the `config` of a stored study's run with the ancestors that its `folder` leads to."""
    if config.ancestors or not (config.parent and folder.exists()):
        return config
    return config.with_lineage(_config_in(folder).ancestors, config.data_start)


def with_recorded_start(config: RunConfig, recorded: RunConfig) -> RunConfig:
    """Return a child's `config` as its own config.yaml has `recorded` it. A child that recorded no
    `data_start` began its curricula and fixed sets afresh, and its id rests on that."""
    if recorded.parent != config.parent or recorded.data_start:
        return config
    return config.with_lineage(config.ancestors, {})


def _config_in(folder: RunFolder) -> RunConfig:
    with reading_stored():
        return RunConfig.parse(keys_with_ancestors(folder))
