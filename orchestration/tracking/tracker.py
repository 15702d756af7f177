"""Keeps MLflow up to date with a run folder while a study works in it.

A process of its own does that, so MLflow can neither slow the study nor stop it, and its settings
stay out of the caller's environment.
"""

import logging
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

POLL_SECONDS = 1.0
INTERRUPT_PATIENCE = 1.5  # seconds to wait for MLflow after Ctrl-C


@contextmanager
def tracked(folder: Path) -> Iterator[None]:
    """Follow the folder during the block, and wait at its end until MLflow has caught up."""
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-m", __name__, str(folder.resolve())]
    follower = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
    try:
        yield
        fault, log = follower.communicate("FINISHED")
        if fault or follower.returncode:
            reason = (fault or log.strip().rpartition("\n")[2]).strip()[:200]
            logging.getLogger(__name__).warning(
                f"MLflow is behind ({reason}). Run the same command with --resume to catch up."
            )
    except Exception:
        follower.communicate("FAILED")
        raise
    finally:
        with suppress(subprocess.TimeoutExpired):
            if follower.returncode is None:
                follower.communicate(timeout=INTERRUPT_PATIENCE)
        follower.kill()
        follower.wait()


def _follow(folder: Path) -> None:
    """Sync until standard input ends with the study's status. Without one, it was killed."""
    from mlpfit.orchestration.tracking.sync import Sync

    sync, ending = Sync(folder), ThreadPoolExecutor().submit(sys.stdin.read)
    with FileLock(folder / ".tracking.lock"):  # that of a killed study may still be at work
        sync.connect()
        while not ending.done():
            sync("RUNNING", until=ending.done)
            wait([ending], POLL_SECONDS)
        if faults := sync(ending.result() or "KILLED"):
            print(str(faults[0]).strip().partition("\n")[0] or repr(faults[0]))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study says when to end
    _follow(Path(sys.argv[1]))
