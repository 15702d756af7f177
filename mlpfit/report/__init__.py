"""Self-contained HTML reports, with each figure and its numbers saved beside them."""

from functools import partial
from pathlib import Path

from mlpfit.orchestration.execution.helper import in_background
from mlpfit.orchestration.records.folder import REPORT
from mlpfit.orchestration.records.result import Result
from mlpfit.storage import write


def ensure_report(result: Result, folder: Path) -> None:
    """Write the report unless it is there. Saving a new result removes the old one's."""
    if not (folder / REPORT).exists():
        in_background(partial(write_report, result, folder))()  # a helper has matplotlib loaded


def write_report(result: Result, folder: Path) -> list[Path]:
    """Write figures/ and then report.html into the folder, and return the files."""
    from mlpfit.report.page import files_of  # it loads matplotlib

    files = {folder / name: content for name, content in files_of(result).items()}
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write(path, content)
    return list(files)
