"""Ray's private parts still look as mlpfit takes them. A failure means that Ray has changed."""

import inspect

import pytest
from ray import tune
from ray._private import node, services, worker
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment.trial import _TemporaryTrialState

from mlpfit.orchestration.execution import ray_private


@pytest.mark.parametrize(
    ("replace", "user", "words"),
    [
        (ray_private.no_metadata_calls, node.Node.start_head_processes, "self.start_api_server("),
        (ray_private.no_log_monitor, node.Node.start_ray_processes, "self.start_log_monitor("),
        (ray_private.loopback_only, services, "ray_constants.ENABLE_RAY_CLUSTER"),
        (ray_private.no_upload_under_uv, worker, "ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV"),
        (ray_private.no_error_listener, worker.connect, "target=listen_error_messages"),
        (ray_private.no_callback_census, tune.run, "air_usage.tag_callbacks("),
        (ray_private.keep_idle_actors, TuneController.__init__, "= _ObjectCache("),
        (ray_private.keep_starting_actors, TuneController, "self._maybe_reuse_cached_actor("),
    ],
)
def test_ray_still_uses_what_is_replaced(replace, user, words):
    with replace():
        assert words in inspect.getsource(user)


def test_tune_still_keeps_its_actors_where_they_are_looked_up():
    assert "_live_actors_to_ray_actors_resources" in inspect.getsource(RayActorManager.__init__)
    for name in ("_actor_manager", "_trial_to_actor", "_resetting_trials"):
        assert f"self.{name}" in inspect.getsource(TuneController.__init__)
    assert _TemporaryTrialState().ray_actor is None
