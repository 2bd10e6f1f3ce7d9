"""Laying one set of keys over another: `--set`, sweeps, named runs and `extends`."""

from collections.abc import Iterable, Mapping
from typing import Any

from icl_lab.config.files import MAX_DEPTH, parse_yaml, plain_copy
from icl_lab.errors import InputError, located


def holds_options(key: str) -> bool:
    """Return whether the keys under `key` are arguments of a user's code, whose case counts."""
    return key.casefold() in ("options", "optimizer_options", "loss_options")


def merge(base: Mapping[str, Any], over: Mapping[str, Any], exact: bool = False) -> dict[str, Any]:
    """Return `base` with `over` laid over it. Mappings merge key by key, and any other value
    replaces the old one. The case of a key counts only if `exact`, as it does under `options`."""
    merged = dict(base)
    spelling = {key.casefold(): key for key in base}
    for written, value in over.items():
        key = written if exact or written in base else spelling.get(written.casefold(), written)
        old = merged.get(key)
        both = isinstance(old, Mapping) and isinstance(value, Mapping)
        is_users = exact or holds_options(key)
        merged[key] = merge(merged[key], value, is_users) if both else value
    return merged


def assign(base: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `values` laid over it. Their keys may be paths, such as `train.steps`."""
    merged = dict(base)
    for path, value in plain_copy(values).items():
        if path.count(".") >= MAX_DEPTH:
            raise InputError(f"{path:.60}: nested more than {MAX_DEPTH} deep")
        for key in reversed(path.split(".")):
            value = {key: value}
        merged = merge(merged, value)
    return merged


def canonical_path(path: str) -> str:
    """Return a key's path in lower case, but for the keys under `options`, which are names in a
    user's own code."""
    keys = path.split(".")
    first_option = next((n for n, key in enumerate(keys, 1) if holds_options(key)), len(keys))
    return ".".join([*map(str.casefold, keys[:first_option]), *keys[first_option:]])


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return each value of `nested` under its dotted path. This is the inverse of `assign`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `--set key.path=value` flags into values by path. A value is read as YAML."""
    values = {}
    for assignment in assignments:
        with located(f"--set {assignment}"):
            path, equals, text = assignment.partition("=")
            if not (path.strip() and equals and text.strip()):
                raise InputError("expected key.path=value")
            values[path.strip()] = parse_yaml(text)
    return values
