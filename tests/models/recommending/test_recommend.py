"""Recommendations, mostly from linear models whose optima SciPy or arithmetic gives."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import milp

from mlpfit import load_model, recommend
from mlpfit.cli import run
from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.splits import record_of
from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Model, Network
from mlpfit.models.fitted.totals import totals_of
from mlpfit.models.recommending.evolution import front_of
from mlpfit.models.recommending.parser import Parser
from mlpfit.models.recommending.space import Space

RNG = np.random.default_rng(0)
BOX = pd.DataFrame(np.r_[RNG.random((298, 3)), [[0] * 3, [1] * 3]], columns=list("abc"))
MIXTURES = pd.DataFrame(np.r_[RNG.dirichlet([1] * 3, 297), np.eye(3)], columns=list("abc"))
PLANT = BOX.set_axis(["Water (kg/m³)", "T", "t"], axis=1).assign(
    **{"w/c-ratio": RNG.random(300), "2": RNG.random(300), "runs": RNG.integers(1, 9, 300)},
    supplier=RNG.choice(["Acme", "Bolt, Inc.", "x = y"], 300),
)


def linear(rows, doubt=0, classes=(), **slopes):
    """Two networks, whose slopes are those given plus and minus `doubt`."""
    rows, matrix = as_columns(rows), np.array(list(slopes.values()), float)
    inputs = [
        Category.fit(cells) if cells.dtype == "category" else Number.fit(cells, "none")
        for _, cells in rows.items()
    ]
    targets = [Target.fit(pd.Series([0.0, 1], name=n), False, False, None, None) for n in slopes]
    networks = [
        Network(sizes=matrix.T.shape, weights=[*own.ravel(), *np.zeros(len(matrix))])
        for own in (matrix + doubt, matrix - doubt)
    ]
    model = Model(
        inputs=inputs,
        targets=[Category(name="verdict", levels=classes, fill="")] if classes else targets,
        networks=networks,
        margins={} if classes else {90: [0.25] * len(slopes)},
        rows_seen=record_of(rows),
    )
    return model.calibrated(rows, rows[[rows.columns[0]]], None)


SLOPE = linear(BOX, y=[3, 2, -1], z=[1, 1, 1])
BLEND = linear(MIXTURES, y=[3, 2, 1])
WORKS = linear(PLANT, y=[1, 1, 1, 1, 1, 1, 0, 2, 1])


@pytest.mark.parametrize(
    ("text", "factors", "constant", "relation"),
    [
        ("Water (kg/m³) <= 5", {0: 1}, -5, "<="),
        ("water  ≥ 1e-1", {0: -1}, 0.1, "<="),
        ("`Water (kg/m³)` + 2*T == .5*(t - 4)", {0: 1, 1: 2, 2: -0.5}, 2, "="),
        ("w/c-ratio-t/4 < 2", {3: 1, 2: -0.25}, -2, "<"),
        ("2*'2' > -2", {4: -2}, -2, "<"),
        ("T / (t + runs) <= 0.5", {1: 1, 2: -0.5, 5: -0.5}, 0, "<="),
        ("supplier = bolt, inc.", {6: 1}, -1, "="),
        ("Supplier != 'x = y'", {6: 1}, -2, "!="),
        ("y_lower >= y - 1", {8: -1, 7: 1}, -1, "<="),
    ],
)
def test_limits_are_read_as_people_write_them(text, factors, constant, relation):
    [limit] = Parser(Space(WORKS, None)).limits(text)
    assert {at: factor for at, factor in enumerate(limit.form[:-1]) if factor} == factors
    assert (limit.form[-1], limit.relation) == (constant, relation)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"max": ()}, "Give a goal"),
        ({"max": "strength"}, "'strength' is none of 'Water"),
        ({"max": "3"}, "names no column"),
        ({"aim": {"y": "high"}}, "a target and a number"),
        ({"aim": {"T": "1e999"}}, "a target and a number"),
        ({"min": "Y"}, "only one goal"),
        ({"count": 0}, "between 1 and 100"),
        ({"keep": "__import__('os').getcwd() > 1"}, "'__import__' is none of"),
        ({"keep": "T"}, "Cannot read 'T'"),
        ({"keep": "T <= 0,5"}, "Cannot read"),
        ({"keep": "runs <= 3 runs"}, "Cannot read"),
        ({"keep": "2T < 1"}, "Cannot read"),
        ({"keep": "T ** 2 < 1"}, "Cannot read"),
        ({"keep": "T <= 1e999"}, "Cannot read"),
        ({"keep": "T * t < 1"}, "multiplies two columns"),
        ({"keep": "T / (t - 1) < 1"}, "may divide by 0 or less"),
        ({"keep": "1 < 2 < T"}, "names no column"),
        ({"keep": "supplier > 1"}, "is a category"),
        ({"keep": "supplier = Zed"}, "no level 'Zed'"),
        ({"keep": "-" * 1500 + "T < 1"}, "too long"),
        ({"among": PLANT[:0]}, "no candidates"),
        ({"among": PLANT, "keep": ["t < 1", "T > 2"]}, "^No candidate meets 'T > 2'.$"),
    ],
)
def test_bad_goals_and_limits_are_named(asked, message):
    with pytest.raises(InputError, match=message):
        recommend(WORKS, **{"max": "y"} | asked)


def test_a_word_of_a_long_name_will_do_if_no_other_name_has_it():
    names = ["Coarse Aggregate (kg)", "fine_aggregate_kg", "Age (day)"]
    strength = "Concrete compressive strength(MPa, megapascals)"
    parser = Parser(Space(linear(BOX.set_axis(names, axis=1), **{strength: [1, 1, 1]}), None))
    for text in ("strength", "Compressive Strength", "strength_predicted"):
        assert parser.goal(text, "max").text == f"{strength}_predicted"
    [limit] = parser.limits("fine + 2*coarse aggregate <= strength_lower")
    assert limit.form.tolist() == [2, 1, 0, 0, -1, 0, 0]
    with pytest.raises(
        InputError, match=r"could be 'Coarse Aggregate \(kg\)', 'fine_aggregate_kg'"
    ):
        parser.goal("aggregate", "min")
    for text in ("day", "length", "gate"):
        with pytest.raises(InputError, match="is none of"):
            parser.goal(text, "min")


def test_a_word_may_name_a_category():
    model = linear(BOX.assign(**{"curing method": ["air", "steam"] * 150}), y=[1, 1, 1, 0, 1])
    [limit] = Parser(Space(model, None)).limits("curing != steam")
    assert (limit.form[3], limit.form[-1], limit.relation) == (1, -1, "!=")


@settings(max_examples=4)
@given(st.integers(0, 999))
def test_the_optimum_is_that_of_integer_programming(seed):
    rng = np.random.default_rng(seed)
    rows = BOX.assign(n=np.arange(300) % 7, m=np.arange(300) % 4)
    slopes, matrix = rng.normal(size=5), rng.uniform(0.1, 1, (3, 5)).round(2)
    ends = (matrix @ [0.5, 0.5, 0.5, 3, 1]).round(3)
    sums = [" + ".join(f"{f}*{name}" for f, name in zip(row, rows, strict=True)) for row in matrix]
    keep = [f"{sums[0]} = {ends[0]}", f"{sums[1]} <= {ends[1]}", f"{sums[2]} >= {ends[2]}"]
    limits = (matrix, [ends[0], -np.inf, ends[2]], [ends[0], ends[1], np.inf])
    exact = milp(slopes, integrality=[0, 0, 0, 1, 1], bounds=(0, rows.max()), constraints=limits)

    found = recommend(linear(rows, y=slopes), min="y", keep=keep).settings
    assert found["y_predicted"][0] == pytest.approx(exact.fun, abs=1e-3)
    assert found["y_predicted"].is_monotonic_increasing and found["n"].dtype == int
    totals = found[list(rows)].to_numpy() @ matrix.T
    assert (totals > np.subtract(limits[1], 1e-8)).all() and (
        totals < np.add(limits[2], 1e-8)
    ).all()


def test_a_fitted_model_gives_the_known_optimum_with_its_interval():
    def response(x):
        return 1 - (x["a"] - 0.7) ** 2 - (x["b"] - 0.7) ** 2

    rows = BOX[["a", "b"]].assign(y=response(BOX) + RNG.normal(0, 0.02, 300))
    model = fit_of(rows, l1="4", l2="0", budget=1).model
    found = recommend(model, max="y", keep="a + b <= 1", count=4).settings
    best = found.iloc[0]
    assert 0.92 - 0.02 < response(best) <= 0.92
    assert best["y_lower"] < response(best) < best["y_upper"]
    pd.testing.assert_frame_equal(found.iloc[:, 2:], model.predict(found))
    points = found[["a", "b"]].to_numpy()
    assert np.sort(abs(points[:, None] - points).max(axis=2), axis=1)[:, 1].min() > 0.1


def test_categories_whole_numbers_and_strict_limits():
    keep = ["supplier != Bolt, Inc.", "runs < 6", "0.2 <= T <= 0.3", "t = 0.123"]
    best = recommend(WORKS, max="y", keep=keep).settings.iloc[0]
    assert best[["supplier", "runs", "T", "t"]].tolist() == ["x = y", 5, 0.3, 0.123]


def test_huge_numbers_stay_as_they_are():
    model = linear(BOX.assign(a=BOX["a"] * 1e20), y=[1e-20, 1, 1])
    assert recommend(model, max="y", count=1).settings["a"][0] == 1e20


def test_a_limit_may_go_a_little_past_the_range():
    best = recommend(SLOPE, max="y", keep="c = 1.02").settings.iloc[0]
    assert (best["c"], best["warning"]) == (1.02, "input c is outside the training range")


def test_the_cheapest_setting_that_surely_meets_a_target():
    best = recommend(SLOPE, min="4*a + b", keep="y_lower >= 2.35").settings.iloc[0]
    assert best[["a", "b", "c", "4*a + b"]].tolist() == pytest.approx([0.2, 1, 0, 1.8], abs=0.01)


def test_an_aim_is_reached_or_said_to_be_out_of_reach():
    reached = recommend(SLOPE, aim={"y": 2, "z": 1.5})
    assert (
        abs(reached.settings[["y_predicted", "z_predicted"]][:1] - [2, 1.5]).max(axis=None) < 0.01
    )
    assert reached.front.empty and not reached.notes
    assert "No setting reaches y_predicted = 9" in recommend(SLOPE, aim={"y": 9}).notes[0]
    assert "y_predicted = -9" in recommend(SLOPE, aim={"y": "−9"}).notes[0]


def test_a_mixture_adds_up_unasked():
    found, notes, _ = recommend(BLEND, max="y", keep="a <= 0.5")
    assert found[list("abc")].sum(axis=1).tolist() == pytest.approx([1] * 5, abs=1e-9)
    assert found["y_predicted"][0] == pytest.approx(2.5, abs=1e-3)
    assert notes == ["Every setting keeps the data's a + b + c = 1."]


def test_whole_percentages_add_up():
    rows = pd.DataFrame(RNG.multinomial(100, RNG.dirichlet([2] * 4, 200)), columns=list("abcd"))
    found = recommend(linear(rows, y=[1, 2, 3, 4]), max="y", count=8).settings[list("abcd")]
    assert (found.dtypes == "int").all() and found.sum(axis=1).tolist() == [100] * 8


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ((MIXTURES * 100).round().assign(heat=BOX["a"]), [({"a": 1, "b": 1, "c": 1}, 100)]),
        (MIXTURES[:10].mask(np.eye(10, 3) > 0), [({"a": 1, "b": 1, "c": 1}, 1)]),
        (BOX.assign(d=BOX["a"] + 2 * BOX["b"], e=7), [({"a": -1, "b": -2, "d": 1}, 0)]),
        (BOX.assign(d=BOX["a"] + BOX["b"] / 100), []),
        (PLANT, []),
    ],
)
def test_totals_are_noticed(rows, expected):
    assert [(total.factors, total.value) for total in totals_of(as_columns(rows))] == expected


def test_it_stays_near_correlated_data():
    model = linear(BOX.assign(b=BOX["a"] + BOX["b"] / 10), y=[1, -1, 0])  # best at a=1, b=0
    found = recommend(model, max="y").settings
    assert (found["a"] - found["b"]).max() < 0.15 and (found["warning"] == "").all()
    with pytest.raises(InputError, match=r"within the data meets 'a = 0.9' and 'b = 0.2'\."):
        recommend(model, max="y", keep=["a = 0.9", "c < 0.5", "b = 0.2"])


def test_a_factorial_design_supports_what_lies_between_its_levels():
    model = linear((BOX * 2).round() + 0.5, y=[1, 1, 1])
    assert recommend(model, max="y", keep="a = 1").settings["y_predicted"][0] == pytest.approx(6)


@pytest.mark.parametrize(
    ("model", "keep", "message"),
    [
        (BLEND, ["a >= .6", "c < .9", "b >= .6"], "'a >= .6' and 'b >= .6' and the data's a \\+ b"),
        (
            SLOPE,
            ["y >= 4", "c <= .5", "a <= .5"],
            "'y >= 4' and 'a <= .5'.*closest y_predicted is 3",
        ),
        (WORKS, ["runs = 2.5"], "'runs = 2.5'. runs ran from 1 to 8 in whole numbers"),
    ],
)
def test_only_the_limits_in_conflict_are_named(model, keep, message):
    with pytest.raises(InputError, match=f"meets {message}"):
        recommend(model, max="y", keep=keep)


def test_conflicting_goals_give_their_front():
    found, _, front = recommend(SLOPE, max="y", min="z")
    for rows in (found, front):  # a rises first, and then b
        z = rows["z_predicted"]
        assert abs(rows["y_predicted"] - np.minimum(3 * z, 2 * z + 1)).max() < 0.1
    assert found["y_predicted"].tolist() == pytest.approx([5, 3.9, 2.8, 1.4, 0], abs=0.3)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1))
def test_the_front_is_the_undominated_points(points):
    best = {p for p in points if not any(q != p and np.less_equal(q, p).all() for q in points)}
    assert sorted(points[at] for at in front_of(np.array(points))) == sorted(best)


def test_a_class_is_made_likely():
    model = linear(BOX, classes=["fail", "pass"], fail=[0, 0, 0], good=[4, -4, 0])
    best = recommend(model, aim={"verdict": "pass"}).settings.iloc[0]
    assert best[["a", "b", "verdict_predicted"]].tolist() == [1, 0, "pass"]
    least = recommend(model, min="a", keep="P(pass) >= 0.9").settings.iloc[0]
    assert least["a"] == pytest.approx(np.log(9) / 4, abs=1e-3)
    with pytest.raises(InputError, match="--aim 'verdict=CLASS'"):
        recommend(model, max="verdict")


def test_exploring_prefers_doubt_and_recommending_shuns_it():
    model = linear(BOX, doubt=np.array([0, 1, 0]), y=[1, 0, 0])
    assert recommend(model, max="y", count=1).settings[["a", "b"]].to_numpy().tolist() == [[1, 0]]
    assert recommend(model, max="y", explore=True).settings["b"][0] == 1
    assert recommend(model, explore=True).settings["b"][0] == 1
    new = pd.DataFrame({"a": [0.9, 0.8], "b": [0.1, 0.5], "c": 0.5}, index=["sure", "unsure"])
    assert list(recommend(model, max="y", among=new).settings.index) == ["sure", "unsure"]
    assert recommend(model, max="y", explore=True, among=new).settings.index[0] == "unsure"


def test_exploring_skips_what_was_run_unless_the_list_was_pruned():
    new = pd.DataFrame({"a": [0.5], "b": 0.5, "c": 0.5}, index=["new"])
    found, notes, _ = recommend(SLOPE, max="y", explore=True, among=pd.concat([BOX, new]))
    assert list(found.index) == ["new"] and "trained on them: 300" in notes[0]
    pruned = pd.concat([BOX[-1:], new])
    assert list(recommend(SLOPE, max="y", explore=True, among=pruned).settings.index) == [
        299,
        "new",
    ]
    with pytest.raises(InputError, match="trained on all"):
        recommend(SLOPE, explore=True, among=BOX)


def test_a_batch_from_a_dense_list_is_spread_out():
    among = pd.DataFrame(RNG.random((20000, 3)), columns=list("abc"))
    points = recommend(SLOPE, max="y", explore=True, among=among).settings[list("abc")].to_numpy()
    assert np.sort(abs(points[:, None] - points).max(axis=2), axis=1)[:, 1].min() > 0.1
    assert (points @ [3, 2, -1]).min() > 4


def test_candidates_are_ranked_within_the_limits_and_the_data():
    among = pd.concat([BOX, BOX[:50], BOX[:1] * 50], ignore_index=True)
    found, notes, _ = recommend(SLOPE, max="y", keep="b >= 0.5", among=among, count=30)
    expected = (BOX @ [3, 2, -1])[BOX["b"] >= 0.5].nlargest(30)
    assert found.index.tolist() == expected.index.tolist()
    assert "of 351." in notes[0]


def test_candidates_may_be_few_new_or_incomplete():
    among = PLANT[:3].assign(supplier=["New", "New", None], T=[np.nan, 0.5, 0.5])
    found, notes, _ = recommend(WORKS, max="y", keep="supplier = New", among=among, explore=True)
    assert sorted(found.index) == [0, 1] and "only 2" in notes[-1]
    assert list(recommend(WORKS, max="y", keep="T < 1", among=among[:2]).settings.index) == [1]


def test_a_model_of_version_1_keeps_to_its_ranges():
    model = load_model(Path(__file__).parents[2] / "samples/v1/run")
    found, notes, _ = recommend(model, max=model.targets[0].name)
    assert len(found) == 5 and (found["warning"] == "").all() and "older model" in notes[0]


def test_the_command_saves_only_over_its_own_plot(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    SLOPE.save("model.json")
    BOX[:20].assign(name=[f"=mix {at}" for at in range(20)]).to_csv("pool.csv", index=False)
    command = ["recommend", "model.json", "--max", "y", "--aim", "z = 0", "--among", "pool.csv"]
    assert run([*command, "--json", "--out", "next.csv"]) == 0
    answer, best = json.loads(capfd.readouterr().out), (BOX[:20] @ [3, 2, -1]).argmax()
    assert (answer["lines"][0], answer["settings"][0]["name"]) == (best + 2, f"=mix {best}")
    assert pd.read_csv("next.csv")["name"][0] == f"'=mix {best}"
    assert Path("trade-off.png").read_bytes().startswith(b"\x89PNG")
    assert run(command) == 0 and "y_predicted" in capfd.readouterr().out
    Path("mine.png").write_text("a photograph")
    assert run([*command, "--plot", "mine.png"]) == run([*command, "--out", "next.csv"]) == 2
    assert Path("mine.png").read_text() == "a photograph"


def test_saved_settings_read_back_with_levels_that_look_like_formulas(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    linear(BOX.assign(feed=["+N", "-N"] * 150), y=[0, 0, 0, 1, 0]).save("model.json")
    assert run(["recommend", "model.json", "--max", "y", "--count=1", "--out", "next.csv"]) == 0
    assert run(["predict", "model.json", "next.csv", "--out", "again.csv"]) == 0
    [row] = pd.read_csv("again.csv").itertuples()
    assert (row.feed, row.y_predicted) == ("'+N", 1)


def test_the_command_loads_no_heavy_library(tmp_path):
    BLEND.save(path := tmp_path / "model.json")
    script = f"""import sys
from mlpfit.cli import run
run(["recommend", {str(path)!r}, "--max", "y", "--count", "2", "--json"])
assert not {{"ray", "mlflow", "torch", "sklearn", "matplotlib"}} & set(sys.modules)"""
    printed = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, check=True)
    first, second = json.loads(printed.stdout)["settings"]
    assert list(first) == ["a", "b", "c", "y_predicted", "y_lower", "y_upper", "warning"]
    assert first["y_predicted"] > second["y_predicted"]
