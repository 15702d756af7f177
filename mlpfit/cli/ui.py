"""The command that opens MLflow's UI."""

import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from typing import Any
from urllib.request import urlopen

from mlpfit.errors import InputError
from mlpfit.options import require
from mlpfit.orchestration.tracking.store import Store

PAGE = "/#/experiments"  # the front page is about other things


def ui(given: dict[str, Any]) -> None:
    store, port = Store(), given["port"]
    if store.uri.startswith(("http://", "https://")):
        print(f"Your MLflow server has the runs: {store.uri}")
        webbrowser.open(store.uri)
        return
    require(store.exists, "There is no mlruns/mlflow.db here: go to where you ran a study")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free: choose another --port.") from None
    url = f"http://127.0.0.1:{port}"
    print(f"MLflow will be at {url}{PAGE} in a few seconds. Ctrl-C ends it.", flush=True)
    if sys.stdout.isatty():  # from another process, since this one becomes the server
        subprocess.Popen([sys.executable, "-P", "-m", __name__, url], stderr=subprocess.DEVNULL)
    store.serve(port)


def _open_when_ready(url: str) -> None:
    for _ in range(60):
        time.sleep(0.5)
        with suppress(OSError), urlopen(f"{url}/health"):
            webbrowser.open(f"{url}{PAGE}")
            return


if __name__ == "__main__":
    _open_when_ready(sys.argv[1])
