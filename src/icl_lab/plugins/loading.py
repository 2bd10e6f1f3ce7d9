"""Running users' files, with errors that point at their own lines."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from icl_lab.errors import InputError
from icl_lab.plugins.fingerprint import is_library, users_file
from icl_lab.plugins.sources import LOADING

_IMPORTED_AT_FIRST: dict[str, set[str]] = {}  # by folder: before its first file was loaded


@contextmanager
def users_code(function: object = None) -> Iterator[None]:
    """Turn any error in the `with` block into an InputError that points at the user's own last
    line."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        home = getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None)
        users_frames = [
            frame for frame in frames if frame.filename == home or not is_library(frame.filename)
        ]
        if isinstance(error, SyntaxError):
            raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if users_frames and f"{(last := users_frames[-1]).filename}, line " not in cause:
            cause = f"{last.filename}, line {last.lineno}: {cause}\n    {last.line}"
        elif (
            not users_frames and not isinstance(error, InputError) and hasattr(function, "__code__")
        ):
            code = function.__code__  # the error is in what it returned
            cause = f"{code.co_filename}, line {code.co_firstlineno}: from {code.co_name}: {cause}"
        raise InputError(cause) from error


def users_modules() -> dict[str, ModuleType]:
    """Return the user's own Python modules that are imported, by name."""
    files = {name: users_file(module) for name, module in list(sys.modules.items())}
    return {
        name: sys.modules[name]
        for name, file in files.items()
        if file and Path(file).suffix in ("", ".py") and sys.modules[name].__name__ == name
    }


def load_file(path: Path) -> ModuleType:
    """Run a file of plug-ins. It may import the modules beside it."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    folder = str(path.resolve().parent)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]  # as for a script
    module = ModuleType(LOADING)
    module.__file__ = str(path)
    # The file and its neighbours are in sys.modules only while it runs, so each load rereads them.
    # That holds for those too that its functions have imported since an earlier load.
    _forget_modules(folder, _IMPORTED_AT_FIRST.setdefault(folder, set(sys.modules)))
    before, sys.modules[module.__name__] = set(sys.modules), module
    # Cached bytecode would hide an edit that keeps a file's size, within the same second.
    skipped_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with users_code():
            exec(compile(source, str(path), "exec"), module.__dict__)
    finally:
        sys.dont_write_bytecode = skipped_bytecode
        _forget_modules(folder, before)
        sys.modules.pop(module.__name__, None)
    return module


def _forget_modules(folder: str, kept: set[str]) -> None:
    for name, module in users_modules().items():
        if name not in kept and Path(users_file(module) or "").resolve().is_relative_to(folder):
            del sys.modules[name]


def load_listed(files: Any, folder: Path) -> None:
    """Load the `files` that the `plugins` key lists, in a run file or a study file in `folder`."""
    for file in files if isinstance(files, list) else [files] * (files is not None):
        if not isinstance(file, str | Path):
            raise InputError(f"plugins: expected the name of a Python file, not {file!r:.60}")
        load_file(folder / file)


def load_attribute(address: str) -> Any:
    """Load and return `module:attribute`. The module may be a file, or lie in the current
    folder."""
    module, _, attribute = address.rpartition(":")
    if not (module and attribute):
        raise InputError(f"expected python:module:attribute, not python:{address}")
    file = Path(module if module.endswith(".py") else f"{module.replace('.', '/')}.py")
    if module.endswith(".py") or file.exists():
        loaded = load_file(file)
    else:
        with users_code():
            loaded = importlib.import_module(module)
    if not hasattr(loaded, attribute):
        raise InputError(f"{module} has no attribute {attribute!r}")
    return getattr(loaded, attribute)
