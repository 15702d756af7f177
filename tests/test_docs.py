"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from helpers import fit_of, flags

from mlpfit.cli import run
from mlpfit.cli.parser import STUDIES
from mlpfit.models.training.trainers import momentum
from mlpfit.models.training.trainers.catalogue import TRAINERS, Trainer
from mlpfit.orchestration import session
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.searchers import tabu
from mlpfit.searchers.catalogue import STRATEGIES, Method

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_in(page):
    text = page.read_text().replace("\\\n", "")
    lines = re.findall(r"^ *mlpfit (.*)$", text, re.MULTILINE)
    commands = ("inspect", "check", "predict", "recommend", "export", "report", *STUDIES)
    return [shlex.split(line, comments=True) for line in lines if line.split()[0] in commands]


def python_blocks(name):
    return re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{name}.md").read_text(), re.DOTALL)


@pytest.fixture
def reader(lab, tmp_path, monkeypatch):
    """A folder with the files that the pages take for granted."""
    monkeypatch.chdir(tmp_path)
    # Other tests are about Ray and MLflow, which take seconds to start.
    monkeypatch.setattr(
        session, "executor_for", lambda problem, *_: nullcontext(LocalExecutor(problem))
    )
    monkeypatch.setattr(session, "tracked", lambda *_: nullcontext(tuple))
    rows = lab.rename(columns={"water": "cement"})
    for name in ("lab.xlsx", "measurements.xlsx"):
        rows.to_excel(name, index=False)
    for name in ("concrete.csv", "new.csv", "more_rows.csv"):
        rows.to_csv(name, index=False)
    mixes = rows.assign(slag=np.arange(len(rows)) % 7, ash=np.arange(len(rows)) % 11)
    mixes[["slag", "ash", *rows]].to_excel("mixes.xlsx", index=False)
    mixes.assign(strength=rows["strength"] + 0.1).to_csv("measured.csv", index=False)
    Path("MODEL").write_text(fit_of(rows, budget=1).model.model_dump_json())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands_in(page)], ids=lambda p: p.name
)
def test_commands_run(page, reader, monkeypatch):
    if page.name != "README.md":  # the report and the slow baselines take seconds for each study
        monkeypatch.setattr("mlpfit.cli.studies.ensure_report", lambda *_: None)
        monkeypatch.setattr("mlpfit.orchestration.studies.fit.slow_rivals", lambda _: dict)
    for command, *arguments in commands_in(page):
        if command in STUDIES and not {"--replay", "--resume"} & set(arguments):
            grid = [] if "--l1" in arguments else flags(l1="1:4", l2="0:2")
            arguments += [*grid, "--steps", "2"]  # only to save time
        if command in STUDIES and page.name != "README.md":
            arguments += ["--jobs", "1"]  # likewise, as it starts no helper
        assert run([command, *arguments]) == 0, arguments


def test_the_exports_examples_run(reader, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for suffix in ("py", "onnx"):
        assert run(["export", "MODEL", "--out", f"strength.{suffix}"]) == 0
    exec("\n".join(python_blocks("exports")), names := {})
    assert names["predicted"][0] == pytest.approx(names["answers"]["strength_predicted"][0])


def test_the_recommending_example_runs(reader):
    exec(python_blocks("recommending")[0], names := {})
    assert names["settings"]["strength_predicted"][0] == pytest.approx(50, abs=0.1)


def test_the_example_searcher_and_trainer_need_only_their_entries(lab, monkeypatch):
    for module, page, known in (
        ("mlpfit.searchers.around", "searchers", tabu),
        ("mlpfit.models.training.trainers.descent", "architecture", momentum),
    ):
        monkeypatch.setitem(sys.modules, module, ModuleType(module))
        vars(sys.modules[module]).update(vars(known))  # the imports that the pages leave out
        exec(python_blocks(page)[-1], vars(sys.modules[module]))
    monkeypatch.setitem(STRATEGIES, "around", Method("around:around_the_best", "a search"))
    monkeypatch.setitem(TRAINERS, "descent", Trainer("descent", "gradient descent", 200))
    fit = fit_of(lab, searcher="around", trainer="descent", budget=10)
    assert len(fit.trials) == 10
    assert fit.test_scores["committee"]["r2"][0] > 0.9


@pytest.mark.parametrize(
    ("name", "printed"),
    [("python", "_predicted"), ("methods", "3"), ("searchers", "width"), ("comparing", "Tabu")],
)
def test_python_examples_run(name, printed, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    script = "\n".join(block for block in python_blocks(name) if not block.startswith("def "))
    if "tune.Tuner" in script:
        request.getfixturevalue("ray_session")
        monkeypatch.setattr("ray.tune.RunConfig.storage_path", str(tmp_path))
        monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path))
    exec(script, {})
    assert printed in capsys.readouterr().out.splitlines()[-1 if name != "python" else 1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_classic_curve_behaves_as_the_book_says():
    curves = runpy.run_path(str(ROOT / "benchmarks/curve.py"))["curves"]
    steady, unstable = (curves("momentum", 4, rate, starts=3) for rate in (0.02, 0.05))
    assert all(curve[-1] < 0.04 and (np.diff(curve[-200:]) <= 1e-6).all() for curve in steady)
    assert all(np.diff(curve[-200:]).max() > 0.001 for curve in unstable)
    three, four = ([curve[-1] for curve in curves("scg", nodes, starts=3)] for nodes in (3, 4))
    assert np.median(four) < 0.01 < min(three)
