"""Every trainer by name. To add one, write its generator and list it here."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command line lists the trainers before NumPy is loaded
    from mlpfit.models.fitted.shape import Shape

LM_WEIGHTS = 700  # a step of Levenberg-Marquardt takes time by their square or cube
CURVATURE_ROWS = 2000  # a longer table's curvature comes from a sample of this size
REFINING_CURVATURE_ROWS = 4000
RATE, MOMENTUM = 0.1, 0.8  # unless given; the rate is divided by rows × outputs


@dataclass(frozen=True)
class Trainer:
    module: str  # holds a generator of the same name; imported late, as one loads SciPy
    label: str
    steps: int
    adapts_decay: bool = False
    factorises: bool = False

    def refining_steps(self, rows: int, unexplained: float) -> int:
        """Further steps for networks that are delivered. On few, noisy rows more would fit noise.

        On very many rows, they would take most of the fit's time for little gain.
        """
        useful = max(rows / 1200, 0.01 / max(unexplained, 0.01) ** 2, 1 / 4)
        return round(self.steps * min(useful, 3, max(30_000 / rows, 1)))

    def workspace(self, shape: "Shape") -> int:
        """About how many numbers it holds for each network."""
        weights = shape.weight_count
        if self.factorises:
            return weights * (3 * weights + REFINING_CURVATURE_ROWS)
        return 30 * weights + 4 * shape.sizes[0] ** 2

    def load(self) -> Callable[..., Any]:
        return resolve_name(f"mlpfit.models.training.trainers.{self.module}:{self.module}")


TRAINERS = {
    "lm": Trainer(
        "levenberg_marquardt", "Levenberg-Marquardt", 24, adapts_decay=True, factorises=True
    ),
    "lbfgs": Trainer("lbfgs", "L-BFGS", 80, adapts_decay=True),
    "scg": Trainer("scaled_conjugate_gradients", "scaled conjugate gradients", 200),
    "momentum": Trainer("momentum", "back-propagation with momentum", 1000),
}
