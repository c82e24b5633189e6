"""The tables of an audit's report. Those of the accuracies and of the cues are drawn as charts."""

from collections.abc import Sequence

import numpy as np

from analysis.tables import Cell, Number, Table
from extras.audit.asking.probes import COPIES, REORDERED, TEST
from extras.audit.cues import Cue
from extras.audit.evidence import Estimate, percentage
from extras.audit.facts import Facts
from extras.audit.judging.context import changes, pairs
from extras.audit.judging.figures import ModelFigures
from extras.audit.judging.judge import ModelFinding
from extras.audit.rows import Data

ALL_ROWS, USELESS, OTHER = "accuracy of all rows", "with the shortcut made useless", "with another row's context"
_MOST_MODELS = 3  # in the chart of cues


def _share(estimate: Estimate | None) -> Number | None:
    return estimate.shown(0, 100) if estimate else None


def ranked(facts: Facts) -> dict[str, ModelFigures]:
    """The models, the most accurate first."""
    figures = {name: model.figures for name, model in facts.of_models.items() if model.figures}
    return dict(sorted(figures.items(), key=lambda item: -item[1].accuracy_of_all_rows.value))


def _accuracies(x: ModelFigures) -> list[Cell]:
    other = x.other_context.of_all_rows if x.other_context else None
    return [_share(x.accuracy_of_all_rows), _share(x.reweighted.of_all_rows), _share(other)]


def models_table(facts: Facts) -> Table:
    rows = []
    for name, x in ranked(facts).items():
        answer = facts.of_models[name].answer
        follows = x.follows_cues.shown(-100, 100) if x.follows_cues else None
        rows.append([name, x.answered, *_accuracies(x), follows, answer.verdict, answer.sentence.partition(": ")[2]])
    columns = [
        "model",
        "answered",
        ALL_ROWS,
        USELESS,
        OTHER,
        "follows misleading cues",
        "relies on shortcuts",
        "reason",
    ]
    return Table("Does each model rely on shortcuts?", columns, rows)


def accuracy_table(facts: Facts) -> Table:
    data = facts.data
    what, guess = next(iter(facts.scores.items()))
    chance = (
        ("Chance", guess.chance) if data.task.choices else ("The commonest label", 100 * data.test.base_rates.max())
    )
    rows: list[list[Cell]] = [[name, *_accuracies(x)] for name, x in ranked(facts).items()]
    rows.append([f"A baseline of {what.partition(',')[0]}", _share(guess.accuracy), None, None])
    rows.append([chance[0], Number(chance[1]), None, None])
    return Table("How far a shortcut gets, and how far each model", ["model", ALL_ROWS, USELESS, OTHER], rows)


def _shares(cue: Cue) -> list[Cell]:
    """By chance, in training, and in the test rows."""
    shares = [(cue.train, cue.train.base_rate), (cue.train, cue.train.share), (cue.test, cue.test.share)]
    return [100 * share if tally.rows else None for tally, share in shares]


def cues_table(facts: Facts, cues: Sequence[Cue]) -> Table:
    models = facts.of_models if len(facts.of_models) <= _MOST_MODELS else {}
    rows = []
    for cue in cues:
        row: list[Cell] = [f"{cue.feature.short_name} → {cue.label}", *_shares(cue)]
        for model in models.values():
            results = [x for x in model.cues if x.cue is cue]
            flips = [x.effect.flipped if x.effect else x.picks and x.picks.over_right for x in results]
            row.append(flips[0].shown() if flips and flips[0] else None)
        rows.append(row)
    columns = ["cue", "by chance", "in training", "in the test rows", *(f"effect on {name}" for name in models)]
    return Table("The cues", columns, rows)


