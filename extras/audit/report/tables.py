"""The tables of an audit's report. The first two are drawn as charts."""

from collections.abc import Sequence

import numpy as np

from analysis.tables import Cell, Number, Table
from extras.audit.asking.probes import COPIES, REORDERED, TEST
from extras.audit.cues import Cue
from extras.audit.evidence import Estimate, percentage
from extras.audit.facts import Facts
from extras.audit.judging.context import changes, pairs
from extras.audit.judging.judge import ModelFinding
from extras.audit.rows import Data

AS_IT_IS = "as it is"


def _share(estimate: Estimate | None) -> Number | None:
    return estimate.shown(0, 100) if estimate else None


def accuracy_table(facts: Facts) -> Table:
    data = facts.data
    what, guess = next(iter(facts.scores.items()))
    if data.task.choices:
        rows: list[list[Cell]] = [[None, "Chance", Number(guess.chance)]]
    else:
        rows = [[None, "Chance: always the commonest label", Number(100 * data.test.base_rates.max())]]
    rows.append([None, f"A guess from {what.partition(',')[0]}", _share(guess.accuracy)])
    for name, model in facts.of_models.items():
        figures = {
            AS_IT_IS: model.accuracy,
            "where the shortcut is useless": model.loss.reweighted,
            f"with another row's {' and '.join(data.task.context)}": model.context.other,
        }
        rows += [[name, measure, _share(figure)] for measure, figure in figures.items() if figure]
    return Table("How far a shortcut gets, and how far the model", ["model", "measure", "accuracy"], rows)


def _shares(cue: Cue) -> list[Cell]:
    """By chance, in training, and in the test rows."""
    shares = [(cue.train, cue.train.base_rate), (cue.train, cue.train.share), (cue.test, cue.test.share)]
    return [100 * share if tally.rows else None for tally, share in shares]


def cues_table(facts: Facts, cues: Sequence[Cue]) -> Table:
    rows = []
    for cue in cues:
        row: list[Cell] = [f"{cue.feature.short_name} → {cue.label}", *_shares(cue)]
        for model in facts.of_models.values():
            results = [x for x in model.cues if x.cue is cue]
            moves = [x.effect.turned if x.effect else x.picks and x.picks.over_right for x in results]
            row.append(moves[0].shown() if moves and moves[0] else None)
        rows.append(row)
    columns = ["cue", "by chance", "in training", "in the test rows", *(f"moves {name}" for name in facts.of_models)]
    return Table("The cues", columns, rows)


def subsets_table(facts: Facts) -> Table:
    data, places = facts.data, facts.plan.places
    rows = []
    for value, (among, guess) in sorted(facts.fits.subsets.items(), key=lambda x: -(x[1][1].lead.shown().low or 0)):
        row: list[Cell] = [value, guess.rows, _share(guess.balanced), guess.chance]
        for model in facts.of_models.values():
            test = model.answers[TEST]
            counted = among[places] & test.answered
            row.append(
                _share(percentage(test.votes[counted, data.test.gold[places[counted]]])) if counted.any() else None
            )
        rows.append(row)
    text = "A small subset may lead by luck, so they are ranked by the low end of the guess's lead over chance."
    columns = ["subset", "rows", "guess", "chance", *(f"accuracy of {name}" for name in facts.of_models)]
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
        different = [len(np.unique(keys[rows])) for keys in (data.contexts, data.copies, data.texts)]
        with_labels = len(set(zip(data.texts[rows].tolist(), gold[rows].tolist(), strict=True)))
        return [len(rows), *different, with_labels - different[-1]]

    names = ["rows", "different contexts", "different targets, near-copies as one", "different texts"]
    names.append("further labels given to one text")
    rows = zip(names, counts(data.train.rows, data.train.gold), counts(data.test.rows, data.test.gold), strict=True)
    return Table("Copies", ["count", "train", "test"], list(rows))


def _reliance_table(name: str, model: ModelFinding) -> Table:
    rows = []
    for x in model.cues:
        row: list[Cell] = [x.cue.feature.name, x.cue.label, x.verdict, x.by, x.errors.misled]
        row += [x.errors.followed, x.errors.expected] if x.errors.misled else [None, None]
        rows.append(
            row + [x.picks.over_right.shown() if x.picks else None, x.effect.turned.shown() if x.effect else None]
        )
    columns = ["cue", "label", "relies on it", "by", "misleading rows", "follows it", "innocent"]
    columns += ["picked minus right", "answers turned by adding it"]
    text = "Innocent is what like rows and wrong gold labels explain. The verdicts allow for the number of cues."
    return Table(f"Reliance on each cue: {name}", columns, rows, [text])


def _changes_table(data: Data, name: str, model: ModelFinding) -> Table:
    rows: list[list[Cell]] = []
    test = model.answers[TEST]
    for kind, copies in model.answers.items():
        places = pairs(test, copies)[1] if kind in COPIES else ()
        if len(places):
            hits = copies.votes[places, [data.test.class_of(copies.rows[n]["label"]) for n in places]]
            same = None if kind == REORDERED else _share(percentage(1 - changes(test, copies)))
            rows.append([COPIES[kind], len(places), same, _share(percentage(hits))])
    columns = ["change", "n", "same prediction", "accuracy"]
    return Table(f"Changed rows: {name}", columns, rows, ["Accuracy is by the old labels."])


def detail_tables(facts: Facts) -> list[Table]:
    tables = [_guesses_table(facts), _all_cues_table(facts), _copies_table(facts.data)]
    for name, model in facts.of_models.items():
        tables += [_reliance_table(name, model), _changes_table(facts.data, name, model)]
    return [table for table in tables if table.rows]
