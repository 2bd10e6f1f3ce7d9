"""A hash of a user's code as it is in memory, with all of their own that it refers to."""

import dataclasses
import dis
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from icl_lab.plugins.syntax import definitions_in

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent),
    "<frozen",
)


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "site-packages" in file


def users_file(module: ModuleType) -> str | None:
    """Return the file of a user's own module, or its folder if it has no `__init__.py`. Return None
    for a library's."""
    members = getattr(module, "__dict__", {})  # asking a lazy module would load it
    file = members.get("__file__") or next(iter(members.get("__path__") or ()), None)
    is_users = isinstance(file, str) and not is_library(file) and Path(file).exists()
    return file if is_users else None


def fingerprint(thing: Any, package: str, files: Mapping[bytes, str]) -> str:
    """Hash `thing` as it is in memory, together with the relevant part of each of the `files`
    behind it, so that an edit has two chances to show. A library counts by its name alone, unless
    it is `package`, where the code comes from."""
    definitions = {code: text for file in files for code, text in definitions_in(file).items()}
    walk = _Walk(package, definitions)
    words = list(walk.words(thing))
    if walk.caches:  # a cache may have been met before the function that fills it
        words = list(_Walk(package, definitions, walk.caches).words(thing))
    text = "\0".join([*words, *sorted(set(files.values()))])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


