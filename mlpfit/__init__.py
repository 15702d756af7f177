"""Find the hidden-layer sizes of a small neural network, and score it honestly."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Loaded on first use, so that no command pays for libraries that it does not need.
_HOMES = {
    "TopologySearchClassifier": "mlpfit.estimator",
    "TopologySearchRegressor": "mlpfit.estimator",
    "compare_searchers": "mlpfit.comparing",
    "load_model": "mlpfit.models.fitted.model",
    "recommend": "mlpfit.models.recommending.recommendation",
    "snrf": "mlpfit.models.training.snrf",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlpfit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
