"""The command line. Results go to stdout and everything else to stderr."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import NoReturn

from mlpfit.cli.parser import build_parser
from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution.helper import shared_helper

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    # Most objects here are the libraries' own and never garbage; sweeping them costs seconds.
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on small matrices, more only spin
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's & leaves it ignored
    exit_code = run(arguments)
    if exit_code == INTERRUPTED:
        os._exit(exit_code)  # Python would wait for threads that are still training
    gc.freeze()
    sys.exit(exit_code)


def run(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command and return its exit code."""
    try:
        given = vars(build_parser().parse_args(arguments))
        with ExitStack() as stack:
            if "command" in given and "resume" not in given and given.get("jobs") != 1:
                # It loads what the baselines and the report need, while we load the rest.
                helper = stack.enter_context(shared_helper())
                helper.load("sklearn.ensemble")
                helper.load("mlpfit.report.page")
            resolve_name(given.pop("handler"))(given)  # each command loads only its own libraries
    except MlpfitError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:
        return 1
    except OSError as error:
        return _fail(f"{error.filename or 'Cannot write'}: {error.strerror or error}.", 1)
    except KeyboardInterrupt as stop:
        advice = "".join(f" Run the same command with --resume to go on in {f}." for f in stop.args)
        return _fail(f"Interrupted.{advice}", INTERRUPTED)
    return 0


def _fail(message: str, exit_code: int) -> int:
    print("mlpfit:", " ".join(message.splitlines()), file=sys.stderr)
    return exit_code
