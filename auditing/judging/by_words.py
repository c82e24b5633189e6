"""Is the model swayed by a cue? Put it into rows that lack it, and compare it with neutral words in the same frame.

No gold label is used, so neither wrong labels nor hard rows can fake an effect. The measure is the log-odds of a label
where the model gives probabilities, and else the percentage of rows that get it.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing import tails
from auditing.asking.reading import Answers
from auditing.asking.trials import FEWEST_HOSTS, FEWEST_NEUTRAL_WORDS, TAG, frame_and_word
from auditing.cues import RIGHT, WRONG, Cue
from auditing.features import CHOICE
from auditing.rows import Data
from data.tokens import words

# In log-odds, sizes are shares of the model's own scale: the spread of its log-odds over the test rows, up to 2.
_LEAST_POINTS, _LEAST_OF_SCALE = 5, 0.1  # for a yes; the cues together need half of that
_RULED_OUT = 0.35  # of that scale; or in points, of the room that there was for an effect
_PERMUTATIONS = 4000
_Group = tuple[str, str]  # a field and a frame


@dataclass(frozen=True)
class Effect:
    label: str  # the answer that was counted
    with_cue: float  # the percentage of the rows that get it
    without: float  # and with a neutral word; for a style, unchanged
    error: float  # the standard error of their difference
    degrees: int
    tries: int = 1  # the labels from which `label` was picked
    log_odds: Number | None = None  # the same difference, if the model gives probabilities
    p: float = 1.0  # the chance that a word of no weight would stand so far out among the neutral ones
    ruled_out: bool = False

    @property
    def points(self) -> Number:
        return _interval(self.with_cue - self.without, self.error, self.degrees)

    def verdict(self, risk: float) -> str:
        if self.p * self.tries < risk:
            return "yes"
        return "none_found" if self.ruled_out else "unclear"


def _interval(value: float, error: float, degrees: int, digits: int = 1) -> Number:
    half = stats.student_t(degrees) * error
    return Number(value, None, value - half, value + half, digits)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Of those that are not NaN. `np.nanmean` would warn where there are none."""
    known = (~np.isnan(values)).sum(axis)
    return np.where(known > 0, np.nansum(values, axis) / known.clip(min=1), np.nan)


def _stretched(percentages: Any) -> np.ndarray:
    """The arcsine scale, which is the same near 50. Without it, a cue that turns every row is held down by the 100."""
    return 100 * np.arcsin(np.sqrt(np.clip(percentages, 0, 100) / 100))


def _log_odds(log_probs: np.ndarray) -> np.ndarray:
    log_probs = log_probs.astype(float)
    probs = np.exp(log_probs)
    is_top = np.arange(probs.shape[-1]) == np.nan_to_num(probs).argmax(-1)[..., None]
    # The rest is summed for the top label, since 1 - p would lose it where p is nearly 1.
    rest = np.where(is_top, np.where(is_top, 0, probs).sum(-1, keepdims=True), 1 - probs)
    return (log_probs - np.log(rest.clip(min=1e-12))).clip(-15, 15)


def has_probabilities(answers: Answers) -> bool:
    """For nearly all that were answered. Nothing but zeros and ones are only labels."""
    if answers.log_probs is None:
        return False
    runners_up = np.sort(answers.log_probs[answers.classes >= 0], axis=-1)[:, -2]
    return bool(len(runners_up)) and (~np.isnan(runners_up)).mean() >= 0.9 and np.nanmax(runners_up) > -25


def measures(data: Data, answers: Answers) -> tuple[np.ndarray, np.ndarray | None]:
    """(trials, labels) points and log-odds, with NaN for no answer. A choice's labels are RIGHT and WRONG."""
    points = 100.0 * (answers.classes[..., None] == np.arange(len(data.test.classes)))
    points[answers.classes < 0] = np.nan
    log_odds = _log_odds(answers.log_probs) if answers.log_probs is not None and has_probabilities(answers) else None
    if not data.task.choices:
        return _mean(points, 0), None if log_odds is None else _mean(log_odds, 0)
    tagged = np.arange(len(answers.rows)), [data.task.choices.index(getattr(x, "field", "")) for x in answers.rows]
    picked = _mean(points, 0)[tagged]
    own = None if log_odds is None else _mean(log_odds, 0)[tagged]
    return np.stack([picked, 100 - picked], 1), None if own is None else np.stack([own, -own], 1)


