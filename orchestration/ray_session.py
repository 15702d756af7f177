"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import logging
import os
import secrets
import socket
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import mlpfit
from mlpfit.errors import InputError, MlpfitError
from mlpfit.options import require

CONNECT_SECONDS = 5
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run` it would upload the current folder
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


@contextmanager
def ray_session(address: str | None = None, cpus: int | None = None) -> Iterator[None]:
    """Use the caller's own session if there is one, else the address, else a new local Ray."""
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with patch.dict(os.environ, QUIET | (LOOPBACK_ONLY if address == "local" else {})):
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                _start(cpus) if address == "local" else _join(address)
            yield
        finally:
            ray.shutdown()


def _start(cpus: int | None) -> None:
    import ray
    from ray._private import node, ray_constants

    _make_token()
    # Even with the dashboard off, Ray starts its server, only to ask three clouds' metadata
    # addresses where it is. No setting prevents that, so the server is left out.
    with (
        patch.object(node.Node, "start_api_server"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # if Ray was imported earlier
    ):
        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )


def _make_token() -> None:
    """The same file that Ray would make for its authentication, but without announcing it."""
    path = Path.home() / ".ray" / "auth_token"
    with suppress(OSError):
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(secrets.token_hex(32))


def _join(address: str) -> None:
    import ray

    if address != "auto":
        _check_reachable(address)
    try:
        ray.init(
            address,
            runtime_env={"py_modules": [mlpfit]},  # so that every node runs this very code
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        reason = str(error).strip().splitlines()[0]
        raise MlpfitError(f"Cannot join the Ray cluster at {address}: {reason}") from None


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes."""
    form = "--address is auto or the head's HOST:PORT; from outside a cluster use `ray job submit`"
    try:
        parts = urlsplit(f"//{address}")
        require(parts.hostname and parts.port and "://" not in address, form)
        socket.create_connection((parts.hostname, parts.port or 0), CONNECT_SECONDS).close()
    except ValueError:
        raise InputError(f"{form}.") from None
    except OSError as error:
        raise MlpfitError(f"No Ray cluster answers at {address}: {error}.") from None
