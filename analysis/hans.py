"""HANS (McCoy et al. 2019). Every pair has a cue for entailment, so "with cues" is the half that is entailed."""

from collections.abc import Sequence

import numpy as np

from analysis import stats
from analysis.join import by_pair, column, has_logits, logits, right
from analysis.tables import Cell, Number, Table
from data.cli import InputError
from data.labels import unknown_label
from data.predictions import Lines
from data.tasks import HANS, Row

HALVES = ["with cues", "without cues"]


def entailed(lines: Lines) -> np.ndarray:
    for line in lines:
        if line["label"] not in HANS.labels:
            raise InputError(f"{line.where}: {unknown_label(line['label'], HANS.labels)}")
    return column(lines, "label") == "entailment"


def two_way(lines: Lines) -> list[str]:
    """The three-way argmax comes first; only then do neutral and contradiction become non-entailment."""
    return ["entailment" if line["prediction"] == "entailment" else "non-entailment" for line in lines]


def entailment_scores(lines: Lines) -> np.ndarray:
    """The log-odds of entailment against the other labels together."""
    entailment_first = sorted(lines[0]["logits"], key=lambda label: label != "entailment")
    scores = logits(lines, entailment_first)
    return scores[:, 0] - np.logaddexp.reduce(scores[:, 1:], axis=1)


def hans_auc(models: Sequence[Lines]) -> Number | None:
    """The chance that an entailed pair gets a higher entailment score than another. It needs logits, and both kinds."""
    positive = entailed(models[0])
    if has_logits(models) and 0 < positive.mean() < 1:
        return stats.spread(100 * placements(models)[:, positive].mean(1))
    return None


def placements(models: Sequence[Lines]) -> np.ndarray:
    """(models, examples): each example's part of the AUC."""
    positive = entailed(models[0])
    return np.array([stats.placements(entailment_scores(lines), positive) for lines in models])


def auc_above_halfway(models: Sequence[Lines], shuffled: Sequence[Lines]) -> Number:
    """The AUC with shuffled words, minus the point halfway between chance and the AUC with the words in order.

    Accuracy can't show a use of word order: a model that nearly always says entailment keeps it, whatever it reads.
    """
    margin_in_order, margin_shuffled = placements(models) - 0.5, placements(shuffled) - 0.5
    return stats.mean_placement(margin_shuffled - margin_in_order / 2, entailed(models[0]))


def moved_threshold(untuned: Lines, tuned: Sequence[Lines]) -> list[Lines]:
    """`untuned`, with only its threshold moved, until it says entailment as often as the tuned models do.

    It has learnt nothing. So what it shares with them is not evidence that tuning taught a cue.
    """
    count = round(np.mean([two_way(lines).count("entailment") for lines in tuned]))
    highest = set(np.argsort(-entailment_scores(untuned), kind="stable")[:count].tolist())
    answers = ["entailment" if n in highest else "non-entailment" for n in range(len(untuned))]
    return [[line.replaced({"prediction": answer}) for line, answer in zip(untuned, answers, strict=True)]]


def summary(models: Sequence[Lines]) -> list[Cell]:
    """With cues, without, overall, and AUC."""
    hits, cue = right(models), entailed(models[0])
    return [stats.share(hits[:, cue]), stats.share(hits[:, ~cue]), stats.share(hits), hans_auc(models)]


def summary_table(models: Sequence[Lines], names: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [[name, *summary([lines])] for name, lines in zip(names, models, strict=True)]
    if len(models) > 1:
        rows.append(["mean ± sd", *summary(models)])
    cue = entailed(models[0])
    title = f"HANS accuracy: {cue.sum():,} pairs with cues (entailed), {(~cue).sum():,} without"
    text = "Always saying entailment scores 100 and 0, AUC 50."
    return Table(title, ["model", *HALVES, "overall", "AUC"], rows, [text])


def table_by(models: Sequence[Lines], key: str) -> Table:
    hits = right(models)
    groups = by_pair(column(models[0], "label"), column(models[0], key))
    rows = [[value, label, int(m.sum()), stats.share(hits[:, m])] for label, value, m in groups]
    return Table(f"By {key}", [key, "gold label", "n", "accuracy"], rows)


def shuffle_table(models: Sequence[Lines], shuffled: Sequence[Lines]) -> Table:
    before, after = right(models), right(shuffled)
    answers = np.array([list(map(two_way, models)), list(map(two_way, shuffled))])  # (2, models, examples)
    groups = by_pair(column(models[0], "label"), column(models[0], "heuristic"))
    rows = []
    for label, heuristic, m in [*groups, ("both", "all", np.ones(len(models[0]), bool))]:
        accuracies = stats.share(before[:, m]), stats.share(after[:, m])
        rows.append([heuristic, label, int(m.sum()), *accuracies, *stats.unchanged(*answers[:, :, m].tolist())])
    columns = ["heuristic", "gold label", "n", "in order", "shuffled", "same prediction", "by chance"]
    notes = []
    if hans_auc([*models, *shuffled]):
        notes.append(f"The AUC is {hans_auc(models)} in order, and {hans_auc(shuffled)} shuffled.")
    return Table("With each sentence's words shuffled", columns, rows, notes)


def mistakes(models: Sequence[Lines], data: list[Row], count: int) -> Table:
    """Pairs that most models wrongly call entailment, from as many different subcases as possible."""
    text, wrong = {row["id"]: row for row in data}, ~right(models) & ~entailed(models[0])
    by_subcase: dict[str, list[Row]] = {}
    for line, votes in zip(models[0], wrong.mean(0), strict=True):
        if votes > 0.5:
            by_subcase.setdefault(str(line.get("subcase", "")), []).append(text[line["id"]])
    ranked = [(turn, name, row) for name, rows in by_subcase.items() for turn, row in enumerate(rows)]
    ranked.sort(key=lambda entry: entry[0])
    rows = [[row["id"], subcase, row["premise"], row["hypothesis"]] for _, subcase, row in ranked[:count]]
    return Table(f"Wrongly called entailment: {len(rows)} of {len(ranked)}", ["id", "subcase", *HANS.fields], rows)
