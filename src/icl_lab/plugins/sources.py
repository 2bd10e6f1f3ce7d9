"""The source code behind a plug-in: its file, and every module of the user's that it imports."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from icl_lab.plugins.fingerprint import is_library

LOADING = "icl_lab_plugin"  # the module's name while a file of plug-ins runs
DECORATOR = re.compile(r"(icl_lab\.)?(family|model|mixer|predictor|analysis)(\(.*)?", re.DOTALL)
Definition = ast.FunctionDef | ast.ClassDef


def sources_of(plugin: Any) -> tuple[str, ...]:
    """Each file without its comments and layout, in an order that its path does not decide."""
    home, name = getattr(plugin, "__module__", None) or "", getattr(plugin, "__name__", "")
    # A file that has finished loading is known only to its functions.
    namespaces = [getattr(inspect.unwrap(plugin), "__globals__", {})]
    namespaces += [vars(sys.modules[one]) for one in (home, LOADING) if one in sys.modules]
    roots = {
        str(names["__file__"]): str(names.get("__package__") or "")
        for names in namespaces
        if names.get("__file__") and names.get("__name__") in (home, LOADING)
    }
    waiting, texts = dict(roots), dict[str, str]()
    while waiting:
        file, package = waiting.popitem()
        if not (file.endswith(".py") and Path(file).is_file()):  # as for a notebook's cell
            continue
        tree = ast.parse(Path(file).read_bytes(), file)
        if file in roots:
            tree.body = _statements_for(name, tree.body, is_script=home == "__main__")
        texts[file] = ast.unparse(tree)
        for module in _imported(tree, package):
            found = _files(module, home.partition(".")[0])
            waiting |= {path: parent for path, parent in found if path not in texts}
    return tuple(sorted(set(texts.values())))


def _statements_for(name: str, body: list[ast.stmt], is_script: bool) -> list[ast.stmt]:
    """All but other plug-ins that nothing mentions, so that editing an analysis trains no model.
    A script ends at this plug-in, since what follows it is the study itself."""
    text, kept = "\n".join(map(ast.unparse, body)), []
    for statement in body:
        if not isinstance(statement, Definition):
            kept.append(statement)
            continue
        is_plugin = any(DECORATOR.fullmatch(ast.unparse(one)) for one in statement.decorator_list)
        is_mentioned = len(re.findall(rf"\b{statement.name}\b", text)) > 1
        if statement.name == name or is_mentioned or not is_plugin:
            kept.append(statement)
        if is_script and statement.name == name:
            break
    return kept


def _imported(tree: ast.Module, package: str) -> Iterator[str]:
    """Inside functions too. `from a import b` gives `a.b`, since b may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that cannot work
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def _files(module: str, own_package: str) -> Iterator[tuple[str, str]]:
    """The file of `module` and of each package around it, with the package that its relative
    imports start from. They are found without being run. A library has none."""
    top, *parts = module.split(".")
    try:
        spec = find_spec(top)
    except ValueError:  # imported, but not from a file
        return
    if spec is None:
        return
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    if top != own_package and is_library(spec.origin or str(folders[0])):
        return
    yield spec.origin or "", spec.parent or ""
    package = top
    for part in parts:
        yield from ((str(folder / f"{part}.py"), package) for folder in folders)
        folders, package = [folder / part for folder in folders], f"{package}.{part}"
        yield from ((str(folder / "__init__.py"), package) for folder in folders)