class _Walk:
    """Spells out an object and every value that it refers to. A function counts by its source in
    `definitions`, and by its bytecode only if no file has it, as in a notebook."""

    def __init__(
        self, package: str, definitions: Mapping[CodeType, str], caches: Iterable[int] = ()
    ) -> None:
        self.package, self.definitions = package.partition(".")[0], definitions
        self.caches = set(caches)  # the ids of global dicts that the code itself stores into
        self.seen: dict[int, Any] = {}  # which also keeps each alive, so that no id is reused

    def _is_users(self, module: str | None) -> bool:
        loaded = sys.modules.get(module or "")
        if not loaded or loaded.__name__.partition(".")[0] in (self.package, "__main__"):
            return module is not None
        return bool(users_file(loaded))

    def words(self, thing: Any) -> Iterator[str]:
        """Yield the strings that stand for `thing` in the hash."""
        if thing is None or isinstance(thing, str | bytes | int | float | complex | range | Path):
            if isinstance(thing, np.generic):  # NumPy's float64 is a float too
                yield str(thing.dtype)
            yield repr(thing)
        elif isinstance(thing, torch.Tensor | np.ndarray | np.generic):
            yield from (str(thing.dtype), repr(thing.tolist()))
        elif isinstance(thing, set | frozenset):
            yield from sorted(" ".join(self.words(item)) for item in thing)
        elif id(thing) in self.seen:
            yield from (str(list(self.seen).index(id(thing))), "again")
        else:
            if not isinstance(thing, tuple):  # equal ones may or may not be one object
                self.seen[id(thing)] = thing
            yield "("
            for part in self._parts(thing):
                yield from self.words(part)
            yield ")"

    def _parts(self, thing: Any) -> list[Any]:
        match thing:
            case torch.jit.ScriptFunction() | torch.jit.ScriptModule():
                graph = re.sub(r"#.*|___torch_mangle_\d+\.", "", str(thing.inlined_graph))
                return [graph, thing.state_dict() if isinstance(thing, torch.nn.Module) else None]
            case list() | tuple():
                return list(thing)
            case dict() if id(thing) in self.caches:
                return [item for item in thing.items() if not _is_cached(*item)]
            case Mapping():
                return list(thing.items())
            case CodeType() if thing in self.definitions:
                return [self.definitions[thing]]
            case CodeType():
                names = [thing.co_names, thing.co_varnames, thing.co_argcount]
                return [thing.co_code, thing.co_consts, *names, thing.co_exceptiontable]
            case MethodType():
                return [thing.__func__, thing.__self__]
            case partial():
                return [thing.func, thing.args, thing.keywords]
            case property():
                return [thing.fget, thing.fset]
            case ModuleType():
                return [_members(thing) if self._is_users(thing.__name__) else thing.__name__]
            case type() if self._is_users(thing.__module__):
                members = _without_step_hooks(thing, _members(thing))
                written = {k: v for k, v in members.items() if not _is_generated(thing, k, v)}
                return [thing.__bases__, written]
            case FunctionType() if self._is_users(thing.__module__):
                return self._parts_of_function(thing)
            case type():
                return [thing.__qualname__, _library_of(thing)]
            case FunctionType():
                return [thing.__qualname__, getattr(thing, "__wrapped__", None), _library_of(thing)]
            case BuiltinFunctionType():  # such as `torch.sin`, or a table's `get`
                return [thing.__qualname__, None, thing.__module__, thing.__self__]
            case _ if hasattr(thing, "__qualname__"):  # a library's wrapper of a function
                return [thing.__qualname__, getattr(thing, "__wrapped__", None)]
        try:  # what a copy of it would be made from
            made_from = thing.__reduce_ex__(4)
        except TypeError:
            return [type(thing), getattr(thing, "__dict__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in made_from]

    def _parts_of_function(self, function: FunctionType) -> list[Any]:
        code, namespace = function.__code__, function.__globals__
        filled = map(namespace.get, _stored_into(code))
        self.caches |= {id(value) for value in filled if isinstance(value, dict)}
        used = [namespace[name] for name in sorted(_globals_read_by(code) & namespace.keys())]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        return [code, function.__defaults__, function.__kwdefaults__, used, vars(function)]


def _library_of(thing: Any) -> str:
    return str(thing.__module__).partition(".")[0]


def _globals_read_by(code: CodeType) -> set[str]:
    """Return the global names that `code` reads. Attributes are left out: `generator.uniform` is no
    use of a plug-in named `uniform`."""
    steps = dis.get_instructions(code)
    names = {step.argval for step in steps if re.match("LOAD_(.*GLOBAL|NAME)", step.opname)}
    inner = (_globals_read_by(part) for part in code.co_consts if isinstance(part, CodeType))
    return names.union(*inner)


def _is_generated(holder: type, name: str, member: Any) -> bool:
    """Return whether Python wrote this member of a class, as each version does in its own way."""
    if not name.startswith("__"):
        return issubclass(holder, tuple) and name in getattr(holder, "_fields", ())
    if name.startswith("__annotate"):
        return True
    file = getattr(inspect.unwrap(member), "__code__", member.__code__).co_filename
    is_record = dataclasses.is_dataclass(holder) or issubclass(holder, tuple)
    return is_record and (file == "<string>" or file.startswith(sysconfig.get_path("stdlib")))


def _without_step_hooks(cls: type, members: dict[str, Any]) -> dict[str, Any]:
    """Return a class's members as they were written. When an optimiser is first made, torch gives
    its class a wrapped `step`, which would change the hash."""
    if not getattr(members.get("step"), "hooked", False):
        return members
    written = members | {"step": members["step"].__wrapped__}
    inherited = (inspect.unwrap(base.step) for base in cls.__bases__ if hasattr(base, "step"))
    if inspect.unwrap(written["step"]) in inherited:
        del written["step"]
    return written


def _stored_into(code: CodeType) -> set[str]:
    """Return each global NAME of a `NAME[key] = value`, known by both starting at one place in the
    source."""
    names, targets = {}, set()
    for step in dis.get_instructions(code):
        if step.positions and step.positions.col_offset is not None:
            start = step.positions.lineno, step.positions.col_offset
            if step.opname == "LOAD_GLOBAL":
                names[start] = step.argval
            elif step.opname == "STORE_SUBSCR":
                targets.add(start)
    return {name for start, name in names.items() if start in targets}


def _is_cached(key: Any, value: Any) -> bool:
    """Return whether a dict's item looks cached: arrays under a size or a device. An item under a
    name, or one that is no array, may be a setting."""
    parts = value if isinstance(value, tuple) else (value,)
    are_arrays = all(isinstance(part, torch.Tensor | np.ndarray) for part in parts)
    return are_arrays and not isinstance(key, str)


def _members(holder: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in sorted(vars(holder).items())
        if not name.startswith("__") or isinstance(value, FunctionType)
    }
