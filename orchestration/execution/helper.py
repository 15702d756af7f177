"""Processes that work on other cores, where threads would mostly wait for the interpreter."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")
# Unlike multiprocessing's, this process neither forks our threads nor runs the user's script again.
SCRIPT = """
import gc, os, pickle, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
gc.set_threshold(1_000_000)
answers, sys.stdout = sys.stdout.buffer, sys.stderr
while True:
    pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
    answers.flush()
"""

current: ContextVar["Helper | None"] = ContextVar("helper", default=None)


class Lane:
    """A thread that does its work in turn."""

    def __init__(self) -> None:
        self._thread, self._unfinished = ThreadPoolExecutor(1), list[Future]()

    @property
    def is_idle(self) -> bool:
        self._unfinished = [future for future in self._unfinished if not future.done()]
        return not self._unfinished

    def submit(self, work: Callable[[], T]) -> Future[T]:
        self._unfinished.append(self._thread.submit(self._call, work))
        return self._unfinished[-1]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _call(self, work: Callable[[], T]) -> T:
        return work()


class Helper(Lane):
    """A lane with a process of its own. If that fails, the thread works, so errors are seen."""

    def __init__(self) -> None:
        super().__init__()
        command, pipe = [sys.executable, "-P", "-c", SCRIPT], subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._is_closed = False

    def load(self, module: str) -> None:
        """Import a module that later work needs."""
        self.submit(partial(_load, module))

    def close(self) -> None:
        self._is_closed = True
        self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        with suppress(OSError):
            self._process.communicate()

    def _call(self, work: Callable[[], T]) -> T:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(work, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self._is_closed:
                raise
        return work()


@contextmanager
def shared_helper() -> Iterator[Helper]:
    """The helper of an enclosing block, or else a new one that ends with this block."""
    if helper := current.get():
        yield helper
        return
    token = current.set(helper := Helper())
    try:
        yield helper
    finally:
        current.reset(token)
        helper.close()


def in_background(work: Callable[[], T]) -> Callable[[], T]:
    """A function that gives the work's result. If there is a helper, it starts on it now."""
    helper = current.get()
    return helper.submit(work).result if helper else work


def _load(module: str) -> None:
    import_module(module)
