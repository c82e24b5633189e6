"""Version 0.1's pooled test of reliance, kept for programs that import it. The audit's is auditing/model_answer.py.

It takes wrong gold labels for reliance, and misses cues that the test set lacks.
"""

from collections.abc import Sequence

import numpy as np

from analysis import stats
from analysis.gaps import subsets_table
from analysis.join import Lines, column
from analysis.tables import Number, Table
from auditing.verdict import MIN_CONTEXTS, Verdict
from compat.audit_0_1.audit_report import Finding, model_charts
from data.sampling import context_numbers
from data.tasks import Row, Task

SUMMARIES = {
    "yes": "Yes. It leans toward misleading cues. That does not mean that it ignores the context.",
    "none_found": "None found. It may rely on cues that this audit can't see.",
    "unclear": "Unclear: too few test rows can tell following a cue from solving the task.",
    "untested": "Not tested: give --model or --predictions. Shortcuts in the data don't show that a model uses them.",
}
NULLS = {
    "two": "the model errs as often as on rows of the same gold label that have no cue",
    "more": "the model's errors divide among the wrong labels as they do on the other rows of the same gold label "
    "(or evenly, if it makes under 5 errors there)",
}
RULE = (
    "The null: where a cue points to a wrong label, {null}. The answer is yes if the model follows the cue on at "
    "least 10 rows and more often than the null predicts (99% interval, resampling contexts). It is none_found if the"
    " interval reaches down to zero and ends under 10 points. Otherwise, or with under 20 contexts to compare, it is "
    "unclear."
)


def cue_subsets(rows: Sequence[Row], cue: np.ndarray, task: Task) -> dict[str, np.ndarray]:
    helps = cue == [task.labels.index(row["label"]) for row in rows]
    return {
        "with a cue for the gold label": helps,
        "with a cue for a wrong label": ~helps & (cue >= 0),
        "without a cue": cue < 0,
    }


def following(
    models: Sequence[Lines], rows: Sequence[Row], cue: np.ndarray, task: Task
) -> tuple[int, float, float, Number] | None:
    """On rows with a misleading cue: their number, the percentage that follows it, the null's, and the excess."""
    k, number = len(task.labels), {label: n for n, label in enumerate(task.labels)}
    contexts = context_numbers(rows, task)
    gold = np.array([number[row["label"]] for row in rows])
    answers = np.array([[number.get(x, -1) for x in column(lines, "prediction")] for lines in models])
    misled = (cue >= 0) & (cue != gold)
    if k == 2:  # every error follows the cue, so compare with rows that have none
        plain = [len(set(contexts[(cue < 0) & (gold == label)])) for label in range(k)]
        misled &= np.array(plain)[gold] >= MIN_CONTEXTS
    if len(set(contexts[misled])) < MIN_CONTEXTS:
        return None
    errors = (answers != gold) & (answers >= 0)
    # With more labels, ask only which way the errors go: failing on hard rows is then no evidence.
    counted = errors.mean(0) if k > 2 else np.ones(len(rows))
    followed, pair = (answers == cue).mean(0) * misled, gold * k + cue.clip(0)
    model, row = np.nonzero(errors & ((cue < 0) if k == 2 else True))
    error_pair = gold[row] * k + answers[model, row]

    def rates(weights: np.ndarray) -> tuple[float, float]:
        """Tables are (gold label, wrong label)."""
        exposed, went = (np.bincount(pair, weights * x, k * k).reshape(k, k) for x in (counted * misled, followed))
        confusions = np.bincount(error_pair, weights[row], k * k).reshape(k, k) / len(models)
        if k == 2:
            null = confusions / np.bincount(gold, weights * (cue < 0), k).clip(1)[:, None]
        else:
            others = confusions.sum(1, keepdims=True) - exposed
            null = np.where(others >= 5, (confusions - went) / others.clip(1), 1 / (k - 1))
        n = max(weights[misled].sum(), 1)
        return float(100 * went.sum() / n), float(100 * (exposed * null).sum() / n)

    seen, expected = rates(np.ones(len(rows)))
    low, high = np.percentile(stats.bootstrap(contexts, rates) @ [1, -1], [0.5, 99.5]).tolist()
    return int(misled.sum()), seen, expected, Number(seen - expected, None, low, high)


def confident_directions(logits: np.ndarray) -> np.ndarray:
    """The n-grams' answers on the half of the rows where they are surest, and -1 on the rest."""
    confidence = stats.softmax(logits).max(1)
    return np.where(confidence > np.median(confidence), logits.argmax(1), -1)


def answer_of(verdict: str, evidence: Sequence[str], task: Task) -> Verdict:
    rule = RULE.format(null=NULLS["two" if len(task.labels) == 2 else "more"])
    return Verdict(verdict, SUMMARIES[verdict], evidence, rule)


def model_finding(
    models: Sequence[Lines], rows: Sequence[Row], cue: np.ndarray, ngrams: np.ndarray, task: Task, data: Verdict
) -> Finding:
    """`cue` is the direction of each row's named cues, and `ngrams` the logits of the target-only n-grams."""
    evidence, result = [], following(models, rows, cue, task)
    if not result and data.verdict == "yes":
        evidence = ["Too few rows can test the named cues, so here a cue is a confident answer from the target alone."]
        cue = confident_directions(ngrams)
        result = following(models, rows, cue, task)
    subsets = cue_subsets(rows, cue, task)
    caution = "A gap here may only mean that some rows are harder, so it does not decide the answer."
    tables = [subsets_table(models, subsets, "Accuracy by cue", [caution])]
    if data.verdict == "none_found":
        verdict, evidence = "none_found", ["No cue was found for it to rely on."]
    elif not result:
        verdict = "unclear"
        evidence += [f"Test rows {name}: {int(chosen.sum()):,}." for name, chosen in subsets.items()]
    else:
        n, seen, expected, excess = result
        evidence += [
            f"On {n:,} rows where a cue points to a wrong label, it gives that label {seen:.1f}% of the time.",
            f"A model blind to the cues would give it {expected:.1f}%. The excess is {excess} points.",
        ]
        columns = ["n", "follows the cue", "under the null", "excess, 99% interval"]
        tables.append(Table("Where a cue points to a wrong label", columns, [result]))
        if excess.above(1e-9):
            verdict = "yes" if n * seen / 100 >= 10 else "unclear"
        else:
            verdict = "none_found" if excess.below(10) else "unclear"
    return Finding(answer_of(verdict, evidence, task), tables, model_charts(models, subsets))
