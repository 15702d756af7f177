"""MLflow, kept up to date with a run folder."""
