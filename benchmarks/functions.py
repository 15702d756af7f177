"""Standard test functions, searched over mixed continuous, log, integer and categorical axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from ray import tune

PENALTIES = {"b": 1.0, "c": 0.0, "a": 0.4, "d": 2.0}


def branin(x):
    parabola = x[1] - 5.1 / (4 * math.pi**2) * x[0] ** 2 + 5 / math.pi * x[0] - 6
    return parabola**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10 - 0.39788735


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2 + 1.03162846


def goldstein_price(x):
    a, b = x
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    second = 18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2
    return first * (30 + (2 * a - 3 * b) ** 2 * second) - 3


def hartmann3(x):
    a = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    p = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    return 3.86279 - np.exp(-(a * (x - np.divide(p, 1e4)) ** 2).sum(1)) @ [1, 1.2, 3, 3.2]


def hartmann6(x):
    a = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    p = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return 3.32237 - np.exp(-(a * (x - np.divide(p, 1e4)) ** 2).sum(1)) @ [1, 1.2, 3, 3.2]


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def ackley(x):
    ripples = math.exp(np.cos(2 * math.pi * x).mean())
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt((x**2).mean())) - ripples


def levy(x):
    w = 1 + (x - 1) / 4
    middle = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(math.pi * w[:-1] + 1) ** 2)).sum()
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return math.sin(math.pi * w[0]) ** 2 + middle + last


def styblinski_tang(x):
    return ((x**4 - 16 * x**2 + 5 * x) / 2 + 39.1661658).sum()


def sphere(x):
    return (x**2).sum()


def zakharov(x):
    weighted = (np.arange(1, len(x) + 1) * x).sum() / 2
    return (x**2).sum() + weighted**2 + weighted**4


def griewank(x):
    return 1 + (x**2).sum() / 4000 - np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * math.pi * x)).sum()


def schwefel(x):
    return (418.9829 - x * np.sin(np.sqrt(abs(x)))).sum()


def alpine(x):
    return abs(x * np.sin(x) + 0.1 * x).sum()


def bohachevsky(x):
    a, b = x
    return a**2 + 2 * b**2 - 0.3 * math.cos(3 * math.pi * a) - 0.4 * math.cos(4 * math.pi * b) + 0.7


def salomon(x):
    return 1 - math.cos(2 * math.pi * math.hypot(*x)) + 0.1 * math.hypot(*x)


def dixon_price(x):
    return (x[0] - 1) ** 2 + np.arange(2, len(x) + 1) @ (2 * x[1:] ** 2 - x[:-1]) ** 2


def egg_crate(x):
    return (x**2 + 25 * np.sin(x) ** 2).sum()


@dataclass(frozen=True)
class Problem:
    """A function whose minimum is 0. Each letter of `kinds` is an axis.

    u is uniform, l is log-uniform (the function sees its logarithm), i is an integer, and c is a
    choice that adds a penalty of up to twice `unit`.
    """

    function: Callable
    kinds: str
    lower: float
    upper: float
    unit: float = 1.0

    def space(self):
        domains = {
            "u": tune.uniform(self.lower, self.upper),
            "l": tune.loguniform(1e-5, 1),
            "i": tune.randint(int(self.lower), int(self.upper) + 1),
            "c": tune.choice(list(PENALTIES)),
        }
        return {f"{kind}{n}": domains[kind] for n, kind in enumerate(self.kinds)}

    def __call__(self, config):
        x, penalty = [], 0.0
        for axis in self.space():
            value = config[axis]
            if axis[0] == "c":
                penalty += self.unit * PENALTIES[value]
            elif axis[0] == "l":
                x.append(self.upper + (self.upper - self.lower) * math.log10(value) / 5)
            else:
                x.append(value)
        return float(self.function(np.array(x, float))) + penalty


DESIGN = {  # the surrogate's constants were chosen on these
    "Branin": Problem(branin, "ulc", -5, 15, 5),
    "Hartmann 3": Problem(hartmann3, "ulu", 0, 1),
    "Rosenbrock": Problem(rosenbrock, "uliu", -2, 3),
    "Ackley": Problem(ackley, "uli", -12, 20),
    "sphere": Problem(sphere, "uliulc", -4, 6, 3),
    "Styblinski-Tang": Problem(styblinski_tang, "ulu", -5, 5),
    "Schwefel": Problem(schwefel, "ulu", -500, 500),
    "Alpine": Problem(alpine, "ului", -8, 10),
    "Bohachevsky": Problem(bohachevsky, "ulc", -3, 5, 0.3),
    "Salomon": Problem(salomon, "uli", -30, 50),
    "Dixon-Price": Problem(dixon_price, "iulu", -5, 6),
    "egg crate": Problem(egg_crate, "uluic", -7, 10, 5),
}
UNSEEN = {
    "six-hump camel": Problem(camel, "ul", -2, 3),
    "Goldstein-Price": Problem(goldstein_price, "ul", -2, 2),
    "Hartmann 3 with a choice": Problem(hartmann3, "uluc", 0, 1, 0.5),
    "Hartmann 6": Problem(hartmann6, "ululul", 0, 1),
    "Levy": Problem(levy, "uliuc", -10, 10, 2),
    "Zakharov": Problem(zakharov, "uli", -5, 10),
    "Griewank": Problem(griewank, "uliuic", -400, 600, 5),
    "Rastrigin": Problem(rastrigin, "uli", -4, 6),
}
