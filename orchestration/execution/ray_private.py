"""Every use of Ray's private parts. None of these has a public setting, and each has a test."""

import json
import sys
from collections import defaultdict
from contextlib import AbstractContextManager
from typing import Any

import grpc
import ray
from ray._private import node, ray_constants, services, worker
from ray._private.grpc_utils import init_grpc_channel
from ray.air._internal import usage
from ray.autoscaler._private.local.config import LOCAL_CLUSTER_NODE_TYPE
from ray.autoscaler.v2.sdk import get_cluster_status
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.gcs_service_pb2 import GetClusterIdRequest  # type: ignore[attr-defined]
from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub
from ray.exceptions import AuthenticationError
from ray.experimental.internal_kv import _internal_kv_get
from ray.tune.execution import tune_controller
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.utils.object_cache import _ObjectCache

from mlpfit.orchestration.execution.overrides import attribute


def no_metadata_calls() -> AbstractContextManager:
    """Leave out the dashboard's server.

    Even with the dashboard off Ray starts it, only to ask three clouds' metadata addresses.
    """
    return attribute(node.Node, "start_api_server", _nothing)


def no_log_monitor() -> AbstractContextManager:
    """Leave out the process that passes workers' output on, which takes a while to start."""
    return attribute(node.Node, "start_log_monitor", _nothing)


def loopback_only() -> AbstractContextManager:
    """Keep this process on loopback. Ray has read the variable for that when it was imported."""
    return attribute(ray_constants, "ENABLE_RAY_CLUSTER", False)


def no_upload_under_uv() -> AbstractContextManager:
    """Under `uv run`, Ray would upload the current folder. It read that variable on import too."""
    return attribute(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)


def no_error_listener() -> AbstractContextManager:
    """Leave out the thread that would print pages of a dying node's log, on stdout."""
    return attribute(worker, "listen_error_messages", _nothing)


def no_callback_census() -> AbstractContextManager:
    """Leave out Tune's count of callbacks for usage reports, which would load MLflow."""
    return attribute(usage, "tag_callbacks", _nothing)


def keep_idle_actors() -> AbstractContextManager:
    """Stop Tune from ending the actors that have no trial. The study's next step needs them."""

    class Unlimited(_ObjectCache):
        def __init__(self, may_keep_one: bool) -> None:
            super().__init__(may_keep_one)
            self._max_num_objects = defaultdict(lambda: sys.maxsize)  # type: ignore[assignment]

    return attribute(tune_controller, "_ObjectCache", Unlimited)


def keep_starting_actors() -> AbstractContextManager:
    """Stop Tune from handing a free actor to a trial whose own is still starting.

    It would end the starting one. As trials are shorter than a start, every node but the quickest
    would start over for ever.
    """
    reuse = TuneController._maybe_reuse_cached_actor

    def reuse_unless_placed(tune: Any, trial: Trial) -> bool:
        placed = tune._actor_manager._live_actors_to_ray_actors_resources
        if tune._trial_to_actor.get(trial) in placed:
            return trial in tune._resetting_trials
        return reuse(tune, trial)

    return attribute(TuneController, "_maybe_reuse_cached_actor", reuse_unless_placed)


def kill_actor_of(trial: Trial) -> None:
    """End a trial at once. Tune would wait for it to finish its step."""
    if actor := trial.temporary_state.ray_actor:
        ray.kill(actor)


def address_of_running_cluster() -> str:
    """What the address "auto" stands for."""
    return services.canonicalize_bootstrap_address_or_die("auto")


def head_answers(address: str, seconds: float) -> bool:
    """Whether a cluster's head is there. Joining would retry for minutes, and print its logs."""
    try:
        with init_grpc_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            NodeInfoGcsServiceStub(channel).GetClusterId(GetClusterIdRequest(), seconds)
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            raise AuthenticationError(error.details()) from None
        return False
    return True


def is_on_a_node() -> bool:
    return bool(services.find_node_ids())


def can_grow(node_types: set[str]) -> bool:
    """Whether an autoscaler can add nodes of these types. A fixed list of hosts has its own."""
    return bool(node_types - {LOCAL_CLUSTER_NODE_TYPE})


def nodes_are_starting() -> bool:
    if is_autoscaler_v2(fetch_from_server=True):
        report = vars(get_cluster_status(ray.get_runtime_context().gcs_address))
    else:
        status = json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}")
        report = status.get("autoscaler_report") or {}
    return bool(report.get("pending_launches") or report.get("pending_nodes"))


def _nothing(*arguments: object, **settings: object) -> None:
    pass
