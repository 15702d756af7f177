"""The equation of `equation.py` as a LaTeX document."""

import unicodedata

from mlpfit.models.exports import EQUATION_MARK
from mlpfit.models.exports.equation import Table, parts_of
from mlpfit.models.fitted.model import Model

PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath, longtable}
\renewcommand{\arraystretch}{1.3}
\begin{document}"""
WORDS = ["backslash", "asciicircum", "asciitilde", "less", "greater", "bar"]
ESCAPES = {sign: rf"\text{word}{{}}" for sign, word in zip("\\^~<>|", WORDS, strict=True)}
ESCAPES |= {sign: f"\\{sign}" for sign in "{}$&#_%"} | {"-": "-{}", "`": r"\textasciigrave{}"}
ESCAPES |= {c: rf"$\{unicodedata.name(c).split()[-1].lower()}$" for c in "αβγδεζηθκμνξπρστφχψω"}
ESCAPES |= {c: rf"$\{unicodedata.name(c).split()[-1].title()}$" for c in "ΓΔΘΣΦΩ"}
ESCAPES |= {"λ": r"$\lambda$"}  # Unicode spells it otherwise


def write(model: Model, name: str) -> bytes:
    each = parts_of(model, lambda letter: ESCAPES.get(letter, letter))
    parts = (part if isinstance(part, str) else _table(part) for part in each)
    return "\n\n".join([f"% {EQUATION_MARK}\n{PREAMBLE}", *parts, "\\end{document}\n"]).encode()


def _table(rows: Table) -> str:
    columns = "l" + ("r" if rows[0][0] == "Unit" else "l") * (len(rows[0]) - 1)
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    gap = r" \noalign{\medskip}" if any("dfrac" in row for row in body) else ""
    lines = f"{gap}\n".join([rf"{head} \hline", *body, r"\hline"])
    return f"\\begin{{longtable}}{{{columns}}} \\hline\n{lines}\n\\end{{longtable}}"
