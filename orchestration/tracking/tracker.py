"""Keeps MLflow up to date with a run folder while a study works in it.

A process of its own, the follower, does that. So MLflow can neither slow the study nor stop it,
and its settings stay out of the caller's environment.
"""

import logging
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from mlpfit.orchestration.tracking.store import SETTINGS, Store

INTERRUPT_PATIENCE = 1.5  # seconds to wait for MLflow after Ctrl-C

Progress = Callable[[int, int], None]
"""Is told how many runs are written, and of how many."""


@contextmanager
def tracked(folder: Path, watch: Progress | None = None) -> Iterator[Callable[[], None]]:
    """Follow the folder during the block, and wait at its end until MLflow has caught up.

    The follower leaves a study's first seconds alone. The function yielded wakes it sooner.
    """
    with ExitStack() as stack:
        is_due = not Store().has_caught_up(folder)
        follower = stack.enter_context(_follower(folder)) if is_due else None
        wake = partial(_tell, follower, "") if follower else lambda: None
        if not Store().database:  # it has MLflow to load
            wake()
        try:
            yield wake
        except BaseException as fault:
            with suppress(subprocess.TimeoutExpired):
                if follower and isinstance(fault, Exception):
                    _finish(follower, "FAILED", watch)
                elif follower:
                    follower.communicate(timeout=INTERRUPT_PATIENCE)
            raise
        if not (follower or Store().has_caught_up(folder)):
            follower = stack.enter_context(_follower(folder))
        if follower and (reason := _finish(follower, "FINISHED", watch)):
            logging.getLogger(__name__).warning(
                f"MLflow is behind ({reason}). Run the same command with --resume to catch up."
            )


@contextmanager
def _follower(folder: Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "mlpfit.orchestration.tracking.follower", folder.resolve()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=SETTINGS | os.environ,
        text=True,
        errors="replace",
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _tell(follower: subprocess.Popen[str], line: str) -> None:
    assert follower.stdin
    with suppress(OSError):  # if it has died, its output says why
        os.write(follower.stdin.fileno(), f"{line}\n".encode())


def _finish(follower: subprocess.Popen[str], status: str, watch: Progress | None) -> str:
    """Wait for the follower's last sync, and return why it failed if it did."""
    assert follower.stdout
    _tell(follower, status)
    reason = "its process was killed"
    for line in follower.stdout:
        if not (counts := re.fullmatch(r"(\d+)/(\d+)\n", line)):
            reason = line.strip()[:200] or reason
        elif watch:
            watch(*map(int, counts.groups()))
    return reason if follower.wait() else ""
