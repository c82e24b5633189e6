"""The one rule for reading a label, wherever it stands: in data, in predictions, or in a map."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from data.cli import InputError, note

# pandas writes 1 as 1.0 once a column has a blank, and numpy writes it as 1.000e+00.
_FLOAT = re.compile(r"-?(0|[1-9]\d*)(\.0+|(\.\d+)?e\+0\d)")
_LIST_OF_ONE = re.compile(r"""\[\s*(?:'([^']*)'|"([^"]*)"|(-?[\d.]*))\s*\]""")  # as a table's cell holds it
_NUMBERED = re.compile(r"(label_)?-?\d+")
_MARKERS = ("-1", "-100", "none", "null", "n/a", "na", "<na>", "?")


@lru_cache(4096)
def plain_name(text: str) -> str:
    """One spelling for each label: " Yes" is "yes", and "1.0" and "[1]" are "1"."""
    name = normalize("NFC", text).strip().lower()
    in_list = _LIST_OF_ONE.fullmatch(name)
    if in_list:
        name = "".join(in_list.groups("")).strip()
    if _FLOAT.fullmatch(name) and Decimal(name) == int(Decimal(name)):
        return str(int(Decimal(name)))
    return name


def label_name(value: Any, label_map: Mapping[str, str], where: str) -> str:
    """A label as a lower-case name, so 1 is "1" and never a class number. Empty means unlabelled."""
    if isinstance(value, list) and len(value) <= 1:  # annotation tools export a list of the boxes ticked
        value = value[0] if value else None
    if isinstance(value, list | dict):
        raise InputError(f"{where}: a label must be one name, not {str(value)[:60]}")
    name = "" if value is None else plain_name(str(value))
    for old, new in label_map.items():
        if plain_name(old) == name:
            name = plain_name(new)
            break
    return "" if name in ("-", "nan") else name


def is_right(prediction: str, label: str) -> bool:
    """On HANS, neutral and contradiction both mean non-entailment."""
    return prediction == label or (label == "non-entailment" and prediction in ("neutral", "contradiction"))


def can_give(labels: Iterable[str], gold: str) -> bool:
    """Whether a model with these `labels` could get a row with this gold label right."""
    return any(is_right(label, gold) for label in labels)


def is_numbered(label: str) -> bool:
    return bool(_NUMBERED.fullmatch(label))


def unknown_label(label: str, labels: Sequence[str], flag: str = "--label-map") -> str:
    return f"the label {label[:60]!r} is not one of {', '.join(labels[:20])}; correct it, or rename it with {flag}"


def map_to_give(flag: str, labels: Sequence[str], names: Sequence[str]) -> str:
    """The shape of the flag that renames `labels`. Which name goes with which is for the user to say."""
    pairs = ",".join(f"{label}=NAME" for label in labels[:10])
    return f"give {flag} {pairs}, where each NAME is one of {', '.join(names[:10])}"


def note_odd_labels(labels: Sequence[str], where: object) -> None:
    """Point out a class that may be no class: a marker for "none", or a slip of the keyboard."""
    counts = Counter(labels)
    for label, count in sorted(counts.items()):
        if label in _MARKERS and counts.keys() not in ({"-1", "1"}, {"-1", "+1"}):
            remedy = f"if it means unlabelled, pass --label-map={label}="
            note(f"{where}: {label!r} is taken as a class, with {count} rows; {remedy}")
    rare = [label for label, count in sorted(counts.items()) if count <= 2 and label not in _MARKERS]
    if rare and max(counts.values()) > 2:
        names = ", ".join(map(repr, rare[:5]))
        note(f"{where}: only a row or two have the label {names}; if that is a slip, rename it with --label-map")
