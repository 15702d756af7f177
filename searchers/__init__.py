"""Search strategies, the engine that runs them, and their Ray Tune searchers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlpfit.searchers.tune import (
        AnnealingSearcher,
        AutofitSearcher,
        GeneticSearcher,
        GridSearcher,
        HillClimbSearcher,
        RandomSearcher,
        SnrfSearcher,
        SurrogateSearcher,
        TabuSearcher,
    )

__all__ = [
    "AnnealingSearcher",
    "AutofitSearcher",
    "GeneticSearcher",
    "GridSearcher",
    "HillClimbSearcher",
    "RandomSearcher",
    "SnrfSearcher",
    "SurrogateSearcher",
    "TabuSearcher",
]


def __getattr__(name: str) -> Any:
    """Load Ray only when a searcher class is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("mlpfit.searchers.tune"), name)
