"""Opens a file of any supported kind as named columns of text."""

import re
from collections.abc import Collection
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import charset_normalizer
import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.delimited import sample_rows, split_text
from mlpfit.models.data.layout import Cells, cells_from_frame, cells_from_grid
from mlpfit.models.data.limits import SAMPLE_ROWS, check_limit
from mlpfit.models.data.names import listing
from mlpfit.models.data.options import Dialect
from mlpfit.options import require

# Files are told apart by their first bytes, since instruments often call plain text ".xls".
PACKERS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\xfd7z": "lzma"}
UNREAD = {
    "a MATLAB 7.3 file": rb"MATLAB 7\.3", "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\1\2\5]",
    "a tar archive": rb"(?s).{257}ustar", "a 7z, RAR or Zstandard archive": rb"7z\xbc|Rar!|\(\xb5/",
    "a PDF file": rb"%PDF", "a picture": rb"\x89PNG|\xff\xd8\xff", "an SQLite file": rb"SQLite f",
    "an SPSS file": rb"\$FL[23]", "a Stata file": rb"<stata_dta>|[q-s][\1\2]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea", "an R file": rb"RD.\d\n|X\n\0",
    "a NumPy file": rb"\x93NUMPY", "a pickle": rb"\x80[\2-\5]", "a Feather file": rb"ARROW1",
    "JSON": rb'\s*(\{\s*"|\[\s*[\[{])', "HTML or XML": rb"(?i)\W*<(\?xml|!doctype|html|table)",
}  # fmt: skip
CHUNK = 2**22
RESULTS = ("y", "target", "targets", "output", "outputs")  # MATLAB variables that go last


def read_cells(path: Path, dialect: Dialect, expected: Collection[str], limited: bool) -> Cells:
    """Read a file. `expected` are names that its header should hold, if any are known."""
    try:
        with path.expanduser().open("rb") as file:
            check_limit("megabytes", path.expanduser().stat().st_size // 10**6 if limited else 0)
            return _read(file, path.name, dialect, expected, limited)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"Cannot read {str(path)!r} as a table: {cause.rstrip('.')}.") from error


def _read(
    file: IO[bytes], name: str, dialect: Dialect, expected: Collection[str], limited: bool
) -> Cells:
    start = file.read(2**16)
    file.seek(0)
    archive = ZipFile(file) if start.startswith(b"PK\x03\x04") else None
    members = archive.namelist() if archive else []
    notes: list[str] = []
    if packer := PACKERS.get(start[:3]):
        return _read(import_module(packer).open(file), name, dialect, expected, limited)
    if archive and not any(m.startswith(("xl/", "mimetype")) for m in members):
        files = [m for m in members if not re.search(r"(?i)/$|(^|/)(\.|readme)", m)]
        require(len(files) == 1, f"{name} is an archive of {listing(files)}: unpack it first")
        return _read(archive.open(files[0]), files[0], dialect, expected, limited)
    if archive or start.startswith(b"\xd0\xcf\x11\xe0"):
        from mlpfit.models.data.workbooks import pasted_text, read_sheet

        file.seek(0)
        xlsx = archive if "xl/workbook.xml" in members else None
        grid = read_sheet(file, xlsx, dialect.sheet, limited, notes)
        if text := pasted_text(grid):
            grid = split_text(text, name, dialect.delimiter, notes)
        return cells_from_grid(grid, f"{name}, row", dialect, expected, notes)
    for kind, signature in UNREAD.items():
        require(not re.match(signature, start), f"{name} is {kind}: save its table as CSV or Excel")
    if start.startswith(b"PAR1"):
        return cells_from_frame(_read_parquet(file, limited), name, dialect, notes)
    if start.startswith(b"MATLAB 5"):
        return cells_from_frame(_read_matlab(file, name, limited, notes), name, dialect, notes)

    if limited:
        _check_text_size(file, name, dialect)
    text = _decode(file.read(), name, dialect.encoding, notes)
    if re.search(rb"(?im)^@relation\s", start):
        return cells_from_frame(_read_arff(text, name), name, dialect, notes)
    grid = split_text(text, name, dialect.delimiter, notes)
    return cells_from_grid(grid, f"{name}, line", dialect, expected, notes)


def _check_text_size(file: IO[bytes], name: str, dialect: Dialect) -> None:
    """Refuse text that is past a limit, without holding it in memory."""
    lines = 0
    while chunk := file.read(CHUNK):
        if not lines and len(chunk) == CHUNK:
            sample_rows(chunk.decode("latin-1"), name, dialect.delimiter)  # counts the columns
        lines += len(chunk.translate(None, b' \t,;"\0').split())
        check_limit("megabytes", file.tell() // 10**6, "Over ")
        check_limit("rows", lines - SAMPLE_ROWS - file.tell() // CHUNK, "Over ")
    file.seek(0)


def _decode(data: bytes, name: str, encoding: str | None, notes: list[str]) -> str:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {encoding} does not fit {name}: {error}.") from error
    # The first of these that fits. The library's test for garble would fail headers like µm, °C.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=1, threshold=9.0
    ).best()
    if match is None:
        raise InputError(f"{name} is not text, Excel or Parquet. If it is text, give --encoding.")
    if match.encoding == "cp1252":
        notes.append("Read as Western European text (cp1252); other scripts need --encoding.")
    return str(match)


def _read_parquet(file: IO[bytes], limited: bool) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file)
    check_limit("columns", parquet.metadata.num_columns)
    check_limit("rows", parquet.metadata.num_rows if limited else 0)
    frame = parquet.read().to_pandas(types_mapper=pd.ArrowDtype)
    return frame.reset_index(drop=not any(frame.index.names))


def _read_arff(text: str, name: str) -> pd.DataFrame:
    from scipy.io.arff import ArffError, loadarff

    try:
        return pd.DataFrame(loadarff(StringIO(text))[0]).rename(columns=lambda n: n.strip("'\""))
    except (ArffError, NotImplementedError, StopIteration, IndexError, ValueError) as error:
        raise InputError(f"Cannot read the ARFF file {name} ({error}): save it as CSV.") from error


def _read_matlab(file: IO[bytes], name: str, limited: bool, notes: list[str]) -> pd.DataFrame:
    """The longest variables side by side. A matrix may hold its cases in rows or in columns."""
    from scipy.io import loadmat, whosmat

    for _, shape, _ in whosmat(file) if limited else ():
        check_limit("rows", max(shape))
    variables = pd.json_normalize(loadmat(file, simplify_cells=True)).iloc[0]
    arrays = {k: v for k, v in variables.items() if type(v) is np.ndarray and v.ndim in (1, 2)}
    require(arrays, f"{name} is a MATLAB file without arrays: save its table with writetable")
    rows, columns = max(max(array.shape) for array in arrays.values()), {}
    for key in sorted(arrays, key=lambda k: (k.lower() in RESULTS, arrays[k].ndim == 1)):
        if rows not in (array := arrays[key]).shape:
            notes.append(f"Skipped the variable {key!r}, which does not have {rows:,} cases.")
        elif array.ndim == 1:
            columns[key] = array
        else:
            check_limit("columns", min(array.shape))
            each = enumerate(array.T if len(array) == rows else array, start=1)
            columns |= {f"{key}_{at}": column for at, column in each}
    return pd.DataFrame(columns)
