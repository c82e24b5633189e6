"""Finding the answer in what a model wrote, such as "... so the answer is C."."""

import re
from collections.abc import Iterator

from data.formats.answers import WRAPPING

_STATED = re.compile(
    r"\b(?:answer|label|option|choice|verdict)(?:\s+is\b|[\s*\"']*:)|^\W*(?:answer|label|option|choice)\b|\\boxed{|\[\[",
    re.IGNORECASE,
)
# A letter that opens a statement, unless another is offered beside it. "A dog" and "I think" open with a word.
_OPENING_LETTER = re.compile(r"(?![AI] (?!because|since|is)[a-z])([A-Z]|[a-z](?=\)))\b(?!\W+(or|and)\W+[A-Z]\b)")


def statements(text: str) -> Iterator[str]:
    """What may be the answer in a text, the best first: all of it, its last line, and what it states, last first."""
    text = text.strip()
    for whole in (text, text.rpartition("\n")[2]):
        yield whole
        yield whole.strip(WRAPPING)
    for marker in reversed(list(_STATED.finditer(text))):
        line = text[marker.end() :].lstrip(WRAPPING).partition("\n")[0].removeprefix("\\text{")
        line = re.sub(r"(?i)^(option|choice)\s+\(?", "", line)
        yield line.strip(WRAPPING)
        letter = _OPENING_LETTER.match(line)
        if letter:
            yield letter[1]
        yield re.split(r"[.,;!]\s|[}\]]", line)[0].strip(WRAPPING)  # up to the end of the clause
