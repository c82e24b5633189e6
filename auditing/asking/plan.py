"""What a model is asked: the test rows, and how the rows beyond them are shared among the probes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditing.asking.copies import COPIES, changed_copies
from auditing.asking.trials import (
    CUES,
    FEWEST_HOSTS,
    FEWEST_NEUTRAL_WORDS,
    NEUTRAL_WORDS,
    SAME,
    TAG,
    UNCHANGED,
    Trial,
    Trials,
)
from auditing.cues import RIGHT, Cue, leading, make_cue
from auditing.features import CHOICE, choice_rules
from auditing.rows import Data
from auditing.words import is_unspaced
from data.sampling import sample
from data.tasks import Row, Task

BUDGET = 1500  # rows beyond the test rows
_MOST_WORDS = 30
_MOST_HOSTS = 64
_MOST_SAME_HOSTS = 80  # with labels alone, it takes 60 to show that two words are within 5 points
_DECIDE_NOTHING = ("shuffled", "no-context")


@dataclass(frozen=True)
class Plan:
    cues: list[Cue]  # those that each get an answer
    places: np.ndarray  # of the test rows that the model is asked, among all rows
    asked: dict[str, list[Row]]  # "test", and each probe


def cues_to_test(data: Data, cues: Sequence[Cue], named: Sequence[Cue]) -> list[Cue]:
    """The user's, all that are not words, and the words that are worth most. No two of those share a word."""
    lexical = [cue for cue in cues if cue.feature.is_lexical]
    words: list[Cue] = []
    taken: set[tuple[str, str]] = set()
    for cue in dict.fromkeys([*leading(lexical, 8), *lexical]):
        text = cue.feature.text
        parts = {(cue.feature.field, part) for part in ([text] if is_unspaced(text) else text.split())}
        if len(words) < _MOST_WORDS and not parts & taken:
            words.append(cue)
            taken |= parts
    words.sort(key=lambda cue: -cue.worth)
    chosen = [*named, *words, *(cue for cue in cues if not cue.feature.is_lexical)]
    if data.task.choices:  # a model may lean on these whatever the data is like
        found = {cue.name for cue in chosen if cue.label == RIGHT}
        chosen += [make_cue(data, rule, RIGHT, False) for rule in choice_rules(data) if rule.name not in found]
    return list(dict.fromkeys(chosen))


def probe_sizes(
    task: Task, rows: int, has_cues: bool, same: int, probe_size: int | None, max_rows: int | None
) -> dict[str, int]:
    """The rows for "test" and for each probe, given the number of test `rows` and of --same words."""
    sizes = {"reordered": 300} if task.choices else {"shuffled": 40}
    if task.context:
        sizes |= {"no-context": 40, "other-context": 200, "repeat": 50}
    sizes = {probe: min(size, rows) for probe, size in sizes.items()}
    sizes[SAME] = same * min(rows, _MOST_SAME_HOSTS, max(FEWEST_HOSTS, BUDGET // 3 // max(same, 1)))
    sizes[CUES] = max(0, BUDGET - sum(sizes.values())) * has_cues
    obeyed = [probe for probe in sizes if probe in COPIES and probe != "repeat" and probe_size]
    for probe in obeyed:
        sizes[probe] = min(probe_size or 0, rows)
    if max_rows is None:
        return {"test": rows, **sizes}

    room = max(max_rows - rows, max_rows * 3 // 5)  # for the probes
    flexible = sizes.keys() - set(obeyed)
    for shrinking in (flexible & set(_DECIDE_NOTHING), flexible, set(obeyed)):
        over, held = sum(sizes.values()) - room, sum(sizes[probe] for probe in shrinking)
        for probe in shrinking if over > 0 and held else ():
            sizes[probe] = sizes[probe] * max(0, held - over) // held
    if sizes[CUES] < FEWEST_HOSTS * (FEWEST_NEUTRAL_WORDS + 2):
        sizes[CUES] = 0
    test = min(rows, max_rows - sum(sizes.values()))
    sizes = {probe: min(size, test) if probe in COPIES else size for probe, size in sizes.items()}
    if sizes[CUES]:
        sizes[CUES] += max_rows - test - sum(sizes.values())
    return {"test": test, **sizes}


def cue_trials(trials: Trials, cues: Sequence[Cue], hosts: Sequence[Trial], most: int) -> list[Row]:
    """The rows of the probe CUES, at `most` so many. If that is too few for all cues, the last cues are left out."""
    insertable = [cue for cue in cues if cue.feature.within]
    neutral_words = NEUTRAL_WORDS
    while insertable:
        neutral = trials.neutral_changes(insertable, neutral_words)
        changes = list(dict.fromkeys([UNCHANGED, *map(trials.change_for, insertable), *neutral]))
        count = min(len(hosts), _MOST_HOSTS * max(1, most // BUDGET), most // len(changes))
        if count >= min(FEWEST_HOSTS, max(len(hosts), 2)):
            return trials.make(CUES, changes, hosts[:count])
        if neutral_words == FEWEST_NEUTRAL_WORDS:
            insertable.pop()
        neutral_words = FEWEST_NEUTRAL_WORDS
    return []


def plan_probes(
    trials: Trials,
    cues: list[Cue],
    same: Sequence[str],
    places: np.ndarray,
    sizes: Mapping[str, int],
    hosts: Sequence[Trial],
) -> Plan:
    """`places` are the test rows that may be used."""
    data = trials.data
    place_of = {data.rows[n]["id"]: n for n in places.tolist()}
    test = sample(data.rows_of(places), sizes["test"])
    asked = {"test": test, CUES: cue_trials(trials, cues, hosts, sizes[CUES])}
    if same:
        field = CHOICE if data.task.choices else data.task.target[0]
        asked[SAME] = trials.make(SAME, [(field, TAG, word) for word in same], hosts[: sizes[SAME] // len(same)])
    copied = sample(test, max(sizes.get(probe, 0) for probe in COPIES))
    for probe in reversed(COPIES):  # those that decide something first, should the model stop answering
        if sizes.get(probe):
            asked[probe] = changed_copies(probe, sample(copied, sizes[probe]), data.task, trials.seed)
    asked = {probe: rows for probe, rows in asked.items() if rows}
    return Plan(cues, np.array([place_of[row["id"]] for row in test]), asked)