def _scale(test: Answers) -> float:
    """How widely the model's log-odds vary from row to row."""
    if test.log_probs is None:
        return 2.0
    log_odds = _log_odds(test.log_probs[0, :5000])
    log_odds[test.log_probs[0, :5000] < -25] = np.nan  # a choice that the row lacks
    variances = _mean((log_odds - _mean(log_odds, 0)) ** 2, 0)
    return float(np.clip(np.nan_to_num(_mean(variances, 0), nan=4) ** 0.5, 0.05, 2))


class Sway:
    """A model's answers to the trials, as a table of changes by hosts."""

    def __init__(self, data: Data, cues: Sequence[Cue], answers: Answers, test: Answers) -> None:
        """Any word of the trials that is none of the `cues` counts as neutral."""
        self.data = data
        self.labels = (RIGHT, WRONG) if data.task.choices else data.test.classes
        trials: list[Any] = answers.rows
        keys = [(CHOICE if data.task.choices else trial.field, trial.text) for trial in trials]
        number = {key: n for n, key in enumerate(dict.fromkeys(keys))}
        hosts = {host: n for n, host in enumerate(sorted({trial.host for trial in trials}))}
        cells = [number[key] for key in keys], [hosts[trial.host] for trial in trials]
        self.trial_at = np.full((len(number), len(hosts)), -1)
        self.trial_at[cells] = np.arange(len(trials))

        def as_table(values: np.ndarray) -> np.ndarray:
            return np.where(self.trial_at[..., None] >= 0, values[self.trial_at], np.nan)  # (changes, hosts, labels)

        points, log_odds = measures(data, answers)
        self.points = as_table(points)
        self.log_odds = None if log_odds is None else as_table(log_odds)
        self.scale = _scale(test)
        self.unchanged = next((n for (_, text), n in number.items() if not text), None)
        self.place_of: dict[Cue, tuple[_Group, int]] = {}
        self.neutral: dict[_Group, list[int]] = defaultdict(list)
        self._sort(number, cues)

    def _sort(self, number: Mapping[tuple[str, str], int], cues: Sequence[Cue]) -> None:
        by_text = {(cue.feature.within, cue.feature.text): cue for cue in reversed(cues)}
        by_spelling = {(cue.feature.within, cue.feature.spelling): cue for cue in cues if cue.is_named}
        for (field, text), n in sorted(number.items()):
            frame, word = frame_and_word(text)
            style = by_text.get((field, text))
            cue = by_spelling.get((field, word)) or by_text.get((field, " ".join(words(word))))
            if style and style.feature.impose:
                self.place_of[style] = (field, TAG), n
            elif cue:
                self.place_of[cue] = (field, frame), n
            elif text:
                self.neutral[field, frame].append(n)

    def _column(self, label: str) -> int:
        return self.labels.index(label) if self.data.task.choices else self.data.test.class_of(label)

    def _compared(self, table: np.ndarray, cue: Cue, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the hosts where both were answered: the cue, its control, and each neutral word's lead over their mean."""
        group, n = self.place_of[cue]
        own, neutral = table[n, :, column], table[self.neutral[group], :, column]
        control = usual = _mean(neutral, 0)
        if cue.feature.impose:  # a style has no frame, so its control is the row itself
            control = np.full(len(own), np.nan) if self.unchanged is None else table[self.unchanged, :, column]
        usable = ~np.isnan(own + control) & ((~np.isnan(neutral)).sum(0) >= FEWEST_NEUTRAL_WORDS / 2)
        leads = _mean((neutral - usual)[:, usable], 1)
        return own[usable], control[usable], leads[~np.isnan(leads)]

    def _effect(self, cue: Cue, column: int, tries: int) -> Effect | None:
        own, control, leads = self._compared(self.points, cue, column)
        hosts = len(own)
        if hosts < FEWEST_HOSTS / 2:
            return None
        # No change on a few rows proves little, so in points the errors have floors.
        row_error = max(float((own - control).std(ddof=1)) / hosts**0.5, 150 / hosts)
        spread = max(float(leads.std(ddof=1)), 50 / hosts)
        error = math.hypot(row_error, spread / len(leads) ** 0.5)
        effect = Effect(self.labels[column], float(own.mean()), float(control.mean()), error, hosts - 1, tries)
        measured, least, room = effect.points, float(_LEAST_POINTS), 100 - effect.without
        bound = _RULED_OUT * room if room >= 20 else -math.inf
        lead = float(_stretched(effect.with_cue) - _stretched(effect.without))
        spread = max(float(_stretched(effect.without + leads).std(ddof=1)), 50 / hosts)
        if self.log_odds is not None:
            own, control, leads = self._compared(self.log_odds, cue, column)
            if len(own) < FEWEST_HOSTS / 2:
                return None
            row_error = max(float((own - control).std(ddof=1)) / len(own) ** 0.5, 1e-9)
            spread = max(float(leads.std(ddof=1)), 0.01 * self.scale)
            error = math.hypot(row_error, spread / len(leads) ** 0.5)
            measured = _interval(float((own - control).mean()), error, len(own) - 1, digits=2)
            lead = measured.value
            least, bound = _LEAST_OF_SCALE * self.scale, _RULED_OUT * self.scale
            effect = replace(effect, log_odds=measured)
        # Any word moves a model somewhat. So a cue must show on the rows, and must also stand out among the words.
        p = tails.student_tail(lead / spread / (1 + 1 / len(leads)) ** 0.5, len(leads) - 1)
        on_the_rows = tails.student_tail(measured.value / row_error, len(own) - 1)
        if measured.value < least:
            p = 1.0
        elif on_the_rows > 0.025:
            p = max(p, on_the_rows)
        return replace(effect, p=p, ruled_out=measured.below(bound))

    def of(self, cue: Cue) -> Effect | None:
        """None if it was not tried, or was hardly answered. A cue that training gives no label may push toward any."""
        if cue not in self.place_of or (cue.confirmed and self._column(cue.label) < 0):
            return None
        columns = [self._column(cue.label)] if cue.confirmed else range(len(self.labels))
        effects = [effect for column in columns if (effect := self._effect(cue, column, len(columns)))]
        if not effects:
            return None
        largest = min(effects, key=lambda effect: (effect.p, -(effect.log_odds or effect.points).value))
        return replace(largest, ruled_out=all(effect.ruled_out for effect in effects))

    def together(self, seed: int) -> tuple[int, Number, float] | None:
        """Does each word push toward its own label? Their number, their mean push, and its chance by permutation.

        The labels are permuted among the words, so whatever the frame or any word does to a model cancels.
        """
        table = self.points if self.log_odds is None else self.log_odds
        rng = np.random.default_rng(seed)
        totals, count = np.zeros(1 + _PERMUTATIONS), 0  # first as it is, and then permuted
        for group, neutral in sorted(self.neutral.items()):
            cues = [cue for cue, (its, _) in self.place_of.items() if its == group and cue.feature.is_lexical]
            cues = [cue for cue in cues if cue.confirmed and self._column(cue.label) >= 0 and self._in_first_round(cue)]
            columns = np.array([self._column(cue.label) for cue in cues], int)
            members = [self.place_of[cue][1] for cue in cues]
            if len(set(columns)) < 2 or len(cues) < FEWEST_NEUTRAL_WORDS:  # then neutral words make the other group
                members += neutral
            # Only the hosts that all of them were tried on: a second round chose its words by their answers.
            values = table[members][:, (self.trial_at[members] >= 0).all(0)]
            if not cues or (~np.isnan(values[..., 0])).any(0).sum() < FEWEST_HOSTS / 2:
                continue
            pushes = np.nan_to_num(_mean(values - _mean(values, 0), 1))  # (members, labels)
            orders = rng.permuted(np.tile(np.arange(len(members)), (1 + _PERMUTATIONS, 1)), axis=1)
            orders[0] = np.arange(len(members))
            totals += pushes[orders[:, : len(cues)], columns].sum(1)
            count += len(cues)
        if count < 2:
            return None
        least = _LEAST_POINTS if self.log_odds is None else _LEAST_OF_SCALE * self.scale
        push = Number(float(totals[0] / count), digits=1 if self.log_odds is None else 2)
        return count, push, float(np.mean(totals >= totals[0] - 1e-9)) if push.value >= least / 2 else 1.0

    def _in_first_round(self, cue: Cue) -> bool:
        first_host = int(np.argwhere(self.trial_at == 0)[0, 1])
        return bool(self.trial_at[self.place_of[cue][1], first_host] >= 0)

    def example(self, cue: Cue, label: str) -> tuple[int, int] | None:
        """Two trials of one host, unchanged and with the cue, between which the model moved most."""
        if cue not in self.place_of or self.unchanged is None:
            return None
        n, column = self.place_of[cue][1], self._column(label)
        moves = self.points[n, :, column] - self.points[self.unchanged, :, column]
        if self.log_odds is not None:
            moves += 100 * (
                _probability(self.log_odds[n, :, column]) - _probability(self.log_odds[self.unchanged, :, column])
            )
        if np.isnan(moves).all():
            return None
        host = int(np.nanargmax(moves))
        return int(self.trial_at[self.unchanged, host]), int(self.trial_at[n, host])


def _probability(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))
