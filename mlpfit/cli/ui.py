"""The command that opens MLflow's UI."""

import os
import signal
import socket
import sys
import webbrowser
from contextlib import suppress
from typing import Any

from mlpfit.errors import InputError
from mlpfit.options import require
from mlpfit.orchestration.tracking.store import SETTINGS, Store


def ui(given: dict[str, Any]) -> None:
    store, port = Store(), given["port"]
    if store.uri.startswith(("http://", "https://")):
        print(f"Your MLflow server has the runs: {store.uri}")
        webbrowser.open(store.uri)
        return
    exists = not store.database or store.database.exists()
    require(exists, "There is no mlruns/mlflow.db here: go to where you ran a study")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free: choose another --port.") from None

    print("Starting MLflow. Ctrl-C ends it.", flush=True)
    os.environ.update(SETTINGS | os.environ)  # MLflow reads them when it is imported
    from mlpfit.orchestration.tracking.server import pages_of, served

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server ends too
    links = {title: f"http://127.0.0.1:{port}{page}" for title, page in pages_of(store).items()}
    with suppress(KeyboardInterrupt), served(store, port) as server:
        for title, link in links.items():
            print(f"{title}: {link}", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(next(iter(links.values())))
        server.wait()
