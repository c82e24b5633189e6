"""--debias: a bias model says what a shortcut alone knows of each training row, and a remedy makes that count less.

`mean_loss` in model/losses.py uses the weights and the log-probabilities that are made here.
"""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from data.cli import InputError, note
from data.labels import plain_name
from data.prediction_files import by_id, read_labels
from data.predictions import NO_CHOICE, log_softmax
from data.sampling import context_of
from data.splits import Splits
from data.tasks import Row, Task, offered
from data.tokens import is_word, overlap, words
from model.bags import folds_by_context, held_out_logits
from model.ngrams import ngram_bags, one_hot


def with_remedy(args: Namespace, task: Task, splits: Splits) -> Splits:
    """The training rows as a script's --debias and its other flags leave them."""
    if args.bias:
        bias = read_bias(args.bias, splits.train, task, args.label_map)
        splits = replace(splits, files=[*splits.files, args.bias])
    else:
        bias = fit_bias(splits.train, task, args.bias_model, args.cue, args.seed)
    return debias(splits, task, args.debias, bias, args.drop_share)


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


def debias(splits: Splits, task: Task, remedy: str, bias: np.ndarray, drop_share: float = 0.3) -> Splits:
    """The training rows as poe, reweight or drop leaves them. `bias` is (rows, labels) log-probabilities."""
    gold = one_hot(splits.train, task.labels).argmax(1)
    belief = np.exp(bias[np.arange(len(gold)), gold])
    accuracy = np.mean(bias.argmax(1) == gold)
    majority = np.bincount(gold).max() / len(gold)
    note(f"the bias model gets {accuracy:.1%} of the training rows right; the majority baseline gets {majority:.1%}")
    if remedy == "poe":
        return replace(splits, bias=bias)
    if remedy == "reweight":
        return replace(splits, weights=weights_against_bias(belief))
    return replace(splits, train=[splits.train[n] for n in rows_to_keep(belief, gold, drop_share)])


def _contains(text: Iterable[str], part: Iterable[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(text)} "


def _only_the_shortcut(row: Row, task: Task, kind: str, cues: Sequence[str]) -> Row:
    """The row, with each target field replaced by what this kind of bias model may see of it, written as words."""
    context = " ".join(row[field] for field in task.context)
    shortcuts = {}
    for field in offered(row, task.choices) or task.target:
        target = words(row[field])
        present = [f"cue{n}" for n, cue in enumerate(cues) if _contains(target, words(cue))]
        if kind == "overlap":  # after Clark, Yatskar and Zettlemoyer 2019
            is_contained = _contains(filter(is_word, words(context)), filter(is_word, target))
            present.append(f"fifths{int(5 * overlap(context, row[field]))} contained{is_contained}")
        shortcuts[field] = " ".join(present) or "none"
    return row.replaced(shortcuts)


def fit_bias(rows: list[Row], task: Task, kind: str = "ngrams", cues: Sequence[str] = (), seed: int = 42) -> np.ndarray:
    """(rows, labels) log-probabilities, each from a fit that saw neither the row nor its context.

    `kind` is ngrams or overlap. The n-grams see the target alone; given `cues`, they see only which of those it has.
    """
    if not task.context and (kind == "overlap" or not cues):
        cause = "with one text and no context, the bias model would be the task itself"
        raise InputError(f"{cause}; name the shortcut's words with --cue, or give --bias FILE")
    numbers: dict[str, int] = {}
    contexts = np.array([numbers.setdefault(context_of(row, task), len(numbers)) for row in rows])
    if len(numbers) == 1:
        raise InputError("every training row has the same context, so no bias model can be fitted; give --bias FILE")
    for cue in cues:
        if not any(_contains(words(row.get(field, "")), words(cue)) for row, field in product(rows, task.target)):
            raise InputError(f"--cue {cue!r} is in no training row's target; check its spelling")
    if cues or kind == "overlap":
        rows = [_only_the_shortcut(row, task, kind, cues) for row in rows]
    *_, bags = ngram_bags(rows, task.target, task.multiple_choice)
    gold = one_hot(rows, task.labels)
    logits = np.zeros(gold.shape)
    for held_out in folds_by_context(contexts, 5, seed):
        logits[held_out] = held_out_logits(bags, gold, np.flatnonzero(~held_out), np.flatnonzero(held_out), seed)
    return log_softmax(logits)


def read_bias(path: Path, rows: list[Row], task: Task, label_map: Mapping[str, str] = {}) -> np.ndarray:
    """(rows, labels) log-probabilities from any prediction file that has scores for the training rows."""
    line_of = by_id(rows, read_labels(path, label_map))
    logits = []
    for row in rows:
        line = line_of.get(row["id"])
        if line is None:
            raise InputError(f"--bias {path} has no line for {row['id']!r} ({row.where}); it must cover every row")
        needed = offered(row, task.choices) or task.labels
        scores = line.get("logits", {})
        if not scores.keys() >= set(map(plain_name, needed)):
            raise InputError(f"{line.where}: --bias needs `logits` or `probs` for each of {', '.join(needed)}")
        logits.append([scores.get(plain_name(label), NO_CHOICE) for label in task.labels])
    return log_softmax(np.array(logits))
