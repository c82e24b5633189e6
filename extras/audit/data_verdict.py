"""Does the data contain shortcuts?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis import stats
from data.cli import InputError, note
from extras.audit.baselines import Baselines
from extras.audit.cues import Cue, names_of
from extras.audit.evidence import FEWEST_ROWS
from extras.audit.judging.verdict import CLEAN_DATA, Verdict
from extras.audit.rows import Data
from extras.audit.shape import Measure
from extras.audit.shortcut_baseline import Score, ShortcutBaseline, calibrated, score

# These share the risk of a false yes: words, measures of form, the baseline in training and on the test rows, the rest.
TESTS = 5
_MOST_SUBSETS = 100


@dataclass(frozen=True)
class Fits:
    """All that comes of the baselines, so that their memory can be freed before the search for cues."""

    inputs: np.ndarray  # (test rows, classes, inputs) for the shortcut baseline, from the target alone
    in_training: np.ndarray | None  # (training rows, labels) probabilities, out of fold; one text has none
    context_alone: np.ndarray | None  # (test rows, classes) probabilities, for pairs
    subsets: dict[str, tuple[np.ndarray, Score]]  # for each value of --by: which rows have it, and the guess there


def _subsets(data: Data, field: str) -> dict[str, np.ndarray]:
    for row in data.rows_of(data.test.rows):
        if field not in row:
            raise InputError(f"{row.where}: no field {field!r} for --by; use one of {', '.join(row)}")
    values = np.array([str(row.get(field, "")).strip() for row in data.rows])
    names = sorted(set(values[data.test.rows].tolist()))
    if len(names) > _MOST_SUBSETS:
        raise InputError(f"--by {field} has {len(names):,} values; name a field with {_MOST_SUBSETS} or fewer")
    return {name: values == name for name in names}


def fit_baselines(data: Data, measures: list[Measure], by: str | None, seed: int) -> Fits:
    task, test = data.task, data.test
    subsets = _subsets(data, by) if by else {}
    baselines = Baselines(data, measures, seed)
    every_row = np.ones(len(data.rows), bool)
    inputs = baselines.on_test(task.target, every_row)

    in_training = context_alone = None
    if not data.is_one_text:
        out_of_fold = inputs if data.in_folds else baselines.in_folds(task.target, data.train.rows)
        in_training = calibrated(data, data.train, data.train.rows, out_of_fold)
    if task.context and not task.choices:
        context_alone = np.exp(baselines.on_test(task.context, every_row)[..., 0])

    by_subset = {}
    for name, among in subsets.items():  # each is fitted anew, since leaks that point opposite ways cancel in the total
        rows = test.rows[among[test.rows]]
        can_fit = among[data.train.rows].sum() >= FEWEST_ROWS
        its_inputs = baselines.on_test(task.target, among) if can_fit else inputs[among[test.rows]]
        by_subset[name] = among, score(data, test, rows, calibrated(data, test, rows, its_inputs))
    return Fits(inputs, in_training, context_alone, by_subset)


def note_copies(data: Data) -> None:
    repeated = int(data.in_training(data.texts).sum())
    if repeated:
        note(f"{repeated:,} of the {len(data.test.rows):,} test rows are training rows too, which flatters a model.")
    different = len(np.unique(data.targets[data.train.rows]))
    if different <= len(data.train.rows) / 3:
        note(
            f"The {len(data.train.rows):,} rows have only {different:,} different targets. For cues, each counts once."
        )


def part_seen(data: Data) -> str:
    return "the choices" if data.task.choices else f"the {' and '.join(data.task.target)}"


def scores_of(data: Data, fits: Fits, shortcut: ShortcutBaseline | None) -> dict[str, Score]:
    """Each guess's score, under what it was made from. The first is the target's, on the test rows."""
    test = data.test

    def on_test(probs: np.ndarray, counted: np.ndarray) -> Score:
        if not counted.any():  # then the score is shown, but is no evidence
            return replace(score(data, test, test.rows, probs), rows=0)
        return score(data, test, test.rows[counted], probs[counted])

    is_new = ~data.in_training(data.copies)[test.rows] & ~data.in_training(data.texts)[test.rows]
    if data.is_one_text or not shortcut:
        return {f"the words of {part_seen(data)}": on_test(np.exp(fits.inputs[..., 0]), is_new)}
    helped = f", with the help of {' and '.join(shortcut.partial_models)}" if shortcut.partial_models else ""
    scores = {f"{part_seen(data)} alone{helped}": on_test(shortcut.probs, shortcut.measured & is_new)}
    if fits.in_training is not None and not data.in_folds:
        scores[f"{part_seen(data)} alone, in training"] = score(data, data.train, data.train.rows, fits.in_training)
    has_new_context = ~data.in_training(data.contexts)[test.rows]
    if fits.context_alone is not None and has_new_context.any():
        scores[f"the {' and '.join(data.task.context)} alone"] = on_test(fits.context_alone, has_new_context)
    return scores


def judge_data(data: Data, cues: Sequence[Cue], scores: dict[str, Score], fits: Fits, by: str | None) -> Verdict:
    confirmed = [cue for cue in cues if cue.is_confirmed]
    flagging = [cue for cue in confirmed if cue.can_flag(data)]
    leaks = [(what, x) for what, x in scores.items() if x.beats_chance(TESTS)]
    for value, (_, x) in fits.subsets.items():
        if x.beats_chance(TESTS * len(fits.subsets)):
            leaks.append((f"{part_seen(data)} alone, where {by} is {value}", x))

    if flagging:  # the answer is yes anyway, so a guess that is barely above chance need not be its reason
        leaks = [(what, x) for what, x in leaks if x.margin.value >= CLEAN_DATA]
    if leaks and not data.is_one_text:
        what, x = leaks[0]
        figures = f"is right {x.balanced.value:.0f}% of the time, where chance is {x.chance:.0f}%"
        return Verdict("yes", f"a baseline that sees {what}{',' * (',' in what)} {figures}")
    if flagging:
        return Verdict("yes", f"the label can be told from {names_of(flagging)}")
    if leaks or confirmed:
        reason = "words predict the label, but in a single text that may be the task itself"
        return Verdict("unclear", reason, "Name suspects with --cue, or give a test set from elsewhere.")
    bound = max(bound_on_margin(scores), *(x.margin.value for x in scores.values()))
    if bound < CLEAN_DATA:
        return Verdict(
            "none_found", f"our baselines are within {CLEAN_DATA} points of chance; other methods may do better"
        )
    reason = f"none was found, and any leak that our baselines can see is at most {bound:.0f} points"
    return Verdict("unclear", reason, f"More rows could bring that under {CLEAN_DATA}.")


def bound_on_margin(scores: dict[str, Score]) -> float:
    """The most that the shortcut baseline may exceed chance by, on the largest set of rows."""
    margin = max(scores.values(), key=lambda x: x.rows).margin
    return max(0, margin.value) + stats.Z * margin.error
