"""Inputs that always add up to a constant, as the parts of a mixture do."""

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Record

# How much a total may vary, as a share of what it would if its parts were independent. A mixture's
# parts are often rounded. A difference must be exact, or any two alike inputs would make one.
ROUNDED, EXACT = 0.05, 1e-5


class Total(Record, frozen=True):
    """The inputs, each times its factor, add up to `value`. So a = b + c is a total of 0."""

    factors: dict[str, int]
    value: float


def totals_of(inputs: pd.DataFrame) -> list[Total]:
    """Regress each input on the less varied ones, and keep the fits with factors of 1 or 2."""
    rows = inputs.select_dtypes("number").dropna().head(2000)
    spreads = rows.std()[rows.nunique() > 1].sort_values(kind="stable")
    cells = rows[spreads.index].to_numpy()
    swept, is_regressor, totals = rows[spreads.index].cov().to_numpy(copy=True), spreads < 0, []
    for at, spread in enumerate(spreads):
        if (spare := len(rows) - is_regressor.sum() - 1) < 2:
            break
        noise = 4 * np.sqrt(abs(swept[at, at] * swept.diagonal()) / spare)
        is_part = is_regressor & (noise < abs(swept[at])) & (abs(swept[at]) < 2.5)
        factors = is_part * -swept[at].round()
        factors.iloc[at] = 1
        sums, allowed = cells @ factors, ROUNDED if factors.isin([0, 1]).all() else EXACT
        if sums.std() < allowed * np.linalg.norm(factors * spreads):
            parts = {name: factors[name] for name in inputs if factors.get(name)}
            digits = -int(np.floor(np.log10(sums.std() + 1e-9 * spread)))
            totals.append(Total(factors=parts, value=round(np.median(sums), digits) + 0.0))
        elif (pivot := swept[at, at]) > 1e-10 * spread**2:  # the sweep operator
            column, is_regressor.iloc[at] = swept[at] / pivot, True
            swept -= pivot * np.outer(column, column)
            swept[at], swept[:, at], swept[at, at] = column, column, -1 / pivot
    return totals
