"""What `audit` returns: the facts, which print their summary, show in a notebook, and save themselves."""

import os
from pathlib import Path

from auditing.facts import Facts
from auditing.report import sentences, web_page
from auditing.report.folder import save


class Finding(Facts):
    def __repr__(self) -> str:
        return sentences.summary(self)

    def _repr_html_(self) -> str:
        return web_page.body(self, None)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write all that audit.py does: report.html, report.md, audit.json, rows.csv, the probes and the rest."""
        save(self, Path(folder))
