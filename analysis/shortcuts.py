"""The audit's first question: does the data contain shortcuts?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.cues import LENGTH, OVERLAP, Cue, context_numbers
from analysis.stats import bootstrap
from analysis.tables import Cell, Number, Table
from data.reader import Row
from data.sampling import context_of, lottery
from data.tasks import Task

MIN_CONTEXTS = 20
RULE = (
    "The answer is yes if, on contexts that training never saw, a cue found in the training rows holds, or n-grams on"
    " the target or the context alone beat chance in balanced accuracy by over a point (99% interval). It is "
    "none_found if no cue was found and both intervals end within 10 points of chance. Otherwise, or with under 20 "
    "such contexts, it is unclear."
)


@dataclass(frozen=True)
class Answer:
    verdict: str
    summary: str
    evidence: Sequence[str]
    rule: str


def separate(train: list[Row], test: list[Row], task: Task) -> tuple[list[Row], list[Row]]:
    """Give each context that both sets have to one of them, in turn, so that no test context was trained on."""
    contexts = [[context_of(row, task) for row in rows] for rows in (train, test)]
    shared = sorted(set(contexts[0]) & set(contexts[1]), key=lottery)
    lost = set(shared[1::2]), set(shared[::2])
    kept = [
        [row for row, c in zip(rows, contexts[n], strict=True) if c not in lost[n]]
        for n, rows in enumerate((train, test))
    ]
    return kept[0], kept[1]


def scores(predicted: Sequence[str], rows: Sequence[Row], task: Task, level: float = 95) -> list[Number]:
    """Accuracy and balanced accuracy (the mean over labels), with intervals from resampling whole contexts."""
    gold = np.array([task.labels.index(row["label"]) for row in rows])
    hits = np.array([answer == row["label"] for answer, row in zip(predicted, rows, strict=True)])
    cell = 2 * gold + hits

    def both(weights: np.ndarray) -> list[float]:
        wrong, right = np.bincount(cell, weights, 2 * len(task.labels)).reshape(-1, 2).T
        total = wrong + right
        return [100 * right.sum() / total.sum(), 100 * np.mean(right[total > 0] / total[total > 0])]

    low, high = np.percentile(bootstrap(context_numbers(rows, task), both), [50 - level / 2, 50 + level / 2], axis=0)
    return [
        Number(float(x), None, float(a), float(b)) for x, a, b in zip(both(np.ones(len(rows))), low, high, strict=True)
    ]


def baselines_table(predicted: Mapping[str, Sequence[str]], test: Sequence[Row], task: Task) -> Table:
    commonest = Counter(row["label"] for row in test).most_common(1)[0][0]
    models = {f"majority: always {commonest}": [commonest] * len(test)} | {
        f"n-grams, {k}": x for k, x in predicted.items()
    }
    rows: list[list[Cell]] = [[name, *scores(answers, test, task)] for name, answers in models.items()]
    return Table(f"Baselines on {len(test):,} test rows", ["model", "accuracy", "balanced accuracy"], rows)


def cue_name(cue: Cue) -> str:
    return cue.text if cue.field in (LENGTH, OVERLAP) else f'"{cue.text}" in the {cue.field}'


def leading(cues: Sequence[Cue], each: int) -> list[Cue]:
    """Each label's `each` words and word pairs of highest z."""
    lexical = [cue for cue in cues if cue.field not in (LENGTH, OVERLAP)]
    return [c for label in sorted({c.label for c in lexical}) for c in [c for c in lexical if c.label == label][:each]]


def cue_table(title: str, cues: Sequence[Cue], notes: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [cue_name(c), c.label, 100 * c.coverage, 100 * c.share, 100 * c.base_rate, c.z, c.test_rows,
         None if c.test_share is None else 100 * c.test_share, "yes" if c.holds else "no", c.example[:100]]
        for c in cues
    ]  # fmt: skip
    columns = ["cue", "label", "coverage", "share", "base rate", "z", "test rows", "test share", "holds", "example"]
    return Table(title, columns, rows, [*notes, *["None was found."] * (not cues)])


def hygiene_table(train: Sequence[Row], test: Sequence[Row], task: Task) -> Table:
    texts = [[tuple(" ".join(row[f].lower().split()) for f in task.fields) for row in rows] for rows in (train, test)]
    contexts = [[context_of(row, task) for row in rows] for rows in (train, test)]
    columns = []
    for n, rows in enumerate((train, test)):
        labels = Counter(text for text, _ in set(zip(texts[n], (row["label"] for row in rows), strict=True)))
        shared = [sum(map(set(keys[1 - n]).__contains__, keys[n])) for keys in (texts, contexts)]
        conflicts = sum(labels[text] > 1 for text in texts[n])
        columns.append([len(rows), len(set(contexts[n])), len(rows) - len(labels), conflicts, *shared])
    names = [
        "rows",
        "different contexts",
        "rows that repeat an earlier row's text",
        "rows whose text has conflicting labels",
    ]
    names += ["rows whose text is also in the other set", "rows whose context is also in the other set"]
    return Table("Duplicates and leaks", ["count", "train", "test"], list(zip(names, *columns, strict=True)))


def data_answer(
    cues: Sequence[Cue], predicted: Mapping[str, Sequence[str]], held_out: Sequence[Row], task: Task
) -> Answer:
    """`predicted` holds the partial-input n-grams' answers on `held_out`, whose contexts they never saw."""
    contexts, labels = len(set(context_numbers(held_out, task))), len({row["label"] for row in held_out})
    if contexts < MIN_CONTEXTS or labels < 2:
        evidence = [f"The test rows with contexts unseen in training have {contexts} contexts and {labels} labels."]
        return Answer("unclear", "Unclear: there is too little held-out data to tell.", evidence, RULE)
    chance, held = 100 / labels, [cue for cue in cues if cue.holds]
    balanced = {name: scores(answers, held_out, task, level=99)[1] for name, answers in predicted.items()}
    evidence = [
        f"N-grams on the {k} reach a balanced accuracy of {x}; chance is {chance:.1f}." for k, x in balanced.items()
    ]
    examples = "; ".join(f"{cue_name(c)} ({c.share:.0%} {c.label})" for c in leading(held, 1)[:4] or held[:2])
    evidence.append(
        f"{len(held)} of {len(cues)} cues hold on {contexts:,} unseen contexts"
        + f", such as {examples}" * bool(held)
        + "."
    )
    if held or any((x.low or 0) > chance + 1 for x in balanced.values()):
        return Answer(
            "yes", "Yes. The label can often be guessed without relating the target to its context.", evidence, RULE
        )
    if not cues and all((x.high or 0) < chance + 10 for x in balanced.values()):
        summary = (
            "None found. That does not prove that there are none: a stronger model may find what these tests can't."
        )
        return Answer("none_found", summary, evidence, RULE)
    return Answer(
        "unclear", "Unclear: nothing was confirmed, but the test rows can't rule shortcuts out.", evidence, RULE
    )
