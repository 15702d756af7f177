"""From a result to its files: the page, and each figure with its numbers."""

from base64 import b64encode

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mlpfit.orchestration.records.folder import REPORT
from mlpfit.orchestration.records.result import Result
from mlpfit.report.contents import page_of
from mlpfit.report.drawing import Exhibit, house_style


def files_of(result: Result) -> dict[str, bytes]:
    """Each file's content, by its path in the run folder."""
    with house_style():
        page = page_of(result)
        parts = [part for section in page.sections.values() for part in section]
        files = {
            f"figures/{part.name}.{write.__name__}": write()
            for part in parts
            if isinstance(part, Exhibit)
            for write in (part.png, part.svg, part.csv)
        }
    environment = Environment(
        loader=PackageLoader("mlpfit.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda part: isinstance(part, pd.DataFrame)
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    html = environment.get_template("page.html.jinja").render(page=page, files=files)
    return files | {REPORT: html.encode()}
