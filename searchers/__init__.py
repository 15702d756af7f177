"""Search strategies, the engine that runs them, and their Ray Tune searchers."""
