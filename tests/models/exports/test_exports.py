"""Each export is run by the real program, and must answer as `Model.predict` does."""

import json
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.formula.translate import Translator
from python_calamine import CalamineWorkbook

from mlpfit.errors import InputError
from mlpfit.models.exports import export, workbook
from mlpfit.models.exports.workbook import FIRST_ROW
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Coding, Model, Network
from mlpfit.models.fitted.shape import Shape

AWKWARD = ["=1+1", "<b>", 'it\'s "so"', "C:\\new\\", "größe 温度 🙂", '"""', "%s {row} {{x}}", "v1"]
BROKEN = ["two\nlines", "tab\tbell\a", "_x0041_", "#REF!"]  # can be names, but never levels
LOOKALIKES = ["a", "A", "a*", "a?", "ab", "0", "4", "0.1", "-2.5", "1e-05", "true", "1-2"]
LIMITS = [(None, None), (0.5, 3.0), (0.5, None), (None, 3.0)]
MIXED_DEPTHS = [(), (3,), (4, 2), (1,), (2, 5), (6,), (1, 1)]
ROWS = 20


def category(name, levels):
    return Category.fit(pd.Series([*levels, *levels[-1:]], name=name, dtype="category"))


def number(name, skew=0):
    rng = np.random.default_rng(0)
    values = skew * rng.lognormal(0, 1.5, 99) if skew else rng.normal(50, 9, 99)
    return Number.fit(pd.Series(values, name=name), "auto")


def target(name, log=False, limits=(None, None)):
    return Target.fit(pd.Series(np.linspace(1, 2, 9), name=name), True, log, *limits)


def build(inputs, targets, hidden, margin=None):
    rng = np.random.default_rng(1)
    fan_in, outputs = Coding(inputs=inputs, targets=targets).widths
    shapes = [Shape((fan_in, *sizes, outputs)) for sizes in hidden]
    return Model(
        inputs=inputs,
        targets=targets,
        networks=[Network(sizes=shape.sizes, weights=shape.draw(rng)) for shape in shapes],
        margins={90: list(np.linspace(margin, 2 * margin, outputs))} if margin else {},
    )


def cases(model):
    """Usual rows, with empty cells, values out of range and unseen categories among them."""
    rng, rows = np.random.default_rng(2), {}
    for column in model.inputs:
        if isinstance(column, Category):
            usual = np.resize(np.array(column.levels or [None], object), ROWS - 8)
            odd = ["*", "AB", 0, 4, "4.0", 0.1, " a ", None]
        else:
            usual = rng.uniform(column.low, column.high, ROWS - 6).tolist()
            odd = [column.low - 40, column.high + 40, column.low, column.high, 0, None]
        rows[column.name] = [*usual, *odd]
        if len(model.inputs) > 1:
            rows[column.name] = list(rng.permutation(np.array(rows[column.name], object)))
        else:  # to a workbook, a row of nothing but empty cells is no case
            rows[column.name].pop()
    return pd.DataFrame(rows, dtype=object)


INPUTS = [number("x"), number("up", 1), category("kind", LOOKALIKES), number("down", -1)]
MODELS = {
    "linear": build([number("x")], [target("y")], [()]),
    "network": build([*INPUTS, category("blank", [])], [target("y")], [(4, 3)], 0.2),
    "limits": build(
        INPUTS,
        [target(f"y {log} {ends}", log, ends) for log in (False, True) for ends in LIMITS],
        MIXED_DEPTHS,
        0.7,
    ),
    "committee": build(INPUTS, [target("y")], [*MIXED_DEPTHS * 3, *[(20, 20)] * 4], 0.2),
    "classifier": build(INPUTS, [category("y", ["4", "a", "A"])], MIXED_DEPTHS),
    "names": build(
        [*map(number, AWKWARD + BROKEN), category("=kind", AWKWARD)],
        [*map(target, AWKWARD + BROKEN)],
        [(3,)],
        0.1,
    ),
    "class_names": build([category("warning", AWKWARD)], [category("=y", AWKWARD + BROKEN)], [()]),
}
each_model = pytest.mark.parametrize("name", MODELS)
pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")


