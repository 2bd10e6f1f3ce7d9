"""The plug-ins that this process knows.

A stored folder only names its plug-ins. Opening it never runs any code that it points to.
"""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Self

from pydantic import model_validator

from icl_lab.config.settings import Settings
from icl_lab.config.typed_numbers import as_argument
from icl_lab.errors import InputError
from icl_lab.plugins.fingerprint import fingerprint
from icl_lab.plugins.sources import files_of, sources_of

ENTRY_POINTS = "icl_lab.plugins"
FAMILY, MODEL, PREDICTOR, ANALYSIS = "family", "model", "predictor", "analysis"
TASK, INPUTS, MIXER = "task", "inputs", "mixer"


@dataclass(frozen=True)
class Plugin:
    role: str
    name: str
    function: Callable[..., Any]
    prior: Callable[..., Any] | None = None  # these two are a family's
    draw: Callable[..., Any] | None = None
    by: tuple[str, ...] = ()  # these two are an analysis's
    metrics: tuple[Any, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict, hash=False)  # see `files_of`
    # Those and the files that they import, as they were when it was registered.
    sources: Mapping[bytes, str] = field(default_factory=dict, hash=False)

    @property
    def module(self) -> str:
        return getattr(self.function, "__module__", "")

    @property
    def code(self) -> dict[str, str]:
        """What a run or an analysis records of it."""
        return {key: fingerprint(part, self.module, self.sources) for key, part in self.parts()}

    def parts(self) -> Iterator[tuple[str, Any]]:
        """Yield what is hashed apart, each under its key in `code`."""
        yield f"{self.role} {self.name}", [self.function, self.draw]
        if self.prior:
            yield f"prior {self.name}", self.prior

    def spelled(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options as keyword arguments for its function. An option that the function
        does not name as written is one that differs only in case: a parameter, or else an earlier
        option."""
        parameters = inspect.signature(self.function).parameters
        spelling, found = {name.casefold(): name for name in parameters}, {}
        for key, value in options.items():
            name = key if key in parameters else spelling.setdefault(key.casefold(), key)
            found[name] = as_argument(parameters[name], value) if name in parameters else value
        return found

    def refusal(self, cause: str) -> InputError:
        """For what it returned, where there is no traceback to point into it."""
        code = getattr(getattr(self.function, "forward", self.function), "__code__", None)
        where = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
        return InputError(f"{where}the {self.role} {self.name} {cause}")


REGISTRY: dict[tuple[str, str], Plugin] = {}
_is_stored = ContextVar("is_stored", default=False)


def register(plugin: Plugin) -> None:
    files = files_of(plugin.function)
    loaded = replace(plugin, files=files, sources=sources_of(plugin.function, files))
    REGISTRY[plugin.role, plugin.name.casefold()] = loaded


def names(role: str) -> list[str]:
    _load_installed()
    return [plugin.name for plugin in REGISTRY.values() if plugin.role == role]


def lookup(role: str, name: str) -> Plugin | None:
    if (role, name.casefold()) not in REGISTRY:
        _load_installed()
    return REGISTRY.get((role, name.casefold()))


def find(role: str, name: str) -> Plugin:
    if not (plugin := lookup(role, name)):
        raise InputError(f"the {role} {name!r} is a plug-in: give its file with --plugin FILE.py")
    return plugin


def own_name(role: str, written: str) -> str | None:
    """The name of the plug-in that `written` means, if any."""
    if is_stored():
        return written
    plugin = lookup(role, written)
    return plugin.name if plugin else None


@contextmanager
def reading_stored() -> Iterator[None]:
    """Inside it, settings were checked when they were stored, and need no plug-in to be read."""
    token = _is_stored.set(True)
    try:
        yield
    finally:
        _is_stored.reset(token)


def is_stored() -> bool:
    return _is_stored.get()


class UsesPlugins(Settings):
    """Settings whose identity takes in the code of the plug-ins that they name."""

    code: dict[str, str] = {}

    def current_code(self) -> dict[str, str]:
        return {}

    @model_validator(mode="after")
    def _record_code(self) -> Self:
        if not is_stored():
            self.__dict__["code"] = self.current_code()
        return self

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key != "code" or value}


def code_of(role: str, own_names: Iterable[str]) -> dict[str, str]:
    return {key: value for name in own_names for key, value in find(role, name).code.items()}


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
