"""The source code behind a plug-in: its file, and every module of the user's that it imports."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from icl_lab.plugins.fingerprint import is_library
from icl_lab.plugins.syntax import outline

LAB = "icl_lab"
LOADING = "icl_lab_plugin"  # the module's name while a file of plug-ins runs
Definition = ast.FunctionDef | ast.ClassDef
Selection = Callable[[str, list[ast.stmt]], list[ast.stmt]]


def files_of(plugin: Any) -> dict[str, str]:
    """Return the file that defines a plug-in, with its package. For a class, this works only while
    that file is loading."""
    home = getattr(plugin, "__module__", None) or ""
    # A file that has finished loading is known only to its functions.
    namespaces = [getattr(inspect.unwrap(plugin), "__globals__", {})]
    namespaces += [vars(sys.modules[module]) for module in (home, LOADING) if module in sys.modules]
    return {
        str(names["__file__"]): str(names.get("__package__") or "")
        for names in namespaces
        if names.get("__file__") and names.get("__name__") in (home, LOADING)
    }


def sources_of(plugin: Any, roots: Mapping[str, str]) -> dict[bytes, str]:
    """Return each file behind a plug-in, with the outline of the part of it that counts."""
    trees = syntax_trees(plugin, roots, _without_other_plugins)
    return {source: outline(tree) for source, tree in trees}


def syntax_trees(
    plugin: Any, roots: Mapping[str, str], select: Selection
) -> Iterator[tuple[bytes, ast.Module]]:
    """Yield a plug-in's own files, `roots`, cut down by `select`, and each file of the user's that
    they import."""
    home, name = getattr(plugin, "__module__", None) or "", getattr(plugin, "__name__", "")
    waiting, read = dict(roots), set[str]()
    while waiting:
        file, package = waiting.popitem()
        if not (file.endswith(".py") and Path(file).is_file()):  # as for a notebook's cell
            continue
        source = Path(file).read_bytes()
        tree = ast.parse(source, file)
        if file in roots:
            tree.body = select(name, tree.body)
            if home == "__main__":  # what follows the plug-in in a script is the study itself
                ends = (
                    n + 1 for n, statement in enumerate(tree.body) if _name_of(statement) == name
                )
                tree.body = tree.body[: next(ends, None)]
        read.add(file)
        yield source, tree
        for module in _imported(tree, package):
            files = _files(module, home.partition(".")[0])
            waiting |= {path: parent for path, parent in files if path not in read}


def _name_of(statement: ast.stmt) -> str | None:
    return statement.name if isinstance(statement, Definition) else None


def _without_other_plugins(name: str, body: list[ast.stmt]) -> list[ast.stmt]:
    """Leave out the other plug-ins that the rest never mentions, so that editing an analysis or
    another task trains no model."""
    lab_names = _names_of_the_lab(body)
    others = [
        statement
        for statement in body
        if _name_of(statement) != name and _is_plugin(statement, lab_names)
    ]
    while True:
        kept = [statement for statement in body if statement not in others]
        nodes = [node for statement in kept for node in ast.walk(statement)]
        mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
        mentioned |= {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
        if not any(_name_of(statement) in mentioned for statement in others):
            return kept
        others = [statement for statement in others if _name_of(statement) not in mentioned]


def _names_of_the_lab(body: list[ast.stmt]) -> set[str]:
    """Return the names under which a file has imported `icl_lab`, or anything in it."""
    names = set()
    for statement in body:
        if isinstance(statement, ast.Import):
            names |= {alias.asname or LAB for alias in statement.names if alias.name == LAB}
        elif isinstance(statement, ast.ImportFrom) and statement.module == LAB:
            names |= {alias.asname or alias.name for alias in statement.names}
    return names


def _is_plugin(statement: ast.stmt, lab_names: set[str]) -> bool:
    decorators = statement.decorator_list if isinstance(statement, Definition) else []
    return any(re.split(r"\W", ast.unparse(decorator))[0] in lab_names for decorator in decorators)


def _imported(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield the modules that a file imports, inside functions too. `from a import b` gives `a.b`,
    since b may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that cannot work
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def _files(module: str, own_package: str) -> Iterator[tuple[str, str]]:
    """Yield the file of `module` and of each package around it, with the package that its relative
    imports start from. Nothing is imported to find them, and a library yields none."""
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
