"""Finding the built-in tasks and analyses, so that nothing lists them by hand."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

from icl_lab.config.settings import Settings

TASKS = "icl_lab.tasks"


def submodules(package: str) -> list[str]:
    """Their full names. A package that does not exist has none."""
    spec = find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    return [f"{package}.{found.name}" for found in iter_modules(folders or [])]


def kinds_in(module: str, base: type[Settings]) -> dict[str, Any]:
    """The subclasses of `base` that a module defines and that have a `kind`, by that kind."""
    found = {}
    for member in vars(import_module(module)).values():
        if isinstance(member, type) and issubclass(member, base) and member.__module__ == module:
            kind = member.model_fields["kind"].default
            if isinstance(kind, str):
                found[kind] = member
    return found
