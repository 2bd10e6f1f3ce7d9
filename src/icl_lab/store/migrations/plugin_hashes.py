"""The two hashes that earlier releases gave to a plug-in, by one version of Python's bytecode.

They only serve to recognise the plug-ins that stored work was done with. Stored run ids rest on
every word that is hashed here, so none of this may change.
"""

import ast
import dis
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

from icl_lab.plugins.fingerprint import users_file
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import PLUGINS
from icl_lab.plugins.sources import Definition, syntax_trees


def has_changed(plugin: Plugin, stored: Mapping[str, str]) -> bool:
    """Return whether `plugin` is other than a run has recorded, by the hash of any release."""
    return not (
        plugin.code.items() <= stored.items()
        or bytecode_hashes(plugin).items() <= stored.items()
        or first_hashes(plugin).items() <= stored.items()
    )


def find_aliases(
    stored: Iterable[Mapping[str, str]], saved: Mapping[str, str] | None
) -> dict[str, str]:
    """Return a folder's `saved` aliases, and those from today's hash of each plug-in to the earlier
    one that its `stored` records have. Release 0.1's missed some edits, so it is trusted once."""
    hashes, aliases = {value for code in stored for value in code.values()}, dict(saved or {})
    for plugin in PLUGINS.values() if hashes else ():
        for key, today in plugin.code.items():
            if today in hashes or today in aliases:
                continue
            by_bytecode = bytecode_hashes(plugin)[key]
            then = aliases.get(by_bytecode, by_bytecode)
            if then not in hashes and saved is None:
                then = first_hashes(plugin)[key]
            if then in hashes:
                aliases[today] = then
    return aliases


def first_hashes(plugin: Plugin) -> dict[str, str]:
    """Return `plugin.code` as release 0.1 had it."""
    return {key: _hash(_FirstWalk(plugin.module).words(part)) for key, part in plugin.parts()}


def bytecode_hashes(plugin: Plugin) -> dict[str, str]:
    """Return `plugin.code` as the release after 0.1 had it, which took in its files too."""
    try:
        trees = syntax_trees(plugin.function, plugin.files, _without_other_plugins)
        sources = sorted({ast.unparse(tree) for _, tree in trees})
    except SyntaxError:  # a file was edited after it was loaded
        sources = []
    hashes = {}
    for key, part in plugin.parts():
        walk = _FullWalk(plugin.module)
        words = list(walk.words(part))
        if walk.caches:  # a cache may have been met before the function that fills it
            words = list(_FullWalk(plugin.module, walk.caches).words(part))
        hashes[key] = _hash([*words, *sources])
    return hashes


def _hash(words: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="replace")).hexdigest()[:12]


def _without_other_plugins(name: str, body: list[ast.stmt]) -> list[ast.stmt]:
    decorator = r"(?s)(icl_lab\.)?(family|model|mixer|predictor|analysis)(\(.*)?"
    text = "\n".join(map(ast.unparse, body))
    return [
        one
        for one in body
        if not isinstance(one, Definition)
        or one.name == name
        or len(re.findall(rf"\b{one.name}\b", text)) > 1
        or not any(re.fullmatch(decorator, ast.unparse(part)) for part in one.decorator_list)
    ]


class _FirstWalk:
    """Spells out a function and all that it refers to, as release 0.1 did."""

    def __init__(self, package: str) -> None:
        self.package = package.partition(".")[0]
        self.seen: dict[int, Any] = {}  # which also keeps each alive, so that no id is reused

    def _is_users(self, module: str | None) -> bool:
        loaded = sys.modules.get(module or "")
        if not loaded or loaded.__name__.partition(".")[0] in (self.package, "__main__"):
            return module is not None
        return bool(users_file(loaded))

    def words(self, thing: Any) -> Iterator[str]:
        if thing is None or isinstance(thing, str | bytes | int | float | complex | range | Path):
            yield repr(thing)
        elif isinstance(thing, torch.Tensor | np.ndarray | np.generic):
            yield repr(thing.tolist())
        elif isinstance(thing, set | frozenset):
            yield from sorted(" ".join(self.words(item)) for item in thing)
        elif id(thing) in self.seen:
            yield "again"
        else:
            if not isinstance(thing, tuple):  # equal ones may or may not be one object
                self.seen[id(thing)] = thing
            yield "("
            for part in self._parts(thing):
                yield from self.words(part)
            yield ")"

    def _parts(self, thing: Any) -> list[Any]:
        match thing:
            case list() | tuple():
                return list(thing)
            case Mapping():
                return list(thing.items())
            case CodeType():
                return [thing.co_code, thing.co_consts, thing.co_names]
            case MethodType():
                return [thing.__func__, thing.__self__]
            case partial():
                return [thing.func, thing.args, thing.keywords]
            case property():
                return [thing.fget]
            case ModuleType():
                return [_members(thing) if self._is_users(thing.__name__) else thing.__name__]
            case type():
                is_users = self._is_users(thing.__module__)
                return [thing.__bases__, _members(thing)] if is_users else [thing.__qualname__]
            case FunctionType() if self._is_users(thing.__module__):
                names = sorted(_names(thing.__code__) & thing.__globals__.keys())
                used = [thing.__globals__[name] for name in names]
                used += [cell.cell_contents for cell in thing.__closure__ or ()]
                return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]
            case _ if hasattr(thing, "__qualname__"):  # a library's function
                return [thing.__qualname__, getattr(thing, "__wrapped__", None)]
        try:  # what a copy of it would be made from
            made_from = thing.__reduce_ex__(4)
        except TypeError:
            return [type(thing), getattr(thing, "__dict__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in made_from]


class _FullWalk(_FirstWalk):
    """The walk of the release after 0.1, which adds what the first one missed."""

    def __init__(self, package: str, caches: Iterable[int] = ()) -> None:
        super().__init__(package)
        self.caches = set(caches)  # the ids of global dicts that the code itself stores into

    def words(self, thing: Any) -> Iterator[str]:
        if id(thing) in self.seen:  # which of the things before it, too
            yield str(list(self.seen).index(id(thing)))
        if isinstance(thing, torch.Tensor | np.ndarray | np.generic):
            yield str(thing.dtype)
        yield from super().words(thing)

    def _parts(self, thing: Any) -> list[Any]:
        match thing:
            case torch.jit.ScriptFunction() | torch.jit.ScriptModule():
                graph = re.sub(r"#.*|___torch_mangle_\d+\.", "", str(thing.inlined_graph))
                return [graph, thing.state_dict() if isinstance(thing, torch.nn.Module) else None]
            case dict() if id(thing) in self.caches:
                return [item for item in thing.items() if not _is_cached(*item)]
            case CodeType():
                more = [thing.co_varnames, thing.co_argcount, thing.co_exceptiontable]
            case property():
                more = [thing.fset]
            case FunctionType() if self._is_users(thing.__module__):
                filled = map(thing.__globals__.get, _stored_into(thing.__code__))
                self.caches |= {id(one) for one in filled if isinstance(one, dict)}
                more = [vars(thing)]
            case type() | FunctionType() if not self._is_users(thing.__module__):
                more = [str(thing.__module__).partition(".")[0]]
            case BuiltinFunctionType():  # such as `torch.sin`, or a table's `get`
                more = [thing.__module__, thing.__self__]
            case _:
                more = []
        return [*super()._parts(thing), *more]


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


def _names(code: CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)


def _members(holder: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in sorted(vars(holder).items())
        if not name.startswith("__") or isinstance(value, FunctionType)
    }
