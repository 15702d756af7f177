"""The command that opens MLflow's UI."""

import socket
import webbrowser
from typing import Any

from mlpfit.errors import InputError
from mlpfit.options import require
from mlpfit.orchestration.store import Store


def ui(given: dict[str, Any]) -> None:
    store, port = Store(), given["port"]
    if store.uri.startswith(("http://", "https://")):
        print(f"Your MLflow server has the runs: {store.uri}")
        webbrowser.open(store.uri)
        return
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is not free: choose another --port.") from None
    require(store.exists, "There is no mlruns/mlflow.db here: go to where you ran a study")
    print(
        f"MLflow will be at http://127.0.0.1:{port} in a few seconds. Ctrl-C ends it.", flush=True
    )
    store.serve(port)
