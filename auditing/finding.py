"""What `audit` returns: the facts, which print their summary, show in a notebook, and save themselves."""

import os
from pathlib import Path

from auditing.facts import Facts
from auditing.report import commands, sentences, web_page
from auditing.report.folder import save


class Finding(Facts):
    def sections(self) -> list[tuple[str, str, list[sentences.Line]]]:
        """The two main questions: each with its answer, and what matters most."""
        return sentences.sections(self)

    def about(self) -> str:
        return sentences.about(self)

    def next_step(self) -> str:
        return sentences.next_step(self)

    def commands(self, out: Path) -> list[str]:
        """After a yes: retrain, and compare. They use the files that `save` writes into `out`."""
        return commands.retrain_and_compare(self, out)

    def __repr__(self) -> str:
        return sentences.summary(self)

    def _repr_html_(self) -> str:
        return web_page.body(self, None)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write all that audit.py does: report.html, report.md, audit.json, rows.csv, the probes and the rest."""
        save(self, Path(folder))
