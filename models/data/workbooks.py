"""Reads a sheet of a workbook as a grid of text, the way that it looks."""

import re
from functools import cache, reduce
from typing import IO
from xml.etree.ElementTree import XML
from zipfile import ZipFile

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from mlpfit.models.data.limits import MIN_ROWS, SAMPLE_ROWS, check_limit
from mlpfit.models.data.names import find_name
from mlpfit.models.data.values import NO_RESULT, TEXT, matches
from mlpfit.options import require

FILLED_CELL = rb' r="([A-Z]+\d+)"[^>/]*><(?:\w+:)?[vfi]'
FORMULA_CELL = rb' r="(\w+)"(?: s="\d+"| t="n")*><f[^<]*(?:</f>)?(?:<v ?/>|<v>%s</v>)?</c>'


def read_sheet(
    file: IO[bytes], xlsx: ZipFile | None, wanted: str | None, limited: bool, notes: list[str]
) -> pd.DataFrame:
    """The wanted sheet, or else the first visible one with a table, indexed by row number."""
    can_merge = b"opendocument" not in file.read(100)
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    names = workbook.sheet_names
    shown = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]

    @cache
    def load(name: str) -> tuple[list[tuple[int, int]], CalamineSheet]:
        formulas = _survey(xlsx, name, limited) if xlsx else []
        return formulas, workbook.get_sheet_by_name(name, load_merged_cells=can_merge)

    if wanted is None:
        tables = (name for name in shown if _holds_a_table(load(name)[1]))
        name = next(tables, None) or max(shown or names, key=lambda name: load(name)[1].height)
    else:
        meant = {str(n): name for n, name in enumerate(names, start=1) if str(n) not in names}
        name = find_name(meant.get(wanted, wanted), names, "sheet")
    if len(names) > 1:
        notes.append(f"Read only the sheet {name!r}, of {len(names)}; --sheet picks another.")

    formulas, sheet = load(name)
    cells = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if can_merge else ():
        if (merged := cells[top : bottom + 1, left : right + 1]).size:  # text across is a heading
            merged[:, : 1 if isinstance(merged[0, 0], str) else None] = merged[0, 0]
    has_values = cache(lambda at: any(isinstance(c, float) and c for c in cells[:, at]))
    for row, at in formulas:
        if (cell := cells[row : row + 1, at : at + 1]).size and not (cell == 0 and has_values(at)):
            cell[:] = NO_RESULT
    filled = np.flatnonzero((cells != "").any(axis=1))
    text = (list(map(_cell_text, column)) for column in cells[filled].T)
    return pd.DataFrame(dict(enumerate(text)), index=filled + 1, dtype=TEXT)


def pasted_text(grid: pd.DataFrame) -> str:
    """The lines of a table that was pasted into one column, or "" for any other sheet."""
    column = grid.loc[:, (grid != "").any()].squeeze(axis=1)
    if column.ndim == 1 and matches(column, r".*[,;|\t ].*").mean() > 0.9:
        return "\n".join(column.reindex(range(1, grid.index[-1] + 1), fill_value=""))
    return ""


def _cell_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _holds_a_table(sheet: CalamineSheet) -> bool:
    """Whether the sheet has rows of numbers, unlike a cover or a page of notes."""
    top = sheet.to_python(nrows=SAMPLE_ROWS) if sheet.width > 1 else []
    return sum(any(isinstance(cell, int | float) for cell in row) for row in top) >= MIN_ROWS


def _survey(xlsx: ZipFile, name: str, limited: bool) -> list[tuple[int, int]]:
    """Refuse a sheet that is too large, and find its formulas that may have no value stored.

    The library tells neither, and it takes memory for every cell up to the farthest one.
    """
    book, links = xlsx.read("xl/workbook.xml"), XML(xlsx.read("xl/_rels/workbook.xml.rels"))
    [entry] = (sheet for sheet in XML(book).iterfind(".//{*}sheet") if sheet.get("name") == name)
    part = next(link.attrib["Target"] for link in links if link.get("Id") in entry.attrib.values())
    placeholder = b"0?" if b"fullCalcOnLoad" in book else b""  # programs store 0, and ask for that
    count, far, formulas = 0, b"A1", []
    with xlsx.open(part[1:] if part.startswith("/") else f"xl/{part}") as xml:
        while chunk := xml.read(2**22):
            found = re.findall(FILLED_CELL, chunk) or [far]
            latest = {cell.rstrip(b"0123456789"): cell for cell in found}
            far = max(far, *latest.values(), key=lambda cell: _position(cell)[1])
            count, rows, columns = count + len(found), _position(found[-1])[0], _position(far)[1]
            cell = max(far, found[-1], key=lambda cell: np.add(_position(cell), 1).prod()).decode()
            is_compact = rows * columns < 2e6 + 20 * count
            require(is_compact, f"The sheet {name!r} has a stray cell far away, {cell}: clear it")
            check_limit("columns", columns + 1)
            check_limit("rows", rows - SAMPLE_ROWS if limited else 0, "Over ")
            formulas += re.findall(FORMULA_CELL % placeholder, chunk) if b"<f" in chunk else []
    return list(map(_position, formulas))


def _position(cell: bytes) -> tuple[int, int]:
    """The row and the column, from 0, of a cell such as AB12."""
    letters = cell.rstrip(b"0123456789")
    return int(cell[len(letters) :]) - 1, reduce(lambda n, c: 26 * n + c - 64, letters, 0) - 1
