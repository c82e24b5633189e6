"""What every model is asked: the test rows, and how the rows beyond them are shared among the probes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extras.audit.asking.probes import COPIES, CUES, OTHER_CONTEXT, REORDERED, REPEAT, SAME, TEST, changed_copies
from extras.audit.asking.trials import cue_trials, movable_rows, same_trials
from extras.audit.cues import RIGHT, Cue, make_cue
from extras.audit.features import Feature
from extras.audit.rows import Data

_MOST_ROWS = 1500  # beyond the test rows
_MOST_WORDS = 20  # besides the user's own


@dataclass(frozen=True)
class Plan:
    places: np.ndarray  # of the test rows that a model is asked, among all rows; sorted
    asked: dict[str, list]  # those rows under TEST, and each kind of probe


def cues_to_test(data: Data, cues: Sequence[Cue], rules: Sequence[Feature]) -> list[Cue]:
    """The user's words, all matters of form, and the most important words, of which the suspect come first."""
    named = [cue for cue in cues if cue.is_named]
    words = sorted((cue for cue in cues if not (cue.feature.measure or cue.is_named)), key=lambda cue: not cue.fails)
    if data.task.choices:  # a model may lean on these whatever the data is like
        known = {cue.feature.name: cue for cue in cues if cue.label == RIGHT}
        forms = [known.get(rule.name) or make_cue(data, rule, RIGHT, is_confirmed=False) for rule in rules]
    else:
        forms = [cue for cue in cues if cue.feature.measure]
    return named + forms + words[:_MOST_WORDS]


def _sizes(data: Data, rows: int, same: int, probe_size: int | None, max_rows: int | None) -> dict[str, int]:
    """How many rows each kind of probe gets, for so many test `rows` and --same words."""
    sizes = {REORDERED: 300} if data.task.choices else {"shuffled": 40}
    if data.task.context:
        sizes |= {OTHER_CONTEXT: 200, "no-context": 40}
    fixed = dict.fromkeys(sizes, probe_size or 0)
    sizes |= {REPEAT: 50} if data.task.context else {}
    sizes |= {SAME: min(80 * same, 500), CUES: 750}  # it takes some 80 rows to show that under 5% of predictions flip

    room = _MOST_ROWS if max_rows is None else max(max_rows - rows, max_rows * 3 // 5)
    scale = room / sum(sizes.values())
    if max_rows is None:
        scale = min(1, scale)
    sizes = {kind: int(size * scale) for kind, size in sizes.items()}
    if probe_size and max_rows is None:
        sizes |= fixed
    elif probe_size:
        sizes |= {kind: min(sizes[kind], probe_size) for kind in fixed}
    return sizes


def make_plan(
    data: Data,
    places: np.ndarray,
    features: Sequence[Feature],
    cues: Sequence[Cue],
    same: Sequence[str],
    probe_size: int | None,
    max_rows: int | None,
    seed: int,
) -> Plan:
    """`places` are the test rows that may be used. What the probes leave of `max_rows` goes to the test rows."""
    sizes = _sizes(data, len(places), len(same), probe_size, max_rows)
    bases = movable_rows(data, places, cues, seed) if same or any(cue.feature.field for cue in cues) else []
    trials = {CUES: cue_trials(data, features, cues, bases, sizes[CUES], seed)}
    if same:
        trials[SAME] = same_trials(data, places, same, bases, sizes[SAME] // len(same))

    drawn = np.random.RandomState(seed).permutation(data.by_rank(places))
    if max_rows:
        spent = sum(map(len, trials.values())) + sum(min(sizes.get(kind, 0), len(places)) for kind in COPIES)
        drawn = drawn[: max_rows - spent]
    copies = {kind: changed_copies(kind, data.rows_of(drawn[: sizes.get(kind, 0)]), data.task, seed) for kind in COPIES}
    places = np.sort(drawn)
    asked = {TEST: data.rows_of(places), **copies, **trials}
    return Plan(places, {kind: rows for kind, rows in asked.items() if rows})
