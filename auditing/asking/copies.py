"""Changed copies of the test rows: with another context or none, shuffled, or with their choices reordered."""

from collections.abc import Mapping

from data.sampling import context_of, shuffle_words, stable_hash
from data.tasks import Row, Task, offered

PROBES = {"shuffled": "words shuffled", "no-context": "context removed", "other-context": "another example's context"}

COPIES = PROBES | {"reordered": "choices reordered", "repeat": "asked again"}


def probe_rows(rows: list[Row], task: Task, seed: int) -> dict[str, list[Row]]:
    """Each probe's copy of `rows`, with the ids ID#PROBE. The old label stays only for joining."""
    donors = {context_of(row, task): row for row in rows}
    ring = sorted(donors, key=lambda context: stable_hash(seed, context))
    other = {context: donors[ring[n - 1]] for n, context in enumerate(ring)}
    changed = {
        "shuffled": [shuffle_words(row, task.fields, seed) for row in rows],
        "no-context": [row.replaced(dict.fromkeys(task.context, "")) for row in rows],
        "other-context": [row.replaced({f: other[context_of(row, task)][f] for f in task.context}) for row in rows],
    }
    keys = (*task.fields, "label")
    return {
        probe: [Row({"id": f"{row['id']}#{probe}"} | {key: row[key] for key in keys}, row.where) for row in copies]
        for probe, copies in changed.items()
    }


def copy_of(row: Row, task: Task, probe: str, changes: Mapping[str, str]) -> Row:
    kept = {key: row[key] for key in (*task.fields, "label")}
    return Row({"id": f"{row['id']}#{probe}", **kept, **changes}, row.where)


def original_id(row: Row) -> str:
    return str(row["id"].rpartition("#")[0])


def reordered(row: Row, task: Task, seed: int) -> Row:
    """Every choice moves along by the same number of places."""
    fields = offered(row, task.choices)
    by = 1 + stable_hash(seed, row["id"]) % (len(fields) - 1)
    moved_to = dict(zip(fields, fields[by:] + fields[:by], strict=True))
    changes = {new: row[old] for old, new in moved_to.items()}
    return copy_of(row, task, "reordered", changes | {"label": moved_to[row["label"]]})


def changed_copies(probe: str, rows: list[Row], task: Task, seed: int) -> list[Row]:
    if probe == "reordered":
        return [reordered(row, task, seed) for row in rows]
    if probe == "repeat":  # the space makes it a new text to any cache, which would otherwise hide the model's noise
        return [copy_of(row, task, probe, {task.context[0]: row[task.context[0]] + " "}) for row in rows]
    if probe == "other-context" and len({context_of(row, task) for row in rows}) < 2:
        return []
    return probe_rows(rows, task, seed)[probe]
