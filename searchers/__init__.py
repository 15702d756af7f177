"""Search strategies, the engine that runs them, and their Ray Tune searchers."""

from importlib import import_module
from typing import Any

from mlpfit.searchers.catalogue import STRATEGIES

__all__ = [method.tune_class for method in STRATEGIES.values() if method.tune_class]


def __getattr__(name: str) -> Any:
    """Load Ray only when a searcher class is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("mlpfit.searchers.tune"), name)
