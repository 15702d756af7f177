"""Joining a Ray cluster, or starting a private one that stays on this machine."""

import gc
import logging
import os
import re
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import DEFAULT, patch

import mlpfit
from mlpfit.errors import MlpfitError
from mlpfit.options import require

CONNECT_SECONDS = 5
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run` it would upload the current folder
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
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with environment(QUIET):
        import ray

        if ray.is_initialized():
            yield
            return
        try:
            # The listener would print pages of a dying node's log, on stdout.
            with (
                patch("ray._private.worker.listen_error_messages"),
                warnings.catch_warnings(action="ignore"),
            ):
                _start(cpus) if address == "local" else _join(address)
            yield
        finally:
            gc.disable()  # if another thread collected an actor's handle now, Ray would abort
            ray.shutdown()
            gc.enable()


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, this never empties the environment under other threads' feet."""
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - earlier.keys():
            os.environ.pop(name, None)
        os.environ.update(earlier)


@contextmanager
def private_nodes() -> Iterator[None]:
    """Ray nodes that are started in here stay on loopback and call no outside host."""
    from ray._private import node, ray_constants

    _make_token()
    # Even with the dashboard off, Ray starts its server, only to ask three clouds' metadata
    # addresses where it is. No setting prevents that, so the server is left out. The two
    # monitors would only cost a second each: nothing scales here, and no logs are forwarded.
    left_out = dict.fromkeys(("start_api_server", "start_monitor", "start_log_monitor"), DEFAULT)
    with (
        environment(QUIET | LOCAL),
        patch.multiple(node.Node, create=False, **left_out),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # Ray read its variable at import
    ):
        yield


def _start(cpus: int | None) -> None:
    import ray

    with private_nodes():
        ray.init("local", num_cpus=cpus, log_to_driver=False, logging_level=logging.CRITICAL)


def _make_token() -> None:
    """The same file that Ray would make for its authentication, but without announcing it."""
    path = Path.home() / ".ray" / "auth_token"
    with suppress(OSError):
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(secrets.token_hex(32))


def _join(address: str) -> None:
    import ray
    from ray._private import services

    try:
        if address == "auto":
            address = services.canonicalize_bootstrap_address_or_die(address)
        _check_reachable(address)
        if not services.find_node_ids():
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


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes, and print its own logs."""
    import grpc
    from ray._private.grpc_utils import init_grpc_channel
    from ray.core.generated.gcs_service_pb2 import GetClusterIdRequest  # type: ignore[attr-defined]
    from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub
    from ray.exceptions import AuthenticationError

    require(
        re.fullmatch(r"[^/\s]+:\d{1,5}", address),
        "--address is auto or the head's HOST:PORT; from outside a cluster use `ray job submit`",
    )
    try:
        with init_grpc_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            NodeInfoGcsServiceStub(channel).GetClusterId(GetClusterIdRequest(), CONNECT_SECONDS)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise AuthenticationError(error.details()) from None
        raise MlpfitError(f"No Ray cluster answers at {address}.") from None
