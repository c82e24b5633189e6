"""Does the data contain shortcuts?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditing import baselines
from auditing.baselines import BOTH, CONTEXT, TEXT, Ngrams, Score, score_logits
from auditing.cues import WRONG, Cue
from auditing.rows import Data
from auditing.verdict import MIN_CONTEXTS, Verdict
from data.cli import InputError

RISK = 0.004  # for each test of a baseline against chance
RULE = (
    "The answer is yes if a cue is confirmed in the training rows, or if n-grams that lack the context (or the target) "
    "beat chance by over a point on contexts that they never saw. It is none_found if there is no cue and those "
    "n-grams' intervals end within 10 points of chance. Otherwise, or with under 20 contexts, it is unclear."
)
_MOST_SUBSETS = 100


@dataclass(frozen=True)
class DataFinding:
    answer: Verdict
    scores: dict[str, Score]  # each baseline on the test rows
    by_subset: dict[str, tuple[int, dict[str, Score]]]  # each subset's size and baselines
    logits: dict[str, np.ndarray]  # each n-gram baseline's, on the test rows
    out_of_fold: np.ndarray | None  # the target-only logits of the training rows; one text has none
    beats_chance: bool  # whether those do
    warnings: Sequence[str] = ()


def describe_cue(cue: Cue) -> str:
    """What it points to, and whether that lasts."""
    share, base_rate, test_share = cue.train.share, cue.train.base_rate, cue.test.share
    if not cue.train.rows:
        return f"{cue.name} is in no training row."
    if cue.is_of_a_choice:
        if cue.label == WRONG:
            share, base_rate, test_share = 1 - share, 1 - base_rate, 1 - test_share
        text = f"{cue.name} is right in {share:.0%} of the {cue.train.rows:,} questions that offer it"
    else:
        text = f"{cue.name} means {cue.label} in {share:.0%} of its {cue.train.rows:,} rows"
    text += f" (chance: {base_rate:.0%})"
    if cue.fails:
        text += f", but in {test_share:.0%} of its test rows"
    return text + "."


def _subsets(data: Data, field: str) -> dict[str, np.ndarray]:
    for row in data.rows:
        if field not in row:
            raise InputError(f"{row.where}: no field {field!r} for --by; use one of {', '.join(row)}")
    values = np.array([str(row[field]).strip() for row in data.rows])
    names = sorted(set(values[data.test.rows].tolist()))
    if len(names) > _MOST_SUBSETS:
        raise InputError(
            f"--by {field} has {len(names):,} different values; name a field with {_MOST_SUBSETS} or fewer"
        )
    return {name: values == name for name in names}


def _by_subset(data: Data, ngrams: Ngrams, field: str) -> dict[str, tuple[int, dict[str, Score]]]:
    """The n-grams are fitted again in each subset, since leaks that point opposite ways cancel in the total."""
    name, fields = next(iter(baselines.inputs(data).items()))
    found = {}
    for value, among in _subsets(data, field).items():
        rows = data.test.rows[among[data.test.rows]]
        scores = baselines.rule_scores(data, rows)
        if among[data.train.rows].any():
            scores[name] = score_logits(data, data.test, rows, ngrams.on_test(fields, among))
        found[value] = len(rows), scores
    return found


def _repeats(data: Data, logits: np.ndarray) -> list[str]:
    """How much of the target-only score comes from targets that training has too."""
    in_training = np.bincount(data.targets[data.train.rows], minlength=len(data.rows))
    repeated = in_training[data.targets[data.test.rows]] > data.in_folds
    if repeated.mean() < 0.01 or repeated.all():
        return []
    hits = baselines.hits_of(data, data.test, data.test.rows, logits)
    return [
        f"{repeated.mean():.0%} of the test rows repeat a target of training. Without them the n-grams' accuracy goes "
        f"from {100 * hits.mean():.1f} to {100 * hits[~repeated].mean():.1f}."
    ]


def _few_targets(data: Data) -> list[str]:
    rows, targets = len(data.train.rows), len(np.unique(data.targets[data.train.rows]))
    if targets > rows / 3:
        return []
    return [f"The {rows:,} rows have only {targets:,} different targets. In the search for cues, each counts once."]


def _rare_labels(data: Data) -> list[str]:
    counts = np.bincount(data.train.gold[data.train.rows], minlength=len(data.task.labels))
    rare = [repr(label) for label, count in zip(data.task.labels, counts, strict=True) if count <= 2]
    if data.task.choices or not rare or counts.max() <= 2:
        return []
    return [f"Only a row or two have the label {', '.join(rare[:5])}, which may be a slip. Chance leaves it out."]


def _summary(verdict: str, reasons: Sequence[str]) -> str:
    if verdict == "none_found":
        return "None found, though a stronger model may find what these tests can't."
    if verdict == "unclear":
        return "Unclear: none was found, but there are too few rows to rule them out."
    return f"Yes: {reasons[0]}."


def _part_seen(data: Data, baseline: str) -> str:
    return "choices" if data.task.choices else " and ".join(baselines.inputs(data)[baseline])


def _deciding_scores(
    data: Data, logits: dict[str, np.ndarray], out_of_fold: np.ndarray
) -> list[tuple[str, str, Score]]:
    """The n-grams that lack part of the input, on contexts that they never saw: their name, where, and their score."""
    in_folds, first = "in folds of the training rows", next(iter(logits))
    found = [(first, in_folds, score_logits(data, data.train, data.train.rows, out_of_fold))]
    if data.in_folds and CONTEXT in logits:
        found.append((CONTEXT, in_folds, score_logits(data, data.train, data.train.rows, logits[CONTEXT])))
    unseen = ~np.isin(data.contexts[data.test.rows], data.contexts[data.train.rows])
    for name in logits:
        if name != BOTH and unseen.any():
            score = score_logits(data, data.test, data.test.rows[unseen], logits[name][unseen])
            found.append((name, "on test contexts that training lacks", score))
    return found


def measure_baselines(data: Data, by: str | None, seed: int) -> DataFinding:
    """What the baselines alone say. `with_verdict` adds what the cues do."""
    ngrams = Ngrams(data, seed)
    inputs = baselines.inputs(data)
    first = next(iter(inputs))
    logits = {name: ngrams.on_test(fields, np.ones(len(data.rows), bool)) for name, fields in inputs.items()}
    scores = baselines.rule_scores(data, data.test.rows)
    scores |= {name: score_logits(data, data.test, data.test.rows, x) for name, x in logits.items()}
    by_subset = _by_subset(data, ngrams, by) if by else {}

    evidence, blind = [], []  # sentences: of every test, and of those that beat chance
    out_of_fold, deciding = None, []
    if first == TEXT:
        evidence.append(f"N-grams on the whole text reach an accuracy of {scores[TEXT].accuracy} on the test rows.")
    else:
        out_of_fold = logits[first] if data.in_folds else ngrams.out_of_fold(inputs[first], data.train.rows)
        deciding = _deciding_scores(data, logits, out_of_fold)
    measure = "an accuracy" if data.task.choices else "a balanced accuracy"
    for name, where, score in deciding:
        part = name.removeprefix("n-grams, ")
        evidence.append(
            f"N-grams on the {part} reach {measure} of {score.balanced} {where}; chance is {score.chance:.1f}."
        )
        if score.beats_chance(RISK):
            blind.append(f"the label can often be guessed from the {_part_seen(data, name)} alone")
    subset_tests = sum(len(some) for _, some in by_subset.values())
    for value, (_, some) in by_subset.items():
        for name, score in some.items():
            if name != TEXT and score.beats_chance(2 * RISK / subset_tests):
                evidence.append(f"Where {by} is {value}: {name} gets {score.balanced}; chance is {score.chance:.1f}.")
                blind.append(f"the label can often be guessed where {by} is {value}")
    warnings = _few_targets(data) + _rare_labels(data)
    evidence += _repeats(data, logits[first]) + warnings

    bounds = [score for _, _, score in deciding if score.contexts >= MIN_CONTEXTS]
    enough = bool(bounds) if deciding else len(set(data.contexts[data.train.rows])) >= 10 * MIN_CONTEXTS
    if blind:
        verdict = "yes"
    elif enough and all(score.balanced.below(score.chance + 10) for score in bounds):
        verdict = "none_found"
    else:
        verdict = "unclear"
    answer = Verdict(verdict, _summary(verdict, blind[:1]), evidence, RULE)
    beats_chance = any(name == first and score.beats_chance(RISK) for name, _, score in deciding)
    return DataFinding(answer, scores, by_subset, logits, out_of_fold, beats_chance, warnings)


def with_verdict(cues: Sequence[Cue], measured: DataFinding) -> DataFinding:
    if not cues:
        return measured
    failing = sum(cue.fails for cue in cues)
    reason = f"{len(cues):,} cues hint at the label" if len(cues) > 1 else "one cue hints at the label"
    if failing:
        reason += f" ({failing:,} of them only in training)" if len(cues) > 1 else ", though not in the test rows"
    before = measured.answer
    summary = f"{before.summary.removesuffix('.')}, and {reason}." if before.verdict == "yes" else f"Yes: {reason}."
    return replace(measured, answer=replace(before, verdict="yes", summary=summary))
