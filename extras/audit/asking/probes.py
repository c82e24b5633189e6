"""Probes: changed copies of test rows. A probe's id says which row it came from, and what was changed."""

import re
from collections.abc import Mapping

from data.sampling import context_of, shuffle_words, stable_hash
from data.tasks import Row, Task, offered
from extras.audit.features import CHOICE

TEST, CUES, SAME = "test", "cues", "same"
OTHER_CONTEXT, REPEAT, REORDERED = "other-context", "repeat", "reordered"
COPIES = {
    OTHER_CONTEXT: "another example's context",
    REPEAT: "asked again",
    REORDERED: "choices reordered",
    "shuffled": "words shuffled",
    "no-context": "context removed",
}


class Probe(Row):
    """Its id is BASE#KIND. For CUES and SAME it is BASE#KIND:FIELD:TEXT, where the text was put into that field."""

    __slots__ = ("base", "field", "text")

    def __init__(
        self, row: Row, task: Task, kind: str, changes: Mapping[str, str], field: str = "", text: str = ""
    ) -> None:
        ending = f"{kind}:{field}:{text}" if kind in (CUES, SAME) else kind
        kept = {key: row[key] for key in (*task.fields, "label")}
        super().__init__({"id": f"{row['id']}#{ending}", **kept, **changes}, row.where)
        self.base: str = row["id"]
        self.field = field
        self.text = text


def _rotated(row: Row, task: Task, kind: str, key: int) -> Probe:
    """Every choice moves along by the same number of places, which `key` decides."""
    fields = offered(row, task.choices)
    by = 1 + key % (len(fields) - 1)
    moved_to = dict(zip(fields, fields[by:] + fields[:by], strict=True))
    changes = {new: row[old] for old, new in moved_to.items()}
    return Probe(row, task, kind, changes | {"label": moved_to[row["label"]]})


def changed_copies(kind: str, rows: list[Row], task: Task, seed: int) -> list[Row]:
    """The `rows` come in a random order. The old label stays only for joining."""
    if kind == REORDERED:
        return [_rotated(row, task, f"{kind}:{n % 12}", n % 12) for n, row in enumerate(rows)]
    if kind == "shuffled":
        changes: list[dict[str, str]] = [shuffle_words(row.replaced({"id": ""}), task.fields, seed) for row in rows]
    elif kind == "no-context":
        changes = [dict.fromkeys(task.context, "")] * len(rows)
    elif kind == REPEAT:  # the space makes it a new text to any cache, which would otherwise hide the model's noise
        changes = [{task.context[0]: row[task.context[0]] + " "} for row in rows]
    else:
        donors = {context_of(row, task): row for row in rows}
        if len(donors) < 2:
            return []
        contexts = list(donors)
        other = {context: donors[contexts[n - 1]] for n, context in enumerate(contexts)}
        changes = [{field: other[context_of(row, task)][field] for field in task.context} for row in rows]
    return [
        Probe(row, task, kind, {field: text for field, text in change.items() if field != "id"})
        for row, change in zip(rows, changes, strict=True)
    ]


def probe_with_id(probe_id: str, tests: Mapping[str, Row], task: Task, seed: int) -> tuple[str, Probe] | None:
    """The kind of probe that an id of any release names, and that probe as far as the id tells it."""
    fields = "|".join(map(re.escape, sorted([*task.fields, CHOICE, ""], key=len, reverse=True)))
    for match in re.finditer(rf"#(?:({'|'.join(COPIES)})(?::(\d+))?\Z|({CUES}|{SAME}):({fields}):)", probe_id):
        copy, key, kind, field = match.groups()
        base = tests.get(probe_id[: match.start()])
        if base and copy == REORDERED:  # up to version 0.3, the row's id decided the order
            return copy, _rotated(base, task, match[0][1:], int(key or stable_hash(seed, base["id"])))
        if base:
            return copy or kind, Probe(base, task, copy or kind, {}, field or "", probe_id[match.end() :])
    return None
