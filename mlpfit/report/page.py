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
        exhibits = [part for part in parts if isinstance(part, Exhibit)]
        images = {exhibit.name: exhibit.png() for exhibit in exhibits}
    environment = Environment(
        loader=PackageLoader("mlpfit.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda part: isinstance(part, pd.DataFrame)
    embedded = {name: b64encode(image).decode() for name, image in images.items()}
    html = environment.get_template("page.html.jinja").render(page=page, images=embedded)
    files = {}
    for exhibit in exhibits:
        files[f"figures/{exhibit.name}.png"] = images[exhibit.name]
        files[f"figures/{exhibit.name}.csv"] = exhibit.csv()
    return files | {REPORT: html.encode()}
