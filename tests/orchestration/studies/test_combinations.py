"""Features that each work alone, used together."""

import numpy as np
import pandas as pd
import pytest
from helpers import fit_of, saved, study_of, table_of

from mlpfit import TopologySearchRegressor
from mlpfit.errors import InputError
from mlpfit.models.data.options import Roles
from mlpfit.models.data.reader import read_table
from mlpfit.orchestration.options import Settings
from mlpfit.orchestration.studies.start import reading_for

QUICK = {"l1": "2", "l2": "0", "steps": 8, "scaling": "standard"}


def plane(rows, seed=0):
    a, b, noise = np.random.default_rng(seed).random((3, rows))
    return pd.DataFrame({"a": a, "b": b, "y": 2 + 3 * a + b + 0.3 * noise})


def drifting(rows, days):
    day, walk = np.arange(rows) * days // rows, np.random.default_rng(0).normal(size=days).cumsum()
    frame = plane(rows).assign(y=lambda rows: rows.y + walk[day])
    frame.insert(0, "day", pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"))
    return frame


def written(frame, path):
    frame.to_csv(path, index=False)
    return str(path)


def test_many_rows_that_drift_over_few_dates_are_scored_by_folds_in_time(tmp_path):
    study = study_of(read_table(written(drifting(1200, 100), tmp_path / "log.csv")))
    assert study.table.times is not None
    assert study.is_scored_by_folds


def test_dates_are_followed_when_the_inputs_are_named(tmp_path):
    table = read_table(written(drifting(90, 90), tmp_path / "log.csv"), roles=Roles(input=("a",)))
    assert study_of(table).table.times is not None


def test_a_suspect_in_the_test_file_is_not_named_as_a_line_of_the_data(tmp_path):
    frame = plane(100)
    frame.loc[[10, 92], "y"] *= 100
    frame.loc[[20, 95], "y"] = -999
    test = written(frame[90:], tmp_path / "test.csv")
    table = read_table(written(frame[:90], tmp_path / "data.csv"), roles=Roles(test_file=test))
    screening = study_of(table, test_file=test).screening
    assert screening.suspect_lines == [12, 22]
    assert f"in line 12, 22 and in {test}, line 4, 7:" in next(screening.choices())


def test_a_lone_hold_out_chooses_the_model_and_so_cannot_score_it():
    assert not fit_of(plane(40), validation="holdout", test_split="folds", **QUICK).test_scores


def test_a_class_of_one_row_does_not_make_noise_look_learnt():
    frame = plane(30).assign(y=["bad"] + ["ok"] * 29)
    fit = fit_of(frame, **QUICK)
    assert fit.notes[0].startswith("Nothing was learnt")
    assert fit.test_scores["class shares"]["log_loss"][0] < 0.25


def test_importance_counts_rows_by_their_weights():
    frame, light = plane(60), np.arange(60) < 10
    frame.loc[light, "y"] += 100
    table = table_of(frame, weights=np.where(light, 1e-9, 1))
    rises = fit_of(table, as_is=True, **QUICK | {"steps": 80}).record.evidence.importance.rises
    assert rises[0].mean() == pytest.approx(3 * (2 / 12) ** 0.5, abs=0.3)


def test_a_saved_model_keeps_its_threshold_and_missing_values(tmp_path):
    frame = plane(40).assign(y=lambda rows: np.where(rows.y > 4, "high", "low"))
    first = fit_of(table_of(frame, na=("-200",)), threshold=0.2, **QUICK).model
    assert fit_of(frame, start=saved(first, tmp_path), **QUICK).model.threshold == 0.2
    assert reading_for(first, Settings()).dialect.na == ("-200",)


def test_a_saved_model_keeps_its_floor_or_its_lack_of_one(tmp_path):
    frame = plane(40)
    for lower, floor in (([], 0), ([-np.inf], None)):
        start = saved(fit_of(frame, lower=lower, **QUICK).model, tmp_path)
        assert study_of(frame, start=start).problem.coding.targets[0].floor == floor


def test_a_saved_model_keeps_each_target_s_own_limit(tmp_path):
    table = table_of(plane(40).assign(z=lambda rows: -rows.y), targets=2)
    first = fit_of(table, lower=[1, -np.inf], upper=[np.inf, -1], **QUICK).model
    again = study_of(table, start=saved(first, tmp_path)).problem.coding
    assert again.targets == first.targets


def test_a_saved_model_keeps_its_log_scale_while_the_target_is_positive(tmp_path):
    frame = plane(40)
    start = saved(fit_of(frame, log_target=True, **QUICK).model, tmp_path)
    for as_is in (False, True):
        study = study_of(frame, start=start, as_is=as_is)
        assert study.problem.coding.targets[0].log
        assert not list(study.screening.choices())
    study = study_of(pd.concat([frame, plane(9, 1).assign(y=0)]), start=start)
    assert [(t.log, t.floor) for t in study.problem.coding.targets] == [(False, 0)]
    assert "no longer fitted on a log scale" in next(study.screening.choices())


def test_a_start_run_without_validation_is_told_what_to_do(tmp_path):
    options = {"start": saved(fit_of(plane(40), **QUICK).model, tmp_path), "validation": "none"}
    with pytest.raises(InputError, match="needs validation"):
        fit_of(plane(40), **options)
    with pytest.raises(InputError, match="anew, without --resume"):
        fit_of(plane(40), resume=True, **options)


def test_monte_carlo_validation_scores_each_row_once():
    fit = fit_of(plane(60), validation="montecarlo", test_split="folds", **QUICK)
    rows = np.unique(np.concatenate([fold.held for fold in fit.study.problem.folds]))
    assert sorted(fit.record.evidence.held_out.rows) == (rows + 1).tolist()
    assert fit.record.rows["scored"] == len(rows)


def test_a_few_added_rows_are_not_the_whole_test(tmp_path):
    frame = plane(1130)
    start = saved(fit_of(frame[:1100], test_split="folds", **QUICK).model, tmp_path)
    assert study_of(frame, start=start).is_scored_by_folds


def test_numbers_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="'y' pass 1e"):
        study_of(plane(20).assign(y=lambda rows: rows.y * 1e200))


def test_an_estimator_refuses_options_that_it_would_ignore():
    frame = plane(20)
    with pytest.raises(InputError, match="cannot take 'time'"):
        TopologySearchRegressor(options={"time": "a"}).fit(frame[["a", "b"]], frame.y)


def test_a_class_of_one_row_does_not_lead_the_interaction():
    frame = plane(40, seed=1).assign(y=lambda rows: np.where(rows.y > 4, "high", "low"))
    frame.loc[3, "y"] = "odd"
    fit = fit_of(frame, **QUICK)
    found = fit.record.evidence.interaction
    assert fit.model.classes[found.output] != "odd"
    assert found.share <= 1
