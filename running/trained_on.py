"""Which rows a run was trained on, as short hashes, so that it is never scored on them in silence."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import normalize

from data.cli import note
from data.files import TRAINED_ON, sha256
from data.reader import read_task
from data.runs import RunInfo, task_of
from data.splits import Splits
from data.tasks import Row, Task
from running.hub import Source


def row_hash(row: Row, fields: Sequence[str]) -> str:
    """Of the row's texts, whatever its id, its label, its fields' names and the order of its choices."""
    texts = {normalize("NFC", str(row.get(field) or "")).strip() for field in fields} - {""}
    return hashlib.blake2b("\0".join(sorted(texts)).encode(), digest_size=8).hexdigest()


def new_hashes(source: Source | None, task: Task, splits: Splits, trains: bool) -> set[str]:
    """For a run that is being made. If its base model is a run too, that one's rows count as well."""
    rows = [*splits.train, *(splits.demonstrations or ())] if trains else []
    return {row_hash(row, task.fields) for row in rows} | (stored_hashes(source) if source else set())


def stored_hashes(source: Source, other_files: Iterable[Path] = ()) -> set[str]:
    """For a saved model. A run before version 0.5 has none, so its files are read, perhaps among `other_files`."""
    path = Path(source.name, TRAINED_ON)
    if not source.run:
        return set()
    if path.exists():
        return set(path.read_text(encoding="utf-8").split())
    task, settings = task_of(source.run), source.run["settings"]
    hashes = set()
    for name, checksum in _training_files(source.run).items():
        file = next((x for x in (Path(name), *other_files) if x.is_file() and sha256(x) == checksum), None)
        if file:
            _, rows = read_task(file, task, settings.get("label_map") or {}, False, settings.get("columns"))
            hashes |= {row_hash(row, task.fields) for row in rows}
        else:
            note(f"warning: {name} is gone or changed, so {source.name}'s training rows can't be checked")
    return hashes


def _training_files(run: RunInfo) -> dict[str, str]:
    """The checksum of each, by name. Without --train, the first file that a run records is its training file."""
    if run["settings"].get("steps") == 0:
        return {}
    given = run["settings"].get("train") or next(iter(run["data"]))
    paths = [given] if isinstance(given, str) else given
    paths = [*paths, *run["settings"].get("add", ())]
    return {name: checksum for name, checksum in run["data"].items() if any(map(Path(name).is_relative_to, paths))}


def was_trained_on(source: Source, rows: Sequence[Row], task: Task, other_files: Iterable[Path] = ()) -> list[bool]:
    """For each row, which has the fields of `task`."""
    hashes = stored_hashes(source, other_files)
    if not (source.run and hashes):
        return [False] * len(rows)
    own = task_of(source.run)
    if not task.choices and all(field in rows[0] for field in own.fields):
        fields = own.fields
    elif not own.context:
        fields = task.target
    else:
        fields = (*(task.context or own.context), *task.target)  # for a partial-input model, `task` has no context
        if not all(field in rows[0] for field in task.context or own.context):
            note(f"warning: without their context, it can't be checked whether {source.name} trained on these rows")
    return [row_hash(row, fields) in hashes for row in rows]


def note_trained_on(source: Source, rows: Sequence[Row], task: Task) -> None:
    if count := sum(was_trained_on(source, rows, task)):
        note(
            f"warning: {source.name} was trained on {count:,} of these {len(rows):,} rows, so its accuracy is too high"
        )
