"""What every format takes over from `Model.predict`."""

from mlpfit.models.data.values import NUMERIC_LEVEL
from mlpfit.models.fitted.model import FILLED, OUTSIDE, UNSEEN, Model
from mlpfit.models.options import COVERAGE

__all__ = ["COVERAGE", "FILLED", "NUMERIC_LEVEL", "OUTSIDE", "UNSEEN"]


def margin(model: Model, output: int) -> float | None:
    """The half-width of this output's interval, if enough rows validated the model for one."""
    return model.margins[COVERAGE][output] if COVERAGE in model.margins else None


def answer_names(model: Model) -> list[str]:
    """The columns of a prediction, without the warning."""
    kinds = ["predicted", *(f"probability_{level}" for level in model.classes)]
    if not model.classes and COVERAGE in model.margins:
        kinds += ["lower", "upper"]
    return [f"{target.name}_{kind}" for target in model.targets for kind in kinds]


def summary(model: Model) -> str:
    """One sentence on how the answer comes about. It holds none of the user's text."""
    count = len(model.networks)
    if count == 1:
        return "One tanh network, fitted by mlpfit."
    without = f", without the {model.trim} lowest and {model.trim} highest" if model.trim else ""
    return f"The mean of {count} tanh networks fitted by mlpfit{without}."
