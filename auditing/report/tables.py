"""The tables of an audit's report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from analysis import stats
from analysis.tables import Cell, Number, Table
from auditing.asking.copies import COPIES, original_id
from auditing.asking.reading import Answers
from auditing.baselines import Score
from auditing.cues import WRONG, Cue, leading
from auditing.facts import Facts
from auditing.judging.context import before_and_after
from auditing.judging.judge import ModelFinding
from auditing.judging.stakes import accuracy_of
from auditing.rows import Data

_SHOWN = 30


def shares_of(cue: Cue) -> list[float | None]:
    """In training, by chance, and in the test rows. For a choice, always how often it is right."""
    shares = [cue.train.share, cue.train.base_rate, cue.test.share]
    known = [cue.train.rows, cue.train.rows, cue.test.rows]
    return [
        100 * (1 - x if cue.is_of_a_choice and cue.label == WRONG else x) if n else None
        for x, n in zip(shares, known, strict=True)
    ]


def _cue_table(found: Facts, title: str, cues: Sequence[Cue], *notes: str) -> Table:
    rows: list[list[Cell]] = []
    for cue in cues:
        share, base_rate, test_share = shares_of(cue)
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
    texts = np.unique(data.fingerprint(data.task.fields), return_inverse=True)[1]

    def counts(rows: np.ndarray, others: np.ndarray, gold: np.ndarray) -> dict[str, int]:
        labelled = np.unique(texts[rows] * (gold.max() + 1) + gold[rows]) // (gold.max() + 1)
        labels_of_text = np.bincount(labelled, minlength=len(texts))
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


def data_tables(found: Facts) -> list[Table]:
    data, scores = found.data, found.of_data.scores
    title = f"Baselines on {len(data.test.rows):,} test rows"
    if data.task.choices:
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
        f"{found.tests:,} tests were made, and corrected for. audit.json has the best {len(found.cues):,} cues."
    )
    others = [cue for cue in found.cues if not cue.feature.is_lexical]
    tables = [baselines, _cue_table(found, "Words and word pairs", shown, text)]
    tables += [
        _cue_table(found, "Length and overlap", others, "Letter case, final punctuation and position are here too.")
    ]
    tables.append(_leaks_table(data))
    subsets: list[list[Cell]] = []
    for value, _, _ in leaking_first(found):
        size, some = found.of_data.by_subset[value]
        subsets += [[value, size, name, x.accuracy, x.balanced, x.chance] for name, x in some.items()]
    if subsets:
        columns = ["subset", "n", "model", "accuracy", "balanced accuracy", "chance"]
        tables.append(Table("Baselines by subset", columns, subsets))
    return tables


def leaking_first(found: Facts) -> list[tuple[str, str, Score]]:
    """Each subset of --by, and its best baseline. They are ranked by the low end of its lead over chance."""

    def sure_lead(score: Score) -> float:
        return (score.balanced.low or 0) - score.chance

    best = []
    for value, (_, some) in found.of_data.by_subset.items():
        name = max(some, key=lambda name: sure_lead(some[name]))
        best.append((value, name, some[name]))
    return sorted(best, key=lambda entry: -sure_lead(entry[2]))


def subsets_table(found: Facts) -> Table:
    rows: list[list[Cell]] = []
    for value, name, score in leaking_first(found):
        lead = score.balanced.value - score.chance
        rows.append([value, found.of_data.by_subset[value][0], lead, name, score.balanced, score.chance])
    text = (
        "Each subset has its best way of guessing, from several. A small subset may lead by luck, so they are ranked "
        "by the low end of the interval."
    )
    return Table(
        "Where it leaks most", ["subset", "rows", "points over chance", "guessed by", "score", "chance"], rows, [text]
    )


def _survival_table(data: Data, answers: Mapping[str, Answers]) -> Table:
    choices = data.task.choices
    originals = {row["id"]: row for row in answers["test"].rows}
    rows: list[list[Cell]] = []
    for probe in [name for name in COPIES if name in answers]:
        copies, before, after = before_and_after(answers["test"], answers[probe])
        if not copies:
            continue
        for n, copy in enumerate(copies if probe == "reordered" else ()):  # follow each choice back to its place
            texts = [originals[original_id(copy)][choice] for choice in choices]
            after[:, n] = [texts.index(copy[choices[x]]) for x in after[:, n]]
        same, chance = stats.unchanged(before.tolist(), after.tolist())
        gold = [data.test.class_of(originals[original_id(copy)]["label"]) for copy in copies]
        rows.append([COPIES[probe], len(copies), same, chance, stats.share(after == gold)])
    text = "Far above chance means that the model's answers depend little on the change. Accuracy is by old labels."
    columns = ["change", "n", "same prediction", "by chance", "accuracy"]
    return Table("Predictions that survive a change", columns, rows, [text])


def _reliance_table(model: ModelFinding) -> Table:
    rows: list[list[Cell]] = []
    for one in model.cues:
        errors, effect = one.errors, one.effect
        label = effect.label if effect else one.label or one.cue.label
        effects: list[Cell] = [effect.points, effect.log_odds] if effect else [None, None]
        following: list[Cell] = [errors.misled, errors.followed if errors.misled else None, errors.excess]
        rows.append(
            [one.cue.name, label, one.verdict, one.by, *effects, *following, one.picks.excess if one.picks else None]
        )
    columns = ["cue", "label", "relies on it", "by", "effect of adding it", "in log-odds"]
    columns += ["misleading rows", "follows it", "excess", "picked, less right"]
    notes = [
        "The excess is what like rows without the cue, and 5% of wrong gold labels, don't explain.",
        "Intervals are for one cue; the verdicts allow for their number.",
    ]
    return Table("Reliance on each cue", columns, rows, notes)


def _tables_of(data: Data, model: ModelFinding) -> list[Table]:
    tables = [_reliance_table(model)]
    if not model.asked:
        return tables
    test = model.asked["test"]
    gold = np.array([data.test.class_of(row["label"]) for row in test.rows])
    by_cue: list[list[Cell]] = []
    for name, chosen in {**model.subsets, "overall": np.ones(len(gold), bool)}.items():
        chosen = chosen & (test.classes >= 0).any(0)
        accuracy = accuracy_of(test, gold, chosen.astype(float))
        by_cue.append([name, int(chosen.sum()), Number(accuracy.value) if accuracy else None])
    caution = "By each row's strongest word. A gap may only mean that some rows are harder, so it decides nothing."
    tables.append(Table("Accuracy by cue", ["subset", "n", "accuracy"], by_cue, [caution]))
    pooled, same = model.pooled, model.same
    if pooled and pooled.excess:
        cells: list[Cell] = [pooled.misled, pooled.followed, pooled.expected, pooled.excess]
        columns = ["n", "follows the cue", "under the null", "excess"]
        tables.append(Table("Where a cue points to a wrong label", columns, [cells]))
    if same.difference:
        cells = [same.label, same.higher, same.lower, same.difference]
        tables.append(Table("The words that differ most", ["label", "more with", "than with", same.unit], [cells]))
    if model.asked.keys() & COPIES.keys():
        tables.append(_survival_table(data, model.asked))
    return tables


def model_tables(found: Facts) -> list[Table]:
    tables = []
    for name, model in found.of_models.items():
        for table in _tables_of(found.data, model):
            tables.append(replace(table, title=f"{table.title}: {name}") if len(found.of_models) > 1 else table)
    return tables
