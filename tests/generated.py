"""Models with random weights and settings, and rows that try them."""

import numpy as np
import pandas as pd

from mlpfit.models.fitted.codings import Category, Number, Target
from mlpfit.models.fitted.model import Model, Network, Validation
from mlpfit.models.fitted.shape import Shape

LOOKALIKES = ["a", "A", "a*", "a?", "0", "4", "0.1", "1e-05", "true", "1-2"]
LIMITS = [(None, None), (0.5, 3.0), (0.5, None), (None, 3.0)]
DEPTHS = [(), (3,), (2, 2), (1,), (1, 1)]
ROWS = 12


def category(name, levels=LOOKALIKES):
    return Category.fit(pd.Series([*levels, *levels[-1:]], name=name, dtype="category"))


def number(name, skew=0):
    rng = np.random.default_rng(0)
    values = skew * rng.lognormal(0, 1.5, 99) if skew else rng.normal(50, 9, 99)
    return Number.fit(pd.Series(values, name=name), "auto")


def target(name, log=False, limits=(None, None), clips=(None, None)):
    return Target.fit(pd.Series(np.linspace(1, 2, 9), name=name), True, log, *limits, *clips)


def build(inputs, targets, hidden, codings=(), shares=(1,), **fields):
    """A network for each of `hidden`. The last ones take the further codings and shares."""
    rng, networks = np.random.default_rng(1), []
    has_classes = isinstance(targets[0], Category)
    outputs = targets[0].width if has_classes else len(targets)
    for at, sizes in enumerate(hidden):
        coding, member = (max(0, at + n - len(hidden)) for n in (len(codings) + 1, len(shares)))
        shape = Shape((sum(c.width for c in [inputs, *codings][coding]), *sizes, outputs))
        weights = shape.draw(rng)
        networks.append(Network(sizes=shape.sizes, weights=weights, coding=coding, member=member))
    if not has_classes and hidden != [()]:
        fields["margins"] = {percent: rng.uniform(0.4, 1, outputs) for percent in (80, 90)}
    parts = {"networks": networks, "codings": codings, "shares": shares}
    return Model(inputs=inputs, targets=targets, **parts, **fields)


def generate(seed):
    """A committee. Five seeds in a row give each kind of target, in turn."""
    rng = np.random.default_rng(seed)
    inputs = [number("x"), number("up", 1), category("kind"), number("down", -1)]
    inputs = [inputs[at] for at in rng.permutation(4)[:3]]

    def recoded(column):
        if isinstance(column, Category):
            return column
        knots = np.sort(rng.uniform(column.low, column.high, rng.choice([0, 2, 4]))).tolist()
        return column.model_copy(update={"knots": knots, "soft_clip": rng.choice([None, 2.0])})

    clips = [(1.3, None), (None, 1.7), (1.3, 1.7)]
    targets, fields = [
        ([target(f"y{at}", at % 2 == 1, ends) for at, ends in enumerate(LIMITS)], {}),
        ([target(f"y{at}", at % 2 == 0, ends) for at, ends in enumerate(LIMITS)], {}),
        ([target(f"y{at}", at == 1, clips=ends) for at, ends in enumerate(clips)], {}),
        ([category("y", ["4", "a", "A"])], {}),
        ([category("y", ["no", "yes"])], {"threshold": 0.45}),
    ][seed % 5]
    hidden = [DEPTHS[at] for at in rng.integers(len(DEPTHS), size=7 if seed % 5 == 2 else 3)]
    codings = [[recoded(column) for column in inputs] for _ in range(2)]
    model = build(inputs, targets, hidden, codings, rng.uniform(1, 2, 1 + seed % 3), **fields)
    if seed % 5 == 0:  # one width for all rows, as in version 1
        return model
    rows = model.match(cases(model, 120).iloc[: 60 + 60 * (seed % 2)])
    values = model.values(rows)
    truth = values * rng.lognormal(0, 0.3, values.shape)
    validation = Validation(np.arange(len(rows)), values, model.network_values(rows))
    return model.calibrated(rows, pd.DataFrame(truth), validation)


def cases(model, count=ROWS):
    """Usual rows, with empty cells, values out of range and unseen categories among them."""
    rng, rows = np.random.default_rng(2), {}
    for column in model.inputs:
        if isinstance(column, Category):
            usual = rng.choice(np.array(column.levels or [None], object), count - 8)
            odd = ["*", "1e-05", 0, 4, "4.0", 0.1, " a ", None]
        else:
            usual = rng.uniform(column.low, column.high, count - 6).tolist()
            odd = [column.low - 40, column.high + 400, column.low, column.high, -999, None]
        rows[column.name] = [*usual, *odd]
        if len(model.inputs) > 1:
            rows[column.name] = list(rng.permutation(np.array(rows[column.name], object)))
        else:  # to a workbook, a row of nothing but empty cells is no case
            rows[column.name].pop()
    return pd.DataFrame(rows, dtype=object)
