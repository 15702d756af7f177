"""The process that writes a run folder's MLflow runs.

Empty lines on its input wake it. Any other line says how the study ended.
"""

import gc
import os
import signal
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

QUIET_SECONDS = 3.0  # a study that ends sooner has more need of the core than of a live view
POLL_SECONDS = 1.0


def follow(folder: Path, ending: Future[str]) -> list[Exception]:
    """Sync until the study has ended, and once more. Return what went wrong in that last sync."""
    from filelock import FileLock

    from mlpfit.orchestration.tracking.store import Store
    from mlpfit.orchestration.tracking.sync import Sync

    sync = Sync(folder)
    with FileLock(folder / ".tracking.lock"):  # that of a killed study may still be at work
        while not ending.done():
            began = time.process_time()
            sync("RUNNING", until=ending.done)
            cost = time.process_time() - began
            wait([ending], POLL_SECONDS + 3 * cost)  # most of the core stays the study's
        status = ending.result()
        faults = sync(status, watch=lambda done, total: print(f"{done}/{total}", flush=True))
        if status == "FINISHED" and not faults:
            Store().note_caught_up(folder)
        return faults


def listen(awake: Event) -> str:
    """Wait for the study's status."""
    while (line := sys.stdin.readline()) == "\n":
        awake.set()
    awake.set()
    return line.strip() or "KILLED"


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study says when to end
    gc.set_threshold(1_000_000)  # imports make a great many objects, and none of them is garbage
    ending = ThreadPoolExecutor().submit(listen, awake := Event())
    awake.wait(QUIET_SECONDS)
    for fault in follow(Path(sys.argv[1]), ending)[:1]:
        sys.exit(str(fault).strip().partition("\n")[0] or repr(fault))
    os._exit(0)  # the study is waiting, and unloading its libraries takes a while


if __name__ == "__main__":
    main()
