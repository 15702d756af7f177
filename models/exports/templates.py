"""Source code from the templates in this folder."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlpfit.models.exports import common
from mlpfit.models.fitted.model import Model


def render(template: str, model: Model, **values: Any) -> str:
    """Templates must quote the user's text themselves, as each language has its own way."""
    environment = Environment(
        loader=PackageLoader("mlpfit.models.exports", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(model=model, common=common, **values)
