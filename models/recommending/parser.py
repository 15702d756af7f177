"""Goals and limits as people write them. They are parsed into sums, and never run as code."""

import ast
import re
from itertools import pairwise

import numpy as np

from mlpfit.errors import InputError
from mlpfit.models.data.names import find_name, listing, words_of
from mlpfit.models.data.values import tidy
from mlpfit.models.recommending.space import Criterion, Space
from mlpfit.options import require

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
WORDS = r"(?:[^\W\d]|#)\w*(?: \w+)*"
SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "×": "*", "·": "*", "−": "-"})
RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "=", ast.NotEq: "!=", ast.GtE: "<=", ast.Gt: "<"}
TERMS = {1: "+ ", -1: "- ", 2: "+ 2*", -2: "- 2*"}
UNREADABLE = "Cannot read {!r}: write a limit as in '0.3 <= a / b <= 0.5' or '2*a + b = 1'."


class Parser:
    """Turns the text of goals and limits into criteria over a space's names."""

    def __init__(self, space: Space) -> None:
        self.space, self.one, model = space, np.eye(len(space.names) + 1)[-1], space.model
        classes = [f"P({level})" for level in model.classes]
        self.known = [*model.kinds, *(classes or [target.name for target in model.targets])]
        stems = list(map(_without_unit, self.known))
        short = [(at, stem) for at, stem in enumerate(stems) if stem and stems.count(stem) == 1]
        spellings = [*short, *enumerate(space.names), *enumerate(self.known)]
        self.places = {_quoted(_plain(name)): at for at, name in spellings}
        longest = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        self.name = rf"""['"`]?(?:(?P<name>{longest})(?!(?<=\w)\w)|(?P<words>{WORDS}))['"`]?"""

    def goal(self, text: str, relation: str, aim: float | str = 0) -> Criterion:
        """`text` is a column or a sum. To aim at a class is to raise its probability."""
        model, target = self.space.model, self.space.model.targets[0].name
        is_target = text.casefold() == target.casefold()
        if model.classes and (is_target or _having(text, [*model.kinds, target]) == [target]):
            require(relation == "aim", f"Name the class that you want: --aim '{text}=CLASS'")
            return self.goal(f"P({find_name(str(aim), model.classes, 'level')})", "max")
        number = re.fullmatch(rf"[-+]?{NUMBER}", _plain(str(aim)), re.I)
        value = float(number[0]) if number else np.nan
        is_aim = text and np.isfinite(value)
        require(is_aim or relation != "aim", "--aim takes a target and a number, as in strength=40")
        form = self._form(self._tree(_quoted(text) if text in self.known else text), text)
        require(form[:-1].any(), f"The goal {text!r} names no column")
        label = self.space.names[form.argmax()] if abs(form).sum() == form.max() == 1 else text
        return Criterion(label, form - value * self.one, relation, value)

    def limits(self, text: str) -> list[Criterion]:
        """One for each comparison. A side may be a ratio, if its divisor is never negative."""
        said = re.fullmatch(rf"{self.name} ?(?P<sign>!?=)=? ?(?P<level>.+)", _plain(text), re.I)
        if said and (name := self.space.names[at := self._place(said, text)]) in self.space.levels:
            levels = list(map(_plain, self.space.levels[name]))
            word = said["level"] if said["level"] in levels else said["level"].strip("'\"")
            form = (
                np.roll(self.one, at + 1)
                - levels.index(find_name(word, levels, "level")) * self.one
            )
            return [Criterion(repr(text), form, said["sign"])]
        tree, sides, limits = self._tree(text), [], []
        if not isinstance(tree, ast.Compare) or not {*map(type, tree.ops)} <= {*RELATIONS}:
            raise InputError(UNREADABLE.format(text))
        for side in (tree.left, *tree.comparators):
            parts: tuple[ast.expr, ...] = (side, ast.Constant(1.0))
            if isinstance(side, ast.BinOp) and isinstance(side.op, ast.Div):
                parts = (side.left, side.right)
            top, bottom = (self._form(part, text) for part in parts)
            least = (bottom[: self.space.width] * [self.space.low, self.space.high]).min(axis=0)
            require(
                bottom.any() and least.sum() + bottom[-1] >= 0, f"{text!r} may divide by 0 or less"
            )
            sides.append((top, bottom))
        for ((a, b), (c, d)), sign in zip(pairwise(sides), tree.ops, strict=True):
            form = _product(a, d, text) - _product(c, b, text)
            require(form[:-1].any(), f"A comparison in {text!r} names no column")
            turned = -form if isinstance(sign, ast.Gt | ast.GtE) else form
            limits.append(Criterion(repr(text), turned, RELATIONS[type(sign)]))
        return limits

    def totals(self, limits: list[Criterion]) -> list[Criterion]:
        """A limit for each sum that is constant in the data, unless `limits` set that sum."""
        given, totals = [(w.form[:-1] != 0).tolist() for w in limits if w.relation == "="], []
        for total in self.space.model.totals:
            factors = [total.factors.get(name, 0) for name in self.space.names]
            terms = " ".join(TERMS[factor] + name for name, factor in total.factors.items())
            text = f"the data's {terms.removeprefix('+ ')} = {total.value:g}"
            if list(map(bool, factors)) not in given:
                totals.append(Criterion(text, np.array([*factors, -total.value]), "="))
        return totals

    def _place(self, found: re.Match[str], text: str) -> int:
        """The number of the name that was written, in whole or as words that no other has."""
        if found["name"]:
            return self.places[find_name(found["name"], self.places)]
        words, end, *_ = *re.split("(_predicted|_lower|_upper)$", found["words"]), ""
        names = [n for n in _having(words, self.known) if not end or n + end in self.space.names]
        require(names, f"In {text!r}, {found['words']!r} is none of {listing(self.known)}")
        require(not names[1:], f"In {text!r}, {words!r} could be {listing(names)}")
        return self.places[_quoted(_plain(names[0] + end))]

    def _tree(self, text: str) -> ast.expr:
        """The syntax tree, in which the space's fourth name is _3."""

        def spelt(found: re.Match[str]) -> str:
            if found["number"]:
                return f" {float(found['number'])} "
            name = self.space.names[at := self._place(found, text)]
            require(name not in self.space.levels, f"{name} is a category: write '{name} = LEVEL'")
            return f" _{at} "

        tokens = rf"{self.name}|(?P<number>{NUMBER})"
        code = re.sub(r"(?<![<>=!])=(?!=)", "==", re.sub(tokens, spelt, _plain(text), flags=re.I))
        require(len(re.findall(r"[-+*/]", code)) < 500, f"{text[:40]!r}... is too long")
        try:
            return ast.parse(code.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(UNREADABLE.format(text)) from None

    def _form(self, node: ast.expr, text: str) -> np.ndarray:
        match node:
            case ast.Constant(float(number)):
                return number * self.one
            case ast.Name(name) if name[1:].isdigit():
                return np.roll(self.one, int(name[1:]) + 1)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._form(operand, text)
            case ast.BinOp(left, ast.Div(), ast.Constant(float(number))) if number:
                return self._form(left, text) / number
            case ast.BinOp(left, ast.Mult(), right):
                return _product(self._form(left, text), self._form(right, text), text)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                second = self._form(right, text)
                return self._form(left, text) + (second if isinstance(sign, ast.Add) else -second)
        raise InputError(UNREADABLE.format(text))


def _plain(text: str) -> str:
    return tidy(text.translate(SIGNS))


def _without_unit(name: str) -> str:
    return re.split(r" *[(\[]", name)[0]


def _having(words: str, names: list[str]) -> list[str]:
    """The names in which these words stand in a row, before any unit."""
    wanted = f" {' '.join(words_of(words))} "
    return [name for name in names if wanted in f" {' '.join(words_of(_without_unit(name)))} "]


def _quoted(name: str) -> str:
    """A name that reads as a number has to be written in quotes."""
    return repr(name) if re.fullmatch(NUMBER, name) else name


def _product(first: np.ndarray, second: np.ndarray, text: str) -> np.ndarray:
    require(not (first[:-1].any() and second[:-1].any()), f"{text!r} multiplies two columns")
    return first * second[-1] if first[:-1].any() else second * first[-1]
