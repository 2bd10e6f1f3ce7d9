"""The record of code: a hash of each plug-in that some settings name, kept as their key `code`."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

from pydantic import ModelWrapValidatorHandler, model_validator

from icl_lab.config.overrides import merge
from icl_lab.config.settings import Settings, raw_value
from icl_lab.errors import InputError
from icl_lab.plugins.plugin import PRIOR, split_code_key
from icl_lab.plugins.registry import Part, PluginName, Registry, find, is_stored, reading_stored


class UsesPlugins(Settings):
    """Settings whose identity takes in the code of the plug-ins that they name."""

    code: dict[str, str] = {}

    @model_validator(mode="wrap")
    @classmethod
    def _with_record_of_code(cls, keys: Any, parse: ModelWrapValidatorHandler[Self]) -> Self:
        with _by_record_of(keys):
            parsed = parse(keys)
        if not is_stored() and parsed is not keys:  # settings that were parsed keep their record
            parsed.__dict__["code"] = parsed.current_code()
        return parsed

    def current_code(self) -> dict[str, str]:
        """Hash the plug-ins that these settings name, as they are loaded now."""
        return code_of(self)

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "code" or value}


def plugins_in(value: Any) -> Iterator[PluginName]:
    """Yield each plug-in that settings name, in any key that is not `incidental`."""
    if isinstance(value, PluginName):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from plugins_in(item)
    elif isinstance(value, Settings):
        yield from plugins_in(tuple(part for key, part in value if key not in value.incidental))


def code_of(settings: Settings) -> dict[str, str]:
    """Hash the plug-ins that `settings` name, as they are loaded now."""
    plugins = dict.fromkeys((name.role, name) for name in plugins_in(settings))
    return {key: value for plugin in plugins for key, value in find(*plugin).code.items()}


def recorded_plugins(code: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the role and the name of each plug-in in a record of code."""
    return [(role, name) for role, name in map(split_code_key, code) if role != PRIOR]


def class_of_kind(registry: Registry[Part], keys: Any) -> tuple[type[Part], Any]:
    """Return the class that the key `kind` of unparsed settings names, and those settings with that
    kind in its canonical spelling."""
    with _by_record_of(keys):
        kind = registry.resolve(raw_value(keys, "kind"), "kind")
    return registry[kind], merge(keys, {"kind": kind})


def refuse_other_meaning(recorded: Settings, current: Settings) -> None:
    """Refuse `current` settings in which a name that was copied from `recorded` ones has turned
    from a plug-in into a built-in, or the other way round."""
    for key, value in current:
        before = getattr(recorded, key, None)
        if isinstance(before, Settings) and isinstance(value, Settings):
            refuse_other_meaning(before, value)
        elif before == value and key not in current.incidental:
            then, now = set(plugins_in(before)), set(plugins_in(value))
            for name in then - now:
                find(name.role, name)  # which says that it is not loaded
            for name in now - then:
                raise InputError(
                    f"{key} was stored with the built-in {name.role} {name}, which yours hides: "
                    "rename yours, or leave its file out"
                )


def _by_record_of(keys: Any) -> AbstractContextManager[None]:
    """Return a context in which names resolve by the record of code in stored `keys`, if they have
    one."""
    has_record = is_stored() and isinstance(keys, Mapping) and "code" in keys
    return reading_stored(keys["code"]) if has_record else nullcontext()
