"""The run folder, with its journal, its result and their migrations."""
