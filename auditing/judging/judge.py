"""Does the model rely on the shortcuts? The cues together, the positive control, and the one verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from analysis import stats
from analysis.tables import Number
from auditing.asking.reading import Answers, from_logits, is_far_below_chance
from auditing.asking.trials import CUES, SAME, Trials
from auditing.baselines import BOTH
from auditing.cues import Cue, short_name
from auditing.data_verdict import DataFinding
from auditing.judging.by_errors import Answered, Errors, by_errors
from auditing.judging.by_words import Sway, has_probabilities
from auditing.judging.context import ContextUse, context_use
from auditing.judging.each_cue import Reliance, Scored, judge_each, name_more, without_bystanders
from auditing.judging.same import Likeness, likeness
from auditing.judging.stakes import accuracy_of, shortcut_of, weights_against
from auditing.verdict import Verdict

_RISK_TOGETHER = 0.005
_STRONG = 0.3
_MOST_UNANSWERED = 0.2
RULE = (
    "The answer is yes if a cue, put into rows that lack it, moves the model more than neutral words do, or if the "
    "words together each push toward their own label. Where nothing could be put in, it is yes if the model's errors "
    "or picks follow a cue. It is none_found only if every strong cue was ruled out, the model answered, and the same "
    "tests catch the audit's own n-grams. The tests are corrected for their number."
)
UNTESTED = Verdict("untested", "Not tested: no model was given.", [], RULE)


@dataclass(frozen=True)
class ModelFinding:
    answer: Verdict = UNTESTED
    cues: list[Reliance] = field(default_factory=list)
    answers: Mapping[str, np.ndarray] = field(default_factory=dict)  # for the rows of the plan, (seeds, rows) classes
    pooled: Errors | None = None
    subsets: Mapping[str, np.ndarray] = field(default_factory=dict)  # of the rows asked, by where their cues point
    asked: Mapping[str, Answers] = field(default_factory=dict)  # all its answers, with their rows and probabilities
    context: ContextUse = ContextUse()
    same: Likeness = Likeness()
    accuracy: Number | None = None
    reweighted: Number | None = None
    sway: Sway | None = None
    lacks_answers: bool = False  # so many that it can't be cleared
    warnings: Sequence[str] = ()

    @property
    def relied_on(self) -> list[Reliance]:
        return [one for one in self.cues if one.verdict == "yes"]

    @property
    def unanswered(self) -> int:
        """Test rows."""
        return int((self.answers["test"] < 0).all(0).sum()) if self.answers else 0


@dataclass(frozen=True)
class _Evidence:
    scored: Scored
    strongest: np.ndarray  # (rows, classes) where each row's strongest word points
    cues: list[Reliance]
    sway: Sway | None
    pooled: Errors | None
    is_swayed: bool
    sentences: list[str]


class Judge:
    """Judges any model's answers, on one audit's data and cues."""

    def __init__(self, trials: Trials, cues: list[Cue], all_cues: Sequence[Cue], of_data: DataFinding) -> None:
        """Each of the `cues` gets a verdict. The rest of `all_cues` are searched only in the model's errors."""
        self.data = trials.data
        self.trials = trials
        self.cues = cues
        self.lesser = [cue for cue in all_cues if cue not in cues]
        self.of_data = of_data
        self.words = [cue for cue in cues if cue.feature.is_lexical and cue.confirmed]
        self.is_diffuse = of_data.beats_chance and not self.words  # the shortcut is spread over many rare words
        self.shortcut = shortcut_of(self.data, [*cues, *self.lesser], of_data)

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {self.data.rows[n]["id"]: n for n in self.data.test.rows.tolist()}

    def _baseline_logits(self, places: np.ndarray, name: str = "") -> np.ndarray:
        logits = self.of_data.logits
        return logits.get(name, next(iter(logits.values())))[places - self.data.test.rows[0]]

    def _strongest(self, scored: Scored) -> np.ndarray:
        if self.is_diffuse:  # then the baseline's surest answers stand in for the words
            baseline = from_logits(self.data, [], self._baseline_logits(scored.places))
            confidence = stats.softmax(self._baseline_logits(scored.places)).max(1)
            says = baseline.classes[0][:, None] == np.arange(len(self.data.test.classes))
            return says & (confidence > np.median(confidence))[:, None]
        strongest = np.zeros((len(scored.places), len(self.data.test.classes)), bool)
        for cue in sorted(self.words, key=lambda cue: cue.train.strength):
            points = scored.points(cue)
            strongest[points.any(1)] = points[points.any(1)]
        return strongest

    def _evidence(self, answers: Mapping[str, Answers], lesser: Sequence[Cue]) -> _Evidence:
        data, test = self.data, answers["test"]
        places = np.array([self._place_of[row["id"]] for row in test.rows])
        has = data.offered[places] if data.task.choices else None
        scored = Scored(data, places, Answered(data.test.gold[places], test.classes, data.contexts[places], has))
        strongest = self._strongest(scored)
        plain = strongest.sum(1) == 0
        sway = Sway(data, [*self.cues, *self.lesser], answers[CUES], test) if CUES in answers else None
        found = judge_each(scored, self.cues, lesser, plain, sway, answers)

        sentences = []
        together = sway.together(self.trials.seed) if sway else None
        pooled = by_errors(scored.rows, strongest, plain) if len(self.words) > 1 or self.is_diffuse else None
        if sway and together:
            count, push, p = together
            unit = "points" if sway.log_odds is None else "in log-odds"
            clearly = "more than chance would give" if p < _RISK_TOGETHER else "which is slight, or may be chance"
            sentences.append(
                f"Each of {count} words pushes it toward its own label by {push} {unit} on average, {clearly}."
            )
        if pooled and pooled.excess:
            what = "the baseline is sure and wrong" if self.is_diffuse else f"one of {len(self.words)} words misleads"
            share = f"{pooled.followed:.0f}% of the time, where {min(100, pooled.expected):.0f}% is explained otherwise"
            sentences.append(f"On the {pooled.misled:,} rows where {what}, it goes along {share}.")
        # A model that trained on the same rows shares the baseline's noise, so following that shows nothing.
        follows = bool(pooled and not (sway or self.is_diffuse) and pooled.p < _RISK_TOGETHER)
        words_sway = follows or bool(together and together[2] < _RISK_TOGETHER)
        if words_sway or any(one.verdict == "yes" and one.effect for one in found):
            found = name_more(found)
        found = without_bystanders(scored, found, plain)
        is_swayed = words_sway or any(one.verdict == "yes" for one in found)
        return _Evidence(scored, strongest, found, sway, pooled, is_swayed, sentences)

    def _control_is_caught(self, answers: Mapping[str, Answers], places: np.ndarray) -> bool:
        """The audit's own n-grams do rely on the words. They answer the same rows as this model did, in its form."""
        in_context = any(cue.feature.within in self.data.task.context for cue in self.words)
        logits = {"test": self._baseline_logits(places, BOTH if in_context else "")}
        if CUES in answers:
            logits[CUES] = self.trials.stand_in(self.trials.as_asked(answers[CUES].rows))
        control = {}
        for probe, its_logits in logits.items():
            theirs, ours = answers[probe], from_logits(self.data, answers[probe].rows, its_logits)
            is_answered = (theirs.classes >= 0).any(0)
            log_probs = ours.log_probs if has_probabilities(theirs) else None
            if log_probs is not None:
                log_probs[:, ~is_answered] = np.nan
            control[probe] = Answers(ours.rows, np.where(is_answered, ours.classes, -1), log_probs)
        found = self._evidence(control, ())
        shown = [_shows(one) for one in found.cues if one.cue in self.words and (one.effect or not found.sway)]
        return found.is_swayed or 2 * sum(shown) >= max(1, len(shown))

    def _must_be_settled(self, one: Reliance) -> bool:
        """A strong cue, the best one, a suspect of the user's, or one that the model's answers do point to."""
        cue = one.cue
        if not (cue.confirmed or cue.is_named):  # a way to pick a choice, which the data does not reward
            return bool(one.picks) or (self.data.label_never_varies and cue.train.share > 0.99)
        is_suspect = one.errors.p < 0.001 or bool(one.effect and one.effect.p < 0.05)
        return cue.train.strength >= _STRONG or cue is self.cues[0] or cue.is_named or is_suspect

    def _why_not_cleared(self, evidence: _Evidence, answers: Mapping[str, Answers]) -> str:
        if is_far_below_chance(self.data, answers["test"]):
            return "its answers are far below chance, and may be misread"
        open_ones = [x for x in evidence.cues if x.verdict in ("unclear", "untested") and self._must_be_settled(x)]
        if open_ones:
            more = f" and {len(open_ones) - 1} more" if len(open_ones) > 1 else ""
            return f"no reliance was shown, but {short_name(open_ones[0].cue)}{more} could not be ruled out"
        if self.is_diffuse and not (evidence.pooled and evidence.pooled.ruled_out):
            return "the shortcut is spread over many rare words, which can't be tested one by one"
        if not (self.is_diffuse or any(cue.confirmed or cue.is_named for cue in self.cues)):
            return "" if self.of_data.answer.verdict == "none_found" else "there is no cue to test it on"
        if self.words and not self._control_is_caught(answers, evidence.scored.places):
            return "no reliance was shown, but these tests would also miss a model that does rely on the cues"
        return ""

    def _seeds_that_rely(self, answers: Mapping[str, Answers]) -> list[int]:
        seeds = range(len(answers["test"].classes))
        alone = [{probe: some.seed(n) for probe, some in answers.items()} for n in seeds] if len(seeds) > 1 else []
        return [n + 1 for n, its_own in enumerate(alone) if self._evidence(its_own, ()).is_swayed]

    def judge(self, answers: Mapping[str, Answers], warnings: Sequence[str] = ()) -> ModelFinding:
        evidence = self._evidence(answers, self.lesser)
        scored, test, warnings = evidence.scored, answers["test"], list(warnings)
        lacks_answers = False
        for probe, what in (("test", "test rows"), (CUES, "rows with a word put in")):
            missing = answers[probe].classes < 0 if probe in answers else np.zeros(0)
            if missing.any():
                warnings.append(f"{int(missing.sum()):,} of {missing.size:,} {what} are unanswered, and are left out")
                lacks_answers |= bool(missing.mean() > _MOST_UNANSWERED)
        relying, seeds = self._seeds_that_rely(answers), len(test.classes)
        if 0 < len(relying) < seeds:
            which = f"taken alone, only file {' and '.join(map(str, relying))} would get yes"
            warnings.append(
                f"the {seeds} pooled files disagree: {which}; if they are not seeds, name each as NAME=FILE"
            )

        if evidence.is_swayed:
            verdict, summary = "yes", _summary_of_yes(evidence.cues)
        else:
            reason = "too many of its answers are missing or unreadable" if lacks_answers else ""
            reason = reason or ("the pooled files disagree" if relying else self._why_not_cleared(evidence, answers))
            verdict, summary = ("unclear", f"Unclear: {reason}.") if reason else ("none_found", self._cleared(evidence))

        answered = (test.classes >= 0).sum(0) > 0
        weights = weights_against(self.data, self.shortcut, scored.places[answered])
        reweighted = None
        if weights is not None:
            on_all_rows = np.zeros(len(answered))
            on_all_rows[answered] = weights
            reweighted = accuracy_of(test, scored.rows.gold, on_all_rows)
        plain = evidence.strongest.sum(1) == 0
        helps = evidence.strongest[np.arange(len(plain)), scored.rows.gold]
        return ModelFinding(
            Verdict(verdict, summary, evidence.sentences, RULE),
            evidence.cues,
            {probe: some.classes for probe, some in answers.items()},
            evidence.pooled,
            {
                "with a cue for the gold label": helps,
                "with a cue for a wrong label": ~helps & ~plain,
                "without a cue": plain,
            },
            answers,
            context_use(self.data, answers),
            likeness(self.data, answers.get(SAME)),
            accuracy_of(test, scored.rows.gold),
            reweighted,
            evidence.sway,
            lacks_answers,
            warnings,
        )

    def _cleared(self, evidence: _Evidence) -> str:
        if any(one.effect for one in evidence.cues):
            return "None found: we put the cues into rows that lacked them, and its answers did not follow."
        if evidence.cues or self.is_diffuse:
            return "None found: where a cue points to a wrong answer, it does not follow."
        return "None found, as the data has no cue to test it on."


def _shows(one: Reliance) -> bool:
    """Whether a cue shows in a model that is known to rely on it. So it needs no allowance for the number of cues."""
    if one.effect:
        return (one.effect.log_odds or one.effect.points).above(0) and not one.effect.ruled_out
    return one.errors.p < 0.025 and not one.errors.ruled_out


def _summary_of_yes(cues: Sequence[Reliance]) -> str:
    relied = [one for one in cues if one.verdict == "yes"]
    if not relied:
        return "Yes: the cue words together sway it, though no single one stands out."
    names = [short_name(one.cue) for one in relied[:3]]
    names += [f"{len(relied) - 3} more"] if len(relied) > 3 else []
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    if all(one.by == "errors" for one in relied):
        return f"Yes: its errors follow {listed}."
    return f"Yes: it is swayed by {listed}."
