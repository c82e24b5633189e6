"""One table for any models: a row for each, and a column for each measure that their test sets allow."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis import gaps, hans, stats
from analysis.join import has_logits, is_correct
from analysis.tables import Cell, Number, Table
from data.predictions import Predictions, majority
from data.standard_sets import BEFORE, SHUFFLED

NOT_TESTED = "at chance, so not tested for shortcuts"
_NEARLY_ALWAYS = 90  # percent of a set's predictions


@dataclass(frozen=True)
class Entry:
    """One model."""

    name: str
    sets: Mapping[str, Sequence[Predictions]]  # by the test set's name, each seed's predictions, in one order
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Score:
    number: Number
    chance: float | None


def is_hans(name: str, lines: Predictions) -> bool:
    """Its labels don't settle that, since RTE has the same two."""
    has_its_labels = {line["label"] for line in lines} <= {"entailment", "non-entailment"}
    return has_its_labels and ("hans" in name.lower() or "heuristic" in lines[0])


def _is_of_edits(name: str) -> bool:
    """Edits are made so that a partial-input model fails, so such a model can't split them."""
    return name.endswith(("-edited", BEFORE))


def scores(name: str, per_seed: Sequence[Predictions], partial_is_right: Mapping[str, bool] = {}) -> dict[str, Score]:
    """The columns for one test set. `partial_is_right` says, by id, whether a partial-input model gets a row right."""
    lines, hits = per_seed[0], is_correct(per_seed)
    title = name.replace("hans-test", "HANS").replace(SHUFFLED, ", shuffled").replace(BEFORE, ", before the edit")
    every_row = np.ones(len(lines), bool)
    subsets: dict[str, tuple[np.ndarray, float | None]] = {title: (every_row, majority(lines))}
    on_hans = is_hans(name, lines)
    if on_hans:
        entailed = hans.entailed(lines)
        subsets = {f"{title}: entailed": (entailed, 50)}
        if not name.endswith(SHUFFLED):  # with shuffled words, Kavumba et al. judge only the entailed half
            subsets[f"{title}: non-entailed"] = ~entailed, 50
    elif partial_is_right:
        for heading, side in zip(gaps.BY_PARTIAL_INPUT, (True, False), strict=True):
            on_this_side = np.array([partial_is_right.get(line["id"]) is side for line in lines])
            subsets[f"{title}: {heading}"] = on_this_side, None

    columns = {}
    for column, (among, chance) in subsets.items():
        if among.any():
            columns[column] = Score(stats.accuracy_with_ci(hits[:, among]), chance)
    if on_hans and has_logits(per_seed) and min(entailed.sum(), (~entailed).sum()) > 1:
        auc = stats.mean_placement(hans.placements(per_seed), entailed)
        columns[f"{title}: AUC"] = Score(replace(auc, low=max(0, auc.low or 0)), 50)
    return columns


def _remarks(entry: Entry) -> list[str]:
    """What a reader must know so as not to be misled by the model's figures."""
    remarks = list(entry.remarks)
    ordinary = []
    for name, per_seed in entry.sets.items():
        if is_hans(name, per_seed[0]) or name.endswith(SHUFFLED) or _is_of_edits(name) or name + BEFORE in entry.sets:
            continue
        labels = {line["label"] for line in per_seed[0]}
        if len(labels) > 1 and stats.accuracy_with_ci(is_correct(per_seed)).below(100 / len(labels)):
            remarks.append(f"below chance on {name}")  # as on a challenge set, where the shortcut misleads
        else:
            ordinary.append(per_seed)
    if ordinary and not any(map(gaps.beats_majority, ordinary)):
        remarks.insert(0, NOT_TESTED)
    for name, per_seed in entry.sets.items():
        answers: Counter[str] = Counter()
        for lines in per_seed:
            answers.update(hans.two_way(lines) if is_hans(name, lines) else [line["prediction"] for line in lines])
        label, count = answers.most_common(1)[0]
        share = 100 * count / answers.total()
        if share >= _NEARLY_ALWAYS > majority(per_seed[0]):
            remarks.append(f"says {label} for {share:.0f}% of {name}")
    return remarks


def scorecard(
    entries: Sequence[Entry], partial: Mapping[str, Sequence[Predictions]] = {}
) -> tuple[Table, dict[str, float | None]]:
    """The table, and the chance level of each of its measures. `partial` are partial-input models, by test set."""
    by_column: dict[str, dict[str, Score]] = defaultdict(dict)
    notes = [
        "Figures are percentages. Brackets hold a 95% interval, which allows for the seeds where there are several."
    ]
    names = list(dict.fromkeys(name for entry in entries for name in entry.sets))
    for name in sorted(names, key=lambda name: ("hans" in name, "edited" in name, name.endswith(SHUFFLED))):
        is_right = {}
        if name in partial and not _is_of_edits(name):
            is_right = dict(
                zip((x["id"] for x in partial[name][0]), gaps.with_cues(partial[name]).tolist(), strict=True)
            )
            notes.append(f"On {name}: " + " ".join(gaps.vote_notes(partial[name])))
        rows_of = {}
        for entry in entries:
            if name in entry.sets:
                its_scores = scores(name, entry.sets[name], is_right)
                rows_of[entry.name] = frozenset((x["id"], x["label"]) for x in entry.sets[name][0])
                for column, score in its_scores.items():
                    by_column[column][entry.name] = score
                if is_right and (unsplit := sum(x["id"] not in is_right for x in entry.sets[name][0])):
                    notes.append(f"The partial-input models lack {unsplit:,} of {entry.name}'s rows of {name}.")
        if len(set(rows_of.values())) > 1:
            sizes = ", ".join(f"{model}: {len(rows):,}" for model, rows in rows_of.items())
            notes.append(
                f"The models were scored on different rows of {name} ({sizes}). --eval-limit takes one sample of each."
            )
    if any("AUC" in column for column in by_column):
        notes.append(
            "Always saying entailment scores 100 and 0 on HANS's halves, with an AUC of 50. Compare models by the AUC."
        )

    rows: list[list[Cell]] = []
    for entry in entries:
        cells = [column[entry.name].number if entry.name in column else None for column in by_column.values()]
        seeds = sorted({len(per_seed) for per_seed in entry.sets.values()})
        count = seeds[0] if len(seeds) == 1 else f"{seeds[0]} to {seeds[-1]}"
        rows.append([entry.name, count, *cells, "; ".join(_remarks(entry)) or None])
    chance = {name: next(iter(column.values())).chance for name, column in by_column.items()}
    return Table("Scorecard", ["model", "seeds", *by_column, "remarks"], rows, notes), chance
