"""Telling a user about keys that were set, and that have no effect."""

from collections.abc import Iterable

from icl_lab.config.settings import Settings
from icl_lab.core.task import Task
from icl_lab.errors import InputError, warn
from icl_lab.runs.config import RunConfig
from icl_lab.training.settings import RECIPES

ALWAYS_MEANT = {"noise"}  # whoever writes it wants noise, even at its default rate


def check_unused_keys(configs: Iterable[RunConfig]) -> None:
    """Refuse a key that was set, and that no run uses. One that some runs of a sweep use is no
    mistake. Warn of a key that is used, but that makes no difference at these values."""
    configs = list(configs)
    if not any(config.has_model for config in configs):
        for config in configs:
            if config.train.model_fields_set - config.data.training.keys():
                raise InputError("train would have no effect with `model: none`")
    for path in sorted(set().union(*map(set_but_unused, configs))):
        name, key = path.split(".")
        sections = [getattr(config, name) for config in configs]
        if all(key in section.unused() for section in sections):
            purpose = type(sections[0]).model_fields[key].description
            raise InputError(f"{path} would have no effect with the other settings. {purpose}")
    for key in sorted(
        set().union(*(_keys_with_nothing_to_act_on(config.data) for config in configs))
    ):
        tasks = [config.data for config in configs if key in type(config.data).model_fields]
        is_set = any(getattr(task, key) != type(task).model_fields[key].default for task in tasks)
        if is_set and all(
            key in _keys_with_nothing_to_act_on(task) | task.unused() for task in tasks
        ):
            warn(f"data.{key} has no effect with the other settings")


def set_but_unused(config: RunConfig) -> set[str]:
    """Return the paths of the keys that were changed from their defaults, and are unused."""
    return {
        f"{name}.{key}"
        for name, section in config
        if isinstance(section, Settings)
        for key in section.unused()
        if key in ALWAYS_MEANT & section.model_fields_set
        or getattr(section, key) not in _defaults(section, key, config)
    }


def _defaults(section: Settings, key: str, config: RunConfig) -> list[object]:
    """Return the values that a key may have without the user's having set it."""
    laid_over = [config.model.training, RECIPES.get(config.train.recipe, {})]
    return [type(section).model_fields[key].default, *(one[key] for one in laid_over if key in one)]


def _keys_with_nothing_to_act_on(task: Task) -> set[str]:
    """Return the keys that an extreme value leaves nothing to act on, as a single family leaves
    nothing to blend. They mean the same in every task that has them."""
    keys, moot = dict(task), set()
    if len(keys.get("families", ())) == 1:
        moot.add("weights")
        if keys.get("regime") == "blended":
            moot |= {"regime", "blend_concentration"}
    if keys.get("regime") == "noisy" and 0 in (keys["noise"], keys["noisy_share"]):
        moot.add("noisy_share" if keys["noise"] == 0 else "noise")
    for size in ("dim", "points"):
        if (ramp := keys.get(f"{size}_ramp")) and ramp.start == keys[size]:
            moot.add(f"{size}_ramp")
    return moot
