"""The commands that need neither Ray nor MLflow."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

import mlpfit
from mlpfit.cli.terminal import print_json, say, show_check, show_table
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.reader import read_new_rows, read_table
from mlpfit.models.data.values import TEXT, matches
from mlpfit.options import pick, require
from mlpfit.storage import write

# What a spreadsheet would take for a formula. Signed numbers, with or without a unit, it would not.
FORMULA = r"(?s)[-+=@].+"
SIGNED = r"[-+]([\d.,]+([eE][-+]?\d+)?([ %±]([\pL\pN %‰±°.,/·^⁻-]|\([\d.,]+\))*)?|(?i:inf|-+))"


def inspect(given: dict[str, Any]) -> None:
    table = read_table(given["data"], pick(Dialect, given), pick(Roles, given), with_dates=False)
    if not given.get("json"):
        show_table(table)
        return
    classes = table.targets.iloc[:, 0].value_counts(sort=False) if table.is_classification else None
    print_json(
        {
            "rows": len(table.inputs),
            "inputs": list(table.inputs),
            "targets": list(table.targets),
            "target_means": table.targets.mean().tolist() if classes is None else [None],
            **({} if classes is None else {"classes": classes.to_dict()}),
            "categorical": list(table.inputs.select_dtypes("category")),
            "left_out": table.left_out,
            "notes": table.notes,
        }
    )


def predict(given: dict[str, Any]) -> None:
    model, out = mlpfit.load_model(given["model"]), given.get("out")
    if out:
        check_destination(Path(out), b',"warning"\n')
        require(Path(out).suffix.lower() == ".csv", "--out must end in .csv")
    rows = read_new_rows(given["data"], pick(Dialect, given), model)
    text, answers = rows.text, model.predict(rows.inputs, given.get("coverage"))
    for note in rows.notes:
        say(note)
    # The user's own columns are never replaced, even those of an earlier prediction.
    for name in text.columns.intersection(answers.columns):
        earlier = f"{name}_given"
        while earlier in text:
            earlier += "_"
        text = text.rename(columns={name: earlier})
    content = csv_of(pd.concat([text, answers], axis=1))
    if out:
        write(Path(out), content)
        say(f"Saved {out}.")
    else:
        sys.stdout.buffer.write(content)
    if flagged := (answers["warning"] != "").sum():
        say(f"{flagged:,} of {len(answers):,} rows carry a warning.")


def check(given: dict[str, Any]) -> None:
    model = mlpfit.load_model(given["model"])
    rows = read_new_rows(given["data"], pick(Dialect, given), model, with_targets=True)
    for note in rows.notes:
        say(note)
    verdict = model.check(rows.inputs.join(rows.targets))
    if given.get("json"):
        print_json(verdict)
    else:
        show_check(verdict, model)


def export(given: dict[str, Any]) -> None:
    from mlpfit.models.exports import EQUATION_MARK, EQUATIONS, export

    path, out = Path(given["model"]), Path(given["out"])
    mark = "fitted by mlpfit"  # never found in a workbook, where people type
    if out.suffix.lower() in EQUATIONS:  # a paper may well say those words
        path, mark = path / "single.json" if path.is_dir() else path, EQUATION_MARK
    check_destination(out, mark.encode())
    write(out, export(mlpfit.load_model(path), out))
    say(f"Saved {out}.")


def _kept_as_text(cells: pd.Series) -> pd.Series:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    if cells.dtype.kind in "if" or not (is_formula := matches(cells, FORMULA)).any():
        return cells
    return (text := cells.astype(TEXT)).mask(is_formula & ~matches(cells, SIGNED), "'" + text)


def csv_of(frame: pd.DataFrame) -> bytes:
    """Arrow writes ten times as fast as pandas, but it quotes either all text or none."""
    frame = frame.apply(_kept_as_text).set_axis(_kept_as_text(pd.Series(frame.columns)), axis=1)
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    try:
        csv.write_csv(
            rows, content := pa.BufferOutputStream(), csv.WriteOptions(quoting_style="none")
        )
    except pa.ArrowInvalid:
        csv.write_csv(rows, content := pa.BufferOutputStream())
    return content.getvalue()


def check_destination(out: Path, mark: bytes) -> None:
    """Refuse to replace a file, unless it holds the `mark` that this command's output has."""
    require(out.parent.is_dir(), f"There is no folder {out.parent} for {out.name}")
    require(not out.is_dir(), f"{out} is a folder: name a file")
    earlier = out.read_bytes() if out.exists() else b""
    require(
        not earlier or mark in earlier,
        f"This would overwrite {out}: delete it, or choose another name",
    )