@pytest.fixture(scope="module", autouse=True)
def few_ready_rows():
    """Rows beyond the cases would only cost time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "READY_ROWS", ROWS + 1)
        yield


def assert_matches(answers, model):
    """`answers` are (heading, values) pairs, in the order of a prediction's columns."""
    expected = model.predict(cases(model))
    assert [heading for heading, _ in answers] == list(expected)
    for heading, values in answers:
        if expected[heading].dtype == float:
            np.testing.assert_allclose(values, expected[heading], rtol=1e-11, err_msg=heading)
        else:
            assert list(values) == list(expected[heading])


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def save(name, suffix, folder):
    path = folder / f"{name}{suffix}"
    path.write_bytes(export(MODELS[name], path))
    return path


def test_the_models_reach_every_branch():
    assert [bool(getattr(column, "bend", None)) for column in INPUTS] == [False, True, False, True]
    assert {t.link for t in MODELS["limits"].targets} == {"identity", "tanh", "positive"}
    assert (MODELS["limits"].trim, MODELS["committee"].trim) == (1, 5)
    answers = MODELS["limits"].predict(cases(MODELS["limits"]))
    assert {0.5, 3.0} <= set(answers.filter(regex="lower|upper").to_numpy().ravel())
    for fault in ("outside", "unseen", "empty"):
        assert answers["warning"].str.contains(fault).any()


def test_an_unknown_suffix_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"\.xlsx, \.py, \.m, \.onnx"):
        export(MODELS["linear"], Path("model.xls"))


def test_a_format_loads_no_library_of_another(tmp_path):
    (tmp_path / "model.json").write_text(MODELS["linear"].model_dump_json())
    script = """
import pathlib, sys
from mlpfit.models.exports import export
from mlpfit.models.fitted.model import load_model
export(load_model("model.json"), pathlib.Path("model.PY"))
assert not {"onnx", "openpyxl", "torch", "ray", "mlflow"} & set(sys.modules)
"""
    run(sys.executable, "-c", script, folder=tmp_path)


# Python


def module_of(model):
    namespace = {}
    exec(export(model, Path("model.py")), namespace)
    return namespace


@each_model
def test_python_matches_with_numpy_alone(name, tmp_path):
    save(name, ".py", tmp_path)
    (tmp_path / "rows.json").write_text(json.dumps(cases(MODELS[name]).to_dict("list")))
    script = f"""
import json, sys
sys.modules.update(mlpfit=None, pandas=None, scipy=None)
from {name} import predict
answers = predict(json.load(open("rows.json")))
json.dump([(key, values.tolist()) for key, values in answers.items()], open("answers.json", "w"))
"""
    run(sys.executable, "-c", script, folder=tmp_path)
    assert_matches(json.loads((tmp_path / "answers.json").read_text()), MODELS[name])


def test_python_takes_frames_and_single_values():
    model = MODELS["committee"]
    predict, rows = module_of(model)["predict"], cases(model)
    for frame in (rows, rows.convert_dtypes(), rows.assign(extra=1).iloc[:, ::-1]):
        assert_matches(predict(frame).items(), model)
    sweep = {"x": [40, 50], "up": 1, "kind": 4, "down": -1}
    expected = model.predict(pd.DataFrame(sweep))
    np.testing.assert_allclose(predict(sweep)["y_upper"], expected["y_upper"])


def test_python_names_what_is_wrong():
    predict = module_of(MODELS["committee"])["predict"]
    row = {"x": 1, "up": 1, "kind": "a"}
    with pytest.raises(ValueError, match=r"missing.*down"):
        predict(row)
    with pytest.raises(ValueError, match="'down' must be numbers"):
        predict(row | {"down": "word"})
    with pytest.raises(ValueError, match=r"percent: \[90\]"):
        predict(row | {"down": 1}, coverage=50)


@given(st.text(min_size=1))
def test_any_name_stays_text(text):
    model = build([number(text)], [category(text, [text, "other"])], [()])
    assert module_of(model)["INPUTS"][0]["name"] == text
    assert onnx.load_from_string(export(model, Path("model.onnx"))).graph.input[0].name == text
    book = CalamineWorkbook.from_filelike(BytesIO(export(model, Path("model.xlsx"))))
    assert book.get_sheet_by_name("Numbers").to_python()[1][0] == text


# ONNX


