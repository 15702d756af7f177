"""A saved model as a file that predicts without mlpfit."""

from importlib import import_module
from pathlib import Path

from mlpfit.models.fitted.model import Model
from mlpfit.options import require

# Each module has `write(model, name)`, and is loaded with its libraries only when it is used.
FORMATS = {".xlsx": "workbook", ".py": "python", ".m": "matlab", ".onnx": "graph", ".html": "page"}
FORMATS |= (EQUATIONS := {".md": "equation", ".tex": "latex"})  # these are of one network
EQUATION_MARK = "Written by mlpfit export, which may replace this file."


def export(model: Model, path: Path) -> bytes:
    """The content for this file, in the format that its suffix names."""
    suffix = path.suffix.lower()
    require(suffix in FORMATS, f"Cannot export to {path.name!r}: end it in {', '.join(FORMATS)}")
    return import_module(f"{__name__}.{FORMATS[suffix]}").write(model, path.stem)
