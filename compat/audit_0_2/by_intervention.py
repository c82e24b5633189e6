"""Version 0.2: put the cue into rows that lack it, and see if the model moves more than it does for placebo words.

No gold label is used, so neither wrong labels nor hard rows can fake an effect.
"""

import math
from collections.abc import Sequence

import numpy as np

from analysis import stats
from auditing.asking.plan import Plan
from auditing.asking.trials import UNCHANGED, Change
from auditing.cues import RIGHT, WRONG, Cue
from auditing.judging import by_words
from auditing.rows import Data

_SMALLEST_EFFECT = 5  # points
_RULED_OUT = 0.35  # none_found means that the effect is under this share of the room that there was for one


class Effect(by_words.Effect):
    def verdict(self, risk: float) -> str:
        value, room = self.with_cue - self.without, 100 - self.without
        if value >= _SMALLEST_EFFECT and value > stats.student_t(self.degrees, 1 - 2 * risk / self.tries) * self.error:
            return "yes"
        return "none_found" if room >= 20 and self.points.below(_RULED_OUT * room) else "unclear"


class Interventions:
    def __init__(self, data: Data, plan: Plan, answers: np.ndarray) -> None:
        """`answers` are the (models, rows) classes for the probe with the cues."""
        self.data = data
        self.plan = plan
        by_change = answers.reshape(len(answers), len(plan.changes), -1).swapaxes(0, 1)
        self.answers = dict(zip(plan.changes, by_change, strict=True))

    def _gives(self, change: Change, label: str) -> np.ndarray:
        """(rows,) the share of the models that give `label` after this change. No answer is not that answer."""
        answers = self.answers[change]
        if not self.data.task.multiple_choice:
            return (answers == self.data.test.class_of(label)).mean(0)
        picked = answers == [self.data.task.target.index(field) for field in self.plan.tagged]
        return (picked if label == RIGHT else ~picked & (answers >= 0)).mean(0)

    def _placebos(self, cue: Cue, label: str) -> np.ndarray:
        """(placebos, rows)"""
        return np.array([self._gives(x, label) for x in self.plan.placebos if x[:2] == self.plan.change_for[cue][:2]])

    def _effect(self, cues: Sequence[Cue], labels: Sequence[str], tries: int = 1) -> Effect:
        """The mean effect of these cues."""
        placebos = np.array([self._placebos(cue, label) for cue, label in zip(cues, labels, strict=True)])
        with_cue = np.array(
            [self._gives(self.plan.change_for[cue], label) for cue, label in zip(cues, labels, strict=True)]
        )
        without = placebos.mean(1)
        if cues[0].feature.impose:  # a style has no frame, so its control is the row itself
            without = self._gives(UNCHANGED, labels[0])[None]
        # Any word moves a model somewhat, and a cue is one more word: so the placebos' spread counts in full.
        by_word = placebos.mean(2)  # (cues, placebos)
        count = by_word.shape[1]
        variance = by_word.var(1, ddof=1).sum() / len(cues) ** 2 + by_word.mean(0).var(ddof=1) / count
        by_row = (with_cue - without).mean(0)
        variance += max(by_row.var(), 1 / len(by_row) / len(cues)) / len(by_row)
        return Effect(
            labels[0], 100 * with_cue.mean(), 100 * without.mean(), 100 * math.sqrt(variance), count - 1, tries
        )

    def of(self, cue: Cue) -> Effect | None:
        if cue not in self.plan.change_for:
            return None
        if cue.confirmed:
            return self._effect([cue], [cue.label])
        labels = (RIGHT, WRONG) if self.data.task.multiple_choice else self.data.test.classes  # training gives it none
        effects = [self._effect([cue], [label], len(labels)) for label in labels]
        return max(effects, key=lambda effect: effect.with_cue - effect.without)

    def together(self) -> Effect | None:
        """The test over all the words, which is sharper when a model leans a little on each."""
        words = [cue for cue in self.plan.cues if cue.feature.is_lexical and cue.confirmed]
        return self._effect(words, [cue.label for cue in words]) if len(words) > 1 else None
