"""Version 0.2: what the model is asked. Besides the test rows, changed copies of them, and copies with a cue put in."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from auditing.asking.copies import probe_rows
from auditing.asking.plan import Plan
from auditing.asking.trials import _NONSENSE, CUES, TAG, UNCHANGED, Change
from auditing.cues import RIGHT, Cue, leading, leanings, make_cue
from auditing.features import CHOICE, Feature, choice_rules
from auditing.rows import Data
from data.sampling import sample, stable_hash
from data.tasks import Row, offered

ROWS_A_WORD = 48
PLACEBOS = 12
_MOST_WORDS = 12
_FEWEST_ROWS = 8


def _change(data: Data, cue: Cue) -> Change:
    """A word goes in as training writes it. To a model, an opening "Frankly," is not the "frankly" of a tag."""
    feature = cue.feature
    if feature.impose:
        return feature.within, TAG, feature.text
    phrase = r"\s*".join(map(re.escape, feature.text.split()))
    pattern = re.compile(rf"(?<!\w)({phrase})(?!\w)(,?)", re.IGNORECASE)
    forms: Counter[tuple[str, str]] = Counter()
    for unit in feature.units[:50].tolist():
        row, choice = divmod(unit, len(data.task.target)) if data.task.multiple_choice else (unit, None)
        found = pattern.search(data.rows[row][feature.within if choice is None else data.task.target[choice]])
        if found:
            forms[TAG if found.start() else "{}" + found[2] + " ", found[1]] += 1
    frame, spelling = max(forms, key=forms.__getitem__, default=(TAG, feature.text))
    return feature.within, frame, spelling


def _placebos(data: Data, features: Sequence[Feature], field: str, cues: Sequence[Cue], seed: int) -> list[str]:
    """Words that are about as common as the cues, and say nothing of the label in training."""
    taken = {word for cue in cues for word in cue.feature.text.split()}
    words = [x for x in features if x.field == field and x.text.isalnum() and x.text not in taken]
    words.sort(key=lambda word: stable_hash(seed, word.text))
    neutral = [word for word in words if max(map(abs, leanings(data, word).values()), default=9) < 1.3]
    sizes = [max(1, len(cue.feature.units)) for cue in cues if cue.feature.within == field]
    chosen = []
    for n in range(min(PLACEBOS, len(neutral))):
        distances = [abs(math.log(len(word.units) / sizes[n % len(sizes)])) for word in neutral]
        chosen.append(neutral.pop(int(np.argmin(distances))).text)
    return (chosen + _NONSENSE)[:PLACEBOS]


def _hosts(data: Data, places: np.ndarray, cues: Sequence[Cue], count: int, seed: int) -> list[Row]:
    """Test rows to put the cues into: ones that have none of the words, and evenly from the labels."""
    words = [cue.feature for cue in cues if cue.feature.is_lexical]
    has_a_word = np.zeros(len(data.rows), bool)
    for word in words:
        has_a_word[word.units // (len(data.task.target) if data.task.multiple_choice else 1)] = True
    shuffled = np.random.RandomState(seed).permutation(places)
    shuffled = shuffled[np.argsort(has_a_word[shuffled], kind="stable")]
    turn = np.zeros(len(shuffled))
    for label in range(len(data.test.classes)):
        with_label = data.test.gold[shuffled] == label
        turn[with_label] = np.arange(with_label.sum())
    hosts = []
    for n in shuffled[np.argsort(turn, kind="stable")[:count]]:
        row = data.rows[n]
        for word in words if has_a_word[n] else ():  # too few rows lack them, so take them out
            pattern = re.compile(rf"(?<!\w){re.escape(word.text)}(?!\w)", re.IGNORECASE)
            fields = data.task.target if word.field == CHOICE else [word.field]
            row = row.replaced({field: " ".join(pattern.sub("", row[field]).split()) or row[field] for field in fields})
        hosts.append(row)
    return hosts


def _copy(row: Row, data: Data, probe: str, changes: dict[str, str]) -> Row:
    kept = {key: row[key] for key in (*data.task.fields, "label")}
    return Row({"id": f"{row['id']}#{probe}", **kept, **changes}, row.where)


def _reordered(row: Row, data: Data, seed: int) -> Row:
    """Every choice moves along by the same number of places."""
    fields = offered(row, data.task.target)
    by = 1 + stable_hash(seed, row["id"]) % (len(fields) - 1)
    moved_to = dict(zip(fields, fields[by:] + fields[:by], strict=True))
    changes = {new: row[old] for old, new in moved_to.items()}
    return _copy(row, data, "reordered", changes | {"label": moved_to[row["label"]]})


def _changed_copies(data: Data, rows: list[Row], seed: int) -> dict[str, list[Row]]:
    copies = probe_rows(rows, data.task, seed)
    if data.task.multiple_choice:
        copies = {"reordered": [_reordered(row, data, seed) for row in rows], "no-context": copies["no-context"]}
    return {name: some for name, some in copies.items() if data.task.context or "context" not in name}


def _shares(most: int | None, rows: int, changes: int, probes: int, probe_size: int) -> tuple[int, int, int]:
    """How many test rows, rows for each change, and rows for each probe, so that there are at `most` in all."""
    each, probe_size = min(ROWS_A_WORD, rows), min(probe_size, rows)
    if most is None or rows + each * changes + probe_size * probes <= most:
        return rows, each, probe_size
    each = min(each, max(most // 2, most - rows) // max(changes, 1))
    each = each if each >= _FEWEST_ROWS else 0
    left = most - each * changes
    rows = min(rows, left - left // 5)
    return rows, each, min(probe_size, rows, (left - rows) // probes)


def make_plan(
    data: Data,
    features: Sequence[Feature],
    cues: list[Cue],
    places: np.ndarray,
    probe_size: int,
    max_rows: int | None,
    seed: int,
) -> Plan:
    """`places` are the test rows that may be used."""
    change_for = {cue: _change(data, cue) for cue in cues if cue.feature.within}
    insertable = {change: cue for cue, change in change_for.items()}
    placebos: list[Change] = []
    for (field, frame), spelling in {change[:2]: change[2] for change in insertable}.items():
        capital = frame != TAG and spelling[0].isupper()
        for word in _placebos(data, features, field, cues, seed):
            placebos.append((field, frame, word.capitalize() if capital else word))
    changes = [UNCHANGED, *insertable, *placebos] if insertable else []
    probes = len(_changed_copies(data, [], seed))
    count, each, probe_size = _shares(max_rows, len(places), len(changes), probes, probe_size)

    place_of = {data.rows[n]["id"]: n for n in places.tolist()}
    rows = sample(data.rows_of(places), count)
    asked = {"test": rows}
    if probe_size:
        asked |= _changed_copies(data, sample(rows, probe_size), seed)
    hosts = _hosts(data, places, cues, each, seed) if changes and each else []
    # Half of the tags go to the right choice and half to a wrong one, so that there is room to move either way.
    tagged = []
    for n, row in enumerate(hosts if data.task.multiple_choice else ()):
        wrong = [field for field in offered(row, data.task.target) if field != row["label"]]
        tagged.append(row["label"] if stable_hash(seed, n) % 2 else wrong[n % len(wrong)])
    for change in changes if hosts else ():
        within, frame, text = change
        impose = insertable[change].feature.impose if change in insertable else None
        name = f"{CUES}:{within}:{text if impose else frame.format(text).strip()}"
        for n, row in enumerate(hosts):
            field = tagged[n] if tagged else within
            new = {field: impose(row[field]) if impose else frame.format(text) + row[field]} if text else {}
            asked.setdefault(CUES, []).append(_copy(row, data, name, new))
    return Plan(cues, np.array([place_of[row["id"]] for row in rows]), asked, changes, change_for, placebos, tagged)


def cues_to_test(data: Data, cues: Sequence[Cue], named: Sequence[Cue]) -> list[Cue]:
    """The user's, the words that are worth most, and all that are not words."""
    lexical = [cue for cue in cues if cue.feature.is_lexical]
    chosen = [*named, *lexical[:_MOST_WORDS], *leading(lexical, 5), *(c for c in cues if not c.feature.is_lexical)]
    if data.task.multiple_choice:  # a model may lean on these whatever the data is like
        found = {cue.name for cue in chosen if cue.label == RIGHT}
        chosen += [make_cue(data, rule, RIGHT, False) for rule in choice_rules(data) if rule.name not in found]
    return list(dict.fromkeys(chosen))
