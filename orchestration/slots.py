"""How many trials a Ray cluster can run at once, which changes as nodes come and go."""

import time
from collections.abc import Mapping

import ray
from ray._private.state import state

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.options import Running

# A GPU trial takes no CPU, so that CPU trials can never crowd it off its node.
RESOURCES = {"cuda": "GPU", "cpu": "CPU"}
REFRESH_SECONDS = 0.5
QUEUED = 16  # trials waiting for a slot tell an autoscaler to add nodes


class Slots:
    def __init__(self, running: Running) -> None:
        self.devices: list[str] = list(RESOURCES) if running.device == "auto" else [running.device]
        self._limit = running.jobs
        self._counted_at, self._resources = -REFRESH_SECONDS, dict[str, float]()
        config = state.get_cluster_config()
        node_types = config.node_group_configs if config else []
        # A node type that declares nothing, as machines reached over SSH do, may bring anything.
        grows = [
            device
            for device in self.devices
            if any(t.resources.get(RESOURCES[device]) or not t.resources for t in node_types)
        ]
        self._grows = grows[-1] if grows and not running.jobs else None
        if not grows and not any(self.counts().values()):
            wanted = " or ".join(RESOURCES[device] for device in self.devices)
            raise MlpfitError(f"Ray has no {wanted} here, and none can appear: change --device.")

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
        return QUEUED if device == self._grows else 0
