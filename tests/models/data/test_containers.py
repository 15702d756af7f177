"""Workbooks, archives and other containers, and the cost of refusing what is too large."""

import bz2
import gzip
import io
import lzma
import re
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_table

ROWS = np.random.default_rng(0).uniform(1, 9, (24, 3)).round(2).tolist()
NAMES = ["load", "temp", "wear"]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
CSV = FRAME.to_csv(index=False).encode()


def read(folder, content, dialect=None, **roles):
    (folder / "data").write_bytes(content)
    table = read_table(str(folder / "data"), dialect or Dialect(), Roles(**roles))
    return table.inputs.join(table.targets)


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(rows, merged=(), hidden=None, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, value in cells.items():
        book.active[cell] = value
    for area in merged:
        book.active.merge_cells(area)
    if hidden:
        sheet = book.create_sheet("Calibration", 0)
        sheet.sheet_state, book.active = "hidden", 1
        for row in hidden:
            sheet.append(row)
    return saved(book.save)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_stored(content, values):
    """The workbook with these values stored for its formulas."""
    archive, values = zipfile.ZipFile(io.BytesIO(content)), iter(values)
    parts = {name: archive.read(name) for name in archive.namelist()}
    stored = {
        n: re.sub(b"<v ?/>|<v></v>", lambda _: b"<v>%g</v>" % next(values), part)
        for n, part in parts.items()
    }
    return zipped(stored)


def arff(frame):
    kinds = {
        n: "numeric" if c.dtype == float else f"{{{','.join(set(c))}}}" for n, c in frame.items()
    }
    header = "".join(f"@attribute '{name}' {kind}\n" for name, kind in kinds.items())
    rows = frame.to_csv(index=False, header=False, na_rep="?")
    return f"% tests\n@relation wear\n{header}\n@data\n{rows}".encode()


def matlab(variables):
    return saved(lambda file: savemat(file, variables))


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("empty.csv"))


@st.composite
def tables(draw):
    rng, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(12, 40))
    names = ["Temp (°C)", "Dicke (µm)", "price (£)", "Härte", "g/cm³", "load", "T", "t"]
    names = draw(st.lists(st.sampled_from(names), min_size=2, max_size=5, unique=True))
    sizes = 10.0 ** rng.integers(-8, 9, len(names))
    values = rng.normal(size=(count, len(names))).round(draw(st.integers(4, 6))) * sizes
    frame = pd.DataFrame(values, columns=names).map(lambda value: float(f"{value:.12g}"))
    frame.iloc[rng.integers(count, size=draw(st.integers(0, 2))), 0] = np.nan
    if draw(st.booleans()):
        frame.insert(1, "site", np.resize(["north", "east", "south"], count))
    return frame


