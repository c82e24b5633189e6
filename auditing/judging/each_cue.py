"""A verdict for each cue: by putting it in where that was done, and else by the model's picks or its errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditing.asking.reading import Answers
from auditing.cues import RIGHT, WRONG, Cue, pointing
from auditing.features import POSITION
from auditing.judging.by_errors import Answered, Errors, by_errors
from auditing.judging.by_picks import Picks, by_picks, in_both_orders
from auditing.judging.by_words import Effect, Sway
from auditing.rows import Data

# The chances of a false yes, each shared among the cues.
_RISK_WORDS = 0.005  # lower, since a second round looks twice
_RISK_ERRORS = 0.015
_RISK_LESSER = 0.005
_FALSE_NAMES = 0.02  # once the verdict is yes, the expected share of cues that are named wrongly


@dataclass(frozen=True)
class Reliance:
    cue: Cue
    verdict: str  # yes, none_found, unclear or untested
    errors: Errors
    effect: Effect | None
    by: str  # which test gave the verdict: intervention, errors, picks or reordering
    picks: Picks | None = None
    label: str = ""  # where the errors go, if training gives the cue no label


@dataclass(frozen=True)
class Scored:
    """A model's answers to the test rows, beside those rows' facts."""

    data: Data
    places: np.ndarray
    rows: Answered

    def points(self, cue: Cue, label: str = "") -> np.ndarray:
        """(rows, classes): the answers that the cue points to."""
        rows, pointed = pointing(self.data, self.data.test, cue.feature, label or cue.label)
        at = rows.searchsorted(self.places).clip(max=len(rows) - 1)
        if not len(rows):
            return np.zeros((len(self.places), len(self.data.test.classes)), bool)
        return pointed[at] & (rows[at] == self.places)[:, None]


def _errors(scored: Scored, cue: Cue, plain: np.ndarray) -> tuple[Errors, str]:
    """A word of the user's that training gives no label may mislead toward any."""
    if cue.confirmed or not cue.is_named:
        return by_errors(scored.rows, scored.points(cue), plain), cue.label
    labels = (RIGHT, WRONG) if cue.is_of_a_choice else scored.data.test.classes
    found = {label: by_errors(scored.rows, scored.points(cue, label), plain) for label in labels}
    label = min(found, key=lambda label: (found[label].p, found[label].ruled_out))
    ruled_out = all(errors.ruled_out for errors in found.values())
    return replace(found[label], p=min(1, found[label].p * len(labels)), ruled_out=ruled_out), label


def _of_a_choice(scored: Scored, cue: Cue, errors: Errors, answers: Mapping[str, Answers], risk: float) -> Reliance:
    points = scored.points(cue)
    tried = [by_picks(scored.rows, points)]
    if cue.feature.field == POSITION and cue.label == RIGHT and "reordered" in answers and points.any():
        tried.append(in_both_orders(scored.data, answers["test"], answers["reordered"], int(points.any(0).argmax())))
    picks = min(filter(None, tried), key=lambda picks: (picks.p >= risk, not picks.ruled_out, picks.p), default=None)
    if picks and picks.p < risk:
        return Reliance(cue, "yes", errors, None, "reordering" if picks.is_reordered else "picks", picks)
    if errors.p < risk and errors.beyond_difficulty:  # such a choice is so often right that there is no room above it
        return Reliance(cue, "yes", errors, None, "errors", picks)
    if picks is None:
        return Reliance(cue, "none_found" if errors.ruled_out else "untested", errors, None, "errors")
    is_cleared = picks.ruled_out or errors.ruled_out
    return Reliance(cue, "none_found" if is_cleared else "unclear", errors, None, "picks", picks)


def _with_an_effect(cue: Cue, errors: Errors, effect: Effect, tests: int) -> Reliance:
    """Putting the cue in decides. The errors can only keep it open, or help to bound a noisy model's effect."""
    verdict = effect.verdict(_RISK_WORDS / tests)
    from_errors = errors.verdict(_RISK_ERRORS / tests)
    if verdict == "none_found" and from_errors == "yes":
        verdict = "unclear"
    elif verdict == "unclear" and from_errors == "none_found" and not (effect.log_odds or effect.points.above(0)):
        verdict = "none_found"
    return Reliance(cue, verdict, errors, effect, "intervention")


