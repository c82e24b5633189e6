"""The tables and charts of an audit's report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from analysis import figures, stats
from analysis.tables import Cell, Table
from auditing.cues import WRONG, Cue
from auditing.data_answer import leading
from auditing.finding import Finding
from auditing.probes import PROBES
from auditing.rows import Data

Charts = dict[str, tuple[Any, ...]]  # by file name: a function of `analysis.figures`, and its arguments
_CHANGES = PROBES | {"reordered": "choices reordered"}
_SHOWN = 30


def _shares(cue: Cue) -> list[float | None]:
    """In training, by chance, and in the test rows. For a choice, always how often it is right."""
    shares = [cue.train.share, cue.train.base_rate, cue.test.share]
    known = [cue.train.rows, cue.train.rows, cue.test.rows]
    return [100 * (1 - x if cue.label == WRONG else x) if n else None for x, n in zip(shares, known, strict=True)]


def _cue_table(found: Finding, title: str, cues: Sequence[Cue], *notes: str) -> Table:
    rows: list[list[Cell]] = []
    for cue in cues:
        share, base_rate, test_share = _shares(cue)
        in_train = [100 * cue.coverage, share, base_rate, cue.train.z]
        in_test: list[Cell] = [cue.test.rows, test_share, "yes" if cue.in_test == "holds" else "no", cue.in_test]
        rows.append([cue.name, cue.label, *in_train, *in_test, found.example(cue, 80)])
    columns = [
        "cue",
        "label",
        "coverage",
        "share",
        "base rate",
        "z",
        "test rows",
        "test share",
        "holds",
        "in test",
        "example",
    ]
    return Table(title, columns, rows, notes if cues else [*notes, "None was found."])


def _leaks_table(data: Data) -> Table:
    numbers: dict[tuple[bytes, ...], int] = {}
    columns = []
    for text in data.words.values():  # each row's words, as bytes
        stored, ends = text.values.tobytes(), (text.counts.cumsum() * text.values.itemsize).tolist()
        columns.append([stored[start:end] for start, end in pairwise([0, *ends])])
    texts = np.array([numbers.setdefault(row, len(numbers)) for row in zip(*columns, strict=True)])

    def counts(rows: np.ndarray, others: np.ndarray, gold: np.ndarray) -> dict[str, int]:
        labelled = np.unique(texts[rows] * (gold.max() + 1) + gold[rows]) // (gold.max() + 1)
        labels_of_text = np.bincount(labelled, minlength=len(numbers))
        return {
            "rows": len(rows),
            "different contexts": len(np.unique(data.contexts[rows])),
            "rows that repeat an earlier row's text": len(rows) - len(np.unique(texts[rows])),
            "rows whose text has conflicting labels": int((labels_of_text[texts[rows]] > 1).sum()),
            "rows whose text is also in the other set": int(np.isin(texts[rows], texts[others]).sum()),
            "rows whose context is also in the other set": int(
                np.isin(data.contexts[rows], data.contexts[others]).sum()
            ),
        }

    train, test = data.train.rows, data.test.rows[:0] if data.in_folds else data.test.rows
    left, right = counts(train, test, data.train.gold), counts(test, train, data.test.gold)
    return Table("Duplicates and leaks", ["count", "train", "test"], [[name, left[name], right[name]] for name in left])


def data_tables(found: Finding) -> list[Table]:
    data, scores = found.data, found.of_data.scores
    title = f"Baselines on {len(data.test.rows):,} test rows"
    if data.task.multiple_choice:
        baselines = Table(
            title, ["model", "accuracy", "chance"], [[k, x.accuracy, x.chance] for k, x in scores.items()]
        )
        share = "on which such a choice is right"
    else:
        rows: list[list[Cell]] = [[name, x.accuracy, x.balanced] for name, x in scores.items()]
        text = "For the balanced accuracy, the mean over labels, the n-grams answer without the labels' base rates."
        baselines = Table(title, ["model", "accuracy", "balanced accuracy"], rows, [text])
        share = "with the label"
    words = [cue for cue in found.cues if cue.feature.is_lexical]
    shown = list(
        dict.fromkeys([*leading(words, _SHOWN // 2), *words[:_SHOWN], *(c for c in found.plan.cues if c in words)])
    )
    text = (
        f"Coverage is the percentage of training rows with the cue; share is the percentage of those {share}. "
        f"{found.tests:,} tests were made, and corrected for. audit.json has all {len(found.cues):,} cues."
    )
    others = [cue for cue in found.cues if not cue.feature.is_lexical]
    tables = [baselines, _cue_table(found, "Words and word pairs", shown, text)]
    tables += [
        _cue_table(found, "Length and overlap", others, "Letter case, final punctuation and position are here too.")
    ]
    tables.append(_leaks_table(data))
    subsets: list[list[Cell]] = []
    for value, (size, some) in found.of_data.by_subset.items():
        subsets += [[value, size, name, x.accuracy, x.balanced, x.chance] for name, x in some.items()]
    if subsets:
        tables.append(
            Table("Baselines by subset", ["subset", "n", "model", "accuracy", "balanced accuracy", "chance"], subsets)
        )
    return tables


def _hits(found: Finding) -> np.ndarray:
    """(models, rows asked). No answer is a miss."""
    return found.of_model.answers["test"] == found.data.test.gold[found.plan.places]


def _subsets(found: Finding) -> dict[str, np.ndarray]:
    return {**found.of_model.subsets, "overall": np.ones(len(found.plan.places), bool)}


def _survival_table(found: Finding) -> Table:
    answers, asked, task = found.of_model.answers, found.plan.asked, found.data.task
    number = {row["id"]: n for n, row in enumerate(asked["test"])}
    rows: list[list[Cell]] = []
    for probe in [name for name in answers if name in _CHANGES]:
        originals = [number[row["id"].rpartition("#")[0]] for row in asked[probe]]
        before, after = answers["test"][:, originals], answers[probe].copy()
        for n, copy in enumerate(asked[probe] if probe == "reordered" else ()):  # follow each choice back to its place
            texts = [asked["test"][originals[n]][field] for field in task.target]
            after[:, n] = [texts.index(copy[task.target[x]]) if x >= 0 else -1 for x in after[:, n]]
        same, chance = stats.unchanged(before.tolist(), after.tolist())
        accuracy = stats.share(after == found.data.test.gold[found.plan.places[originals]])
        rows.append([_CHANGES[probe], len(originals), same, chance, accuracy])
    text = "Far above chance means that the model's answers depend little on the change. Accuracy is by old labels."
    return Table(
        "Predictions that survive a change", ["change", "n", "same prediction", "by chance", "accuracy"], rows, [text]
    )


def model_tables(found: Finding) -> list[Table]:
    if not found.of_model.answers:
        return []
    rows: list[list[Cell]] = []
    for one in found.of_model.cues:
        errors, effect = one.errors, one.effect
        label = effect.label if effect else one.cue.label
        following: list[Cell] = [errors.misled, errors.followed if errors.misled else None, errors.excess]
        rows.append([one.cue.name, label, one.verdict, one.by, effect.points if effect else None, *following])
    columns = ["cue", "label", "relies on it", "by", "effect of adding it", "misleading rows", "follows it", "excess"]
    text = "The excess is what like rows without the cue, and 5% of wrong gold labels, don't explain."
    tables = [
        Table(
            "Reliance on each cue",
            columns,
            rows,
            [text, "Intervals are for one cue; the answers allow for their number."],
        )
    ]
    hits = _hits(found)
    by_cue: list[list[Cell]] = [[name, int(m.sum()), stats.share(hits[:, m])] for name, m in _subsets(found).items()]
    caution = "By each row's strongest word. A gap may only mean that some rows are harder, so it decides nothing."
    tables.append(Table("Accuracy by cue", ["subset", "n", "accuracy"], by_cue, [caution]))
    pooled = found.of_model.pooled
    if pooled and pooled.excess:
        cells: list[Cell] = [pooled.misled, pooled.followed, pooled.expected, pooled.excess]
        tables.append(
            Table("Where a cue points to a wrong label", ["n", "follows the cue", "under the null", "excess"], [cells])
        )
    if found.of_model.answers.keys() & _CHANGES.keys():
        tables.append(_survival_table(found))
    return tables


def charts(found: Finding) -> tuple[Charts, Charts]:
    """The data's, and the model's."""
    accuracies = {}
    for name, score in found.of_data.scores.items():
        short = name.removeprefix("the ").partition(":")[0].partition(" (")[0].replace("choice with ", "")
        accuracies[short.replace(", ", ",\n").replace(" on ", "\non ")] = score.accuracy
    of_data: Charts = {"baselines": (figures.bars, {"": {"accuracy": accuracies}}, "baseline")}
    points = []
    for cue in leading([cue for cue in found.cues if cue.confirmed], 18):
        share, base_rate, test_share = (None if x is None else x / 100 for x in _shares(cue))
        label = "right" if cue.label == WRONG else cue.label
        points.append((f"{cue.name.partition(' (')[0][:50]} → {label[:20]}", base_rate, share, test_share))
    if points:
        of_data["cues"] = figures.cue_shares, points
    if not found.of_model.answers:
        return of_data, {}
    groups = {}
    for name, chosen in _subsets(found).items():
        if chosen.any():
            groups[name.replace(" for ", "\nfor ") + f"\nn = {chosen.sum():,}"] = stats.proportion(
                _hits(found)[:, chosen]
            )
    return of_data, {"model": (figures.bars, {"": {"the model": groups}}, "test rows")}
