"""Getting the right cells out of files as people save them."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlpfit.errors import InputError
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_table

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "load": (rng.normal(size=24) * 3000).round(2),
        "site": ["Zürich Süd", "Genève", "Besançon"] * 8,
        "ratio": rng.random(24).round(3),
        "strength": (rng.random(24) * 50).round(1),
    }
)
CSV = FRAME.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)


def read(tmp_path, content, dialect=None, **roles):
    path = tmp_path / "data.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(str(path), dialect or Dialect(), Roles(**roles))


def spelled(spell, sep):
    return FRAME.map(lambda v: v if isinstance(v, str) else spell(v)).to_csv(index=False, sep=sep)


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return buffer.getvalue()


def assert_is_frame(table, names=FRAME.columns):
    found = table.inputs.join(table.targets)
    assert list(found) == list(names)
    assert found.to_numpy().tolist() == FRAME.to_numpy().tolist()


FORMS = {
    "plain": CSV,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "spaces": FRAME.to_csv(index=False, sep=" ").replace(" 0.", " \t  0."),
    "numpy header": "# " + FRAME.to_csv(index=False, sep=" "),
    "r row names": FRAME.rename(index=str).to_csv(sep=" ", quoting=2, index_label=False),
    "pandas index": FRAME.to_csv(),
    "decimal comma": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal comma": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": spelled(lambda v: f"{v:,}", ","),
    "thousands points": spelled(lambda v: f"{v:,}".translate(str.maketrans(",.", ".,")), ";"),
    "thousands spaces": spelled(lambda v: f"{v:,}".replace(",", "\xa0").replace(".", ","), ";"),
    "accounts": spelled(lambda v: f"(${-v})" if v < 0 else f"${v}", ","),
    "currency once": f"{HEADER}\n${BODY}",
    "minus sign": CSV.replace("-", "−"),
    "space after comma": FRAME.to_csv(index=False, quoting=2).replace(",", ", "),
    "windows": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CSV.replace("\n", "\r"),
    "utf-16": CSV.encode("utf-16"),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "title": "Tests of March, second batch\n\n" + CSV,
    "wide title": "Lab,North,Operator,Unknown\n\n" + CSV,
    "details": "Samples,24\nRate,50\nGain,2\nRuns,1\n" + CSV,
    "group names": "Inputs,,,Result\n" + CSV,
    "units": f"{HEADER}\nkN,,-,MPa\n{BODY}",
    "trailing commas": CSV.replace("\n", ",,\n") + ",,,,,\n",
    "empty lines": CSV.replace("\n", "\n\n  \n"),
    "totals": CSV + "Total,,12.5,600\nMean,,0.5,25\n",
    "statistics": CSV + "n,,24,24\nMean,,0.5,25\nSD,,0.1,2\nCV (%),,20,8\nWeibull m,,3,4\n",
    "label in a later column": CSV + "5,Average,0.5,25\n7,Std. Dev.,0.1,2\n",
    "statistics without a mean": CSV + "SD,,0.1,2\nCV,,20,8\n",
    "subtotal": CSV.replace("\n", "\nSubtotal,,1,2\n", 3),
    "short rows": CSV.replace("\n", ",\n", 9),
    "footnote": CSV + "\nMeasured at 20 °C\n",
    "parquet": FRAME.to_parquet(),
    "workbook": workbook(notes=pd.DataFrame({"about": ["tests"]}), data=FRAME, copy=FRAME),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    assert_is_frame(read(tmp_path, FORMS[form]))


def test_columns_without_a_header_are_named_by_position(tmp_path):
    assert_is_frame(read(tmp_path, BODY), [f"column_{i}" for i in (1, 2, 3, 4)])
    assert list(read(tmp_path, BODY, target=("1",)).targets) == ["column_1"]


@pytest.mark.parametrize("names", [["0", "1", "2", "3"], ["400", "kind", "417", "protein"]])
def test_numbers_can_be_names(tmp_path, names):
    assert_is_frame(read(tmp_path, ",".join(names) + "\n" + BODY), names)


def test_rows_are_not_taken_for_repeats_of_a_header_of_numbers(tmp_path):
    rows = [[a, b, a + b + 1] for a in range(4) for b in range(3)]
    table = read(tmp_path, pd.DataFrame(rows).to_csv(index=False))
    assert table.inputs.join(table.targets)[["0", "1", "2"]].to_numpy().tolist() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["Temp (°C)", "Dicke (µm)", "g/cm³", "price (£)", "Δt £", "ÄÖÜ ‰"])
def test_names_keep_their_letters(tmp_path, name, encoding):
    name = name.encode(encoding, "replace").decode(encoding)
    text = FRAME.drop(columns="site").to_csv(index=False).replace("load", name)
    text = re.sub(r"(?m)(\d)$", r"\1 µm" if "µ" in name else r"\1", text)
    assert list(read(tmp_path, text.encode(encoding)).inputs) == [name, "ratio"]


def test_other_scripts_need_their_encoding(tmp_path):
    content = FRAME.drop(columns="site").to_csv(index=False).replace("load", "荷重").encode("sjis")
    try:
        message = read(tmp_path, content).notes[0]
    except InputError as refusal:
        message = str(refusal)
    assert "--encoding" in message
    assert "荷重" in read(tmp_path, content, Dialect(encoding="shift_jis")).inputs


def test_labels_that_only_sound_like_statistics_are_data(tmp_path):
    states = ["AL", "AK", "AZ", "CA", "CO", "DE", "FL", "GA", "HI", "IA", "SD", "TN"]
    text = "state,grade,y\n" + "".join(
        f"{s},{g},{len(g)}\n" for s, g in zip(states, ["poor", "average"] * 6, strict=True)
    )
    assert len(read(tmp_path, text).inputs) == 12
    assert len(read(tmp_path, re.sub("(?m)^\\w+,(.*),(.*)", r"\1,\2", text)).inputs) == 12


def test_the_names_that_pandas_gives_two_columns_are_no_row(tmp_path):
    text = FRAME[["ratio", "strength"]].to_csv(index=False, header=["0", "1"])
    assert read(tmp_path, text).targets["1"].tolist() == FRAME.strength.tolist()


def test_names_with_spaces_are_never_put_above_the_wrong_column(tmp_path):
    text = "Load (kN) Site Ratio Strength\n" + FRAME.to_csv(index=False, header=False, sep=" ")
    assert_is_frame(read(tmp_path, text), [f"column_{i}" for i in (1, 2, 3, 4)])


def test_repeated_names_are_told_apart(tmp_path):
    assert_is_frame(read(tmp_path, "a,b,a,y\n" + BODY), ["a", "b", "a_3", "y"])


def test_options_override_the_guesses(tmp_path):
    text = "a!b!c!d\n" + CSV.replace(",", "!")
    dialect = Dialect(header=2, delimiter="!", encoding="cp1252")
    assert_is_frame(read(tmp_path, text.encode("cp1252"), dialect))


@pytest.mark.parametrize("sheet", ["SECOND", "2"])
def test_sheets_are_chosen_and_never_joined(tmp_path, sheet):
    content = workbook(first=FRAME.head(12), second=FRAME)
    table = read(tmp_path, content)
    assert len(table.inputs) == 12
    assert "'first'" in table.notes[0]
    assert_is_frame(read(tmp_path, content, Dialect(sheet=sheet)))


def test_a_number_with_two_readings_needs_the_decimal_mark(tmp_path):
    text = "x;y\n" + "".join(f"{i * i};1,{i:03}\n" for i in range(12))
    with pytest.raises(InputError, match=r"line 2, column 'y': '1,000'.*--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, Dialect(decimal=",")).targets.y[5] == 1.005
    assert read(tmp_path, text, Dialect(decimal=".")).targets.y[5] == 1005


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "NaN", "-", "#DIV/0!", "inf", "-200.0"])
def test_missing_markers(tmp_path, marker):
    table = read(tmp_path, CSV + f"{marker},Genève,0.5,1\n", Dialect(na=("-200",)))
    assert table.inputs.load.isna().tolist() == [False] * 24 + [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "1,Genève,high,2\n", "line 26, column 'ratio': 'high' is not a number"),
        (CSV + "1,Genève,0.5,broke\n", "line 26, column 'strength': 'broke'"),
        (f"{HEADER}\nabout 1,Genève,0.5,2\n{BODY}", "line 2, column 'load'"),
        (CSV + '\n1,"two\nlines",0.5,2\n1,Genève,high,2\n', "line 29, column 'ratio'"),
        (CSV + "1,Genève,0,5,2\n", "line 26 does not have 4 cells"),
        ("load,site,strength\n" + BODY, "line 2 does not have 3 cells"),
        (CSV + BODY * 5 + "1,Genève,0,5,2,7\n", "line 146"),
        (FRAME.to_csv(index=False, sep=" ") + "1 0.5 2\n", "line 26 does not have 4 cells"),
        (CSV + '1,"Genève,0.5,2\n' + BODY, "line 26 opens a quote"),
        (CSV + ('1,"Genève,0.5,2\n' + BODY) * 2, "line 26 opens a quote"),
        ('"' + CSV, "line 1 opens a quote"),
        (CSV + '1,Genève,0.5,"2\n' + BODY, "line 26 opens a quote"),
        (workbook(data=FRAME.replace({FRAME.ratio[3]: "low"})), "row 7, column 'ratio'"),
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        (workbook(data=pd.DataFrame()), "is empty"),
        (pd.DataFrame().to_parquet(), "is empty"),
        (HEADER, "0 rows"),
        (rng.bytes(4000), "not text, Excel or Parquet"),
        (FRAME.to_parquet()[:200], "Cannot read"),
        (workbook(data=FRAME)[:200], "Cannot read"),
        ("1," * 1000 + "1\n", "1,001 columns are more than the limit"),
        ("x,y\n" + "1,2\n" * 1_000_001, "1,000,001 rows are more than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_refusals_name_the_cause_in_one_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, content)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(str(tmp_path / name))


@settings(max_examples=6)
@given(
    st.lists(st.floats(-1e300, 1e300), min_size=10, max_size=20, unique=True),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), (" ", ",")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    frame = pd.DataFrame({"x": values, "y": np.arange(len(values)) / 4})
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1])
    assert read(tmp_path_factory.mktemp("exact"), text).inputs.x.tolist() == values


@settings(max_examples=12)
@given(st.text('01.,;" \t\n-ax', max_size=60), st.sampled_from(["", CSV]))
def test_any_text_is_read_or_refused(tmp_path_factory, noise, table):
    try:
        assert len(read(tmp_path_factory.mktemp("noise"), noise + table + noise).inputs) >= 10
    except InputError as refusal:
        assert "\n" not in str(refusal)


@pytest.mark.parametrize(
    ("file", "targets", "shape", "means"),
    [
        ("raw/Concrete_Data.xls", (), (1030, 8), [35.8178]),
        ("raw/Folds5x2_pp.xlsx", ("pe",), (9568, 4), [454.3650]),
        ("raw/ENB2012_data.xlsx", ("Y1", "Y2"), (768, 8), [22.3072, 24.5878]),
        ("raw/winequality-red.csv", (), (1599, 11), [5.6360]),
        ("raw/auto-mpg.data", ("mpg",), (398, 7), [23.5146]),
        ("raw/yacht_hydrodynamics.data", (), (308, 6), [10.4954]),
        ("raw/AirQualityUCI.csv", ("C6H6(GT)",), (8991, 12), [10.0831]),
        ("raw/Credit.csv", (), (400, 10), [520.015]),
    ],
)
def test_public_files(public_data, file, targets, shape, means):
    table = read_table(str(public_data / file), Dialect(na=("-200",)), Roles(target=targets))
    assert table.inputs.shape == shape
    assert table.targets.mean().tolist() == pytest.approx(means, abs=5e-5)


def test_a_broken_public_file_is_refused_at_its_line(public_data):
    with pytest.raises(InputError, match="line 171"):
        read_table(str(public_data / "raw/Algerian_forest_fires_dataset_UPDATE.csv"))


def test_tidy_public_files_agree_with_pandas(public_data):
    for path in (public_data / "clean").glob("*.csv"):
        table, expected = read_table(str(path)), pd.read_csv(path)
        pd.testing.assert_frame_equal(
            table.inputs.join(table.targets),
            expected.loc[:, expected.nunique() > 1],
            check_dtype=False,
            check_categorical=False,
        )