def judge_each(
    scored: Scored,
    cues: Sequence[Cue],
    lesser: Sequence[Cue],
    plain: np.ndarray,
    sway: Sway | None,
    answers: Mapping[str, Answers],
) -> list[Reliance]:
    """The `cues`, and those of the `lesser` ones that the errors point to. `plain` rows have no tested word."""
    found = []
    for cue in [*cues, *lesser]:
        errors, label = _errors(scored, cue, plain)
        risk = _RISK_ERRORS / len(cues) if cue in cues else _RISK_LESSER / len(lesser)
        effect = sway.of(cue) if sway else None
        if effect:
            found.append(_with_an_effect(cue, errors, effect, len(cues)))
        elif cue.is_of_a_choice and not cue.feature.within:
            found.append(_of_a_choice(scored, cue, errors, answers, risk / 2))
        elif cue in cues or errors.p < risk:
            verdict = errors.verdict(risk)
            if sway and cue.feature.within and verdict == "yes":  # it could have been put in, which would have told
                verdict = "unclear"
            found.append(Reliance(cue, verdict, errors, None, "errors", label=label))
    return [replace(one, verdict="unclear") if _is_in_no_row(one) else one for one in found]


def _is_in_no_row(one: Reliance) -> bool:
    """It may be a typing error, and must not pass for cleared."""
    return one.verdict == "none_found" and one.cue.is_named and not len(one.cue.feature.units)


def name_more(found: Sequence[Reliance]) -> list[Reliance]:
    """Once the words are known to sway the model, name them by Benjamini and Hochberg's rule."""

    def p_of(one: Reliance) -> float:
        return one.effect.p * one.effect.tries if one.effect else one.errors.p

    has_effects = any(one.effect for one in found)
    words = [one for one in found if one.cue.feature.is_lexical and bool(one.effect) == has_effects]
    passing = [p for n, p in enumerate(sorted(map(p_of, words)), 1) if p <= _FALSE_NAMES * n / len(words)]
    named = {one.cue for one in words if p_of(one) <= max(passing, default=-1)}
    return [replace(one, verdict="yes") if one.cue in named else one for one in found]


def size_of(one: Reliance) -> float:
    if one.effect:
        return (one.effect.log_odds or one.effect.points).value
    if one.picks and one.by != "errors":
        return one.picks.excess.value
    return one.errors.excess.value if one.errors.excess else 0.0


def without_bystanders(scored: Scored, found: Sequence[Reliance], plain: np.ndarray) -> list[Reliance]:
    """A model that picks the longest choice also picks the one with "and". So a cue that was not put in must still
    show on the rows where no cue that explains more points the same way. Those relied on come first in the result."""

    def rows_explained(one: Reliance) -> float:
        return one.errors.misled * (one.errors.followed - one.errors.expected)

    relied = [one for one in found if one.verdict == "yes"]
    direct = sorted((one for one in relied if one.by in ("intervention", "reordering")), key=size_of, reverse=True)
    others = sorted((one for one in relied if one not in direct), key=rows_explained, reverse=True)
    explained = np.zeros((len(scored.places), len(scored.data.test.classes)), bool)
    kept, bystanders = [], []
    for one in direct + others:
        points = scored.points(one.cue, one.label)
        shared = (points & explained).any(1)
        if one not in direct and shared.any():
            elsewhere = replace(scored.rows, answers=np.where(shared, -1, scored.rows.answers))
            test = by_picks(elsewhere, points) if one.by == "picks" else by_errors(elsewhere, points, plain)
            if not test or test.verdict(0.025) != "yes":
                bystanders.append(replace(one, verdict="unclear"))
                continue
        explained |= points
        kept.append(one)
    return kept + bystanders + [one for one in found if one.verdict != "yes"]
