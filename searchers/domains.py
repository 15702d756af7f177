"""A Tune `param_space` as a space of ours, and back."""

import copy
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from mlpfit.errors import InputError
from mlpfit.space import Candidate, Space, Topologies

DEFAULT_GRID = {axis: sample.choice(list(values)) for axis, values in Topologies().axes.items()}


class Domains:
    """Whole numbers keep their value in the space. Anything else goes by its place in a list.

    So every candidate can be hashed and stored as JSON, whatever the user's values are.
    """

    def __init__(self, param_space: Mapping[str, Any]) -> None:
        self._template = dict(param_space)
        self._paths: dict[str, tuple] = {}
        self._lists: dict[str, Sequence[Any]] = {}
        axes = {}
        _, sampled, gridded = parse_spec_vars(self._template)
        for path, domain in sampled + gridded:
            axis = "/".join(map(str, path))
            self._paths[axis], axes[axis] = path, _values(axis, domain)
            if not _whole(axes[axis]):
                self._lists[axis], axes[axis] = axes[axis], range(len(axes[axis]))
        if not axes:
            raise InputError("The space has nothing to search: give it a tune.choice or the like.")
        self.space = Space(axes)

    def config(self, cell: Candidate) -> dict[str, Any]:
        config = copy.deepcopy(self._template)
        for axis, value in cell.items():
            actual = copy.deepcopy(self._lists[axis][value]) if axis in self._lists else value
            assign_value(config, self._paths[axis], actual)
        return config


def has_domains(param_space: Mapping[str, Any]) -> bool:
    return any(parse_spec_vars(dict(param_space))[1:])


def _whole(values: Sequence[Any]) -> bool:
    return isinstance(values, range) or all(type(value) is int for value in values)


def _values(axis: str, domain: sample.Domain) -> Sequence[Any]:
    """Everything that the domain can give, once each, and in order if they are numbers."""
    step = getattr(domain.get_sampler(), "q", None)
    if isinstance(domain, sample.Categorical) and not domain.is_grid():
        return _choices(axis, domain.categories)
    if isinstance(domain, sample.Integer):
        if step in (None, 1):  # Tune leaves the upper end out only here
            return range(domain.lower, domain.upper)
        return range(math.ceil(domain.lower / step) * step, domain.upper + 1, step)
    if isinstance(domain, sample.Float) and step and math.isfinite(domain.upper - domain.lower):
        # Decimal, so that three steps of 0.1 are 0.3.
        low, high, step = (Decimal(str(value)) for value in (domain.lower, domain.upper, step))
        return [float(n * step) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    raise InputError(
        f"{axis} is not a discrete domain: use tune.choice, randint, qrandint or quniform."
    )


def _choices(axis: str, categories: Sequence[Any]) -> Sequence[Any]:
    if has_domains({axis: list(categories)}):
        raise InputError(f"{axis} has a domain inside a choice: give that a key of its own.")
    if all(type(value) in (int, float) for value in categories):
        return sorted(set(categories))
    return list({_identity(value): value for value in categories}.values())


def _identity(value: Any) -> object:
    """Plain values are the same when they read the same. Other objects are only themselves."""
    return repr(value) if isinstance(value, str | int | float | list | tuple | dict) else id(value)