@st.composite
def as_text(draw, frame):
    sep, decimal = draw(st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", ",,"]))
    text = frame.to_csv(
        index=False,
        sep=sep,
        decimal=decimal,
        na_rep=draw(st.sampled_from(["NA", "?", "#N/A", "NaN"])),
        quoting=draw(st.sampled_from([0, 1] if decimal == "." else [0])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    title = draw(st.sampled_from(["", "Measurements\n\n"]))
    return (title + text).encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


WRITERS = {
    "excel": lambda frame: saved(lambda file: frame.to_excel(file, index=False)),
    "parquet": lambda frame: frame.to_parquet(),
    "arff": arff,
    "matlab": lambda frame: matlab({name: c.to_numpy() for name, c in frame.items()}),
}
PACKERS = [bytes, gzip.compress, bz2.compress, lzma.compress, lambda data: zipped({"a/b": data})]


@pytest.mark.parametrize("kind", ["text", *WRITERS])
@settings(max_examples=5)
@given(data=st.data())
def test_a_table_saved_in_any_way_reads_back_the_same(tmp_path_factory, kind, data):
    for _ in range(2 if kind == "text" else 1):
        frame = data.draw(tables())
        if kind == "matlab":
            frame = frame.rename(columns=lambda name: "v" + re.sub(r"(?a)\W", "", name))
        content = data.draw(as_text(frame)) if kind == "text" else WRITERS[kind](frame)
        found = read(tmp_path_factory.mktemp(kind), data.draw(st.sampled_from(PACKERS))(content))
        pd.testing.assert_frame_equal(
            found, frame, check_dtype=False, check_categorical=False, check_exact=True
        )


SAME = {
    "hidden sheet first": workbook([NAMES, *ROWS], hidden=[["volts", "newtons"], *ROWS]),
    "pasted in one column": workbook([line] for line in CSV.decode().splitlines()),
    "merged title": workbook([["Wear tests"], NAMES, *ROWS, ["At 20 °C"]], ["A1:C1", "A27:C27"]),
    "stray cell nearby": workbook([NAMES, *ROWS], H900="x"),
    "calculated formulas": with_stored(
        workbook([NAMES, *([*row[:2], "=A1/B1"] for row in ROWS)]), FRAME.wear
    ),
    "uncalculated total": workbook([NAMES, *ROWS, ["Total", None, "=SUM(C2:C25)"]]),
    "zip from a mac": zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/._a.csv": "x", "README": "x"}),
    "matlab scalars": matlab({"rate": 50, "title": "tests", "k": [1, 2]} | FRAME.to_dict("list")),
}


@pytest.mark.parametrize("form", SAME)
def test_containers_give_their_table(tmp_path, form):
    pd.testing.assert_frame_equal(read(tmp_path, SAME[form]), FRAME)


def test_a_chart_before_the_table_is_passed_over(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook([NAMES, *ROWS])))
    book.create_chartsheet("Plot", 0).add_chart(openpyxl.chart.BarChart())
    pd.testing.assert_frame_equal(read(tmp_path, saved(book.save)), FRAME)


def test_cells_merged_over_rows_count_for_each(tmp_path):
    merged = [f"A{row}:A{row + 3}" for row in range(2, 26, 4)]
    found = read(tmp_path, workbook([NAMES, *ROWS], merged), missing="refuse")
    assert found.load.tolist() == FRAME.load[::4].repeat(4).tolist()


@pytest.mark.parametrize("is_workbook", [True, False])
def test_two_rows_of_names_are_joined(tmp_path, is_workbook):
    rows = [
        ["Flow", "Inlet", None, "Outlet", None, "Efficiency"],
        [None, "Temp", "Pressure", "Temp", "Pressure", None],
        ["l/s", "K", "bar", "K", "bar", "%"],
        *(row + row for row in ROWS),
    ]
    text = pd.DataFrame(rows).to_csv(index=False, header=False).encode()
    merged = ["A1:A2", "B1:C1", "D1:E1", "F1:F2"]
    found = read(tmp_path, workbook(rows, merged) if is_workbook else text)
    joined = ["Inlet Temp", "Inlet Pressure", "Outlet Temp", "Outlet Pressure"]
    assert (list(found), len(found)) == (["Flow", *joined, "Efficiency"], 24)


@pytest.mark.parametrize("layout", [np.asarray, np.transpose])
def test_matlab_matrices_hold_cases_in_rows_or_columns(tmp_path, layout):
    found = read(tmp_path, matlab({"t": FRAME.wear, "x": layout(np.array(ROWS)[:, :2])}))
    assert (list(found), found.to_numpy().tolist()) == (["x_1", "x_2", "t"], ROWS)


FORMULAS = workbook([NAMES, *([*row[:2], "=A1/B1"] for row in ROWS)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMULAS, "'wear' holds formulas without values: open the workbook, recalculate"),
        (with_stored(FORMULAS, [0] * 24), "'wear' holds formulas without values"),
        (workbook([NAMES, *ROWS], B9="=A9*2"), "'temp' holds formulas without values"),
        (workbook([NAMES, *ROWS], XFD3="x"), "16,384 columns"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "an archive of 'a.csv', 'b.csv': unpack it"),
        (saved(tarred), "is a tar archive"),
        (gzip.compress(CSV)[:-20], "Cannot read .* ended before"),
        (b"MATLAB 7.3 MAT-file" + bytes(600), "MATLAB 7.3"),
        (matlab({"title": "tests"}), "MATLAB file without arrays"),
        (arff(FRAME).replace(b"numeric", b"string"), "ARFF"),
        (saved(lambda file: np.save(file, ROWS)), "NumPy"),
        (saved(FRAME.to_feather), "Feather"),
        (saved(FRAME.to_pickle), "pickle"),
        (FRAME.to_json(orient="records").encode(), "JSON"),
        (FRAME.to_html().encode(), "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_what_the_file_is(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_formulas_without_values_can_be_ignored(tmp_path):
    assert list(read(tmp_path, FORMULAS, ignore=("wear",))) == ["load", "temp"]


def test_what_is_past_a_limit_is_refused_in_little_memory(tmp_path):
    files = {
        "far.xlsx": workbook([NAMES, *ROWS], ALL100000="x"),
        "long.gz": gzip.compress(b"1,2\n" * 10**6) * 15,
        "wide.gz": gzip.compress((b"1.5," * 10**4 + b"1\n") * 100) * 100,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    script = f"""
from mlpfit.cli import run
assert [run(["inspect", name]) for name in {list(files)}] == [2, 2, 2]
print(open("/proc/self/status").read())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert re.search("ALL100000.*\n.* rows are more.*\n.*10,001 columns are more", done.stderr)
    assert int(re.search(r"VmHWM:\s*(\d+)", done.stdout)[1]) < 500_000
