"""The study: what to train, where it runs, and what is kept of it."""
