import base64
import csv
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import Done, saved, study_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix

from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.table import Table
from mlpfit.orchestration.options import Comparing
from mlpfit.orchestration.records.result import Result
from mlpfit.orchestration.studies.compare import replay
from mlpfit.orchestration.studies.convergence import Surface
from mlpfit.report import write_report
from mlpfit.report.drawing import short
from mlpfit.report.summary import verdict_of
from mlpfit.space import FAILED, Outcome, Topologies

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {"l1": "1:3", "l2": "0:1", "folds": 3, "steps": 15, "test_size": 0.1}


class Page(HTMLParser):
    """A written report, as a browser and a spreadsheet would take it."""

    def __init__(self, done, folder):
        super().__init__()
        result = Result.model_validate_json(done.result.model_dump_json())  # as a folder has it
        self.folder, self.files = folder, write_report(result, folder)
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text("utf-8"))
        self.figures = [path.stem for path in self.files if path.suffix == ".png"]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def numbers(self, name):
        return pd.read_csv(self.folder / "figures" / f"{name}.csv")


def table_of(rows=400):
    """y = 3 strong + weak + 2 (kind is b), and a little noise."""
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=["idle", "weak", "strong"])
    inputs["kind"] = rng.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])
    y = 3 * inputs.strong + inputs.weak + 2 * (inputs.kind == "b") + rng.normal(0, 0.05, rows)
    return Table("plane", as_columns(inputs), y.to_frame("y"))


def run(table, command="fit", **options):
    return Done(replace(study_of(table, command, **SMALL | options), quick_baselines=True))


@pytest.fixture(scope="module")
def fit():
    return run(table_of(), searcher="hill", budget=5, test_size=0.4, trainer="lm")


@pytest.fixture(scope="module")
def page(fit, tmp_path_factory):
    return Page(fit, tmp_path_factory.mktemp("fit"))


def test_the_page_is_self_contained_and_embeds_the_saved_figures(page):
    names = ["surface", "convergence", "predicted", "residuals", "importance", "responses"]
    names.append("interaction")
    assert page.figures == names
    assert set(page.files) == {path for path in page.folder.rglob("*") if path.is_file()}
    sources = [attrs["src"] for _, attrs in page.tags if "src" in attrs]
    for name, source in zip(names, sources, strict=True):
        image = (page.folder / "figures" / f"{name}.png").read_bytes()
        assert image.startswith(b"\x89PNG")
        assert ElementTree.parse(page.folder / "figures" / f"{name}.svg").findall(".//{*}text")
        assert source == "data:image/png;base64," + base64.b64encode(image).decode()
    assert not [tag for tag, attrs in page.tags if tag in ("script", "link") or "href" in attrs]
    assert not [word for word in ("://", "url(", "@import") if word in page.text]


def test_writing_again_gives_the_same_bytes_whatever_the_users_style(fit, page):
    before = [path.read_bytes() for path in page.files]
    with matplotlib.rc_context({"text.usetex": True, "savefig.format": "pdf"}):
        assert [path.read_bytes() for path in write_report(fit.result, page.folder)] == before
        assert matplotlib.rcParams["text.usetex"]


def test_importing_the_package_does_not_load_matplotlib():
    code = "import sys, mlpfit.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_surface_and_convergence_hold_the_search(fit, page):
    surface, losses = page.numbers("surface"), [trial.outcome.loss for trial in fit.trials]
    assert surface.loss.tolist() == pytest.approx(losses)
    assert surface[surface.best][["l1", "l2"]].to_dict("records") == [fit.best.candidate]
    assert surface.as_good.tolist() == [t.candidate in fit.record.evidence.ties for t in fit.trials]
    assert (
        surface[surface.path_steps == 1][["l1", "l2"]].to_dict("records")
        == fit.record.evidence.search.path[:1]
    )
    best_so_far = page.numbers("convergence").best_so_far.dropna()
    assert best_so_far.tolist() == pytest.approx(np.minimum.accumulate(losses))


def test_predictions_and_their_coverage_are_the_models(fit, page):
    numbers, table = page.numbers("predicted"), fit.study.table
    assert sorted(numbers.row - 1) == sorted(fit.study.split.held)
    expected = fit.model.predict(table.inputs.iloc[numbers.row - 1])
    for kind in ("predicted", "lower", "upper"):
        assert numbers[kind].tolist() == pytest.approx(expected[f"y_{kind}"].tolist())
    actual = table.targets.y[numbers.row - 1]
    residuals = actual - expected.y_predicted
    assert page.numbers("residuals").residual.tolist() == pytest.approx(residuals.tolist())
    assert f"holds {actual.between(expected.y_lower, expected.y_upper).mean():.1%}" in page.text


