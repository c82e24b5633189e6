"""A verdict for each cue: by the model's errors or picks, and by putting the cue in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extras.audit.asking.probes import CUES, REORDERED, TEST
from extras.audit.asking.reading import Answers
from extras.audit.cues import Cue, points_in, without_mirrors
from extras.audit.evidence import FEWEST_ROWS, RISK, WRONG_GOLD, Estimate
from extras.audit.judging.by_errors import Errors, Scored, by_errors
from extras.audit.judging.by_picks import Picks, by_picks
from extras.audit.judging.by_words import Effect, effects
from extras.audit.judging.context import pairs
from extras.audit.regression import fit_slopes
from extras.audit.rows import Data
from extras.audit.shape import LENGTH, POSITION


@dataclass(frozen=True)
class Reliance:
    cue: Cue
    errors: Errors
    picks: Picks | None
    effect: Effect | None
    moves: bool  # whether putting the cue in moves the model, which is not yet a fault
    by: str  # the test that blames the model: errors, picks or intervention; or nothing

    @property
    def verdict(self) -> str:
        if self.by:
            return "yes"
        tests = [self.effect] if self.effect and self.cue.is_named else [self.errors, self.picks, self.effect]
        is_ruled_out = any(test and test.is_ruled_out for test in tests)
        is_in_no_row = not len(self.cue.feature.units)  # it may be a typing error, and must not pass for cleared
        return "none_found" if is_ruled_out and self.errors.p > RISK and not is_in_no_row else "unclear"


def scored_rows(data: Data, places: np.ndarray, votes: np.ndarray) -> Scored:
    gold, chance = data.test.gold[places], data.chance(data.test, places)
    return Scored(gold, votes, data.groups[places], chance, bool(data.task.choices))


def _in_both_orders(data: Data, places: np.ndarray, answers: Mapping[str, Answers], position: int) -> Picks | None:
    """A model that reads the choices picks each place as often as it is right, in whichever order they come."""
    test, reordered = answers[TEST], answers[REORDERED]
    originals, copies = pairs(test, reordered)
    votes = np.concatenate([test.votes[test.answered], reordered.votes[copies]])
    rows = scored_rows(data, np.append(places[test.answered], places[originals]), votes)
    rows.gold[test.answered.sum() :] = [data.test.class_of(reordered.rows[n]["label"]) for n in copies]
    return by_picks(rows, (rows.chance > 0) & (np.arange(votes.shape[1]) == position))


def _standing_alone(rows: Scored, points: Sequence[np.ndarray], tests: int = 1) -> list[bool]:
    """A model that picks the longest choice also picks the one with "and". So regress its answers on all the cues
    that they follow, and on the gold label, and see which cues keep a clear slope."""
    inputs = np.dstack([*points, np.eye(rows.votes.shape[1])[rows.gold]])
    # Larger inputs weaken the prior, which would otherwise share one slope between two cues that are the same.
    slopes, errors, _ = fit_slopes(4 * inputs, rows.votes.argmax(1), np.log(rows.chance + 1e-9))
    return [estimate.above(0, tests) for estimate in map(Estimate, slopes[:-1], errors)]


def judge_each(
    data: Data,
    places: np.ndarray,
    cues: Sequence[Cue],
    all_cues: Sequence[Cue],
    answers: Mapping[str, Answers],
    from_words: np.ndarray,
    excuse_length: bool,
) -> list[Reliance]:
    """A result for each of the `cues`. Those that blame the model come first, by the rows that they explain.

    `from_words` is the n-grams' (test rows, classes) guess.
    """
    answered = places[answers[TEST].answered]
    rows = scored_rows(data, answered, answers[TEST].votes[answers[TEST].answered])
    effect_of = effects(data, [*all_cues, *cues], answers[CUES]) if CUES in answers else {}
    tests = 2 * max(1, sum(cue.can_blame(data) for cue in cues))  # each may blame in two ways

    def evidence(cue: Cue, points: np.ndarray, result: Reliance) -> str:
        """The test that blames the model for this cue, if one does."""
        errors, picks, effect = result.errors, result.picks, result.effect
        if effect and result.moves:
            # A good model is moved a little by many a word that fails in the test rows, but there it goes against them.
            does_harm = cue.fails and errors.followed > max(50, errors.expected)
            too_few_go_against = errors.misled < FEWEST_ROWS + WRONG_GOLD * points.any(1).sum()
            if cue.is_named or does_harm or (too_few_go_against and effect.turns_most):
                return "intervention"
        if picks and picks.is_clear(tests):
            return "picks"
        # Every row has a longest choice, so there are no like rows. Errors count only where the picks leave no room.
        if data.task.choices and cue.feature.measure and not (picks and picks.right > 100 * (1 - 2 * WRONG_GOLD)):
            return ""
        if errors.p >= (RISK if result.moves else RISK / tests):  # moving the model has singled this cue out
            return ""
        if data.is_one_text and cue.feature.measure:  # a long text has other words too, which may be fair
            words = [points_in(data, x, answered) for x in cues if not x.feature.measure]
            if not _standing_alone(rows, [points, from_words[answered - data.test.rows[0]], *words], tests)[0]:
                return ""
        return "errors"

    results = []
    for cue in dict.fromkeys([*cues, *effect_of]):
        points, effect = points_in(data, cue, answered), effect_of.get(cue)
        picks = by_picks(rows, points) if data.task.choices and cue.feature.measure else None
        if picks and cue.feature.measure == POSITION and REORDERED in answers:
            picks = _in_both_orders(data, places, answers, int(points.any(0).argmax()))
        moves = bool(effect and effect.moves(tests if cue.can_blame(data) else len(effect_of)))
        result = Reliance(cue, by_errors(rows, points), picks, effect, moves, "")
        results.append(replace(result, by=evidence(cue, points, result)) if cue.can_blame(data) else result)

    results.sort(key=lambda x: (not x.by, -x.errors.misled * (x.errors.followed - x.errors.expected) if x.by else 0))
    followed = without_mirrors(x.cue for x in results if x.by in ("errors", "picks"))
    is_kept = [True]
    if len(followed) > 1:
        is_kept = _standing_alone(rows, [points_in(data, cue, answered) for cue in followed])
        is_kept[0] |= not any(is_kept)
    kept = [cue for cue, keep in zip(followed, is_kept, strict=False) if keep]
    if excuse_length:
        results = [x for x in results if x.cue.feature.measure != LENGTH]
    return [x if x.cue in kept or x.by == "intervention" else replace(x, by="") for x in results]
