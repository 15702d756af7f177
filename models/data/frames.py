"""Types the columns of a DataFrame as those of a file. It imports none of the file readers."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from mlpfit.models.data.names import distinct_names
from mlpfit.models.data.values import Notation, as_text, is_numeric
from mlpfit.options import require


def as_columns(
    frame: pd.DataFrame, kinds: Mapping[str, bool] | None = None, na: Collection[str] = ()
) -> pd.DataFrame:
    """Every column typed as a `Table` wants it: float64, or categorical with `str` levels.

    `kinds` says whether a column is categorical. Failing that, its dtype or its cells do.
    """

    def typed(name: str, column: pd.Series) -> pd.Series:
        is_time = column.dtype.kind in "mM"
        require(not is_time, f"Column {name!r} holds dates or times: drop it, or make it numbers")
        is_categorical = (kinds or {}).get(name, True if column.dtype == "category" else None)
        if column.dtype.kind in "iuf" and not is_categorical:
            return pd.Series(notation.without_codes(column.to_numpy(np.float64, na_value=np.nan)))
        places = pd.MultiIndex.from_product([["Row"], range(len(column))])
        cells = notation.clean(as_text(column)).set_axis(places)
        if is_categorical or (is_categorical is None and not is_numeric(cells)):
            return notation.levels(cells)
        return notation.numbers(cells)

    names, notation = distinct_names(map(str, frame.columns)), Notation(".", tuple(na))
    return pd.DataFrame(
        {n: typed(n, column) for n, column in frame.set_axis(names, axis=1).items()}
    )