@each_model
def test_onnx_matches(name):
    runtime = pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")
    model, content = MODELS[name], export(MODELS[name], Path("model.onnx"))
    onnx.checker.check_model(content, full_check=True)
    rows = model.match(cases(model))  # the graph takes levels as they are spelt in the model
    feed = {
        heading: cells.to_numpy() if cells.dtype == float else cells.astype(object).fillna("")
        for heading, cells in rows.items()
    }
    session = runtime.InferenceSession(content)
    *values, flags = session.run(None, {key: np.asarray(cells) for key, cells in feed.items()})
    headings = [output.name for output in session.get_outputs()[:-1]]
    assert_matches([*zip(headings, values, strict=True), ("warning", model.warnings(rows))], model)
    unusual = [c.is_new(rows[c.name]) | rows[c.name].isna() for c in model.inputs]
    np.testing.assert_array_equal(flags, np.column_stack(unusual))


def test_onnx_refuses_an_input_named_as_an_output():
    with pytest.raises(InputError, match="y_predicted"):
        export(build([number("y_predicted")], [target("y")], [()]), Path("model.onnx"))


# MATLAB


def octave_cell(cell):
    return (
        f"char({list(cell.encode())})"
        if isinstance(cell, str)
        else repr([] if cell is None else cell)
    )


@pytest.fixture(scope="module")
def octave(tmp_path_factory):
    """Every function's results, and the messages for bad input, from one start of Octave."""
    executable, folder = program("octave-cli"), tmp_path_factory.mktemp("octave")
    # Octave's own extensions become errors wherever its parser knows that MATLAB lacks them.
    lines = ["warning('error', 'Octave:language-extension');"]
    lines += [f"nargin('{save(name, '.m', folder).stem}');" for name in MODELS]
    lines += ["warning('off', 'Octave:language-extension');"]
    for name, model in MODELS.items():
        data = ";".join(",".join(map(octave_cell, row)) for row in cases(model).to_numpy())
        lines += [f"out = cell(1, nargout('{name}')); [out{{:}}] = {name}({{{data}}});"]
        lines += [f"results.{name} = out;"]
    lines += [
        "results.matrix = committee([50 1 4 -1; NaN 2 0.1 -2]);",
        "results.one_row = committee({int8(50), 1, '4', -1});",
        "try, committee([1 2]); catch problem, results.narrow = problem.message; end",
        "try, committee({'w', 1, 'a', 1}); catch problem, results.word = problem.message; end",
        "file = fopen('results.json', 'w'); fwrite(file, jsonencode(results)); fclose(file);",
    ]
    (folder / "check.m").write_text("\n".join(lines))
    run(executable, "--norc", "check.m", folder=folder)
    return json.loads((folder / "results.json").read_bytes())


@each_model
def test_matlab_matches(name, octave):
    model, (*results, warnings) = MODELS[name], octave[name]
    if model.classes:
        columns = [results[0], *np.transpose(results[1])]
    else:
        predicted, *bounds = (np.array(r, float).reshape(len(warnings), -1).T for r in results)
        assert np.isnan(bounds).all() == (not model.margins)
        kinds = [predicted, *bounds] if model.margins else [predicted]
        columns = np.stack(kinds, axis=1).reshape(-1, len(warnings))
    headings = model.predict(cases(model))
    assert_matches(list(zip(headings, [*columns, warnings], strict=True)), model)


def test_matlab_takes_a_matrix_and_names_what_is_wrong(octave):
    rows = pd.DataFrame({"x": [50, None], "up": [1, 2], "kind": [4, 0.1], "down": [-1, -2]})
    expected = MODELS["committee"].predict(rows)["y_predicted"]
    np.testing.assert_allclose([*octave["matrix"], octave["one_row"]], expected[[0, 1, 0]])
    assert "4 columns" in octave["narrow"]
    assert '"x" must be numbers' in octave["word"]


@pytest.mark.parametrize("name", ["my-model", "2nd", "größe", "end", "x" * 64, "tanh", "mean"])
def test_matlab_refuses_a_name_that_cannot_work(name):
    with pytest.raises(InputError, match=name):
        export(MODELS["linear"], Path(f"{name}.m"))


# The workbook


def typed_in(name, rows):
    book = openpyxl.load_workbook(BytesIO(export(MODELS[name], Path("model.xlsx"))))
    for row, values in enumerate(rows, FIRST_ROW):
        for column, value in enumerate(values, 1):
            cell = book["Predict"].cell(row, column)
            cell.value = value
            if isinstance(value, str):
                cell.data_type = "s"
    return book


