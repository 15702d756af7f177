"""Runs an mlpfit command on the head of a Ray cluster. See docs/cluster.md.

ray submit cluster/ssh.yaml cluster/submit.py "fit 'my data.csv' --target 'peak load'"
ray job submit --working-dir cluster -- python submit.py fit 'my data.csv' --target 'peak load'
"""

import os
from pathlib import Path

from mlpfit.cli import main

# The data, runs/ and mlruns/ live here, because a job starts in a folder that Ray later deletes.
WORK = Path.home() / "mlpfit-work"

if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    os.chdir(WORK)
    os.environ.setdefault("RAY_ADDRESS", "auto")
    main()
