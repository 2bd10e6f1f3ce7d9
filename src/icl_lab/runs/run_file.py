"""Reading a run's config: from a run file, from its keys, or from the run's folder."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from icl_lab.config.files import Source, read_source
from icl_lab.config.overrides import assign
from icl_lab.core.capabilities import HasLineage
from icl_lab.errors import InputError, located
from icl_lab.plugins.loading import load_listed
from icl_lab.plugins.record import refuse_other_meaning
from icl_lab.plugins.registry import reading_stored
from icl_lab.runs.config import RunConfig
from icl_lab.runs.inheritance import child_config, descending_from
from icl_lab.runs.parents import START_FROM, Parent, holds_weights
from icl_lab.runs.unused_keys import check_unused_keys
from icl_lab.store.locating import with_paths_from
from icl_lab.store.migrations.lineage import keys_with_ancestors, with_recorded_start
from icl_lab.store.run_folder import RunFolder


def read_run_file(source: Source, overrides: Mapping[str, Any] | None = None) -> RunConfig:
    """Read a run file, load its plug-ins, and check it. `overrides` are keys by their paths."""
    content, name, folder = read_source(source)
    if (run := RunFolder(folder)).exists() and Path(name) == run.config_path:
        content = keys_with_ancestors(run)
    with located(f"{name} with --set" if overrides else name):
        load_listed(content.pop("plugins", None), folder)
        config = parse_run(assign(with_paths_from(folder, content), overrides or {}))
        if recorded := _as_recorded(content):
            refuse_other_meaning(recorded, config)
        check_unused_keys([config])
    return config


def stored_config(folder: RunFolder) -> RunConfig:
    """Read a run's own config. It needs neither the run's plug-ins nor its ancestors."""
    keys = keys_with_ancestors(folder)
    with located(folder.config_path), reading_stored():
        return RunConfig.parse(keys)


def parse_run(given: Mapping[str, Any]) -> RunConfig:
    """Parse a run's keys. With `train.start_from`, fill in its parent's keys, and its lineage."""
    keys = {str(key).casefold(): value for key, value in given.items() if value is not None}
    if not (name := _start_from(keys.get("train"))):
        return RunConfig.parse(given)
    recorded = RunConfig.parse(keys) if keys.get("parent") else None  # a child's own config.yaml
    if recorded and _has_outlived_parent(recorded):
        config = descending_from(recorded.ancestors, recorded)
    else:
        with located("train.start_from"):
            parent = Parent.named(name)
            parent_config, weights = stored_config(parent.folder), parent.digest()
        config = child_config(keys, parent, parent_config, weights)
    if recorded:
        config = with_recorded_start(config, recorded)
    if isinstance(config.data, HasLineage):
        with located("data"):
            config.data.check_held_out()
    return config


def _as_recorded(content: Mapping[str, Any]) -> RunConfig | None:
    """Return what a run file meant when a run wrote it, if it is such a config.yaml."""
    if "code" in content:
        with suppress(InputError), reading_stored():  # the file may have been edited since
            return RunConfig.parse(content)
    return None


def _start_from(train: Any) -> str:
    keys = train.items() if isinstance(train, Mapping) else ()
    names = (value for key, value in keys if str(key).casefold() == START_FROM)
    return next((str(name) for name in names if isinstance(name, str | Path)), "")


def _has_outlived_parent(config: RunConfig) -> bool:
    """Return whether `train.start_from` is as it was recorded, and no longer leads to the
    parent."""
    name = config.train.start_from
    is_as_recorded = bool(config.ancestors) and name == config.ancestors[-1].name
    return is_as_recorded and not holds_weights(name, config.parent)
