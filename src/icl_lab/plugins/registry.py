"""The one place where a name in a file is looked up, be it a built-in's or a user's.

A name is resolved once, when settings are parsed. A plug-in wins over a built-in of its name, and
comes back as a `PluginName`. Any other name in parsed settings means a built-in.

Stored settings are resolved by their record of code, and not by what is loaded. So a folder opens
without its plug-ins, and a name in it keeps its meaning whatever is built in or loaded later.
"""

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any, Generic, Self, TypeVar

from pydantic import AfterValidator, WrapValidator

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, unknown
from icl_lab.plugins.discovery import names_of
from icl_lab.plugins.plugin import PRIOR, Plugin, code_key, split_code_key
from icl_lab.plugins.sources import files_of, sources_of

ENTRY_POINTS = "icl_lab.plugins"
# The roles that a plug-in can have.
TASK, FAMILY, INPUTS = OF_DATA = "task", "family", "inputs"
MODEL, MIXER = OF_MODEL = "model", "mixer"
OPTIMIZER, LOSS = "optimizer", "loss"
PREDICTOR, ANALYSIS = "predictor", "analysis"

PLUGINS: dict[tuple[str, str], Plugin] = {}  # those loaded, by role and lower-case name
_stored_code: ContextVar[Mapping[str, str] | None] = ContextVar("stored_code", default=None)

Part = TypeVar("Part")


class PluginName(str):
    """A name that was resolved to a plug-in. That plug-in need not be loaded."""

    role: str
    has_prior: bool

    def __new__(cls, name: str, role: str = "", has_prior: bool = False) -> Self:
        self = super().__new__(cls, name)
        self.role, self.has_prior = role, has_prior
        return self


class BuiltInName(str):
    """A name that the lab itself writes as a default, and that no plug-in takes over."""


@dataclass(frozen=True)
class Registry(Generic[Part]):
    """The classes of one role by name, such as every mixer."""

    role: str
    find_built_ins: Callable[[], Iterable[type[Part]]]  # called on first use
    # The class that runs a user's code behind the role's interface, if the role takes any.
    adapter: type[Part] | None

    @cached_property
    def built_ins(self) -> dict[str, type[Part]]:
        """The built-in classes by name. Of several classes with one name, the first wins."""
        classes: dict[str, type[Part]] = {}
        for cls in self.find_built_ins():
            for name in names_of(cls):
                classes.setdefault(name, cls)
        return classes

    def resolve(self, written: str, what: str = "") -> str:
        """Return the name that a file means by `written`, which may be in any case, or an alias.
        An error calls it `what`, or else by the role."""
        plugin = plugin_named(self.role, written) if self.adapter else None
        return self.canonical(plugin or written, what)

    def canonical(self, name: str, what: str = "") -> str:
        """Return the canonical spelling of a built-in's name. A `PluginName` stays as it is."""
        if isinstance(name, PluginName):
            return name
        for spelling, usual in self._spellings.items():
            if spelling.casefold() == name.casefold():
                return usual
        plugins = plugin_names(self.role) if self.adapter and not is_stored() else []
        raise unknown(what or self.role, name, [*self._spellings, *plugins])

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {
            spelling: name
            for name, cls in self.built_ins.items()
            for spelling in (name, *vars(cls).get("aliases", ()))
        }

    def __getitem__(self, name: str) -> type[Part]:
        """Return the class of a resolved name. This loads no plug-in and runs none."""
        if not isinstance(name, PluginName):
            return self.built_ins[name]
        assert self.adapter
        if issubclass(self.adapter, Settings):  # which has the name as its key `kind`
            return self.adapter
        loaded = PLUGINS.get((self.role, name.casefold()))
        adapter: type = self.adapter
        return _named_subclass(adapter, name, name.has_prior, loaded)


@cache
def _named_subclass(adapter: type, name: PluginName, *version: object) -> Any:
    """Return a subclass that has a `name`, as a built-in's class has. Each `version` gets its own,
    so that nothing which was cached for a plug-in serves its successor."""
    return type(name, (adapter,), {"name": name, "__module__": adapter.__module__})


def plugin_named(role: str, written: str) -> PluginName | None:
    """Return the name of the plug-in that `written` means, or None if it means none."""
    if (code := _stored_code.get()) is None:
        plugin = lookup(role, written)
        return PluginName(plugin.name, role, plugin.prior is not None) if plugin else None
    for recorded_role, name in map(split_code_key, code):
        if recorded_role == role and name.casefold() == written.casefold():
            return PluginName(written, role, code_key(PRIOR, name) in code)
    return None


def name_among(role: str, *built_ins: str) -> WrapValidator:
    """Mark a key that names a plug-in, or one of some built-ins that have no class of their own."""

    def resolve(given: Any, as_text: Callable[[Any], str]) -> str:
        written = as_text(given)
        if not isinstance(given, BuiltInName) and (plugin := plugin_named(role, written)):
            return plugin
        if written.casefold() not in built_ins:
            raise unknown(role, written, [*built_ins, *plugin_names(role)])
        return written.casefold()

    return WrapValidator(resolve)


def name_of_plugin(role: str) -> AfterValidator:
    """Mark a key that always names a plug-in: `kind: Annotated[str, name_of_plugin(TASK)]`."""
    return AfterValidator(lambda name: PluginName(name, role))


@contextmanager
def reading_stored(code: Any = None) -> Iterator[None]:
    """Take settings as they were stored, inside the `with` block: they are not checked against
    plug-ins, and a name means a plug-in only if the record `code` has it."""
    token = _stored_code.set(code if isinstance(code, Mapping) else {})
    try:
        yield
    finally:
        _stored_code.reset(token)


def is_stored() -> bool:
    """Return whether this call is inside `reading_stored`."""
    return _stored_code.get() is not None


# The plug-ins that are loaded


def register(plugin: Plugin) -> None:
    """Make a plug-in known by its role and name, with its source as it is now."""
    files = files_of(plugin.function)
    loaded = replace(plugin, files=files, sources=sources_of(plugin.function, files))
    PLUGINS[plugin.role, plugin.name.casefold()] = loaded


def plugin_names(role: str) -> list[str]:
    _load_installed()
    return [plugin.name for plugin in PLUGINS.values() if plugin.role == role]


def lookup(role: str, name: str) -> Plugin | None:
    """Return the loaded or installed plug-in of this role and name, or None."""
    if (role, name.casefold()) not in PLUGINS:
        _load_installed()
    return PLUGINS.get((role, name.casefold()))


def find(role: str, name: str) -> Plugin:
    """Return a plug-in that is needed now. Raise InputError if it is not loaded."""
    if not (plugin := lookup(role, name)):
        raise InputError(f"the {role} {name!r} is a plug-in: give its file with --plugin FILE.py")
    return plugin


@cache
def _load_installed() -> None:
    for entry_point in entry_points(group=ENTRY_POINTS):
        try:
            entry_point.load()
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{line.filename}, line {line.lineno}"
            raise InputError(
                f"the installed plug-in {entry_point.name}: {where}: {error}"
            ) from error
