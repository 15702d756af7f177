"""Cells as people write them: numbers with errors, units and limits, and what is no number."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mlpfit.errors import InputError
from mlpfit.models.data.frames import as_columns
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_table

N = 24
rng = np.random.default_rng(0)
A, Y = rng.random(N).round(4), rng.uniform(1, 9, N).round(2)


@pytest.fixture
def read(tmp_path):
    def read(columns, dialect=None, sep=",", **roles):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False, sep=sep)
        return read_table(str(tmp_path / "data.csv"), dialect or Dialect(), Roles(**roles))

    return read


@pytest.mark.parametrize(
    ("layout", "factor"),
    [
        ("{} ± 0.6", 1),
        ("{}+/-0.6", 1),
        ("({} ± 0.6) mg", 1),
        ("{} ± 5%", 1),
        ("{}e-3 ± 1e-5", 1e-3),
        ("({}±0.1)×10⁻³", 1e-3),
        ("{}(4)", 1),
        ("-{} (0.12)", -1),
        ("{} mg", 1),
        ("{}µm", 1),
        ("{} °C", 1),
        ("{} kg/m³", 1),
        ("{} HRC", 1),
        ("{} %", 0.01),
        ("{}D-03", 1e-3),
        ("{}d2", 100),
        ("{}×10-6", 1e-6),
        ("{} x 10^4", 1e4),
        ("{}·10⁵", 1e5),
    ],
)
def test_measurements_are_numbers_in_targets_and_inputs(read, layout, factor):
    cells = [layout.format(value) for value in Y]
    table = read({"a": A, "b": cells[::-1], "y": cells})
    np.testing.assert_allclose(table.targets.y, Y * factor)
    np.testing.assert_allclose(table.inputs.b, Y[::-1] * factor)


def test_few_sizes_with_a_unit_are_numbers_but_grades_are_labels(read):
    columns = {"age": ["1 day", "7 days", "28 days"], "steel": ["316L", "304L", "430"]}
    columns |= {"band": ["<18", "18-65", ">65"], "cut": ["50x100", "50x105", "2D"]}
    table = read({name: cells * 8 for name, cells in columns.items()} | {"y": Y})
    assert table.inputs.age.tolist() == [1, 7, 28] * 8
    assert list(table.inputs.select_dtypes("category")) == ["steel", "band", "cut"]
    assert "The numbers in 'age' are in 'day'." in table.notes


@pytest.mark.parametrize(
    ("layout", "odd", "message"),
    [
        ("{} mg", "0.04 g", "line 25, column 'y': '0.04 g' does not have the unit"),
        ("{}", "0.04 g", "'0.04 g' does not have the unit"),
        ("{}%", "13", "'13' does not have the unit"),
        ("${}", "€5", "'€5' does not have the unit"),
        ("{}", "n.d.", "'n.d.' is below a detection limit. To keep its row"),
        ("{}", "<LOQ", "detection limit"),
        ("{}", "1.2 ± 5e-3", "'1.2 ± 5e-3' is not a number"),
        ("{}-9.5", "1-2", "line 2, column 'y': .* is not a number"),
        ("{}-103", "1-2", "line 2, column 'y': .* is not a number"),
        ("np.float64({})", "", "line 2, column 'y': .* is not a number"),
        ("ca. {}", "ca. 3", "line 2, column 'y': .* is not a number"),
    ],
)
def test_a_last_column_that_looks_measured_is_never_passed_over(read, layout, odd, message):
    with pytest.raises(InputError, match=message):
        read({"a": A, "b": A**2, "y": [*map(layout.format, Y[1:]), odd]})


def test_mixed_units_in_an_input_are_refused(read):
    with pytest.raises(InputError, match=r"column 'u'.* does not have the unit"):
        read({"u": [f"{v}{'mV' if v > 5 else 'V'}" for v in Y], "a": A, "y": Y})


def test_detection_limits_keep_their_rows(read):
    table = read({"a": A, "lead": ["<0.01", "< 0.02", "≤0.01"] * 5 + [">20", *Y[:8]]})
    assert table.targets.lead.tolist() == [0.005, 0.01, 0.005] * 5 + [20, *Y[:8]]
    assert table.notes[-1].startswith("16 cells in 'lead' give a detection limit")
    assert not read({"a": A, "y": ["<1", "<2", "<5"] * 7 + [6, 7, 8]}).is_classification
    assert read({"a": A, "y": ["<=50K", ">50K"] * 12}).is_classification


def test_thousands_points_beside_hundreds_need_the_decimal_mark(read):
    columns = {"a": range(0, 72, 3), "y": ["2.620", "869", "1.174"] * 8}
    with pytest.raises(InputError, match=r"line 2, column 'y': '2.620' .* thousands.*--decimal"):
        read(columns, sep=";")
    assert read(columns, Dialect(decimal=","), ";").targets.y.tolist() == [2620, 869, 1174] * 8
    unsure = read(columns | {"y": ["2.620", "1.174"] * 12}, sep=";")
    assert unsure.targets.y[0] == 2.62
    assert "--decimal" in unsure.notes[-1]


def test_classes_that_are_one_number_are_named(read):
    table = read({"a": A, "y": ["1.1", "1.10", "1.2"] * 8}, task="classification")
    assert "'1.1' and '1.10' in 'y' are read as one category." in table.notes


def test_rounding_noise_is_a_constant(read):
    table = read({"gap": [0.3, 0.1 + 0.2] * 12, "hertz": 1e7 + A / 1000, "y": Y})
    assert (list(table.inputs), table.left_out) == (["hertz"], {"gap": "constant"})
    with pytest.raises(InputError, match="'y' is constant"):
        read({"a": A, "y": [0.3, 0.1 + 0.2] * 12})


def test_a_sentinel_that_is_a_value_elsewhere_is_not_kept_for_the_model(read):
    table = read({"a": [999, *A[1:]], "cycles": range(976, 1000), "y": Y})
    assert (table.inputs.a.isna().sum(), table.inputs.cycles.max(), table.na) == (1, 999, ())


def test_a_frame_means_what_its_file_would():
    cells = [str(value) for value in Y]
    frame = pd.DataFrame(
        {
            "decimal": map(Decimal, cells),
            "gaps": ["?", *cells[1:]],
            "unit": [f"{cell} mg" for cell in cells],
            "code": [-999, *Y[1:]],
        }
    )
    gaps = [np.nan, *Y[1:]]
    np.testing.assert_equal(as_columns(frame, na=["-999"]).to_numpy().T, [Y, gaps, Y, gaps])
    with pytest.raises(InputError, match="Row 0, column 'dose': 'high' is not a number"):
        as_columns(pd.DataFrame({"dose": ["high", *cells]}))
