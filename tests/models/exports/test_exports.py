"""Each export is run by the real program, and must answer as `Model.predict` does."""

import html
import json
import os
import re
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
from generated import ROWS, build, cases, category, generate, number, target
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.formula.translate import Translator
from python_calamine import CalamineWorkbook
from scipy.stats import zscore

from mlpfit.errors import InputError
from mlpfit.models.exports import export, formulas, workbook
from mlpfit.models.exports.workbook import FIRST_ROW
from mlpfit.models.fitted.codings import Number
from mlpfit.models.fitted.distance import Extent

AWKWARD = ["=1+1", "<b>", 'it\'s "so"', "C:\\new\\", "größe 温度 🙂", '"""', "%s # {0} {{x}}", "v1"]
BROKEN = ["two\nlines", "tab\tbell\a", "_x0041_", "#REF!"]  # can be names, but never levels
INPUTS = [number("x"), number("up", 1), category("kind"), number("down", -1)]
MODELS = {f"generated_{seed}": generate(seed) for seed in range(5)} | {
    "linear": build([number("x")], [target("y")], [()]),
    "network": build([*INPUTS, category("blank", [])], [target("y")], [(4, 3)], na=["-999", "ND"]),
    "names": build(
        [
            number("".join(AWKWARD + BROKEN[1:])),
            number(BROKEN[0]),
            *map(number, AWKWARD[::7]),
            category("warning", AWKWARD),
        ],
        [category("=y", AWKWARD + BROKEN)],
        [()],
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore:The default load_merged_cells")


@pytest.fixture(scope="module", autouse=True)
def few_ready_rows():
    """Rows beyond the cases would only cost time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "READY_ROWS", ROWS + 1)
        yield


def assert_matches(answers, model):
    """`answers` has the columns of a prediction, in their order."""
    expected = model.predict(cases(model))
    assert list(answers) == list(expected)
    for heading, values in answers.items():
        if expected[heading].dtype == float:
            np.testing.assert_allclose(values, expected[heading], 1e-11, 1e-15, err_msg=heading)
        else:
            assert list(values) == list(expected[heading])


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(name, suffix, folder):
    MODELS[name].export(path := folder / f"{name}{suffix}")
    return path


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("backend", ["python", "onnxruntime", "matlab", "spreadsheet", "browser"])
def test_every_export_answers_as_the_model_does(backend, name, request):
    assert_matches(request.getfixturevalue(backend)[name], MODELS[name])


def test_the_generated_models_reach_every_branch():
    models = [model for name, model in MODELS.items() if "generated" in name]
    targets = [target for model in models for target in model.numeric_targets]
    numbers = [c for m in models for coding in m.codings for c in coding if hasattr(c, "knots")]
    assert len({(target.link, target.log) for target in targets}) == 6
    for records, fields in [
        (models, ["classes", "threshold", "trim", "margins", "scales", "extent"]),
        (targets, ["floor", "ceiling"]),
        (numbers, ["bend", "soft_clip", "knots"]),
    ]:
        for field in fields:
            assert {bool(getattr(record, field)) for record in records} == {True, False}, field
    answers = pd.concat(model.predict(cases(model)) for model in models)
    assert {0.5, 1.3, 1.7, 3.0} <= set(answers.filter(regex="lower|upper").to_numpy().ravel())
    for fault in ("outside", "unseen", "empty", "times as far"):
        assert answers["warning"].str.contains(fault).any()


def test_an_unknown_suffix_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"\.xlsx, \.py, \.m, \.onnx"):
        export(MODELS["linear"], Path("model.xls"))


# Python


def module_of(model):
    namespace = {}
    exec(export(model, Path("model.PY")), namespace)
    return namespace


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Every module's answers, from a Python that has NumPy alone."""
    folder = tmp_path_factory.mktemp("python")
    rows = {save(name, ".py", folder).stem: cases(m).to_dict("list") for name, m in MODELS.items()}
    (folder / "rows.json").write_text(json.dumps(rows))
    script = """
import json, sys
sys.modules.update(mlpfit=None, pandas=None, scipy=None)
rows = json.load(open("rows.json"))
answers = {name: __import__(name).predict(rows[name]) for name in rows}
json.dump(answers, open("answers.json", "w"), default=lambda array: array.tolist())
"""
    run(sys.executable, "-c", script, folder=folder)
    return json.loads((folder / "answers.json").read_text())


def test_python_takes_frames_and_single_values():
    model = MODELS["network"]
    predict, rows = module_of(model)["predict"], cases(model)
    for frame in (rows, rows.convert_dtypes(), rows.assign(extra=1).iloc[:, ::-1]):
        assert_matches(predict(frame), model)
    sweep = {"x": [40, 50], "up": 1, "kind": 4, "down": None, "blank": None}
    expected = model.predict(pd.DataFrame(sweep), coverage=80)
    np.testing.assert_allclose(predict(sweep | {"down": "nd"}, 80)["y_upper"], expected["y_upper"])


def test_python_works_without_a_90_percent_margin():
    model = MODELS["network"]
    model = model.model_copy(update={"margins": {80: model.margins[80]}})
    predict = module_of(model)["predict"]
    assert_matches(predict(cases(model)), model)
    expected = model.predict(cases(model), coverage=80)["y_lower"]
    np.testing.assert_allclose(predict(cases(model), coverage=80)["y_lower"], expected)


def test_python_names_what_is_wrong():
    predict = module_of(MODELS["network"])["predict"]
    row = {"x": 1, "up": 1, "kind": "a", "blank": None}
    with pytest.raises(ValueError, match=r"missing.*down"):
        predict(row)
    with pytest.raises(ValueError, match="'down' must be numbers"):
        predict(row | {"down": "word"})
    with pytest.raises(ValueError, match=r"percent: \[80, 90\]"):
        predict(row | {"down": 1}, coverage=50)


@settings(max_examples=8)
@given(st.text(min_size=1))
def test_any_name_stays_text(text):
    model = build([number(text)], [category(text, [text, "other"])], [()])
    assert module_of(model)["INPUTS"][0]["name"] == text
    assert onnx.load_from_string(export(model, Path("model.onnx"))).graph.input[0].name == text
    book = CalamineWorkbook.from_filelike(BytesIO(export(model, Path("model.xlsx"))))
    assert book.get_sheet_by_name("Numbers").to_python()[1][0] == text


# ONNX


@pytest.fixture(scope="module")
def onnxruntime():
    runtime = pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")
    answers = {}
    for name, model in MODELS.items():
        content = export(model, Path("model.onnx"))
        onnx.checker.check_model(content, full_check=True)
        rows, feed = cases(model), {}
        for heading, cells in model.match(rows).items():  # levels as the model spells them
            is_text = model.kinds[heading]
            feed[heading] = np.array(
                cells.astype(object).fillna("") if is_text else rows[heading].astype(float)
            )
        session = runtime.InferenceSession(content)
        *values, flags = session.run(None, feed)
        warnings = model.predict(rows)["warning"]
        named = [[f" {heading} is " in warning for heading in rows] for warning in warnings]
        np.testing.assert_array_equal(flags, named)
        headings = [output.name for output in session.get_outputs()[:-1]]
        answers[name] = dict(zip(headings, values, strict=True), warning=warnings)
    return answers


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
        "results.matrix = network([50 1 4 -1 NaN; NaN 2 0.1 -2 NaN]);",
        "results.one_row = network({int8(50), 1, '4', -1, []});",
        "try, network([1 2]); catch problem, results.narrow = problem.message; end",
        "try, network({'w', 1, 'a', 1, ''}); catch problem, results.word = problem.message; end",
        "file = fopen('results.json', 'w'); fwrite(file, jsonencode(results)); fclose(file);",
    ]
    (folder / "check.m").write_text("\n".join(lines))
    run(executable, "--norc", "check.m", folder=folder)
    return json.loads((folder / "results.json").read_bytes())


@pytest.fixture(scope="module")
def matlab(octave):
    answers = {}
    for name, model in MODELS.items():
        *results, warnings = octave[name]
        if model.classes:
            columns = [results[0], *np.transpose(results[1])]
        else:
            predicted, *bounds = (np.array(r, float).reshape(len(warnings), -1).T for r in results)
            assert np.isnan(bounds).all() == (not model.margins)
            kinds = [predicted, *bounds] if model.margins else [predicted]
            columns = np.stack(kinds, axis=1).reshape(-1, len(warnings))
        answers[name] = dict(zip(model.predict(cases(model)), [*columns, warnings], strict=True))
    return answers


def test_matlab_takes_a_matrix_and_names_what_is_wrong(octave):
    rows = pd.DataFrame({"x": [50, None], "up": [1, 2], "kind": [4, 0.1], "down": [-1, -2]})
    expected = MODELS["network"].predict(rows.assign(blank=None))["y_predicted"]
    np.testing.assert_allclose([*octave["matrix"], octave["one_row"]], expected[[0, 1, 0]])
    assert "5 columns" in octave["narrow"]
    assert '"x" must be numbers' in octave["word"]


@pytest.mark.parametrize("name", ["my-model", "2nd", "größe", "end", "x" * 64, "tanh", "mean"])
def test_matlab_refuses_a_name_that_cannot_work(name):
    with pytest.raises(InputError, match=name):
        export(MODELS["network"], Path(f"{name}.m"))


# The web page

SCRIPT = "</script><img src=x onerror=alert(1)><!--"
LINE = np.linspace(0, 1, 200)
APART = pd.DataFrame({SCRIPT: LINE.round(), "__proto__": LINE.round() + LINE / 9})  # two clusters
PAGES = MODELS | {
    "apart": build(
        [Number.fit(cells, "auto") for _, cells in APART.items()], [target(SCRIPT)], [(2,)]
    ).model_copy(update={"extent": Extent.fit(zscore(APART.to_numpy()))})
}
VISIT = Path(__file__).with_name("visit.js").read_text()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    """What each page shows as its controls are changed, from one start of the browser."""
    executable, folder = program("chromium"), tmp_path_factory.mktemp("chromium")
    cells = [m._read(m.match(cases(m)))[:, 0].tolist() for m in PAGES.values()]
    pages = [html.escape(export(model, Path("a.html")).decode()) for model in PAGES.values()]
    frames = "".join(f'<iframe srcdoc="{page}"></iframe>' for page in pages)
    script = f"<script>const CELLS = {json.dumps(cells)};{VISIT}</script>"
    (path := folder / "all.html").write_text(f"<meta charset=utf-8>{script}{frames}", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom user-data-dir=profile"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    shown = run(executable, *(f"--{flag}" for flag in flags.split()), path.as_uri(), folder=folder)
    visits = json.loads(html.unescape(re.search("<body>(.*)</body>", shown)[1]), parse_int=float)
    return dict(zip(PAGES, visits, strict=True))


@pytest.fixture(scope="module")
def browser(chromium):
    return {name: visit["answers"] for name, visit in chromium.items()}


@pytest.mark.parametrize("name", PAGES)
def test_the_page_shows_the_prediction_for_its_controls(name, chromium):
    model, visit = PAGES[name], chromium[name]
    assert visit["labels"] == list(model.kinds) and not visit["images"]
    rows = pd.DataFrame([look["settings"] for look in visit["looks"]], columns=list(model.kinds))
    assert len(rows.drop_duplicates()) == 4
    for look, (_, expected) in zip(visit["looks"], model.predict(rows).iterrows(), strict=True):
        assert look["outputs"][-1] == expected["warning"].removeprefix("input ")
        if model.classes:
            assert look["outputs"][0] == expected.iloc[0]
            assert look["answers"] == [f"{chance:.1%}" for chance in expected.iloc[1:-1]]
            continue
        ends = [interval.split(" to ") for interval in look["intervals"]] or [[]]
        shown = [float(n) for a, b in zip(look["answers"], ends, strict=True) for n in (a, *b)]
        assert shown == pytest.approx(expected.iloc[:-1].tolist(), rel=0.005)


def test_the_pages_curve_is_the_models(chromium):
    model, look = MODELS["network"], chromium["network"]["looks"][0]
    x, y = np.array(look["lines"][1].split(","), float).reshape(-1, 2).T
    up, rows = model.inputs[1], dict(zip(model.kinds, look["settings"], strict=True))
    expected = model.predict(pd.DataFrame(rows | {"up": up.low + x / 100 * (up.high - up.low)}))
    assert np.corrcoef(y, expected["y_predicted"])[0, 1] == pytest.approx(-1, abs=1e-9)


def test_the_pages_contour_is_the_models(chromium):
    model, visit = MODELS["network"], chromium["network"]
    x, up, *_ = model.inputs
    rows = dict(zip(model.kinds, visit["looks"][0]["settings"], strict=True))
    rows |= {"x": [x.low, x.high, x.low], "up": [up.low, up.low, up.high]}
    expected, (low, high) = model.predict(pd.DataFrame(rows)), np.transpose(visit["corners"])
    assert len(set(low)) > 1 and expected["y_predicted"].between(low, high).all()


def test_the_page_opens_within_the_data_and_marks_the_way_out(chromium):
    model, (first, *_, far, _) = PAGES["apart"], chromium["apart"]["looks"]
    assert model.distance(APART.median().to_frame().T) > 1.5
    assert first["outputs"] == [""] and 0 < first["shaded"] < far["shaded"]
    assert "as far out" in far["outputs"][0]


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


@pytest.fixture(scope="module")
def spreadsheet(calc):
    answers = {}
    for name, model in MODELS.items():
        (headings, *rows), count, width = calc[name], len(cases(model)), len(model.inputs)
        assert headings[:width] == list(model.kinds)
        assert not any(any(row) for row in rows[count:])
        columns = list(zip(*rows[:count], strict=True))
        answers[name] = dict(zip(headings[width:], columns[width:], strict=True))
    return answers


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


def test_workbook_formulas_refer_to_the_sheets_of_constants():
    book = typed_in("network", [])
    assert book.sheetnames == ["Predict", "Steps", "Numbers", "Categories", "Targets", "Weights"]
    row = "".join(cell.value for cell in book["Steps"][FIRST_ROW])
    assert all(f"{title}!" in row for title in book.sheetnames[2:])


def test_workbook_formulas_stay_short_in_a_wide_model():
    inputs = [category("kind", [f"level {n}" for n in range(999)]), number("x" * 300)]
    steps = formulas.Formulas(build(inputs, [target("y")], [(2,)] * 5)).steps
    assert max(len(formula) for _, formula in steps) < 300


def test_workbook_refuses_more_columns_than_excel_has():
    model = build([number("x")], [target("y")], [(16_400,)])
    with pytest.raises(InputError, match="16,384 columns"):
        export(model, Path("model.xlsx"))
