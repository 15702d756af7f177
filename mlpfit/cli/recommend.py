"""The command that recommends settings."""

from pathlib import Path
from typing import Any

import pandas as pd

from mlpfit.cli.tables import check_destination, csv_of
from mlpfit.cli.terminal import print_json, show
from mlpfit.models.data.options import Dialect
from mlpfit.models.data.reader import read_new_rows
from mlpfit.models.fitted.model import load_model
from mlpfit.models.recommending.recommendation import recommend
from mlpfit.options import pick, require
from mlpfit.storage import write

MARK = "Recommended by mlpfit"


def main(given: dict[str, Any]) -> None:
    model, plot = load_model(given["model"]), Path(given.get("plot", "trade-off.png"))
    require(plot.suffix in (".png", ".svg"), "--plot must end in .png or .svg")
    if out := given.get("out"):
        require(out.lower().endswith(".csv"), "--out must end in .csv")
        check_destination(Path(out), MARK.encode())  # never found there: results may be typed in
    rows = read_new_rows(given["among"], pick(Dialect, given), model) if "among" in given else None
    asked = {key: given[key] for key in given.keys() & {"max", "min", "keep", "count", "explore"}}
    aims = [text.rpartition("=") for text in given.get("aim", ())]
    aim = {name.strip(): value.strip() for name, _, value in aims}
    settings, notes, front = recommend(model, aim=aim, among=rows and rows.inputs, **asked)
    if len(front):
        from mlpfit.report.front import trade_off  # it loads matplotlib

        check_destination(plot, MARK.encode())
        write(plot, trade_off(front, settings, plot.suffix[1:], MARK))
        notes.append(f"Saved the trade-off as {plot}.")
    numbers = rows.lines[settings.index] if rows else settings.index + 1
    if rows:  # the file's other columns may name the candidates
        others = rows.text.drop(columns=list(settings), errors="ignore").loc[settings.index]
        settings, notes = pd.concat([others, settings], axis=1), rows.notes + notes
    if out:
        write(Path(out), csv_of(settings))
        notes.append(f"Saved {out}.")
    if given.get("json"):
        lines = {"lines": numbers.tolist()} if rows else {}
        print_json({"settings": settings.to_dict("records"), **lines, "notes": notes})
        return
    cells = settings.astype(object).map(lambda c: f"{c:.5g}" if isinstance(c, float) else c)
    cells, title = (
        cells.loc[:, (cells != "").any()].set_axis(numbers),
        "line" if rows else "setting",
    )
    cells = cells.T if len(cells) <= 8 else cells  # a column for each, if they fit
    show(cells.rename_axis(title).reset_index(allow_duplicates=True), *notes)
