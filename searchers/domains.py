"""A Tune `param_space` as a space of ours, and back."""

import copy
import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import reduce
from numbers import Real
from operator import getitem
from random import Random
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from mlpfit.errors import InputError
from mlpfit.searchers.axes import SIGMAS, Continuous, ContinuousNormal, Logarithmic, Nominal, Normal
from mlpfit.space import Axis, Candidate, Space, Topologies

DEFAULT_GRID = {axis: sample.choice(list(values)) for axis, values in Topologies().axes.items()}


class Domains:
    """Whole and continuous numbers keep their value. Anything else goes by its place in a list.

    So every candidate can be hashed and stored as JSON, whatever the user's values are.
    """

    def __init__(self, param_space: Mapping[str, Any]) -> None:
        self.param_space = dict(param_space)
        self._paths: dict[str, tuple] = {}
        self._lists: dict[str, Sequence[Any]] = {}
        axes = {}
        _, sampled, gridded = parse_spec_vars(self.param_space)
        for path, domain in sampled + gridded:
            axis = "/".join(map(str, path))
            self._paths[axis], axes[axis] = path, self._axis(axis, domain)
        if not axes:
            raise InputError("The space has nothing to search: give it a tune.choice or the like.")
        self.space = Space(axes)

    def __str__(self) -> str:
        """Equal for spaces whose cells mean the same, as far as that can be read."""
        axes = (self._lists.get(axis, values) for axis, values in self.space.axes.items())
        return re.sub(r" at 0x\w+", "", repr([self.config(next(iter(self.space))), *axes]))

    def config(self, cell: Candidate) -> dict[str, Any]:
        """The user's configuration that the cell stands for."""
        config = copy.deepcopy(self.param_space)
        for axis, value in cell.items():
            actual = copy.deepcopy(self._lists[axis][value]) if axis in self._lists else value
            assign_value(config, self._paths[axis], actual)
        return config

    def cell(self, config: Mapping[str, Any], rng: Random | None = None) -> Candidate:
        """The cell of a configuration, nested or with keys like "a/b". `rng` fills any gaps."""
        cell = Candidate()
        for axis, path in self._paths.items():
            try:
                value = config[axis] if axis in config else reduce(getitem, path, config)
            except (LookupError, TypeError):
                if rng is None:
                    raise InputError(f"The point {config} has no value for {axis}.") from None
                cell[axis] = self.space.scales[axis].draw(rng)
            else:
                cell[axis] = self._coded(axis, value)
        return cell

    def _coded(self, axis: str, value: Any) -> Any:
        scale, listed = self.space.scales[axis], self._lists.get(axis)
        number = float(value) if isinstance(value, Real) else math.nan
        if isinstance(scale, Continuous):
            unbounded = isinstance(scale, Normal) and math.isfinite(number)
            if unbounded or scale.lower <= number <= scale.upper:
                return number
        elif listed is not None:
            for place, choice in enumerate(listed):
                if _same(choice, value):
                    return place
        elif number.is_integer() and int(value) in scale.values:
            return int(value)
        raise InputError(f"{axis}={value!r} lies outside the search space.")

    def _axis(self, axis: str, domain: sample.Domain) -> Axis:
        if isinstance(domain, sample.Categorical) and not domain.is_grid():
            choices = _choices(axis, domain.categories)
            return (Axis if _are_numbers(choices) else Nominal)(self._listed(axis, choices))
        if not isinstance(domain, sample.Integer | sample.Float):
            raise InputError(
                f"{axis} cannot be searched: in place of grid_search or sample_from, use "
                "tune.choice, uniform, randint, randn or one of their log and q forms."
            )
        sampler, lower, upper = domain.get_sampler(), domain.lower, domain.upper
        step, sampler = getattr(sampler, "q", None), getattr(sampler, "sampler", sampler)
        log, normal = isinstance(sampler, sample.LogUniform), isinstance(sampler, sample.Normal)
        if normal:
            lower, upper = sampler.mean - SIGMAS * sampler.sd, sampler.mean + SIGMAS * sampler.sd
        if isinstance(domain, sample.Integer):
            step = step or 1
            end = domain.upper + (step > 1)  # Tune leaves the upper end out only with a step of 1
            values: Sequence[Any] = range(math.ceil(lower / step) * step, end, step)
        elif step:
            values = _multiples(lower, upper, step)
        elif lower < upper:
            return ContinuousNormal(lower, upper) if normal else Continuous(lower, upper, log)
        else:
            values = [lower] if lower == upper else []
        if log and len(values) > 1:
            return Logarithmic(self._listed(axis, values), values[0] / step)
        return (Normal if normal else Axis)(self._listed(axis, values))

    def _listed(self, axis: str, values: Sequence[Any]) -> Sequence[int]:
        """What stands for these values in a cell: whole numbers themselves, or else places."""
        if isinstance(values, range) or all(type(value) is int for value in values):
            return values
        self._lists[axis] = values
        return range(len(values))


def has_domains(param_space: Mapping[str, Any]) -> bool:
    return any(parse_spec_vars(dict(param_space))[1:])


def _multiples(*bounds_and_step: float) -> list[float]:
    # Decimal, so that three steps of 0.1 are 0.3.
    lower, upper, step = (Decimal(str(value)) for value in bounds_and_step)
    return [float(n * step) for n in range(math.ceil(lower / step), math.floor(upper / step) + 1)]


def _choices(axis: str, categories: Sequence[Any]) -> Sequence[Any]:
    """Each choice once, and in order if they are numbers."""
    if has_domains({axis: list(categories)}):
        raise InputError(f"{axis} has a domain inside a choice: give that a key of its own.")
    if _are_numbers(categories):
        return sorted(set(categories))
    return list({_identity(value): value for value in categories}.values())


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def _same(choice: Any, value: Any) -> bool:
    if isinstance(choice, Real) and isinstance(value, Real):
        return math.isclose(choice, value)  # Tune's own three steps of 0.1 are not quite 0.3
    return repr(choice) == repr(str(value) if isinstance(value, str) else value)  # or NumPy's str


def _identity(value: Any) -> object:
    """Plain values are the same when they read the same. Other objects are only themselves."""
    return repr(value) if isinstance(value, str | int | float | list | tuple | dict) else id(value)
