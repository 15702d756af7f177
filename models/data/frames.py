"""Types the columns of a DataFrame. It imports none of the file readers."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data.names import distinct_names
from mlpfit.models.data.values import Notation, as_text


def as_columns(frame: pd.DataFrame, columns: Mapping[str, bool] | None = None) -> pd.DataFrame:
    """Every column typed as a `Table` wants it: float64, or categorical with `str` levels.

    Dtypes decide, unless `columns` says whether a column is categorical.
    """

    def typed(name: str, column: pd.Series) -> pd.Series:
        if column.dtype == object:
            column = column.convert_dtypes()
        if column.dtype.kind in "mM":
            raise InputError(f"Column {name!r} holds dates or times: drop it, or make it numbers.")
        if (columns or {}).get(name, column.dtype.kind not in "iuf"):
            return Notation().levels(as_text(column))
        try:
            return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
        except ValueError as error:
            raise InputError(f"Column {name!r} must hold numbers: {error}.") from error

    names = distinct_names(map(str, frame.columns))
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    return pd.DataFrame({name: typed(name, frame[name]) for name in names})
