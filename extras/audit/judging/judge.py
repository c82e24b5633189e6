"""Does the model rely on the shortcuts? One verdict, from its lead, its use of the context, and each cue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from data.cli import note
from extras.audit.asking.probes import CUES, SAME, TEST
from extras.audit.asking.reading import Answers, pooled
from extras.audit.asking.sources import Model
from extras.audit.cues import Cue, without_mirrors
from extras.audit.data_verdict import Verdict, names_of
from extras.audit.evidence import FEWEST_ROWS, RISK, Estimate, percentage
from extras.audit.guesser import Guesser
from extras.audit.judging.context import ContextUse, context_use, noise_of
from extras.audit.judging.each_cue import Reliance, judge_each, scored_rows
from extras.audit.judging.lead import Loss, chance_of, loss_under
from extras.audit.judging.same import Likeness, likeness
from extras.audit.rows import Data

# Shares of a model's lead over chance, in percent. On SNLI, models that read both sentences lose 12 to 24.
MUCH, LITTLE = 100 / 3, 25
_STRONG = 0.3  # a cue of this strength has to be ruled out before a model is cleared
_MOST_UNANSWERED = 0.2


@dataclass(frozen=True)
class ModelFinding:
    answer: Verdict = Verdict("untested", "Not tested: no model was given.")
    answers: Mapping[str, Answers] = field(default_factory=dict)  # by kind of probe, over its seeds
    cues: Sequence[Reliance] = ()
    accuracy: Estimate | None = None
    loss: Loss = Loss()
    context: ContextUse = ContextUse()
    same: Likeness = Likeness()
    unanswered: int = 0  # test rows whose answer could not be read
    lacks_answers: bool = False  # so many that it can't be cleared

    @property
    def swayed_by(self) -> list[Cue]:
        return without_mirrors(x.cue for x in self.cues if x.moves and not x.cue.feature.measure)

    def relied_on(self, data: Data) -> list[Cue]:
        """Once the verdict is yes, a cue that can blame is also named if it moves the model."""
        if self.answer.verdict != "yes":
            return []
        moving = [x.cue for x in self.cues if x.moves and x.cue.can_blame(data)]
        return without_mirrors([x.cue for x in self.cues if x.by] + moving)


@dataclass(frozen=True)
class Judge:
    """What is known of the data, by which every model is judged."""

    data: Data
    places: np.ndarray  # of the test rows that were asked
    cues: Sequence[Cue]  # those that each get a result
    all_cues: Sequence[Cue]
    from_words: np.ndarray  # the n-grams' (test rows, classes) log-probabilities
    guesser: Guesser | None
    of_data: Verdict
    possible_lead: float  # of the guesser, in points, at most

    def judge(self, model: Model, seeds: Sequence[Mapping[str, Answers]]) -> ModelFinding:
        answers = pooled(seeds)
        lacks_answers = False
        for kind, what in ((TEST, "test rows"), (CUES, "rows with a word put in")):
            if kind in answers:
                count, total = int((~answers[kind].answered).sum()), len(answers[kind].rows)
                lacks_answers |= count > _MOST_UNANSWERED * total
                if count > answers[kind].missing:
                    note(f"{model.name}: {count:,} of {total:,} {what} are unanswered, and are left out.")
        doubt = "too many of its answers are missing or unreadable" if lacks_answers else ""

        if len(seeds) > 1:
            relying = [str(n) for n, x in enumerate(seeds, 1) if self._weigh(model, x, "").answer.verdict == "yes"]
            if relying:
                doubt = doubt or "the pooled files disagree"
            if 0 < len(relying) < len(seeds):
                which = f"taken alone, only file {' and '.join(relying)} would get yes"
                note(f"{model.name}: the files disagree: {which}. If they are not seeds, name each as NAME=FILE.")
        same = likeness(self.data, answers.get(SAME), noise_of(answers))
        unanswered = max(0, int((~answers[TEST].answered).sum()) - answers[TEST].missing)
        return replace(
            self._weigh(model, answers, doubt), same=same, unanswered=unanswered, lacks_answers=lacks_answers
        )

    def _weigh(self, model: Model, answers: Mapping[str, Answers], doubt: str) -> ModelFinding:
        data, test = self.data, answers[TEST]
        rows = scored_rows(data, self.places[test.answered], test.votes[test.answered])
        accuracy, chance = percentage(rows.on_gold(rows.votes), rows.groups), chance_of(rows)
        cues = judge_each(
            data, self.places, self.cues, self.all_cues, answers, self.from_words, model.favours_short_choices
        )
        context = context_use(data, answers)

        loss = Loss()
        in_test = self.places - data.test.rows[0]
        if self.guesser and (measured := test.answered & self.guesser.measured[in_test]).sum() >= FEWEST_ROWS:
            its_rows = scored_rows(data, self.places[measured], test.votes[measured])
            loss = loss_under(its_rows, self.guesser.weights(data)[in_test[measured]])

        blamed = [x.cue for x in cues if x.by]
        lost, lead = loss.lead_lost, accuracy.value - chance
        reasons = []
        if context.other and accuracy.above(chance) and context.other.above(chance + lead * (1 - MUCH / 100), tests=2):
            reasons.append("it does about as well with another row's context")
        elif lost and lost.above(loss.by_wrong_gold + (100 - loss.by_wrong_gold) * MUCH / 100):
            reasons.append("it owes much of its lead over chance to them")
        if blamed:
            reasons.append(f"it follows {names_of(blamed)}")
        if accuracy.below(0.75 * chance):
            doubt = "it is far below chance; unless these rows are meant to fool it, check --prediction-map"

        if reasons:
            verdict = Verdict("yes", f"Yes: {', and '.join(reasons)}.")
        elif doubt:
            verdict = _unclear(doubt)
        else:
            verdict = self._clear(cues, lost, context, chance, lead)
        return ModelFinding(verdict, answers, cues, accuracy, loss, context)

    def _clear(
        self, cues: Sequence[Reliance], lost: Estimate | None, context: ContextUse, chance: float, lead: float
    ) -> Verdict:
        """No reliance was shown. The verdict is none_found only if any that could hide is small."""
        data = self.data
        if data.is_one_text and self.of_data.verdict != "none_found" and not any(x.cue.is_suspect for x in cues):
            moving = [x.cue for x in cues if x.moves]
            what = f"it is moved by {names_of(moving)}, which" if moving else "in a single text, its words"
            return _unclear(f"{what} may be fair evidence. Name suspects with --cue, or give a test set from elsewhere")
        open_cues = [x.cue for x in cues if x.cue.can_blame(data) and x.verdict == "unclear" and _matters(x)]
        if open_cues:
            return _unclear(f"no reliance was shown, but {names_of(open_cues)} could not be ruled out")
        if self.of_data.verdict == "none_found":
            return Verdict("none_found", "None found, as the data has no shortcut that we could find.")
        if self.of_data.verdict == "unclear" and not data.is_one_text and self.possible_lead > lead * LITTLE / 100:
            return _unclear("there are too few rows to know the shortcuts")
        if lost and lost.below(LITTLE):
            return Verdict("none_found", "None found: it follows no cue, and owes under a quarter of its lead to them.")
        if not lost and context.other and context.other.below(chance + lead * LITTLE / 100):
            return Verdict("none_found", "None found: it follows no cue, and needs the context for most of its lead.")
        if lost:
            return _unclear("it may owe a quarter of its lead to them, or more")
        return _unclear("it is no better than chance, or too few rows go against the shortcut to tell")


def _unclear(reason: str) -> Verdict:
    return Verdict("unclear", f"Unclear: {reason}.")


def _matters(result: Reliance) -> bool:
    """A strong cue, a suspect, a way to pick a choice, or one that the model's answers do point to."""
    cue = result.cue
    is_strong = cue.is_confirmed and cue.train.strength >= _STRONG
    is_common_rule = bool(result.picks and result.picks.rows >= 10 * FEWEST_ROWS)
    return is_strong or cue.is_named or is_common_rule or result.errors.p < RISK
