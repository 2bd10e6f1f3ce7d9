"""Finding the lab's built-in classes in their modules, so that nothing lists them by hand."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any, get_args

from icl_lab.config.settings import Settings


def classes_in(base: type, *patterns: str) -> list[Any]:
    """Import some modules, and return the subclasses of `base` that they define and name.

    A pattern is a module's path under `icl_lab`, with `*` for any module: `tasks.*.task`.
    """
    modules = dict.fromkeys(module for pattern in patterns for module in _modules(pattern))
    return [
        member
        for module in modules
        for member in vars(import_module(module)).values()
        if isinstance(member, type) and member.__module__ == module
        if issubclass(member, base) and names_of(member)
    ]


def names_of(cls: type) -> tuple[str, ...]:
    """Return the names that choose a class: the values of its key `kind` if it is a group of
    settings, and otherwise its attribute `name`. A base class has none."""
    if issubclass(cls, Settings):
        return get_args(cls.model_fields["kind"].annotation)
    return (vars(cls)["name"],) if "name" in vars(cls) else ()


def _modules(pattern: str) -> list[str]:
    modules = ["icl_lab"]
    for part in pattern.split("."):
        modules = [
            f"{package}.{name}"
            for package in modules
            for name in _submodules(package)
            if part in ("*", name)
        ]
    return modules


def _submodules(package: str) -> list[str]:
    spec = find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    return [module.name for module in iter_modules(folders or [])]
