"""The figures for each cue: the model's errors and picks, and the effect of inserting the cue."""

from collections.abc import Mapping, Sequence

import numpy as np

from extras.audit.asking.probes import CUES, OTHER_CONTEXT, REORDERED, TEST
from extras.audit.asking.reading import Answers
from extras.audit.cues import Cue, points_in
from extras.audit.evidence import FEWEST_ROWS, Estimate, percentage
from extras.audit.features import OVERLAP
from extras.audit.judging.by_errors import Scored, by_errors, scored_rows
from extras.audit.judging.by_picks import by_picks
from extras.audit.judging.by_words import effects
from extras.audit.judging.context import pairs
from extras.audit.judging.figures import CueFigures, Picks
from extras.audit.judging.verdict import NEARLY_EVERY_ROW
from extras.audit.rows import Data
from extras.audit.shape import POSITION
from extras.audit.weights import is_never_wrong


def _in_both_orders(data: Data, places: np.ndarray, answers: Mapping[str, Answers], position: int) -> Picks | None:
    """A model that reads the choices picks each place as often as it is right, in whichever order they come."""
    test, reordered = answers[TEST], answers[REORDERED]
    originals, copies = pairs(test, reordered)
    votes = np.concatenate([test.votes[test.answered], reordered.votes[copies]])
    rows = scored_rows(data, np.append(places[test.answered], places[originals]), votes)
    rows.gold[test.answered.sum() :] = [data.test.class_of(reordered.rows[n]["label"]) for n in copies]
    return by_picks(rows, (rows.chance > 0) & (np.arange(votes.shape[1]) == position))


def _gain(rows: Scored, has_cue: np.ndarray) -> Estimate | None:
    if min(has_cue.sum(), (~has_cue).sum()) < FEWEST_ROWS:
        return None
    margins = rows.on_gold(rows.votes) - rows.on_gold(rows.chance)
    return percentage(margins[has_cue], rows.groups[has_cue]).less(percentage(margins[~has_cue], rows.groups[~has_cue]))


def cue_figures(
    data: Data, places: np.ndarray, cues: Sequence[Cue], all_cues: Sequence[Cue], answers: Mapping[str, Answers]
) -> tuple[list[CueFigures], Estimate | None]:
    """The figures for each of the `cues`, and how far the model follows the confirmed words among them, pooled."""
    answered = places[answers[TEST].answered]
    rows = scored_rows(data, answered, answers[TEST].votes[answers[TEST].answered])
    effect_of = effects(data, [*all_cues, *cues], answers[CUES]) if CUES in answers else {}
    results = []
    excess, misleading_cues = np.zeros((2, len(answered)))
    for cue in dict.fromkeys([*cues, *effect_of]):
        points = points_in(data, cue, answered)
        has_cue = points.sum(1) > 0
        picks = by_picks(rows, points) if data.task.choices and cue.feature.measure else None
        if picks and cue.feature.measure == POSITION and REORDERED in answers:
            picks = _in_both_orders(data, places, answers, int(points.any(0).argmax()))
        without_cue = None  # another row's context takes the overlap away, so those answers can stand in
        if cue.feature.measure == OVERLAP and 100 * has_cue.mean() > NEARLY_EVERY_ROW and not data.task.choices:
            other = answers.get(OTHER_CONTEXT)
            without_cue = other.votes[other.answered] if other else None
        errors, its_excess = by_errors(rows, points, without_cue)
        if cue.is_confirmed and not cue.feature.measure:
            excess += np.nan_to_num(its_excess)
            misleading_cues += ~np.isnan(its_excess)
        gain = _gain(rows, has_cue) if is_never_wrong(data, cue) else None
        size = int(has_cue.sum()), 100 * float(has_cue.mean())
        results.append(CueFigures(cue, cue.can_flag(data), *size, errors, picks, effect_of.get(cue), gain))

    misled = misleading_cues > 0
    if misled.sum() < FEWEST_ROWS:
        return results, None
    return results, percentage(excess[misled] / misleading_cues[misled], rows.groups[misled])
