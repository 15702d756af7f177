"""A reader who follows the printed equation and tables must get the model's own answers."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from generated import build, cases, category, generate, number, target
from markdown_it import MarkdownIt

from mlpfit.cli.tables import export as export_command
from mlpfit.errors import InputError
from mlpfit.models.exports import export

NAMES = [r"\input{x} $a$ & 50% #1 ^_~", "<b>*c*</b> | `d` [e](f) &amp;", "σ -- Δλ\nµm °C"]
AS_PYTHON = {
    r"\\times 10\^\{(-?\d+)\}": r"*1e\1",
    r"e\^\{(o_\{\d+\})\} / \\sum_j e\^\{o_j\}": r"exp(\1) / exp(o).sum()",
    r"\^\{\((\d)\)\}": r"\1",
    r"_\{(\d+)\}": r"[\1 - 1]",
    r"(W\d) ": r"\1 @ ",
    r"\\lvert (.*?) \\rvert": r"abs(\1)",
    r"\\text\{,? (if|else) \}": r"\1",
    r"\\mathrm\{asinh\}": "arcsinh",
    r"\\cdot": "*",
    r"\}\{": ")/(",
    r"\\(left|right|dfrac)|\\|\$": "",
    r"\{": "(",
    r"\}": ")",
}


def python_of(latex):
    for pattern, replacement in AS_PYTHON.items():
        latex = re.sub(pattern, replacement, latex)
    return latex.strip()


def tables_of(document, suffix):
    """The cells of each table, row by row."""
    pattern, bar = (r"^\| (?!---)(.*) \|$", " | ") if suffix == ".md" else (r"^(.*) \\\\", " & ")
    blocks = (re.findall(pattern, block, re.M) for block in document.split("\n\n"))
    return [[row.split(bar) for row in rows] for rows in blocks if rows]


def worked_out(document, suffix, x=None):
    """The outputs for these inputs, or else for the example, and those printed for the example."""
    inputs, outputs, *chunks = tables_of(document, suffix)
    x = x or list({row[0]: eval(python_of(row[3])) for row in inputs[1:]}.values())
    known = {name: getattr(np, name) for name in ("exp", "tanh", "sqrt", "arcsinh")}
    known |= {"x": x, "z": np.zeros(len(inputs) - 1), "y": np.zeros(len(outputs) - 1)}
    columns, depth = [], 1
    for headings, *rows in chunks:
        columns += zip(*([eval(python_of(cell)) for cell in row[1:]] for row in rows), strict=True)
        if headings[-1] == "Bias":
            known |= {f"W{depth}": np.transpose(columns[:-1]), f"b{depth}": columns[-1]}
            columns, depth = [], depth + 1
    layers = re.findall(r"^\$\$.*", document, re.M)
    for line in [*(row[-1] for row in inputs[1:]), *layers, *(row[-1] for row in outputs[1:])]:
        exec(python_of(line), known)
    return known["y"], [eval(python_of(row[2])) for row in outputs[1:]]


def one_of(model):
    last = model.networks[-1].model_copy(update={"member": 0})
    return model.model_copy(update={"networks": [last], "shares": [1.0]})


@pytest.mark.parametrize("suffix", [".md", ".tex"])
@pytest.mark.parametrize("seed", range(5))
def test_the_printed_equation_gives_the_models_answers(seed, suffix):
    model = one_of(generate(seed))
    document, rows = export(model, Path(f"a{suffix}")).decode(), model.match(cases(model)).dropna()
    np.testing.assert_allclose(*worked_out(document, suffix), rtol=1e-4)
    for (_, row), expected in zip(rows.iterrows(), model.values(rows), strict=True):
        x = [
            value
            for column, cell in zip(model.inputs, row, strict=True)
            for value in (np.equal(column.levels, cell) if model.kinds[column.name] else [cell])
        ]
        np.testing.assert_allclose(worked_out(document, suffix, x)[0], expected, rtol=2e-4)


def test_large_values_of_a_narrow_range_keep_their_digits():
    facts = {"low": 1e9, "high": 1e9 + 9, "fill": 1e9 + 2, "centre": 1e9 + 4.567, "scale": 2.0}
    model = build([number("x").model_copy(update=facts)], [target("y")], [(8, 7)])
    np.testing.assert_allclose(*worked_out(export(model, Path("a.md")).decode(), ".md"), rtol=1e-4)


@pytest.fixture
def named():
    return build([*map(number, NAMES), category("k", NAMES[:1])], [target(NAMES[1])], [(2,)])


def test_names_stay_text_in_markdown(named):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(export(named, Path("a.md")).decode())
    )
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    texts = {"".join(part.content for part in cell) for cell in cells}
    assert {name.replace("\n", " ") for name in NAMES} | {f"k is {NAMES[0]}"} <= texts


def test_names_stay_text_in_latex(named, tmp_path):
    named.export(path := tmp_path / "a.tex")
    [_, *rows], *_ = tables_of(path.read_text("utf-8"), ".tex")
    assert {len(row) for row in rows} == {5}
    assert rows[0][1].startswith(r"\textbackslash{}input\{x\} \$a\$ \& 50\% \#1")
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", path.name], cwd=tmp_path, check=True)


def test_a_run_folder_gives_its_single_network_and_a_paper_is_not_overwritten(tmp_path):
    generate(0).save(tmp_path / "model.json")
    one_of(generate(0)).save(tmp_path / "single.json")
    given = {"model": tmp_path, "out": (out := tmp_path / "paper.tex")}
    for _ in range(2):
        export_command(given)
    assert out.read_bytes() == export(one_of(generate(0)), out)
    with pytest.raises(InputError, match=r"committee.*single\.json"):
        export_command(given | {"model": tmp_path / "model.json"})
    out.write_text("Our network was fitted by mlpfit.")
    with pytest.raises(InputError, match="would overwrite"):
        export_command(given)
