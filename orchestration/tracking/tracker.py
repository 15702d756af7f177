"""Keeps MLflow up to date with a run folder while a study works in it.

A process of its own, the follower, does that. So MLflow can neither slow the study nor stop it,
and its settings stay out of the caller's environment.
"""

import json
import logging
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mlpfit.orchestration.tracking.store import SETTINGS, Store

INTERRUPT_PATIENCE = 1.5  # seconds to wait for MLflow after Ctrl-C

Progress = Callable[[int, int], None]
"""Is told how many runs are written, and of how many."""

_spares: list[subprocess.Popen[str]] = []


@contextmanager
def started_ahead() -> Iterator[None]:
    """Let a follower load MLflow now, for a study in the block. Until then it writes nothing."""
    with _follower() as spare:
        _spares.append(spare)
        try:
            yield
        finally:
            _spares.clear()


@contextmanager
def tracked(folder: Path, watch: Progress | None = None) -> Iterator[None]:
    """Follow the folder during the block, and wait at its end until MLflow has caught up."""
    with ExitStack() as stack:

        def follow() -> subprocess.Popen[str]:
            follower = _spares.pop() if _spares else stack.enter_context(_follower())
            _tell(follower, json.dumps(str(folder.resolve())))
            return follower

        follower = None if Store().has_caught_up(folder) else follow()
        try:
            yield
        except BaseException as fault:
            with suppress(subprocess.TimeoutExpired):
                if follower and isinstance(fault, Exception):
                    _finish(follower, "FAILED", watch)
                elif follower:
                    follower.communicate(timeout=INTERRUPT_PATIENCE)
            raise
        if (follower or not Store().has_caught_up(folder)) and (
            reason := _finish(follower or follow(), "FINISHED", watch)
        ):
            logging.getLogger(__name__).warning(
                f"MLflow is behind ({reason}). Run the same command with --resume to catch up."
            )


@contextmanager
def _follower() -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "mlpfit.orchestration.tracking.follower"],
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
