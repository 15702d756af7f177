"""The process that talks to MLflow. It reads two lines: a run folder, and how its study ended."""

import gc
import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

POLL_SECONDS = 1.0


def follow() -> list[Exception]:
    """Sync until the study has ended, and once more. Return what went wrong in that last sync."""
    from filelock import FileLock

    from mlpfit.orchestration.tracking.store import Store
    from mlpfit.orchestration.tracking.sync import Sync

    gc.freeze()
    gc.enable()
    folder = Path(json.loads(sys.stdin.readline()))
    sync, ending = Sync(folder), ThreadPoolExecutor().submit(sys.stdin.readline)
    with FileLock(folder / ".tracking.lock"):  # that of a killed study may still be at work
        while not ending.done():
            began = time.process_time()
            sync("RUNNING", until=ending.done)
            cost = time.process_time() - began
            wait([ending], POLL_SECONDS + 3 * cost)  # most of the core stays the study's
        status = ending.result().strip() or "KILLED"
        faults = sync(status, watch=lambda done, total: print(f"{done}/{total}", flush=True))
        if status == "FINISHED" and not faults:
            Store().note_caught_up(folder)
        return faults


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study says when to end
    gc.disable()  # importing MLflow makes a great many objects, and none of them is garbage
    gc.set_threshold(100_000)
    for fault in follow()[:1]:
        sys.exit(str(fault).strip().partition("\n")[0] or repr(fault))
    os._exit(0)  # the study is waiting, and unloading MLflow takes a while
