"""One piece of a report. All of its text is plain, and whatever shows it has to escape it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.tables import Table

CHARTS = ("accuracy", "cues")


@dataclass(frozen=True)
class Block:
    """The kinds: title, heading, question, text, small, item, warning, code, example, table, models (their
    table), details (a folded table), the verdicts bad, good and open, and the CHARTS,
    whose `text` is their caption."""

    kind: str
    text: str = ""
    table: Table = Table("", [], [])
    lines: Sequence[tuple[str, str]] = ()  # of an example: a name and a text
    marked: re.Pattern[str] | None = None  # what to highlight in those texts
