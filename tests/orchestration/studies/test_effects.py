"""Accumulated local effects, on functions whose effects are known."""

import numpy as np
import pandas as pd
import pytest
from generated import build, target

from mlpfit.models.data.frames import as_columns
from mlpfit.models.fitted.codings import Category, Number
from mlpfit.models.fitted.model import Model
from mlpfit.orchestration.studies.effects import effects

pytestmark = pytest.mark.filterwarnings("error")


def effects_of(formula, rows):
    class Known(Model, frozen=True):
        def values(self, rows):
            return formula(rows).to_numpy(float)[:, None]

        def network_values(self, rows):
            return self.values(rows)[None]

    rows = as_columns(rows)
    inputs = [
        Category.fit(cells) if cells.dtype == "category" else Number.fit(cells, "auto")
        for _, cells in rows.items()
    ]
    found = effects(Known(**dict(build(inputs, [target("y")], [()]))), rows, None)
    return {curve.axis.input: curve for curve in found["responses"][0]}, found["interaction"]


def uniform(rows=450):
    return pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (rows, 4)), columns=list("abcd"))


def test_curves_are_right_where_correlated_inputs_mislead_the_median_row():
    """Off the line a = b, where there are no rows, the function is wild."""
    rows = uniform().assign(b=lambda rows: rows.a + 0.01 * rows.b)
    curves, _ = effects_of(lambda x: x.a + x.b**2 + 50 * ((x.a - x.b).abs() > 0.3), rows)
    for name, term in {"a": lambda a: a, "b": np.square, "c": np.zeros_like}.items():
        expected = term(np.array(curves[name].axis.values)) - term(rows[name]).mean()
        np.testing.assert_allclose(curves[name].effect[:, 0], expected, atol=0.005)


def test_the_strongest_interaction_is_found_and_drawn_with_its_main_effects():
    rows = uniform()
    _, pair = effects_of(lambda x: 3 * x.a**2 + 0.5 * x.a * x.c + 2 * x.b * x.d + x.b, rows)
    assert [axis.input for axis in pair.axes] == ["b", "d"]
    b, d = np.meshgrid(*(axis.values for axis in pair.axes), indexing="ij")
    expected = 2 * b * d + b - (2 * rows.b * rows.d + rows.b).mean()
    np.testing.assert_allclose(pair.effect, expected, atol=0.05)
    assert pair.share == pytest.approx((4 / 9) / (4 / 5 + 1 / 36 + 4 / 9 + 1 / 3), rel=0.15)
    assert pair.rows.sum() == len(rows)


def test_correlated_inputs_that_only_add_up_do_not_interact():
    rows = uniform()[["a", "b"]].assign(b=lambda rows: rows.a + 0.2 * rows.b)
    _, pair = effects_of(lambda x: np.exp(x.a) + x.b**2, rows)
    assert pair.share < 1e-20 and not pair.rows.all()


def test_a_category_has_an_effect_for_each_level_and_can_interact():
    kind = np.resize(["x", "y", "z"], 450)
    rows = pd.concat([pd.Series(kind, name="kind"), uniform()], axis=1)
    curves, pair = effects_of(lambda x: (x.kind == "y") * (3 + x.c) + x.a, rows)
    assert curves["kind"].axis.values == ["x", "y", "z"]
    np.testing.assert_allclose(curves["kind"].effect[:, 0], [-1, 2, -1], atol=0.1)
    assert [axis.input for axis in pair.axes] == ["c", "kind"]
    slopes = np.polyfit(pair.axes[0].values, pair.effect, 1)[0]
    np.testing.assert_allclose(slopes, [0, 1, 0], atol=1e-9)


def test_a_sample_keeps_the_whole_range_of_constant_rare_and_empty_inputs():
    rows = uniform(5000).assign(b=7.0, c=np.arange(5000) // 4999, d=np.nan)
    curves, _ = effects_of(lambda x: x.a + 5 * x.c, rows.astype(float))
    assert curves["a"].axis.values[::20] == [rows.a.min(), rows.a.max()]
    assert np.diff(curves["c"].effect[:, 0]) == pytest.approx([5])
    assert curves["b"].effect.tolist() == curves["d"].effect.tolist() == [[0]]