def subsets_table(facts: Facts) -> Table:
    data, places = facts.data, facts.plan.places
    rows = []
    for value, (among, guess) in sorted(facts.fits.subsets.items(), key=lambda x: -(x[1][1].margin.shown().low or 0)):
        row: list[Cell] = [value, guess.rows, _share(guess.balanced), guess.chance]
        for model in facts.of_models.values():
            test = model.answers[TEST]
            counted = among[places]
            row.append(
                _share(percentage(np.nan_to_num(test.votes[counted, data.test.gold[places[counted]]])))
                if counted.any()
                else None
            )
        rows.append(row)
    text = "A small subset may score high by luck, so subsets are ranked by the low end of the baseline's interval. "
    text += "An unanswered row counts as wrong."
    columns = ["subset", "rows", "shortcut baseline", "chance", *(f"accuracy of {name}" for name in facts.of_models)]
    return Table("Subsets", columns, rows, [text])


def _guesses_table(facts: Facts) -> Table:
    rows: list[list[Cell]] = [
        [what, x.rows, _share(x.accuracy), _share(x.balanced), x.chance] for what, x in facts.scores.items()
    ]
    text = "The balanced accuracy is the mean over labels. Near-copies of training rows are left out."
    return Table("Guesses", ["from", "rows", "accuracy", "balanced accuracy", "its chance"], rows, [text])


def _all_cues_table(facts: Facts) -> Table:
    cues = [cue for n, cue in enumerate(facts.cues) if n < 40 or cue.feature.measure]
    rows = [[x.feature.name, x.label, x.train.rows, *_shares(x), x.test.rows, x.in_test] for x in cues]
    columns = ["cue", "label", "rows", "by chance", "in training", "in the test rows", "test rows", "holds?"]
    return Table("Cues", columns, rows, [f"audit.json has all {len(facts.cues):,}."])


def _copies_table(data: Data) -> Table:
    def counts(rows: np.ndarray, gold: np.ndarray) -> list[int]:
        # A set is quicker here than np.unique.
        different = [len(set(keys[rows].tolist())) for keys in (data.contexts, data.copies, data.texts)]
        with_labels = len(set(zip(data.texts[rows].tolist(), gold[rows].tolist(), strict=True)))
        return [len(rows), *different, with_labels - different[-1]]

    names = ["rows", "different contexts", "different targets, near-copies as one", "different texts"]
    names.append("further labels given to one text")
    rows = zip(names, counts(data.train.rows, data.train.gold), counts(data.test.rows, data.test.gold), strict=True)
    return Table("Copies", ["count", "train", "test"], list(rows))


def reliance_table(name: str, model: ModelFinding) -> Table:
    rows = []
    for x in model.cues:
        row: list[Cell] = [
            x.cue.feature.name,
            x.cue.label,
            model.verdict_on(x),
            model.flagged_by.get(x.cue, ""),
            x.errors.misled,
        ]
        row += [x.errors.followed, x.errors.expected] if x.errors.misled else [None, None]
        rows.append(
            row + [x.picks.over_right.shown() if x.picks else None, x.effect.flipped.shown() if x.effect else None]
        )
    columns = ["cue", "label", "relies on it", "by", "misleading rows", "follows it", "innocent"]
    columns += ["picked minus right", "predictions flipped by inserting it"]
    text = "Innocent is what comparable rows and label noise explain. The verdicts allow for the number of cues."
    return Table(f"Reliance on each cue: {name}", columns, rows, [text])


def _changes_table(facts: Facts) -> Table:
    rows: list[list[Cell]] = []
    for name, model in facts.of_models.items():
        test = model.answers[TEST]
        for kind, copies in model.answers.items():
            places = pairs(test, copies)[1] if kind in COPIES else ()
            if len(places):
                hits = copies.votes[places, [facts.data.test.class_of(copies.rows[n]["label"]) for n in places]]
                same = None if kind == REORDERED else _share(percentage(1 - changes(test, copies)))
                answered = 100 * len(places) / len(copies.rows)
                rows.append([name, COPIES[kind], len(copies.rows), answered, same, _share(percentage(hits))])
    columns = ["model", "change", "n", "answered both times", "same prediction", "accuracy"]
    return Table("Changed rows", columns, rows, ["Accuracy is by the old labels."])


def detail_tables(facts: Facts) -> list[Table]:
    tables = [_guesses_table(facts), _all_cues_table(facts), _copies_table(facts.data), _changes_table(facts)]
    return [table for table in tables if table.rows]
