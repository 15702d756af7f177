"""Opens a file of any supported kind as named columns of text."""

import csv
from collections.abc import Collection
from functools import cache
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from mlpfit.errors import InputError
from mlpfit.models.data.cells import Cells, cells_from_frame, cells_from_grid
from mlpfit.models.data.delimited import split_text
from mlpfit.models.data.limits import MIN_ROWS, check_limit
from mlpfit.models.data.names import find_name
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.values import TEXT

# Files are told apart by their first bytes, since instruments often call plain text ".xls".
PARQUET, XLSX, XLS = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_cells(
    source: str | Path, dialect: Dialect, expected: Collection[str] = (), limited: bool = True
) -> Cells:
    """Read a file. `expected` are names that its header should hold, if any are known."""
    path = Path(source).expanduser()
    try:
        if limited:
            check_limit("megabytes", path.stat().st_size // 10**6)
        data = path.read_bytes()
        if data.startswith(PARQUET):
            return cells_from_frame(_read_parquet(data, limited), path.name, dialect)
        if data.startswith((XLSX, XLS)):
            grid, notes = _read_workbook(path, dialect.sheet)
            return cells_from_grid(grid, f"{path.name}, row", dialect, expected, notes)
        text, notes = _decode(data, path.name, dialect.encoding)
        grid, note = split_text(text, path.name, dialect.delimiter)
        return cells_from_grid(grid, f"{path.name}, line", dialect, expected, [*notes, note])
    except (OSError, CalamineError, pa.ArrowException, csv.Error) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"Cannot read {str(source)!r} as a table: {cause.rstrip('.')}.") from error


def _decode(data: bytes, file: str, encoding: str | None) -> tuple[str, list[str]]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), []
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {encoding} does not fit {file}: {error}.") from error
    match = charset_normalizer.from_bytes(data).best()
    if match is None:
        raise InputError(f"{file} is not text, Excel or Parquet. If it is text, give --encoding.")
    is_usual = match.encoding in ("ascii", "utf_8")
    return str(match), [] if is_usual else [f"Read as {match.encoding}; --encoding overrides this."]


def _read_parquet(data: bytes, limited: bool) -> pd.DataFrame:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    if limited:
        check_limit("rows", file.metadata.num_rows)
    frame = file.read().to_pandas(types_mapper=pd.ArrowDtype)
    return frame.reset_index(drop=not any(frame.index.names))


def _read_workbook(path: Path, wanted: str | None) -> tuple[pd.DataFrame, list[str]]:
    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    sheet = cache(lambda name: workbook.get_sheet_by_name(name, load_merged_cells=False))
    if wanted is None:
        tables = (name for name in names if _holds_a_table(sheet(name)))
        name = next(tables, None) or max(names, key=lambda n: sheet(n).height * sheet(n).width)
    elif wanted not in names and wanted in map(str, range(1, len(names) + 1)):
        name = names[int(wanted) - 1]
    else:
        name = find_name(wanted, names, "sheet")
    rows = sheet(name).to_python(skip_empty_area=False)
    text = [[_cell_text(cell) for cell in row] for row in rows]
    grid = pd.DataFrame(text, index=range(1, len(rows) + 1), dtype=TEXT)
    note = f"Read only the sheet {name!r}, of {len(names)}; --sheet picks another."
    return grid, [note] if len(names) > 1 else []


def _holds_a_table(sheet: CalamineSheet) -> bool:
    """Whether the sheet has rows of numbers, unlike a cover or a page of notes."""
    top = sheet.to_python(nrows=100) if sheet.height else []
    numeric_rows = sum(any(isinstance(cell, int | float) for cell in row) for row in top)
    return sheet.width > 1 and numeric_rows >= MIN_ROWS


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