def fill_down(sheet, count):
    for cell in sheet[sheet.max_row]:
        for step in range(1, count + 1):
            if cell.data_type == "f":
                below = cell.offset(step)
                below.value = Translator(cell.value, cell.coordinate).translate_formula(
                    below.coordinate
                )


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    """Every workbook's first sheet from its headings down, from one start of LibreOffice."""
    executable, folder = program("soffice"), tmp_path_factory.mktemp("calc")
    books = {name: typed_in(name, cases(model).to_numpy()) for name, model in MODELS.items()}
    books["odd"] = typed_in("network", [[50, 1, True, -1], [50, 1, "TRUE", -1], ["word", 1, "a"]])
    books["odd"]["Predict"].cell(FIRST_ROW, 3).number_format = "General"  # as a paste leaves it
    books["longer"] = longer = typed_in("linear", [])
    fill_down(longer["Predict"], 2)
    fill_down(longer["Steps"], 1)
    for row in (0, 1):
        longer["Predict"].cell(longer["Predict"].max_row - row, 1, 60)
    for name, book in books.items():
        book.save(folder / f"{name}.xlsx")
    (folder / "untouched.xlsx").write_bytes(export(MODELS["names"], Path("model.xlsx")))
    files = sorted(path.name for path in folder.iterdir())
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    run(executable, profile, "--convert-to", "xlsx", "--outdir", "done", *files, folder=folder)
    return {
        path.stem: CalamineWorkbook.from_path(path)
        .get_sheet_by_index(0)
        .to_python()[FIRST_ROW - 2 :]
        for path in (folder / "done").iterdir()
    }


@each_model
def test_workbook_matches(name, calc):
    model, (headings, *rows) = MODELS[name], calc[name]
    count, width = len(cases(model)), len(model.inputs)
    assert headings[:width] == [column.name for column in model.inputs]
    columns = list(zip(*rows[:count], strict=True))
    assert_matches(list(zip(headings, columns, strict=True))[width:], model)
    assert not any(any(row) for row in rows[count:])


def test_workbook_opens_with_an_example(calc):
    model = MODELS["names"]
    example = pd.DataFrame([{column.name: column.fill for column in model.inputs}])
    expected = [*example.iloc[0], *model.predict(example).iloc[0]]
    assert calc["untouched"][1] == pytest.approx(expected)


def test_workbook_reads_booleans_and_gives_no_number_for_a_word(calc):
    row = pd.DataFrame([{"x": 50, "up": 1, "kind": True, "down": -1, "blank": None}])
    expected = MODELS["network"].predict(row)["y_predicted"][0]
    _, boolean, text, word, *_ = calc["odd"]
    assert [boolean[5], text[5]] == pytest.approx([expected, expected])
    assert not isinstance(word[5], float)
    assert word[-1].startswith("input x is not a number")


def test_workbook_can_be_filled_down(calc):
    *_, both_sheets, one_sheet = calc["longer"]
    expected = MODELS["linear"].predict(pd.DataFrame({"x": [60]}))["y_predicted"][0]
    assert both_sheets[1] == pytest.approx(expected)
    assert one_sheet[1] == "fill Steps down"


def test_workbook_offers_each_level_in_a_drop_down():
    book = typed_in("network", [])
    (choices,) = book["Predict"].data_validations.dataValidation
    assert f"C{FIRST_ROW}" in choices.sqref
    sheet, cells = choices.formula1.split("!")
    assert [cell.value for cell in book[sheet][cells][0]] == INPUTS[2].levels


def test_workbook_formulas_stay_short_in_a_wide_model():
    inputs = [category("kind", [f"level {n}" for n in range(999)]), number("x" * 300)]
    content = export(build(inputs, [target("y")], [(2,)] * 5), Path("model.xlsx"))
    steps = openpyxl.load_workbook(BytesIO(content), read_only=True)["Steps"]
    assert max(map(len, next(steps.iter_rows(FIRST_ROW, values_only=True)))) < 255


def test_workbook_refuses_more_columns_than_excel_has():
    model = build([number("x")], [target("y")], [(700,)] * 25)
    with pytest.raises(InputError, match="16,384 columns"):
        export(model, Path("model.xlsx"))
