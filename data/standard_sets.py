"""The rows of both papers' tests, for any NLI model. Each set has the name of its prediction file."""

from pathlib import Path

from data.cli import InputError
from data.reader import read_examples
from data.sampling import sample, shuffle_words
from data.tasks import HANS, TASKS, Row, before_edit

# By name: the file, and what data.prepare calls it.
FILES = {
    "snli-test": ("snli/test.jsonl", "snli"),
    "snli-edited": ("snli/edited.jsonl", "edits"),
    "hans-test": ("hans/test.jsonl", "hans"),
}
SHUFFLED, BEFORE = "-shuffled", "-before"  # a set with its words shuffled; edited examples before their edits
NAMES = (*FILES, "hans-test" + SHUFFLED, "snli-edited" + BEFORE)


def standard_set(name: str, data_dir: Path, limit: int | None = None) -> list[Row]:
    """The same sample, and the same shuffling, as a training script's --eval and --eval-shuffled."""
    file, download = FILES[name.removesuffix(SHUFFLED).removesuffix(BEFORE)]
    if not (data_dir / file).exists():
        raise InputError(f"{data_dir / file} is missing; run python -m data.prepare {download}, or set --data-dir")
    rows = sample(read_examples(data_dir / file, HANS if download == "hans" else TASKS["snli"]), limit)
    if name.endswith(SHUFFLED):
        return [shuffle_words(row, HANS.fields, seed=0) for row in rows]
    if name.endswith(BEFORE):  # under the edit's id, since two edits may have one original
        rows = [before_edit(row).replaced({"id": row["id"]}) for row in rows]
    return [Row({key: value for key, value in row.items() if key != "original"}, row.where) for row in rows]
