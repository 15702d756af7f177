"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from mlpfit.cli import run
from mlpfit.cli.parser import build_parser
from mlpfit.orchestration import session
from mlpfit.orchestration.plan import run_here

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_commands_run_or_if_they_need_the_reader_s_files_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Ray gives the same results, as other tests show, but takes ten seconds to start.
    monkeypatch.setattr(session, "run_on_ray", lambda plan, problem, *_: run_here(plan, problem))
    text = page.read_text().replace("\\\n", "")
    for line in re.findall(r"^ *(?:\.venv/bin/)?mlpfit ((?:[a-z]+ .*)?)$", text, re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        if arguments[0] not in ("inspect", "fit", "compare", "calibrate", "predict", "export"):
            continue
        source = build_parser().parse_args(arguments).__dict__.get("data", "")
        if source.startswith("example:") or Path(source).is_file():
            assert run(arguments) == 0, line


@pytest.mark.parametrize(
    ("name", "printed"), [("python", "_predicted"), ("methods", "3"), ("searchers", "width")]
)
def test_python_examples_run(name, printed, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{name}.md").read_text(), re.DOTALL)
    script = "\n".join(block for block in blocks if not block.startswith("def "))
    if "tune.Tuner" in script:
        request.getfixturevalue("ray_session")
        monkeypatch.setattr("ray.tune.RunConfig.storage_path", str(tmp_path))
        monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path))
    exec(script, {})
    assert printed in capsys.readouterr().out.splitlines()[-1 if name != "python" else 1]


@every_page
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
