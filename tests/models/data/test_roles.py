"""What each column becomes, in training and in prediction."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from generated import build, category, number, target

from mlpfit.cli import run
from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_new_rows, read_table

N = 24
rng = np.random.default_rng(0)
A, Y = rng.random(N).round(4), rng.random(N).round(4)
COUNT = np.arange(1, N + 1)
DAYS = pd.date_range("2024-01-25", periods=N)


@pytest.fixture
def read(tmp_path):
    def read(columns, **roles):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False)
        return read_table(str(tmp_path / "data.csv"), roles=Roles(**roles))

    return read


def model_of(kinds, na=()):
    inputs = [category(n, ["x", "max"]) if kind else number(n) for n, kind in kinds.items()]
    return build(inputs, [target("y")], [()], na=na)


@pytest.fixture
def rows(tmp_path):
    def rows(text, with_targets=False, na=(), **kinds):
        (tmp_path / "new.csv").write_text(text)
        return read_new_rows(tmp_path / "new.csv", Dialect(), model_of(kinds, na), with_targets)

    return rows


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("No.", COUNT, "row number"),
        ("lfd", COUNT, "row number"),
        ("Unnamed: 0", rng.permutation(N), "row number"),
        ("PatientID", COUNT // 2 + 700, "identifier or free text"),
        ("code", [f"S{i}" for i in COUNT], "identifier or free text"),
        ("when", DAYS, "dates or times"),
        ("when", DAYS.strftime("%d %b %Y"), "dates or times"),
        ("when", ["08:00", "12:30"] * 12, "dates or times"),
        ("date", COUNT + 45000, "dates or times"),
        ("RECORD", COUNT + 5119, "row number"),
        ("batch_id", COUNT % 3 + 1, "identifier or free text"),
        ("rig", 3, "constant"),
        ("remark", None, "empty"),
    ],
)
def test_columns_that_are_left_out(read, name, values, reason):
    table = read({name: values, "a": A, "y": Y})
    assert list(table.inputs) == ["a"]
    assert table.left_out == {name: reason}


@pytest.mark.parametrize(
    "columns",
    [
        {"n": COUNT},
        {"x": COUNT, "a": A},
        {"load (kN)": COUNT, "a": A},
        {"pressure": COUNT + 19, "a": A},
        {"a": A, "layers": COUNT},
        {"ID": A},  # an inner diameter
        {"solvents": ["70:30", "50:50", "10:90"] * 8, "fuel": ["octane-95", "Mark 10"] * 12},
        {"pipe_id_mm": COUNT % 3 + 10, "ID (mm)": COUNT % 12, "tube ID": COUNT % 3 * 4 + 8},
    ],
)
def test_sweeps_are_inputs(read, columns):
    assert list(read(columns | {"y": Y}).inputs) == list(columns)


def test_the_default_target_is_the_last_usable_column_and_is_named(read):
    table = read({"a": A, "y": Y, "date": DAYS, "id": COUNT})
    assert table.targets.y.tolist() == Y.tolist()
    assert "The target is 'y', the last usable column." in table.notes


def test_options_override_the_judgement(read):
    columns = {"id": COUNT, "a": A, "grade": COUNT % 3, "Y ": Y, "b": A}
    table = read(columns, target=("y",), input=("ID", "grade"), categorical=("grade",))
    assert table.inputs.id.tolist() == COUNT.tolist()
    assert list(table.inputs.grade.cat.categories) == ["0", "1", "2"]
    assert list(table.left_out) == ["a", "b"]
    assert list(read(columns, ignore=("b", "a")).inputs) == ["grade"]


def test_text_is_categories_and_doubtful_ones_are_noted(read):
    table = read({"coat": [" None", "NA", "zinc ", "Zinc", "?", ""] * 4, "y": Y})
    assert list(table.inputs.coat.cat.categories) == ["NA", "None", "Zinc", "zinc"]
    assert table.inputs.coat.isna().sum() == 8
    assert "'zinc' and 'Zinc' in 'coat' are read as two categories." in table.notes


def test_classes(read):
    assert read({"a": A, "y": ["pass", "fail"] * 12}).is_classification
    assert not read({"a": A, "y": COUNT % 2}).is_classification
    table = read({"a": A, "y": COUNT % 2 * 1.0}, task="classification")
    assert table.targets.y.tolist() == ["1", "0"] * 12


@pytest.mark.parametrize(
    ("name", "values", "verdict"),
    [
        ("class", COUNT % 3, "classes"),
        ("Glass Type", COUNT % 5 + 1, "classes"),
        ("class_id", COUNT % 3, "classes"),
        ("failed", COUNT % 2, "classes"),
        ("quality", COUNT % 5 + 3, "amounts"),
        ("class size", COUNT % 5 + 20, "amounts"),
        ("days to failure", COUNT % 5, "amounts"),
    ],
)
def test_few_whole_numbers_are_classes_if_their_name_says_so(read, name, values, verdict):
    table = read({"a": A, "b": Y, name: values})
    assert (list(table.targets), table.is_classification) == ([name], verdict == "classes")
    assert f"taken as {verdict}; --task" in table.notes[-1]
    assert not read({"a": A, "b": Y, name: values}, task="regression").is_classification


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("recheck", [2.31] + [None] * 23),
        ("seen", ["crack", "ok", "ok"] * 3 + [None] * 15),
        ("Remarks", ["ok", "repeated"] * 12),
    ],
)
def test_stray_remarks_are_not_the_target(read, name, cells):
    table = read({"a": A, "y": Y, name: cells})
    assert (list(table.inputs), list(table.targets), list(table.left_out)) == (["a"], ["y"], [name])
    assert any(note.startswith(f"{name!r} is not the target") for note in table.notes)


@pytest.mark.parametrize(
    ("name", "values", "is_input"),
    [
        ("oven", np.array(["p", "q", "r"])[COUNT % 3], False),
        ("oven", COUNT % 3, False),
        ("batch", COUNT % 3 * 57 + 100, False),
        ("dose", COUNT % 3, True),
        ("pressure", COUNT % 3 * 20, True),
        ("water", COUNT % 3 / 10, True),
    ],
)
def test_a_column_that_only_labels_the_groups_is_no_input(read, name, values, is_input):
    columns = {name: values, "a": A, "y": Y}
    table = read(columns, group=(name,))
    assert (name in table.inputs, table.groups.tolist()) == (is_input, [0, 1, 2] * 8)
    assert name in read(columns, group=(name,), input=(name,)).inputs


def test_a_logger_s_counter_after_its_time_stamp_is_no_input(read):
    assert list(read({"at": DAYS, "n": COUNT + 5119, "a": A, "y": Y}).inputs) == ["a"]


def test_a_level_that_reads_like_a_total_is_data_if_it_comes_twice_in_a_row(read):
    pooling = ["max", "mean", "mean", "last", "first", "max"] + ["last", "first", "max"] * 6
    assert len(read({"pooling": pooling, "a": A, "y": Y}).inputs) == N
    groups = [*"aaaaa", "Total"] * 3 + [*"aaaa", "Total", "Total"]
    assert len(read({"group": groups, "a": A, "y": Y}).inputs) == N - 5


def test_a_column_of_ticks_and_gaps_is_noted(read):
    table = read({"coated": ["x", None] * 12, "a": A, "y": Y})
    assert "'coated' has one value and empty cells" in " ".join(table.notes)


def test_rows_without_a_target_are_dropped_and_counted(read):
    table = read({"a": A, "y": np.where(COUNT <= 4, np.nan, Y)})
    assert table.inputs.a.to_dict() == dict(enumerate(A[4:]))
    assert "Rows dropped for having no target: 4." in table.notes


def test_groups_combine_columns_that_stay_inputs(read):
    table = read({"mix": COUNT % 2, "lab id": COUNT % 3, "y": Y}, group=("mix", "lab id"))
    assert table.groups.tolist() == [0, 1, 2, 3, 4, 5] * 4
    assert list(table.inputs) == ["mix"]


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d %b %Y", "%j"]
)
def test_times_are_ranked(read, layout):
    order = np.random.default_rng(1).permutation(N) // 2
    table = read({"when": DAYS[order].strftime(layout), "a": A, "y": Y}, time="when")
    assert table.times.tolist() == order.tolist()
    assert list(table.inputs) == ["a"]


@pytest.mark.parametrize("marks", [("train", "Test"), (0, 1), (False, True), ("", "x")])
def test_a_column_marks_the_test_rows(read, marks):
    table = read({"a": A, "y": Y, "set": [marks[0]] * 20 + [marks[1]] * 4}, test_column="set")
    assert table.is_test.tolist() == [False] * 20 + [True] * 4
    assert (list(table.inputs), list(table.targets)) == (["a"], ["y"])


def test_a_second_file_gives_the_test_rows(read, tmp_path):
    test_file = tmp_path / "test.csv"
    test_file.write_text("Y;A\n1.5;2\n;3\n2.5;4\n")
    table = read({"no": COUNT, "a": A, "y": Y}, test_file=str(test_file))
    assert table.inputs[table.is_test].to_dict("list") == {"a": [2, 4]}
    assert table.targets.y.tolist() == [*Y, 1.5, 2.5]
    test_file.write_text("y,a\n1.5,2\n2.5,oops\n")
    with pytest.raises(InputError, match=r"test\.csv, line 3, column 'a'"):
        read({"a": A, "y": Y}, test_file=str(test_file))


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({}, {"target": ("z",)}, "no column 'z'. The columns are 'a', 'y'"),
        ({"y": 5}, {}, "'y' is constant"),
        ({"load (kN)": A}, {"target": ("Load",)}, "no column 'Load'. Did you mean 'load .kN.'"),
        ({"a": 5}, {}, "No input columns are left; 'a': constant"),
        ({"y": [1, 2] + [None] * 22}, {"target": ("y",)}, "2 rows with a value of 'y'"),
        ({"a": [*A[1:], None]}, {"missing": "refuse"}, "line 25, column 'a'"),
        ({"y": ["p", "q"] * 12}, {"task": "regression"}, "'p' is not a number"),
        ({"c": ["p", "q"] * 12}, {"target": ("y", "c")}, "must all be numbers"),
        ({}, {"target": ("y",), "input": ("y",)}, "only one of"),
        ({"d": DAYS}, {"input": ("d",)}, "'d' cannot be an input"),
        ({"d": ["01/02/2024", "02/01/2024"] * 12}, {"time": "d"}, "day-first or month-first"),
        ({"d": [*DAYS[1:], None]}, {"time": "d"}, "line 25, column 'd'"),
        ({"s": ["test", "maybe"] * 12}, {"test_column": "s"}, "'maybe' is not a test mark"),
        ({"s": "train"}, {"test_column": "s"}, "no test row"),
    ],
)
def test_refusals(read, columns, roles, message):
    with pytest.raises(InputError, match=message):
        read({"a": A, "y": Y} | columns, **roles)


def test_too_many_categories_are_refused(read):
    with pytest.raises(InputError, match="1,001 encoded inputs"):
        read({"part": [f"p{i}" for i in range(1001)] * 3, "y": rng.random(3003)})


def test_examples_get_roles_like_files():
    table = read_table("example:diabetes", roles=Roles(ignore=("AGE",)))
    assert (table.name, table.inputs.shape) == ("diabetes", (442, 9))


def test_rows_to_predict_pass_through_unchanged(rows):
    new = rows("id,code, A ,B \n12345678901234567890,007,1.50,\n\n2,NA,,\n", a=False, b=False)
    assert new.text.to_numpy().tolist() == [
        ["12345678901234567890", "007", "1.50", ""],
        ["2", "NA", "", ""],
    ]
    np.testing.assert_equal(new.inputs.to_numpy(), [[1.5, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n1,x\n", {"a": [1], "b": ["x"]}),
        ("Title\nb;a\nx;1,5", {"a": [1.5], "b": ["x"]}),
        ("a\n1,5\n2,5\n", {"a": [1.5, 2.5]}),
        ("1 x\n", {"column_1": [1], "column_2": ["x"]}),
        ("1,2,3\n4.5,5,6\n", {"column_1": [1, 4.5], "column_2": [2, 5]}),
        ("x,y\n", {"column_1": ["x"], "column_2": ["y"]}),
    ],
)
def test_short_files_to_predict(rows, text, expected):
    kinds = {name: isinstance(values[0], str) for name, values in expected.items()}
    assert rows(text, **kinds).inputs.to_dict("list") == expected


def test_new_rows_come_with_their_targets_and_lines(rows):
    text = "Tests\na,b,y\nkN,,MPa\n1,x,2\n-999,max,\n\n3,x,-999.0\nTotal,,2\n"
    new = rows(text, with_targets=True, na=["-999"], a=False, b=True)
    assert (new.lines.tolist(), new.inputs.b.tolist()) == ([4, 5, 7], ["x", "max", "x"])
    np.testing.assert_array_equal(
        [new.inputs.a, new.targets.y], [[1, np.nan, 3], [2, np.nan, np.nan]]
    )
    assert new.notes == [
        "Skipped as titles or units: line 1, 3.",
        "Skipped as totals, footnotes or repeated headers: new.csv, line 8.",
    ]
    with pytest.raises(InputError, match="lacks 'y'"):
        rows("a\n1\n", with_targets=True, a=False)


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\n,kN,mm\nS1,1,2\n",
        "id,a,b\n,-,-\nS1,1,2\n",
        "id,a,b\n,-,[-]\nS1,1,2\n",
        "id,a,b\nS1,1,2\nTotal,1,2\n",
        "id,a,b\nS1,1,2\nMean,1,2\nSD,0,0\n",
        "id,a,b\nS1,1,2\n\nMeasured at 20 °C\n",
    ],
)
def test_units_and_totals_get_no_prediction(rows, text):
    assert rows(text, a=False, b=False).text.id.tolist() == ["S1"]


@pytest.mark.parametrize("inputs", [["T", "t"], ["T", "load"], ["T"]])
def test_letter_case_tells_symbols_apart(rows, inputs):
    kinds = dict.fromkeys(inputs, False)
    assert rows("t,load,T\n1,2,3\n", **kinds).inputs["T"].tolist() == [3]
    with pytest.raises(InputError, match="lacks 'T'"):
        rows("t,load\n1,2\n", **kinds)
    with pytest.raises(InputError, match="lacks 'T'"):
        model_of(kinds).predict(pd.DataFrame({"t": [1], "load": [2]}))


def test_a_model_reads_its_missing_markers_in_a_frame():
    answers = model_of({"a": False}, ["-999"]).predict(pd.DataFrame({"a": [-999, np.nan, 50]}))
    assert answers.y_predicted[0] == answers.y_predicted[1]


def test_predict_keeps_texts_from_becoming_formulas(tmp_path, capsysbinary):
    build([number("a")], [category("=y", ["=1+1", "@SUM(A1)"])], [()]).save(tmp_path / "m.json")
    (tmp_path / "new.csv").write_text("a,+note\n-5,=A1\n-1e3,-5 °C\n2,-1 +SUM(A1)\n")
    assert run(["predict", str(tmp_path / "m.json"), str(tmp_path / "new.csv")]) == 0
    out = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))
    assert list(out)[:3] == ["a", "'+note", "'=y_predicted"]
    assert out.a.tolist() == [-5, -1000, 2]
    assert out["'+note"].tolist() == ["'=A1", "-5 °C", "'-1 +SUM(A1)"]
    assert set(out.iloc[:, 2]) <= {"'=1+1", "'@SUM(A1)"}


def test_predict_says_which_sheet_it_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "lab.xlsx") as book:
        pd.DataFrame({"a": A, "y": Y}).to_excel(book, sheet_name="measured", index=False)
        pd.DataFrame({"a": A[:3]}).to_excel(book, sheet_name="planned", index=False)
    new = read_new_rows(tmp_path / "lab.xlsx", Dialect(), model_of({"a": False}))
    assert new.notes == ["Read only the sheet 'measured', of 2; --sheet picks another."]


def test_a_missing_input_is_named(rows):
    with pytest.raises(InputError, match=r"lacks 'b', 'c'\. Its columns are 'a', 'z'"):
        rows("a,z\n1,2\n", a=False, b=False, c=True)


@pytest.mark.parametrize("values", [[4, 10], [4.0, 10.0], ["4", " 10.00"]])
@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_levels_do_not_depend_on_the_file(tmp_path, values, writer):
    frame = pd.DataFrame({"size": values, "dose": [0.5, 1e-7], "wet": [True, False]})
    getattr(frame, writer)(tmp_path / "new.xlsx", index=False)
    kinds = dict.fromkeys(frame, True)
    expected = {"size": ["4", "10"], "dose": ["0.5", "1e-07"], "wet": ["true", "false"]}
    new = read_new_rows(tmp_path / "new.xlsx", Dialect(), model_of(kinds))
    assert new.inputs.to_dict("list") == expected
    assert as_columns(frame, kinds).to_dict("list") == expected


def test_frames_are_typed_by_their_dtypes():
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], dtype="Int64"),
            "boxed": np.array([1, 2.5], dtype=object),
            "flag": [True, None],
            "coded": pd.Categorical([4, 6]),
            "mixed": ["a", 4.0],
        },
        index=[7, 7],
    )
    expected = pd.DataFrame(
        {
            "0": [1, np.nan],
            "boxed": [1, 2.5],
            "flag": pd.Categorical(["true", None]),
            "coded": pd.Categorical(["4", "6"]),
            "mixed": pd.Categorical(["a", "4"]),
        }
    )
    pd.testing.assert_frame_equal(as_columns(frame), expected)


def test_an_input_named_like_the_default_target_is_noted(read):
    assert "used as input: 'Y1'" in read({"X1": A, "Y1": A * Y, "Y2": Y}).notes[-1]
    assert "used as input" not in read({"V1": A, "V2": A * Y, "V3": Y}).notes[-1]


def test_rows_keep_their_lines_and_weights(read):
    table = read({"a": A, "y": np.where(COUNT == 2, np.nan, Y), "w": COUNT % 4}, weight="W")
    kept = COUNT[(COUNT != 2) & (COUNT % 4 > 0)]
    assert table.lines.tolist() == (kept + 1).tolist()
    assert table.weights.tolist() == (kept % 4).tolist()
    assert (list(table.inputs), list(table.targets)) == (["a"], ["y"])
    assert "Rows dropped for a weight of 0: 6." in table.notes
    with pytest.raises(InputError, match="line 2, column 'w': '-1' is not a weight"):
        read({"a": A, "y": Y, "w": COUNT - 2}, weight="w")


@pytest.mark.parametrize("clock", ["%H:%M", "%H.%M.%S", "%I:%M:%S %p"])
def test_a_date_and_a_clock_time_order_the_rows_unasked(read, clock):
    order = np.random.default_rng(1).permutation(N)
    times = pd.date_range("2024-01-30", periods=N, freq="5h")[order]
    table = read({"at": times.strftime(clock), "day": times.strftime("%d/%m/%Y"), "a": A, "y": Y})
    assert (table.dates.tolist(), table.date_column, table.times) == (order.tolist(), "day", None)


@pytest.mark.parametrize(
    "days", [["01/02/2024", "02/01/2024"] * 12, [*DAYS[1:], None], ["08:00", "12:30"] * 12]
)
def test_dates_without_a_sure_order_are_no_error(read, days):
    assert read({"day": days, "a": A, "y": Y}).dates is None


@pytest.mark.parametrize("code", [-999, -9999, -99.9, 9999, -999.25])
def test_sentinels_are_missing(read, code):
    table = read({"a": np.where(COUNT < 3, code, A - 1), "y": np.where(COUNT == 9, code, Y)})
    assert table.targets.y.tolist() == Y[COUNT != 9].tolist()
    assert table.inputs.a.isna().sum() == 2
    assert (table.na, table.sentinel_lines) == ((str(code),), (10,))
    assert re.search(rf"{code} .*--na.* 1 in 'y'.* 2 in 'a'", " ".join(table.notes))


@pytest.mark.parametrize("code", [-999, 999])
def test_a_value_that_only_looks_like_a_sentinel_stays(read, code):
    table = read({"a": A, "y": [code, *(Y[1:] * 1600 - 800)]})
    assert (table.targets.y[0], table.na) == (code, ())


def test_a_target_s_sentinel_is_no_marker_if_an_input_truly_has_that_value(read):
    table = read({"pressure": COUNT % 9 + 995, "y": np.where(COUNT == 9, 999, Y)})
    assert (len(table.inputs), table.na) == (N - 1, ())


def test_an_unknown_code_is_kept_and_noted(read):
    table = read({"a": np.where(COUNT < 4, -200, A), "coded": COUNT % 2 * 2 - 1, "y": Y})
    assert table.inputs.a.min() == -200
    assert [n for n in table.notes if "--na" in n] == [
        "-200 lies far below other values: --na -200 makes it missing."
    ]
