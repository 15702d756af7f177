"""The built-in tables. None is downloaded, and each comes out the same every time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from mlpfit.errors import InputError
from mlpfit.models.data import robots


def diabetes() -> pd.DataFrame:
    """Disease progression after a year in 442 patients (Efron et al. 2004), in original units."""
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).frame
    return frame.rename(
        columns={
            "bp": "blood_pressure",
            "s1": "cholesterol",
            "s2": "ldl",
            "s3": "hdl",
            "s4": "cholesterol_per_hdl",
            "s5": "log_triglycerides",
            "s6": "glucose",
            "target": "progression",
        }
    )


def noisy_sine() -> pd.DataFrame:
    """One period of 0.4 sin x + 0.5, with noise of standard deviation 0.1."""
    x = np.linspace(-np.pi, np.pi, 200)
    noise = np.random.default_rng(0).normal(scale=0.1, size=len(x))
    return pd.DataFrame({"x": x, "y": 0.4 * np.sin(x) + 0.5 + noise})


def two_inputs() -> pd.DataFrame:
    """A wavy surface over [-1, 1]², with noise of standard deviation 0.1."""
    rng = np.random.default_rng(0)
    x1, x2 = rng.uniform(-1, 1, size=(2, 500))
    y = x2**2 + np.sin(3 * x2) + 2 * x1**2 * np.sin(4 * x1) + x1 * np.sin(4 * x2)
    return pd.DataFrame({"x1": x1, "x2": x2, "y": y + rng.normal(scale=0.1, size=len(y))})


def mackey_glass() -> pd.DataFrame:
    """Seven consecutive samples of the chaotic Mackey-Glass series, and the next one."""
    rows, lags, transient = 500, 7, 300
    series = mackey_glass_series(transient + lags + rows)[transient:]
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1)
    names = [f"lag_{lag}" for lag in range(lags, 0, -1)]
    return pd.DataFrame(windows, columns=[*names, "next"], copy=True)


def mackey_glass_series(samples: int) -> np.ndarray:
    """x(0), x(1), ... of dx/dt = 0.2 x(t-17) / (1 + x(t-17)¹⁰) - 0.1 x, with x = 1.2 until 0."""
    steps_per_sample = 100  # Euler steps: SciPy has no solver for delay equations
    delay = 17 * steps_per_sample
    x = [1.2] * (delay + 1)
    for _ in range((samples - 1) * steps_per_sample):
        now, past = x[-1], x[-1 - delay]
        x.append(now + (0.2 * past / (1 + past**10) - 0.1 * now) / steps_per_sample)
    return np.array(x[delay::steps_per_sample])


def curve() -> pd.DataFrame:
    """The 21 points of MathWorks' function-approximation demonstrations."""
    y = [
        -0.9602, -0.5770, -0.0729,  0.3771,  0.6405,  0.6600,  0.4609,
         0.1336, -0.2013, -0.4344, -0.5000, -0.3930, -0.1647,  0.0988,
         0.3072,  0.3960,  0.3449,  0.1816, -0.0312, -0.2189, -0.3201,
    ]  # fmt: skip
    return pd.DataFrame({"x": np.arange(-10, 11) / 10, "y": y})


EXAMPLES: dict[str, Callable[[], pd.DataFrame]] = {
    "random_walk": partial(robots.robot_frame, robots.random_walk),
    "no_step_back": partial(robots.robot_frame, robots.no_step_back),
    "q_learning": partial(robots.robot_frame, robots.q_learning),
    "diabetes": diabetes,
    "noisy_sine": noisy_sine,
    "two_inputs": two_inputs,
    "mackey_glass": mackey_glass,
    "curve": curve,
}


def example_frame(name: str) -> pd.DataFrame:
    """The built-in table of that name, with its target in the last column."""
    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose one of: {', '.join(EXAMPLES)}.")
    return EXAMPLES[name]()
