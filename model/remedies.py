"""--debias: a bias model says what a shortcut alone knows of each training row, and a remedy makes that count less.

The losses themselves are in model/losses.py.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from data.cli import InputError, note
from data.labels import plain_name
from data.predictions import NO_CHOICE, log_softmax, on_ids_of, read_predictions
from data.sampling import context_numbers, folds_by_context, out_of_fold
from data.splits import Splits
from data.tasks import Row, Task
from data.tokens import is_word, text_overlap, words
from model.choice_ngrams import choice_ngram_logits, train_choice_ngrams
from model.ngrams import ngram_logits, train_ngrams

FOLDS = 5


@dataclass(frozen=True)
class Remedy:
    name: str
    bias: np.ndarray  # (training rows, labels) the bias model's log-probabilities
    weights: np.ndarray  # (training rows,) with a mean of 1


def weights_against_bias(belief: np.ndarray) -> np.ndarray:
    """1 - b(y) for each row (Clark, Yatskar and Zettlemoyer 2019). `belief` is b(y).

    They are normalized over the training set, not the batch, so that it can't matter how a batch is split up.
    """
    weights = 1 - belief
    if weights.mean() < 1e-9:
        raise InputError("the bias model is sure of every row, so reweighting leaves nothing; use a weaker one")
    return weights / weights.mean()


def rows_to_keep(belief: np.ndarray, gold: np.ndarray, share: float) -> np.ndarray:
    """All but the `share` of each label that the bias model finds easiest, as in adversarial filtering."""
    keep = np.ones(len(gold), bool)
    for label in np.unique(gold):
        rows = np.flatnonzero(gold == label)
        easiest_first = rows[np.argsort(-belief[rows], kind="stable")]
        keep[easiest_first[: int(share * len(rows))]] = False
    return np.flatnonzero(keep)


def prepare_remedy(
    name: str,
    task: Task,
    splits: Splits,
    *,
    bias_file: Path | None = None,
    bias_model: str = "ngrams",
    cues: Sequence[str] = (),
    drop_share: float = 0.3,
    seed: int = 42,
    label_map: Mapping[str, str] = {},
) -> tuple[Splits, Remedy]:
    """The rows that are left to train on, and what the remedy `name` knows of each."""
    rows = splits.train
    if bias_file:
        bias = read_bias(bias_file, rows, task, label_map)
        splits = replace(splits, files=[*splits.files, bias_file])
    else:
        bias = fit_bias(rows, task, bias_model, cues, seed)
    gold = np.array([task.labels.index(row["label"]) for row in rows])
    belief = np.exp(bias[np.arange(len(rows)), gold])
    accuracy = np.mean(bias.argmax(1) == gold)
    majority = np.bincount(gold).max() / len(gold)
    note(f"the bias model gets {accuracy:.1%} of the training rows right; the majority baseline gets {majority:.1%}")
    weights = weights_against_bias(belief) if name == "reweight" else np.ones(len(rows))
    kept = rows_to_keep(belief, gold, drop_share) if name == "drop" else np.arange(len(rows))
    return replace(splits, train=[rows[n] for n in kept]), Remedy(name, bias[kept], weights[kept])


def _contains(text: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(text)} "


def _only_the_shortcut(rows: list[Row], task: Task, kind: str, cues: Sequence[str]) -> list[Row]:
    """The rows, with each target field replaced by what this kind of bias model may see of it, written as words."""
    if kind == "ngrams" and not cues:
        return rows
    contexts = [" ".join(row[field] for field in task.context) for row in rows]
    seen = [row.replaced({}) for row in rows]
    for field in task.target:
        shares = text_overlap(contexts, [row.get(field, "") for row in rows])
        for row, context, share in zip(seen, contexts, shares, strict=True):
            target = words(row.get(field, ""))
            if field in task.choices and not target:
                continue  # the row has no such choice
            present = [f"cue{n}" for n, cue in enumerate(cues) if _contains(target, words(cue))]
            if kind == "overlap":  # after Clark, Yatskar and Zettlemoyer 2019
                is_contained = _contains(list(filter(is_word, words(context))), list(filter(is_word, target)))
                present.append(f"fifths{int(5 * share)} contained{is_contained}")
            row[field] = " ".join(present) or "none"
    return seen


def fit_bias(rows: list[Row], task: Task, kind: str = "ngrams", cues: Sequence[str] = (), seed: int = 42) -> np.ndarray:
    """(rows, labels) log-probabilities, each from a fit that saw neither the row nor its context.

    `kind` is ngrams or overlap. The n-grams see the target alone; given `cues`, they see only which of those it has.
    """
    if not task.context and (kind == "overlap" or not cues):
        cause = "with one text and no context, the bias model would be the task itself"
        raise InputError(f"{cause}; name the shortcut's words with --cue, or give --bias FILE")
    contexts = context_numbers(rows, task)
    if contexts.max() == 0:
        raise InputError("every training row has the same context, so no bias model can be fitted; give --bias FILE")
    fold_of = folds_by_context(contexts, FOLDS, seed)
    seen = _only_the_shortcut(rows, task, kind, cues)
    met = set()
    for row, field in product(seen, task.target):
        met.update(row.get(field, "").split())
    for n, cue in enumerate(cues):
        if f"cue{n}" not in met:
            raise InputError(f"--cue {cue!r} is in no training row's target; check its spelling")

    def score(fitted: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        train = [seen[n] for n in fitted]
        test = [seen[n] for n in held_out]
        if task.choices:
            return choice_ngram_logits(train_choice_ngrams(train, task.choices, seed=seed), test, task.choices)
        return ngram_logits(train_ngrams(train, task.target, task.labels, seed=seed), test, task.target)

    return log_softmax(out_of_fold(fold_of, len(task.labels), score))


def read_bias(path: Path, rows: list[Row], task: Task, label_map: Mapping[str, str] = {}) -> np.ndarray:
    """(rows, labels) log-probabilities from any prediction file that has scores for the training rows."""
    by_id = {line["id"]: line for line in on_ids_of(rows, read_predictions(path, label_map))}
    logits = []
    for row in rows:
        line = by_id.get(row["id"])
        if line is None:
            raise InputError(f"--bias {path} has no line for {row['id']!r} ({row.where}); it must cover every row")
        if line.get("label", plain_name(row["label"])) != plain_name(row["label"]):
            raise InputError(
                f"{line.where}: {row['id']!r} has another gold label at {row.where}; is it the right file?"
            )
        needed = [label for label in task.labels if row.get(label) or label not in task.choices]
        scores = line.get("logits", {})
        if not scores.keys() >= set(map(plain_name, needed)):
            raise InputError(f"{line.where}: --bias needs `logits` or `probs` for each of {', '.join(needed)}")
        logits.append([scores.get(plain_name(label), NO_CHOICE) for label in task.labels])
    return log_softmax(np.array(logits))
