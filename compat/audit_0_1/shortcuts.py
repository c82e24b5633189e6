"""An audit's `Verdict` and `MIN_CONTEXTS`. The rest is version 0.1's, kept for programs that import it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from analysis.stats import bootstrap
from analysis.tables import Number, Table
from auditing.verdict import MIN_CONTEXTS, Verdict
from compat.audit_0_1.cues import Cue, leading
from data.sampling import context_numbers, context_of, stable_hash
from data.tasks import Row, Task

SUMMARIES = {
    "yes": "Yes. The label can often be guessed without relating the target to its context.",
    "none_found": "None found. That does not prove that there are none: a stronger model may find what these tests "
    "can't.",
    "unclear": "Unclear: nothing was confirmed, but the test rows can't rule shortcuts out.",
}
RULE = (
    "The answer is yes if, on contexts that training never saw, a cue found in the training rows holds, or n-grams on"
    " the target or the context alone beat chance in balanced accuracy by over a point (99% interval). It is "
    "none_found if no cue was found and both intervals end within 10 points of chance. Otherwise, or with under 20 "
    "such contexts, it is unclear."
)


def separate(train: list[Row], test: list[Row], task: Task) -> tuple[list[Row], list[Row]]:
    """Give each context that both sets have to one of them, so that no test context was trained on.

    Training keeps them all if that costs the test set a tenth of its rows or less. Otherwise the two take turns.
    """
    in_train, in_test = ([context_of(row, task) for row in rows] for rows in (train, test))
    shared = set(in_train) & set(in_test)
    few = sum(context in shared for context in in_test) <= len(test) / 10
    for_test = set() if few else set(sorted(shared, key=stable_hash)[1::2])
    seen = [row for row, context in zip(train, in_train, strict=True) if context not in for_test]
    unseen = [row for row, context in zip(test, in_test, strict=True) if context not in shared or context in for_test]
    return seen, unseen


def scores(predicted: Sequence[str], rows: Sequence[Row], task: Task, level: float = 95) -> list[Number]:
    """Accuracy and balanced accuracy (the mean over labels), with intervals from resampling whole contexts."""
    gold = np.array([task.labels.index(row["label"]) for row in rows])
    hits = np.array([answer == row["label"] for answer, row in zip(predicted, rows, strict=True)])
    cell = 2 * gold + hits

    def both(weights: np.ndarray) -> list[float]:
        wrong, right = np.bincount(cell, weights, 2 * len(task.labels)).reshape(-1, 2).T
        total = wrong + right
        return [100 * right.sum() / total.sum(), 100 * np.mean(right[total > 0] / total[total > 0])]

    limits = np.percentile(bootstrap(context_numbers(rows, task), both), [50 - level / 2, 50 + level / 2], axis=0)
    return [Number(float(x), None, *ends) for x, ends in zip(both(np.ones(len(rows))), limits.T.tolist(), strict=True)]


def baselines(predicted: Mapping[str, Sequence[str]], test: Sequence[Row], task: Task) -> dict[str, list[Number]]:
    """The `scores` of always giving the commonest label, and of the n-grams on each input."""
    commonest = Counter(row["label"] for row in test).most_common(1)[0][0]
    models = {f"n-grams, {name}": answers for name, answers in predicted.items()}
    models = {f"majority: always {commonest}": [commonest] * len(test)} | models
    return {name: scores(answers, test, task) for name, answers in models.items()}


def hygiene_table(train: Sequence[Row], test: Sequence[Row], task: Task) -> Table:
    texts = [[tuple(" ".join(row[f].lower().split()) for f in task.fields) for row in rows] for rows in (train, test)]
    contexts = [[context_of(row, task) for row in rows] for rows in (train, test)]

    def counts(rows: Sequence[Row], this: int, other: int) -> dict[str, int]:
        labels = Counter(text for text, _ in set(zip(texts[this], (row["label"] for row in rows), strict=True)))
        other_texts, other_contexts = set(texts[other]), set(contexts[other])
        return {
            "rows": len(rows),
            "different contexts": len(set(contexts[this])),
            "rows that repeat an earlier row's text": len(rows) - len(labels),
            "rows whose text has conflicting labels": sum(labels[text] > 1 for text in texts[this]),
            "rows whose text is also in the other set": sum(text in other_texts for text in texts[this]),
            "rows whose context is also in the other set": sum(text in other_contexts for text in contexts[this]),
        }

    left, right = counts(train, 0, 1), counts(test, 1, 0)
    return Table("Duplicates and leaks", ["count", "train", "test"], [[name, left[name], right[name]] for name in left])


def data_answer(cues: Sequence[Cue], predicted: Mapping[str, Sequence[str]], unseen: list[Row], task: Task) -> Verdict:
    """`predicted` holds the partial-input n-grams' answers on `unseen`, whose contexts they never saw."""
    contexts, labels = len({context_of(row, task) for row in unseen}), len({row["label"] for row in unseen})
    if contexts < MIN_CONTEXTS or labels < 2:
        evidence = [f"The test rows with contexts unseen in training have {contexts} contexts and {labels} labels."]
        return Verdict("unclear", "Unclear: there is too little held-out data to tell.", evidence, RULE)
    chance, held = 100 / labels, [cue for cue in cues if cue.holds]
    balanced = {name: scores(answers, unseen, task, level=99)[1] for name, answers in predicted.items()}
    evidence = [
        f"N-grams on the {k} reach a balanced accuracy of {x}; chance is {chance:.1f}." for k, x in balanced.items()
    ]
    examples = "; ".join(f"{cue} ({cue.share:.0%} {cue.label})" for cue in leading(held, 1)[:4] or held[:2])
    such_as = f", such as {examples}" if held else ""
    evidence.append(f"{len(held)} of {len(cues)} cues hold on {contexts:,} unseen contexts{such_as}.")
    if held or any(x.above(chance + 1) for x in balanced.values()):
        verdict = "yes"
    elif not cues and all(x.below(chance + 10) for x in balanced.values()):
        verdict = "none_found"
    else:
        verdict = "unclear"
    return Verdict(verdict, SUMMARIES[verdict], evidence, RULE)
