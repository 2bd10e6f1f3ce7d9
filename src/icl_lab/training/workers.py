"""Worker processes that never outlive their command."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

import cloudpickle

from icl_lab.plugins.registry import PLUGINS
from icl_lab.plugins.sending import plugins_in_memory
from icl_lab.process import collect_garbage_seldom
from icl_lab.training.hardware import allowed_workers


class _Pool(ProcessPoolExecutor):
    def submit(self, *arguments: Any, **keys: Any) -> Future[Any]:
        """Submit a call with `__main__` hidden, since a new worker would run the user's script
        again."""
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            with _interrupts_held():
                return super().submit(*arguments, **keys)
        finally:
            sys.modules["__main__"] = script


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """Hold back Ctrl-C during the `with` block. A new process inherits that, and so is not
    interrupted while it imports its modules. This process gets the signal when the block ends."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def worker_pool(workers: int, with_plugins: bool = True) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool of new processes that have the loaded plug-ins, and that end when this process
    does, even if it is killed."""
    plugins = plugins_in_memory() if with_plugins else cloudpickle.dumps({})
    context = multiprocessing.get_context("spawn")  # a fork cannot use CUDA or OpenMP safely
    lifeline, held_end = context.Pipe(duplex=False)
    pool = _Pool(allowed_workers(workers), context, _start_worker, (lifeline, plugins))
    try:
        yield pool
        pool.shutdown()
    finally:
        held_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()


def _start_worker(lifeline: Connection, plugins: bytes) -> None:
    """Load the plug-ins, and have the worker exit when `lifeline` closes, which it does however the
    command ends."""

    def end_with_the_command() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_seldom()
    # CUDA's default of 8 work queues would make some of 12 streams wait for one another.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    threading.Thread(target=end_with_the_command, daemon=True).start()
    PLUGINS.update(cloudpickle.loads(plugins))
