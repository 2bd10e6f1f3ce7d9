"""A user's function or class, as a decorator such as `icl_lab.family` has taken it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from icl_lab.config.typed_numbers import as_argument
from icl_lab.errors import InputError
from icl_lab.plugins.fingerprint import fingerprint

PRIOR = "prior"  # a family's prior is hashed apart from its function, under this word


def code_key(role: str, name: str) -> str:
    """Return the key of a plug-in's hash in a record of code, such as `family ball`."""
    return f"{role} {name}"


def split_code_key(key: str) -> tuple[str, str]:
    """Return the role and the name in a `code_key`."""
    role, _, name = key.partition(" ")
    return role, name


@dataclass(frozen=True)
class Plugin:
    """A user's function or class, with its role, its name and its decorator's arguments."""

    role: str
    name: str
    function: Callable[..., Any]
    prior: Callable[..., Any] | None = None  # these two are a family's
    draw: Callable[..., Any] | None = None
    by: tuple[str, ...] = ()  # these two are an analysis's
    metrics: tuple[Any, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict, hash=False)  # see `files_of`
    # `files` and those that they import, as they were when the plug-in was registered.
    sources: Mapping[bytes, str] = field(default_factory=dict, hash=False)

    @property
    def module(self) -> str:
        return getattr(self.function, "__module__", "")

    @property
    def code(self) -> dict[str, str]:
        """The hashes that a run or an analysis records of this plug-in."""
        return {key: fingerprint(part, self.module, self.sources) for key, part in self.parts()}

    def parts(self) -> Iterator[tuple[str, Any]]:
        """Yield each part of the plug-in that has a hash of its own, with its key in `code`."""
        yield code_key(self.role, self.name), [self.function, self.draw]
        if self.prior:
            yield code_key(PRIOR, self.name), self.prior

    def as_arguments(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return `options` as keyword arguments for the function. An option that matches no
        parameter exactly takes the spelling of a parameter, or else of an earlier option, that
        differs only in case."""
        parameters = inspect.signature(self.function).parameters
        spelling, arguments = {name.casefold(): name for name in parameters}, {}
        for key, value in options.items():
            name = key if key in parameters else spelling.setdefault(key.casefold(), key)
            parameter = parameters.get(name)
            arguments[name] = as_argument(parameter, value) if parameter else value
        return arguments

    def refusal(self, cause: str) -> InputError:
        """Return an error about what the plug-in returned, with its file and line."""
        code = getattr(getattr(self.function, "forward", self.function), "__code__", None)
        where = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
        return InputError(f"{where}the {self.role} {self.name} {cause}")
