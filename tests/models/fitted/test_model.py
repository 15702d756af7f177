"""The model against sums done by hand, and its file."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from generated import build, cases, category, generate, number, target

from mlpfit import load_model
from mlpfit.errors import InputError
from mlpfit.models.fitted.codings import Number, Target
from mlpfit.models.fitted.model import BLOCK_ROWS, Model, Network, Promise

SAMPLES = Path(__file__).parents[2] / "samples"
X = Number(name="x", low=0, high=4, fill=1, bend=None, centre=0, scale=1)
Y = Target(name="y", offset=0, scale=1, link="identity", log=False, lower=None, upper=None)


def line(slope, bias=0, **fields):
    return Network(sizes=(1, 1), weights=[slope, bias], **fields)


def test_members_are_trimmed_each_by_itself_and_weighted_by_their_shares():
    networks = [*map(line, [1, 2, 3, 4, 100]), line(10, member=1)]
    model = Model(inputs=[X], targets=[Y], networks=networks, shares=[3, 1])
    rows = pd.DataFrame({"x": [2.0]})
    assert model.predict(rows)["y_predicted"][0] == 2 * (0.75 * 3 + 0.25 * 10)
    assert model.network_values(rows).ravel().tolist() == [2, 4, 6, 8, 200, 20]


def test_a_network_sees_its_own_coding():
    ramped = X.model_copy(update={"soft_clip": 4.0, "knots": [0.0, 2.0, 6.0]})
    assert ramped.encode(pd.Series([3.0])).tolist() == [[2.4, 1, -0.5]]
    networks = [line(1), Network(sizes=(3, 1), weights=[10, 1, 2, 0], coding=1)]
    model = Model(inputs=[X], codings=[[ramped]], targets=[Y], networks=networks)
    assert model.values(pd.DataFrame({"x": [3.0]})).item() == (3 + 24) / 2


def test_a_floor_clips_predictions_and_bounds_and_changes_nothing_above_it():
    free = build([number("x")], [Y], [(2,)])
    rows = pd.DataFrame({"x": np.linspace(0, 100, 50)})
    before = free.predict(rows).iloc[:, :3]
    floor = before["y_predicted"].median()
    held = free.model_copy(update={"targets": [Y.model_copy(update={"floor": floor})]})
    pd.testing.assert_series_equal(
        held.predict(rows)["y_predicted"], before["y_predicted"].clip(floor)
    )
    assert held.predict(rows)["y_lower"].min() == floor


def test_a_threshold_decides_the_class():
    model = build([number("x")], [category("y", ["no", "yes"])], [()])
    rows = pd.DataFrame({"x": np.linspace(-100, 200, 99)})
    for threshold in (0.2, 0.8):
        answers = model.model_copy(update={"threshold": threshold}).predict(rows)
        assert answers["y_predicted"].nunique() == 2
        assert all((answers["y_predicted"] == "yes") == (answers["y_probability_yes"] >= threshold))


def test_many_rows_and_none_are_predicted_as_few_are():
    model = generate(2)
    rows = cases(model)
    many = model.predict(rows.iloc[np.arange(BLOCK_ROWS + 9) % len(rows)])
    pd.testing.assert_frame_equal(many[-5:], model.predict(rows).loc[many.index[-5:]])
    assert list(model.predict(rows[:0])) == list(many)


@pytest.mark.parametrize("sample", ["v1", "v2"])
def test_a_file_of_version_1_predicts_as_it_did(sample):
    model, expected = (
        load_model(SAMPLES / sample / "run"),
        pd.read_csv(SAMPLES / sample / "predicted.csv"),
    )
    answers = model.predict(expected)
    assert model.version == 2
    assert "strength_lower" in answers
    pd.testing.assert_frame_equal(
        answers, expected[answers.columns].fillna(""), rtol=1e-14, check_dtype=False
    )


def test_a_saved_model_comes_back_whole(tmp_path):
    promise = Promise(rows=9, scores={"r": [np.nan]}, intervals={"r": [[0.5, np.inf]]})
    model = generate(0).model_copy(update={"na": ["-999"], "promise": promise})
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path) == model
    assert promise.intervals == {"r": [(0.5, None)]}


@pytest.mark.parametrize("length", [0, 5, 300, -1])
def test_a_file_that_is_cut_off_is_called_damaged(length, tmp_path):
    (path := tmp_path / "model.json").write_text(generate(0).model_dump_json()[:length])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 3}, "newer mlpfit"),
        ({"format": "other"}, "not an mlpfit model"),
        ({"shares": [1, 1]}, "shares do not fit"),
        ({"codings": []}, "does not fit"),
        ({"threshold": 0.5}, "two classes"),
    ],
)
def test_a_file_that_cannot_work_is_refused(change, complaint, tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(generate(0).model_dump() | change))
    with pytest.raises(InputError, match=complaint):
        load_model(path)


def test_a_format_loads_no_library_of_another(tmp_path):
    build([number("x")], [target("y")], [()]).save(tmp_path / "model.json")
    script = """
import sys, mlpfit
mlpfit.load_model("model.json").export("model.py")
assert not {"onnx", "openpyxl", "torch", "ray", "mlflow", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
