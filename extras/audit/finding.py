"""What `audit` returns: the facts, which print their summary, show in a notebook, and save themselves."""

import os
from pathlib import Path
from typing import Any

from extras.audit.facts import Facts
from extras.audit.report import plain_text, web_page
from extras.audit.report.blocks import blocks_of, first_screen
from extras.audit.report.folder import save


class Finding(Facts):
    def __getattr__(self, key: str) -> Any:
        """The documented keys of audit.json are attributes too."""
        keys = {} if key.startswith("_") else self.documented()
        if key not in keys:
            raise AttributeError(key)
        return keys[key]

    def __repr__(self) -> str:
        return plain_text.console(first_screen(self))

    def _repr_html_(self) -> str:
        return web_page.body(blocks_of(self))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write all that audit.py does: report.html, report.md, audit.json, rows.csv, the probes and the rest."""
        save(self, Path(folder))
