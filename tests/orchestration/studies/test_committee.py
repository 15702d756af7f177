"""When a search ends, who joins the committee, and what the committee makes of awkward tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of, job, study_of
from hypothesis import given
from hypothesis import strategies as st

from mlpfit.models.fitted.codings import Number, encode
from mlpfit.models.fitted.model import Model, Network
from mlpfit.models.training.shares import Blends

DEFAULTS = {"l1": "1:20", "l2": "0:20", "budget": None}
LAWS = [
    lambda x: 10 * np.sin(np.pi * x.a * x.b) + 20 * (x.c - 0.5) ** 2,
    lambda x: 20 * x.a + 8 * np.exp(-9 * (x.b - 0.5) ** 2) * x.c,
    lambda x: 12 * np.tanh(3 * (x.a - x.b)) + 4 * x.c,
]


def rows_of(law, count, seed, noise=1.0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.random((count, 3)), columns=list("abc"))
    return rows, law(rows) + rng.normal(0, noise, count)


def rmse(model, rows, truth):
    return np.sqrt(np.mean((model.predict(rows)["y_predicted"] - truth) ** 2))


def shares_for(lab, errors, **options):
    problem = study_of(lab, **options).problem
    [trial] = problem.evaluator("cpu")([job(0)])
    truth = problem.targets.to_numpy()[trial.arrays["rows"]]
    arrays = [trial.arrays | {"predictions": truth + error} for error in errors]
    return Blends(problem, [replace(trial, arrays=own) for own in arrays]).shares()


def test_shares_go_to_trials_whose_errors_cancel_and_none_to_one_that_does_not_help(lab):
    np.testing.assert_allclose(shares_for(lab, [1.0, 9.0, -2.0]), [2 / 3, 0, 1 / 3])
    np.testing.assert_array_equal(shares_for(lab, [1.0, 3.0, 4.0]), [1, 0, 0])


def test_shares_follow_the_metric(lab):
    one_blunder = 100.0 * (np.arange(len(lab)) == 0)[:, None]
    assert shares_for(lab, [one_blunder, 2.0], metric="mae")[0] == 1
    assert shares_for(lab, [one_blunder, 2.0])[0] < 0.5


def test_on_a_short_grid_poor_topologies_stay_out():
    rows, y = rows_of(LAWS[0], 200, seed=0, noise=0.1)
    fit = fit_of(rows.assign(y=y), l1="0,1,2,12", l2="0", budget=None)
    assert len(fit.trials) == 4
    assert [cell["l1"] for cell in fit.record.committee] == [12]


def test_a_search_ends_when_the_committee_stops_improving_unless_it_has_a_budget():
    rows, y = rows_of(LAWS[1], 100, seed=0)
    free, bound = (fit_of(rows.assign(y=y), **DEFAULTS | {"budget": n}) for n in (None, 21))
    assert len(free.trials) <= 16 and len(bound.trials) == 21
    said = [any("stopped improving" in note for note in fit.notes) for fit in (free, bound)]
    assert said == [True, False]


def test_ramps_join_where_the_law_has_steps_and_a_given_scaling_keeps_them_out():
    def stairs(x):
        return 5 * np.floor(8 * x.a) % 15 + 3 * x.b

    (rows, y), fresh = rows_of(stairs, 500, seed=0), rows_of(stairs, 500, seed=1)
    mixed, plain = (fit_of(rows.assign(y=y), scaling=name).model for name in ("auto", "standard"))
    assert mixed.codings and not plain.codings
    assert rmse(mixed, *fresh) < 0.9 * rmse(plain, *fresh)


@pytest.mark.parametrize(("law", "seen"), list(zip(LAWS, (1, 4, 10), strict=True)))
def test_rarely_set_inputs_do_no_harm_and_a_real_effect_is_learnt(law, seen):
    (rows, y), (fresh, truth) = rows_of(law, 300, seed=seen), rows_of(law, 500, seed=0)
    at = np.arange(300)
    site = np.where(at // seen == 2, "rare", np.where(at % 2, "north", "south"))
    rows = rows.assign(flag=(at < seen) * 1, warmth=25 + 0.1 * (at == 50), site=site)
    model = fit_of(rows.assign(real=(at >= 294) * 1, y=y + 10 * (at >= 294)), **DEFAULTS).model
    fresh = fresh.assign(flag=0, warmth=25.0, site="north", real=0)
    usual = rmse(model, fresh, truth)
    for rare in ({"flag": 1}, {"warmth": 25.1}, {"site": "rare"}):
        assert rmse(model, fresh.assign(**rare), truth) < 1.5 * usual
    assert rmse(model, fresh.assign(real=1), truth + 10) < 2.5 * usual


def test_a_rare_level_s_saved_weights_predict_as_in_training(lab):
    rows = lab.assign(curing=lab.curing.mask(lab.index < 4, "oven"))
    rows.loc[:3, "strength"] += 30
    problem = study_of(rows, as_is=True).problem
    [trial], fold = problem.evaluator("cpu")([job(3)]), problem.folds[0]
    weights = trial.arrays["weights"][0].tolist()
    network = Network(sizes=problem.shape(trial.job).sizes, weights=weights)
    model = Model(**dict(problem.coding_of(fold.train)), networks=[network])
    held = problem.inputs.iloc[fold.held]
    assert (held.curing == "oven").any()
    np.testing.assert_allclose(model.values(held), trial.arrays["predictions"][: len(held)], 1e-4)


@pytest.mark.parametrize(("doses", "replicates"), [(8, 25), (5, 20)])
def test_a_replicated_design_gives_a_good_model(doses, replicates):
    rng, dose = np.random.default_rng(doses), np.linspace(0, 10, doses).repeat(replicates)
    y, again = 100 / (1 + np.exp(5 - dose)) + rng.normal(0, 5, (2, len(dose)))
    model = fit_of(pd.DataFrame({"dose": dose, "y": y}), **DEFAULTS).model
    assert rmse(model, pd.DataFrame({"dose": dose}), again) < 1.15 * 5


def test_rounding_noise_is_a_constant():
    column = Number.fit(pd.Series([0.3, 0.1 + 0.2] * 9, name="x"), "auto")
    np.testing.assert_allclose(encode([column], pd.DataFrame({"x": [0.3, 7.0]})), 0, atol=1e-50)


@given(
    st.lists(st.sampled_from([0, 0.3, 0.1 + 0.2, -5, 1e15, np.nan]), min_size=1), st.integers(2, 16)
)
def test_knots_rise_whatever_the_column(values, ramps):
    column = Number.fit(pd.Series(values, name="x", dtype=float), "standard", 3, ramps)
    assert len(column.knots) == ramps + 1 and (np.diff(column.knots) > 0).all()
