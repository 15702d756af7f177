"""Self-contained HTML reports, with each figure and its numbers saved beside them."""

from pathlib import Path
from typing import TYPE_CHECKING

from mlpfit.storage import write

if TYPE_CHECKING:
    from mlpfit.orchestration.result import Result


def write_report(result: "Result", folder: Path) -> list[Path]:
    """Write report.html and figures/ into the folder, and return the files."""
    from mlpfit.report.page import files_of  # it loads matplotlib

    files = {folder / name: content for name, content in files_of(result).items()}
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write(path, content)
    return list(files)
