"""Work for another core, which a thread could not use as the work holds the interpreter."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
# Unlike multiprocessing's, this process neither forks our threads nor runs the user's script again.
# It is too short-lived to collect garbage, or to unload its libraries.
SCRIPT = """
import gc, os, pickle, sys
gc.disable()
pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
sys.stdout.flush()
os._exit(0)
"""


@contextmanager
def in_background(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start the work in a process of its own, and yield a function that waits for its result.

    If that process fails the work is done here, where an error can be seen.
    """
    pipe, command = subprocess.PIPE, [sys.executable, "-P", "-c", SCRIPT]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as thread:
        talk = thread.submit(process.communicate, pickle.dumps(work))

        def result() -> T:
            output, _ = talk.result()
            return work() if process.returncode else pickle.loads(output)

        try:
            yield result
        finally:
            process.kill()
