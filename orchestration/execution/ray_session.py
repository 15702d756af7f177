"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import gc
import logging
import os
import re
import secrets
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import ray

import mlpfit
from mlpfit.errors import MlpfitError
from mlpfit.options import require
from mlpfit.orchestration.execution import ray_private
from mlpfit.orchestration.execution.overrides import environment

CONNECT_SECONDS = 5
LONGEST_TMPDIR = 30  # Ray's sockets lie some 70 bytes below it, and a socket's path ends at 103
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
    "RAY_enable_worker_prestart": "0",  # Tune cannot use workers that were started ahead
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",  # by default, any other busy program would starve the trials
}


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Use the caller's own session if there is one, else the address, else a new local Ray."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with environment(QUIET), ray_private.no_upload_under_uv(), ExitStack() as stack:
        try:
            with ray_private.no_error_listener(), warnings.catch_warnings(action="ignore"):
                if address == "local":
                    stack.enter_context(_killed_with_this_process(_start(cpus)))
                else:
                    _join(address)
            yield
        finally:
            gc.disable()  # if another thread collected an actor's handle now, Ray would abort
            ray.shutdown()
            gc.enable()


@contextmanager
def private_nodes() -> Iterator[None]:
    """Ray nodes that are started in here stay on loopback and call no outside host."""
    _make_token()
    given = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR", "")
    too_long = os.name == "posix" and len(os.fsencode(given)) > LONGEST_TMPDIR
    with (
        environment(QUIET | LOCAL | ({"RAY_TMPDIR": "/tmp"} if too_long else {})),
        ray_private.no_metadata_calls(),
        ray_private.no_log_monitor(),
        ray_private.loopback_only(),
    ):
        yield


def _start(cpus: int | None) -> list[int]:
    """Start a private Ray, and return its processes."""
    earlier = set(psutil.Process().children(recursive=True))
    with private_nodes():
        ray.init("local", num_cpus=cpus, log_to_driver=False, logging_level=logging.CRITICAL)
    return [child.pid for child in set(psutil.Process().children(recursive=True)) - earlier]


@contextmanager
def _killed_with_this_process(pids: list[int]) -> Iterator[None]:
    """After a `kill -9`, Ray's agents would stay for a minute. On Windows they end at once."""
    with ExitStack() as stack:
        if os.name == "posix":
            command = ["/bin/sh", "-c", 'read _; kill -9 "$@" 2>/dev/null', "-", *map(str, pids)]
            watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            stack.callback(stack.enter_context(watchdog).kill)
        yield


def _make_token() -> None:
    """The same file that Ray would make for its authentication, but without announcing it."""
    path = Path.home() / ".ray" / "auth_token"
    with suppress(OSError):
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(secrets.token_hex(32))


def _join(address: str) -> None:
    try:
        if address == "auto":
            address = ray_private.address_of_running_cluster()
        require(
            re.fullmatch(r"[^/\s]+:\d{1,5}", address),
            "--address is auto or the head's HOST:PORT; from outside a cluster use "
            "`ray job submit`",
        )
        if not ray_private.head_answers(address, CONNECT_SECONDS):
            raise MlpfitError(f"No Ray cluster answers at {address}.")
        if not ray_private.is_on_a_node():
            raise ConnectionError("this machine is not one of its nodes. Use `ray job submit`.")
        ray.init(
            address,
            runtime_env={"py_modules": [*mlpfit.__path__]},  # every node runs this very code
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    except ray.exceptions.AuthenticationError:
        raise MlpfitError(
            f"The token for the Ray cluster at {address} is wrong or missing: copy "
            "~/.ray/auth_token from its head, or set RAY_AUTH_MODE=disabled if it uses none."
        ) from None
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        reason = str(error).strip().splitlines()[0]
        raise MlpfitError(f"Cannot join the Ray cluster at {address}: {reason}") from None