def assert_known_importance(page):
    """Shuffling a term of variance v gives an RMSE of √(2v)."""
    rises = page.numbers("importance").set_index("input").rise
    assert list(rises.index) == ["strong", "kind", "weak", "idle"]
    expected = np.sqrt(2 * np.array([9 / 3, 4 * 0.3 * 0.7, 1 / 3, 0]) + 0.05**2) - 0.05
    assert rises.tolist() == pytest.approx(expected, rel=0.12, abs=0.02)


def test_importance_matches_the_known_function(page):
    assert_known_importance(page)


def test_responses_are_in_real_units(fit, page):
    curves = dict(list(page.numbers("responses").groupby("input")))
    x = curves["strong"].value.astype(float)
    training = fit.study.problem.inputs
    assert [x.min(), x.max()] == pytest.approx([training.strong.min(), training.strong.max()])
    assert np.polyfit(x, curves["strong"].effect, 1)[0] == pytest.approx(3, abs=0.1)
    assert curves["kind"].value.tolist() == ["a", "b", "c"]
    assert curves["kind"].effect.tolist() == pytest.approx([-0.6, 1.4, -0.6], abs=0.15)
    assert "which interact most" in page.text and len(page.numbers("interaction"))


def test_without_test_rows_the_figures_are_out_of_fold(tmp_path):
    fit = run(table_of(), l1="3", l2="0", test_size=0, steps=30, scaling="standard")
    page = Page(fit, tmp_path)
    assert page.figures == ["predicted", "residuals", "importance", "responses", "interaction"]
    assert "400 out-of-fold rows" in page.text and "3:0 was given" in page.text
    assert "lower" not in page.numbers("predicted")
    rmse = np.sqrt(np.mean(page.numbers("residuals").residual ** 2))
    assert rmse == pytest.approx(fit.best.outcome.loss)
    assert_known_importance(page)


def test_with_nothing_held_out_no_accuracy_is_drawn(tmp_path):
    page = Page(run(table_of(60), budget=2, test_size=0, validation="none"), tmp_path)
    assert page.figures == ["surface", "convergence", "responses", "interaction"]
    assert "validation RMSE" not in page.text and "conformal" not in page.text


def test_a_model_trained_further_has_no_search(fit, tmp_path):
    further = run(table_of(), start=saved(fit.model, tmp_path), l1="7")
    page = Page(further, tmp_path)
    assert "surface" not in page.figures and "saved model's topologies" in page.text


def test_failed_trials_and_further_axes(tmp_path):
    options = {"searcher": "grid", "l2": "0", "trainer": "momentum", "steps": 200}
    page = Page(run(table_of(60), l1="1:2", rate="0.001,50", **options), tmp_path)
    assert np.isinf(page.numbers("surface").loss).tolist() == [False, True] * 2
    assert "best loss over rate" in page.text and "training diverged" in page.text


def test_classes(tmp_path):
    table = table_of()
    labels = pd.cut(table.targets.y, [-9, -1, 2, 9], labels=["_low", "mid", "<i>"]).astype(str)
    fit = run(replace(table, targets=as_columns(labels.to_frame())), budget=1, steps=40)
    page = Page(fit, tmp_path)
    assert page.figures[:4] == ["confusion", "calibration", "importance", "responses"]
    guesses = fit.model.predict(fit.test_inputs).y_predicted
    expected = confusion_matrix(labels[guesses.index], guesses, labels=fit.model.classes)
    assert page.numbers("confusion").rows.tolist() == expected.ravel().tolist()
    assert page.numbers("importance").input[0] == "strong"
    changes = page.numbers("responses").groupby(["input", "value"]).effect.sum()
    assert np.allclose(changes, 0)


