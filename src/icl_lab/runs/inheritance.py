"""What a run inherits under `train.start_from`: its parent's model, data and lineage."""

from collections.abc import Mapping
from typing import Any

from icl_lab.config.overrides import flatten, merge
from icl_lab.config.settings import raw_choice, raw_value
from icl_lab.core.capabilities import HasLineage
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located
from icl_lab.plugins.record import refuse_other_meaning
from icl_lab.runs.config import RunConfig
from icl_lab.runs.lineage import Ancestor
from icl_lab.runs.parents import START_FROM, Parent


def child_config(
    keys: dict[str, Any], parent: Parent, parent_config: RunConfig, weights_digest: str
) -> RunConfig:
    """Parse a child's own `keys`, laid over those that it inherits."""
    keys = merge(keys, {"parent": weights_digest, "train": {START_FROM: parent.absolute_name}})
    keys = merge({"model": parent_config.model.model_dump(mode="json")}, keys)
    inherited = _inherited_data(parent_config, keys.get("data", {}))
    # An inherited key that the child's own settings leave unused is no mistake of the user's.
    unused = RunConfig.parse(merge({"data": inherited}, keys)).data.unused()
    inherited = {key: value for key, value in inherited.items() if key not in unused}
    config = RunConfig.parse(merge({"data": inherited}, keys))
    with located("train.start_from"):
        refuse_other_meaning(parent_config, config)

    before, after = flatten(parent_config.model.identity()), flatten(config.model.identity())
    for key in before | after:
        if before.get(key) != after.get(key):
            raise InputError(f"train.start_from: model.{key} must stay as it is in {parent.name}")
    ancestors = parent_config.lineage_of_child(parent.absolute_name, parent.trained_steps)
    return descending_from(ancestors, config)


def descending_from(ancestors: tuple[Ancestor, ...], config: RunConfig) -> RunConfig:
    """Return `config` with these ancestors, and its data going on where the last one stopped."""
    return config.with_lineage(ancestors, ancestors[-1].start_for(config.data))


def _inherited_data(parent: RunConfig, given: Any) -> dict[str, Any]:
    """Return the parent's keys of `data` that stand beside the `given` ones of a child."""
    keys = inherited_keys(parent.data, given)
    if parent.imported and keys.get("examples") and not raw_value(given, "examples"):
        raise InputError(
            "train.start_from: the fixed examples of an imported run were never saved, so "
            "training cannot go on with them. Set data.examples to draw a new set, or to null"
        )
    return keys


def keeps_kind(task: Task, given: Any) -> bool:
    """Return whether the `given` keys of `data` name the kind of `task`, or no kind."""
    return isinstance(given, Mapping) and raw_choice(given, "kind") in (None, task.kind.casefold())


def inherited_keys(task: Task, given: Any) -> dict[str, Any]:
    """Return the keys of `task` that stand beside `given` ones: none, beside another kind."""
    if not keeps_kind(task, given):
        return {}
    keys, given = task.model_dump(mode="json"), {str(k).casefold(): v for k, v in given.items()}
    return task.keys_for_child(keys, given) if isinstance(task, HasLineage) else keys
