"""Self-contained HTML reports, with each figure and its numbers saved beside them."""

from pathlib import Path
from typing import Any


def write_report(result: Any, folder: Path) -> list[Path]:
    return []
