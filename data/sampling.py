"""All that a seed decides: few-shot partitions, samples, and the order of shuffled words."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from data.cli import InputError
from data.scripts import join_words, split_words
from data.tasks import Row, Task, bare


def stable_hash(*key: object) -> int:
    """A random-looking number that depends on `key` alone: the same in every process, on every machine."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest())


def few_shot(rows: Sequence[Row], shots: int, seed: int) -> tuple[list[Row], list[Row]]:
    """LM-BFF's partition: permute the rows, then each label's first `shots` train and its next `shots` develop."""
    by_label: dict[str, list[Row]] = {}
    for n in np.random.RandomState(seed).permutation(len(rows)):
        by_label.setdefault(rows[n]["label"], []).append(rows[n])
    train, dev = [], []
    for label, group in by_label.items():
        if len(group) < shots:
            raise InputError(f"--shots {shots}, but the training file has {len(group)} rows of {label!r}; use fewer")
        train += group[:shots]
        dev += group[shots : 2 * shots]
    return train, dev


def sample(rows: list[Row], size: int | None, seed: int = 0) -> list[Row]:
    """At most `size` rows, in file order, chosen by id and seed. HANS's subcases get equal shares."""
    if size is None or size >= len(rows):
        return rows
    drawn: Counter[str] = Counter()
    turn = {}
    for row in sorted(rows, key=lambda row: stable_hash(seed, row["id"])):
        subcase = str(row.get("subcase"))
        drawn[subcase] += 1
        turn[row["id"]] = drawn[subcase]
    chosen = set(sorted(turn, key=turn.__getitem__)[:size])
    return [row for row in rows if row["id"] in chosen]


def context_of(row: Row, task: Task) -> str:
    """What equal contexts share, whatever their case and spacing. A row without a context stands alone."""
    context = " ".join([row[field] for field in task.context]).split()
    return " ".join(context or ["\0", *(row.get(field, "") for field in task.target)]).lower()


def split_by_context(rows: list[Row], task: Task, size: int, seed: int = 0) -> tuple[list[Row], list[Row]]:
    """Set aside about `size` rows so that no context is on both sides."""
    contexts = [context_of(row, task) for row in rows]
    counts, aside = Counter(contexts), set()
    for context in sorted(counts, key=lambda context: stable_hash(seed, context))[:-1]:
        if size > 0:
            aside.add(context)
            size -= counts[context]
    rest: list[Row] = []
    set_aside: list[Row] = []
    for row, context in zip(rows, contexts, strict=True):
        (set_aside if context in aside else rest).append(row)
    return rest, set_aside


def shuffle_words(row: Row, fields: Iterable[str], seed: int, old_rules: bool = False) -> Row:
    """Permute the words of each field. Final punctuation stays last; the seed and the id decide the order."""
    changes = {}
    for field in fields:
        if not row.get(field, "").strip():
            continue  # a row may have fewer choices than others
        body = bare(row[field], old_rules)
        words = body.split() if old_rules else split_words(body)
        order = sorted(range(len(words)), key=lambda n: stable_hash(seed, row["id"], field, n))
        shuffled = [words[n] for n in order]
        changes[field] = (" ".join(shuffled) if old_rules else join_words(shuffled)) + row[field][len(body) :]
    return row.replaced(changes)


def seen_fields(task: Task, input_mode: str) -> tuple[str, ...]:
    return task.target if input_mode == "partial" else task.fields


def view(row: Row, task: Task, input_mode: str, seed: int) -> Row:
    """The row as a model with this `--input` sees it. Multiple choice shuffles the choices alone."""
    if input_mode != "shuffled":
        return row
    return shuffle_words(row, task.choices or task.fields, seed, task.old_text_rules)
