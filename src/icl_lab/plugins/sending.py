"""Handing plug-ins to another process, as they are in this one's memory.

A worker that imported their files would read any later edit, under the hash of the earlier code.
"""

import functools
import io
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType
from typing import Any

import cloudpickle
import torch

from icl_lab.plugins.loading import users_modules
from icl_lab.plugins.registry import PLUGINS


def plugins_in_memory() -> bytes:
    """Pickle every loaded plug-in by value, for a worker process."""
    with ExitStack() as stack:
        for module in users_modules().values():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        for plugin in PLUGINS.values():  # first one by one, to name any that fails
            try:
                _pickled(plugin)
            except Exception as error:
                raise plugin.refusal(
                    f"cannot be sent to a worker process ({error}). Make such an object inside "
                    "a function, which `functools.cache` may decorate"
                ) from None
        return _pickled(PLUGINS)


def _pickled(thing: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(thing)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds what cloudpickle would refuse, or would send by a name that the worker cannot find."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # cloudpickle drops its file's name, which errors need
            return _code_in_file, (cloudpickle.dumps(thing), thing.co_filename)
        if isinstance(thing, functools._lru_cache_wrapper):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        if isinstance(thing, functools.cached_property):
            return functools.cached_property, (thing.func,), {"attrname": thing.attrname}
        if isinstance(thing, torch.jit.ScriptFunction | torch.jit.ScriptModule):
            return _scripted, (thing.save_to_buffer(_extra_files={}),)
        return super().reducer_override(thing)


def _code_in_file(pickled: bytes, file: str) -> CodeType:
    return _with_file(cloudpickle.loads(pickled), file)


def _with_file(code: CodeType, file: str) -> CodeType:
    inner = [
        _with_file(constant, file) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    return code.replace(co_filename=file, co_consts=tuple(inner))


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _scripted(saved: bytes) -> Any:
    return torch.jit.load(io.BytesIO(saved))
