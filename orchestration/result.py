"""What a study ends with, whichever its command."""

from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.comparison import Comparison

Result = Fit | Comparison | Calibration


def fit_in(result: Result) -> Fit | None:
    """Calibrations and replayed comparisons deliver no model."""
    if isinstance(result, Comparison):
        return result.fit
    return result if isinstance(result, Fit) else None
