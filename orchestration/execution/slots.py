"""How many trials a Ray cluster can run at once, which changes as nodes come and go."""

import logging
import time
from collections.abc import Mapping

import ray

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution.ray_private import can_grow, nodes_are_starting
from mlpfit.orchestration.options import Running

# A GPU trial takes no CPU, so that CPU trials can never crowd it off its node.
RESOURCES = {"cuda": "GPU", "cpu": "CPU"}
REFRESH_SECONDS = 0.5
QUEUED = 16  # trials waiting for a slot tell an autoscaler to add nodes
AUTOSCALER_SECONDS = 20  # it looks at the demand every five
BY_HAND_SECONDS = 60  # for the first worker of a head that has no cores itself
STARTING_SECONDS = 1800  # a node that takes longer is stuck


class Slots:
    def __init__(self, running: Running) -> None:
        self._limit = running.jobs
        self._counted_at, self._resources = -REFRESH_SECONDS, dict[str, float]()
        self.use(list(RESOURCES) if running.device == "auto" else [running.device])

    def use(self, devices: list[str]) -> None:
        """Count the slots of these devices alone. If there is none, wait for one or refuse."""
        self.devices = devices
        # Only nodes that an autoscaler looks after have a type.
        node_types = {node["Labels"].get("ray.io/node-group") for node in ray.nodes()} - {None}
        if not self._usable():
            self._wait_for_a_slot(has_autoscaler=bool(node_types))
        self._grows = self._usable()[-1] if can_grow(node_types) else None

    def counts(self) -> Mapping[str, int]:
        """The slots for each device, GPUs first."""
        if time.monotonic() - self._counted_at > REFRESH_SECONDS:
            self._counted_at, self._resources = time.monotonic(), ray.cluster_resources()
        counts: dict[str, int] = {}
        for device in self.devices:
            count = int(self._resources.get(RESOURCES[device], 0))
            if device == "cpu":
                count = max(count - counts.get("cuda", 0), 0)  # a core feeds each GPU
            counts[device] = (
                min(count, self._limit - sum(counts.values())) if self._limit else count
            )
        return counts

    def queue(self, device: str) -> int:
        """How many trials may wait for a slot on this device."""
        if device != self._grows:
            return 0
        return min(QUEUED, self._limit - sum(self.counts().values())) if self._limit else QUEUED

    def _usable(self) -> list[str]:
        return [device for device, count in self.counts().items() if count]

    def _wait_for_a_slot(self, has_autoscaler: bool) -> None:
        """Ray does not say what nodes could bring, so ask for a slot and see whether any start."""
        resource = RESOURCES[self.devices[-1]]
        fix = "change --device" if resource == "GPU" else "start its workers"
        refusal = MlpfitError(f"Ray has no {resource} here, and none is coming: {fix}.")
        if not has_autoscaler and self._resources.keys() & RESOURCES.values():
            raise refusal
        logging.getLogger(__name__).warning(f"Waiting for a node with a {resource}.")
        patience = AUTOSCALER_SECONDS if has_autoscaler else BY_HAND_SECONDS
        began = last_sign = time.monotonic()
        demand = ray.util.placement_group([{resource: 1}])
        try:
            while not self._usable():
                if has_autoscaler and nodes_are_starting():
                    last_sign = min(time.monotonic(), began + STARTING_SECONDS)
                if time.monotonic() > last_sign + patience:
                    raise refusal
                time.sleep(REFRESH_SECONDS)
        finally:
            ray.util.remove_placement_group(demand)
