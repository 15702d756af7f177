"""The operations that describe a prediction, once, for NumPy and for every export.

A description is ordinary code over blocks [quantity, row]. Given arrays, it computes. Given an
`Expression`, it records steps, which an export then spells in its own language. It may use
+ - * /, NumPy's exp, log, sqrt, arcsinh, absolute, maximum and minimum, and the functions below.
<, >, >=, == and isnan serve only as conditions of `where`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Block = Any  # an array [quantity, row], or an `Expression` that stands for one


@dataclass(frozen=True, eq=False)
class Expression(NDArrayOperatorsMixin):
    """An operation on expressions and constants."""

    operation: str
    operands: tuple[Any, ...]
    steps: list["Step"]  # all that its description has recorded so far

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Expression":
        return Expression(ufunc.__name__, operands, self.steps)


@dataclass(frozen=True, eq=False)
class Step(Expression):
    """A value that is worked out once and shown to the reader of an export."""

    label: str  # may hold the user's text
    variable: str  # a plain word; without one, source code writes the value where it is used
    parts: Sequence[str]  # a label for each quantity


def step(value: Block, label: str, variable: str = "", parts: Sequence[str] = ()) -> Block:
    """The value, recorded as a step if it is an expression."""
    if not isinstance(value, Expression):
        return value
    value.steps.append(Step("step", (value,), value.steps, label, variable, parts))
    return value.steps[-1]


def operation(compute: Callable[..., np.ndarray]) -> Callable[..., Block]:
    """Make a NumPy function an operation, which every export must then spell."""

    @wraps(compute)
    def apply(*operands: Any) -> Block:
        for operand in operands:
            if isinstance(operand, Expression):
                return Expression(compute.__name__, operands, operand.steps)
        return compute(*operands)

    return apply


where = operation(np.where)


@operation
def affine(values: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    sums = weights @ values
    return np.add(sums, biases, out=sums)


@operation
def tanh(values: np.ndarray) -> np.ndarray:
    """1 - 2 / (exp(2x) + 1), to 1e-16. NumPy's own takes two to three times as long."""
    with np.errstate(over="ignore"):
        out = np.exp(2 * values)
    return np.subtract(1, np.divide(2, np.add(out, 1, out=out), out=out), out=out)


def stack(*blocks: Block) -> Block:
    return concatenate(*blocks) if blocks[1:] else blocks[0]


def unstack(values: Block, count: int) -> list[Block]:
    """Each of a step's `count` quantities."""
    return [take(values, at) for at in range(count)] if count > 1 else [values]


@operation
def concatenate(*blocks: np.ndarray) -> np.ndarray:
    return np.concatenate(blocks, axis=-2)


@operation
def take(values: np.ndarray, at: int) -> np.ndarray:
    return values[..., at : at + 1, :]


@operation
def total(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=-2, keepdims=True)


@operation
def largest(values: np.ndarray) -> np.ndarray:
    return values.max(axis=-2, keepdims=True)


@operation
def argmax(values: np.ndarray) -> np.ndarray:
    return values.argmax(axis=-2, keepdims=True)


@operation
def trimmed_mean(values: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The mean of the ranks from `start` up to `stop`, which leave out as many at each end."""
    return (np.sort(values, axis=0)[start:stop] if start else values).mean(axis=0, keepdims=True)


@operation
def pick(at: np.ndarray, texts: list[str]) -> np.ndarray:
    return np.array(texts, object)[at.astype(int)]
