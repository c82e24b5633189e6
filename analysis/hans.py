"""HANS (McCoy et al. 2019). Shared words suggest entailment in every pair, and mislead in the non-entailed half."""

from collections.abc import Sequence

import numpy as np

from analysis import stats
from analysis.join import by_pair, column, has_logits, is_correct, logits
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.labels import unknown_label
from data.predictions import Predictions
from data.tasks import HANS, Row

HALVES = ["entailed", "non-entailed"]


def entailed(lines: Predictions) -> np.ndarray:
    for line in lines:
        if line["label"] not in HANS.labels:
            raise InputError(f"{line.where}: {unknown_label(line['label'], HANS.labels)}")
    return column(lines, "label") == "entailment"


def two_way(lines: Predictions) -> list[str]:
    """The three-way argmax comes first; only then do neutral and contradiction become non-entailment."""
    return ["entailment" if line["prediction"] == "entailment" else "non-entailment" for line in lines]


def entailment_scores(lines: Predictions) -> np.ndarray:
    """The log-odds of entailment against the other labels together."""
    entailment_first = sorted(lines[0]["logits"], key=lambda label: label != "entailment")
    scores = logits(lines, entailment_first)
    return scores[:, 0] - np.logaddexp.reduce(scores[:, 1:], axis=1)


def hans_auc(per_seed: Sequence[Predictions]) -> Number | None:
    """The chance that an entailed pair gets a higher entailment score than another. It needs logits, and both kinds."""
    positive = entailed(per_seed[0])
    if has_logits(per_seed) and 0 < positive.mean() < 1:
        return stats.spread(100 * placements(per_seed)[:, positive].mean(1))
    return None


def placements(per_seed: Sequence[Predictions]) -> np.ndarray:
    """(seeds, examples): each example's part of the AUC."""
    positive = entailed(per_seed[0])
    return np.array([stats.placements(entailment_scores(lines), positive) for lines in per_seed])


def auc_above_halfway(per_seed: Sequence[Predictions], shuffled: Sequence[Predictions]) -> Number:
    """The AUC with shuffled words, minus the point halfway between chance and the AUC with the words in order.

    Accuracy can't show a use of word order: a model that nearly always says entailment scores the same either way.
    """
    margin_in_order, margin_shuffled = placements(per_seed) - 0.5, placements(shuffled) - 0.5
    return stats.mean_placement(margin_shuffled - margin_in_order / 2, entailed(per_seed[0]))


def moved_threshold(zero_shot: Predictions, tuned: Sequence[Predictions]) -> list[Predictions]:
    """The zero-shot model, with only its threshold moved, until it says entailment as often as the tuned models do.

    It has learnt nothing. So what it shares with them is not evidence that tuning taught a cue.
    """
    count = round(np.mean([two_way(lines).count("entailment") for lines in tuned]))
    highest = set(np.argsort(-entailment_scores(zero_shot), kind="stable")[:count].tolist())
    answers = ["entailment" if n in highest else "non-entailment" for n in range(len(zero_shot))]
    return [[line.replaced({"prediction": answer}) for line, answer in zip(zero_shot, answers, strict=True)]]


def summary(per_seed: Sequence[Predictions]) -> list[Cell]:
    """The accuracy on the entailed half, on the other half and on both; and the AUC."""
    hits, cue = is_correct(per_seed), entailed(per_seed[0])
    return [
        stats.accuracy_with_sd(hits[:, cue]),
        stats.accuracy_with_sd(hits[:, ~cue]),
        stats.accuracy_with_sd(hits),
        hans_auc(per_seed),
    ]


def summary_table(per_seed: Sequence[Predictions], names: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [[name, *summary([lines])] for name, lines in zip(names, per_seed, strict=True)]
    if len(per_seed) > 1:
        rows.append(["mean ± sd", *summary(per_seed)])
    cue = entailed(per_seed[0])
    title = f"HANS accuracy: {cue.sum():,} entailed pairs, {(~cue).sum():,} non-entailed"
    text = "A model that always says entailment scores 100 and 0, with an AUC of 50."
    return Table(title, ["model", *HALVES, "overall", "AUC"], rows, [text])


def table_by(per_seed: Sequence[Predictions], key: str) -> Table:
    hits = is_correct(per_seed)
    groups = by_pair(column(per_seed[0], "label"), column(per_seed[0], key))
    rows = [[value, label, int(m.sum()), stats.accuracy_with_sd(hits[:, m])] for label, value, m in groups]
    return Table(f"By {key}", [key, "gold label", "n", "accuracy"], rows)


def shuffle_table(per_seed: Sequence[Predictions], shuffled: Sequence[Predictions]) -> Table:
    before, after = is_correct(per_seed), is_correct(shuffled)
    answers = np.array([list(map(two_way, per_seed)), list(map(two_way, shuffled))])  # (2, seeds, examples)
    groups = by_pair(column(per_seed[0], "label"), column(per_seed[0], "heuristic"))
    rows = []
    for label, heuristic, m in [*groups, ("both", "all", np.ones(len(per_seed[0]), bool))]:
        accuracies = stats.accuracy_with_sd(before[:, m]), stats.accuracy_with_sd(after[:, m])
        rows.append([heuristic, label, int(m.sum()), *accuracies, *stats.unchanged(*answers[:, :, m].tolist())])
    columns = ["heuristic", "gold label", "n", "in order", "shuffled", "same prediction", "by chance"]
    notes = []
    if hans_auc([*per_seed, *shuffled]):
        notes.append(f"The AUC is {hans_auc(per_seed)} in order, and {hans_auc(shuffled)} shuffled.")
    return Table("With each sentence's words shuffled", columns, rows, notes)


def mistakes(per_seed: Sequence[Predictions], data: list[Row], count: int) -> Table:
    """Pairs that most models wrongly call entailment, from as many different subcases as possible."""
    text, wrong = {row["id"]: row for row in data}, ~is_correct(per_seed) & ~entailed(per_seed[0])
    by_subcase: dict[str, list[Row]] = {}
    for line, votes in zip(per_seed[0], wrong.mean(0), strict=True):
        if votes > 0.5:
            by_subcase.setdefault(str(line.get("subcase", "")), []).append(text[line["id"]])
    ranked = [(turn, name, row) for name, rows in by_subcase.items() for turn, row in enumerate(rows)]
    ranked.sort(key=lambda entry: entry[0])
    rows = [[row["id"], subcase, row["premise"], row["hypothesis"]] for _, subcase, row in ranked[:count]]
    return Table(f"Wrongly called entailment: {len(rows)} of {len(ranked)}", ["id", "subcase", *HANS.fields], rows)