def test_users_names_stay_text_with_several_targets(tmp_path):
    table, names = (
        table_of(80),
        ["=1+1", "<script>a</script>", '$\\nope{$ "x"\n温度', "@" + "w" * 300],
    )
    inputs = table.inputs.assign(kind=table.inputs.kind.cat.rename_categories(["+a", "-b", "$^$"]))
    targets = pd.DataFrame({"<b>y</b>": table.targets.y, "=$_$": 1e6 * table.inputs.idle})
    hostile = Table("<u>{{ 7 * 7 }}", inputs.set_axis(names, axis=1), targets)
    page = Page(run(hostile, budget=1, l1="3"), tmp_path)
    assert all(name in page.text for name in [hostile.name, *names, *targets])
    assert not {"script", "u"} & {tag for tag, _ in page.tags}
    rises = page.numbers("importance").set_index("input").groupby("target").rise
    assert rises.idxmax().to_dict() == {"<b>y</b>": names[2], "'=$_$": "'=1+1"}
    assert names[1] in ElementTree.parse(tmp_path / "figures/importance.svg").getroot().itertext()
    for path in tmp_path.glob("figures/*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        risky = [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
        assert pd.to_numeric(pd.Series(risky), errors="coerce").notna().all()


@given(st.text(), st.integers(3, 40))
def test_a_label_is_one_short_line(name, limit):
    label = short(name, limit)
    assert len(label) <= limit and label.isprintable()


def test_long_tables_are_sampled():
    fit = run(table_of(5000), l1="1", l2="0", steps=2, test_size=0.5)
    evidence = fit.record.evidence
    assert len(set(evidence.held_out.rows)) == evidence.importance.rows == 2000
    assert evidence.held_out.described() == "a random 2,000 of the 2,500 test rows"


@pytest.mark.parametrize(
    ("roles", "options", "present", "absent"),
    [
        ({}, {}, ["3-fold", "L-BFGS", "15 steps", "MacKay", "at random"], ["group", "logar"]),
        (
            {"groups": np.arange(60) // 3},
            {"validation": "holdout", "trainer": "scg", "scaling": "unit", "restarts": 2},
            ["20 groups", "hold-out of 20%", "conjugate", "decay off", "0 to 1", "2 random starts"],
            ["-fold", "MacKay"],
        ),
        (
            {"times": np.arange(60)},
            {"decay": "20", "lower": (-9.0,), "single": True, "subsample": 0.5, "seed": 7},
            ["latest", "decay fixed", "above -9", "agrees most", "used 27 of", "seed 7"],
            ["identical", "mean answer"],
        ),
    ],
)
def test_methods_follow_the_settings(roles, options, present, absent):
    result = run(replace(table_of(60), **roles), budget=1, **options).result
    text = " ".join(result.methods["Methods"])
    assert [words for words in present + absent if words in text] == present


def test_a_replay_with_failures_on_two_surfaces(tmp_path):
    space = Topologies(range(1, 5), range(3))
    outcomes = {cell: Outcome(12.0 - at) if at else FAILED for at, cell in enumerate(space)}
    surfaces = [Surface(name, space, outcomes) for name in ("<one>", "two")]
    goal = Comparing(("grid", "hill"), seeds=3, tolerance=0, replay=True)
    page = Page(replay(surfaces, goal, 0), tmp_path)
    assert page.figures == ["searchers", "paths"] and "on <one>" in page.text
    grid = page.numbers("searchers").query("searcher == 'grid'")
    assert grid.excess_median.tolist() == [np.inf, *range(1000, -1, -100)]
    assert grid.converged.tolist() == [0] * 11 + [100]
    trained = page.numbers("paths").query("searcher == 'grid'").trained_as
    assert trained.tolist() == list(range(1, 13))


def test_a_comparison_ends_with_its_model(tmp_path):
    result = run(table_of(60), "compare", searcher=("tabu", "random"), seeds=3, budget=3, steps=3)
    page = Page(result, tmp_path)
    assert page.figures[:4] == ["searchers", "paths", "surface", "predicted"]
    last = page.numbers("searchers").groupby("searcher").converged.last() / 100
    rates = {name: s.success_rate for name, s in result.result.comparison.searchers.items()}
    assert last.to_dict() == pytest.approx(rates)


def test_a_calibration_shows_its_main_effects(tmp_path):
    result = run(table_of(60), "calibrate", budget=2, repeats=2, seeds=3, steps=3)
    page = Page(result, tmp_path)
    result = result.result.calibration
    runs = pd.DataFrame(row.levels for row in result.runs)
    ratios = pd.Series([-10 * np.log10(np.mean(np.square(row.losses))) for row in result.runs])
    effects = page.numbers("main_effects")
    assert len(effects) == 9
    for setting, level, mean in effects.itertuples(index=False):
        assert mean == pytest.approx(ratios[runs[setting] == level].mean())
    assert verdict_of(result) in page.text
