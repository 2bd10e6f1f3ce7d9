"""Picking runs and analyses by name."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from icl_lab.errors import unknown


def matches(name: str, pattern: str) -> bool:
    """Return whether `name` matches `pattern`, in any case, with `*` for any text."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]"))


def select(what: str, names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Return the names that match, in the patterns' order. Raise InputError for a pattern that
    matches none."""
    names = list(dict.fromkeys(names))
    chosen: list[str] = []
    for pattern in patterns:
        matching = [name for name in names if matches(name, pattern)]
        if not matching:
            raise unknown(what, pattern, names)
        chosen += matching
    return list(dict.fromkeys(chosen))
