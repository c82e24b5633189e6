"""From a model's figures to its verdict. Every margin that a verdict uses is named here, with its reason.

A model is flagged (yes) if one figure shows reliance significantly. It passes (none_found) if it loses little
without the shortcut, and each cue that matters is ruled out. Otherwise it is unclear, with a bound and the next step.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from analysis import stats
from extras.audit.cues import Cue, names_of
from extras.audit.evidence import FEWEST_ROWS, RISK, Estimate
from extras.audit.judging.figures import CueFigures, DataFigures, Effect, Errors, ModelFigures, OtherContext

# Percent of the margin over chance. On SNLI, RoBERTas that read both sentences lose up to 25, and n-grams over 60.
FLAG_ABOVE = 100 / 3
PASS_BELOW = 25
# Points. In a large test set, a far smaller leaning is significant, but harms no one.
SLIGHT = 5
# Points. A cue is ruled out if it flips fewer predictions than this, which a few dozen rows can show.
# A rule for picking a choice applies to every question, so it gets half of this.
RULED_OUT = 20
# The share of gold labels that may be wrong. Benchmarks commonly have about so many. Flagging allows for them.
# The bounds that a pass needs do not, since a model that follows a cue looks just the same.
LABEL_NOISE = 0.05
# A cue of this strength (0 is chance, and 1 certainty) must be ruled out. Weaker ones count only in the pooled figure.
STRONG_CUE = 0.3
# Percent of the rows. A rarer cue misleads too seldom to be ruled out alone, so the pooled figure speaks for it.
RARE_CUE = 5
# A cue of this strength misleads about as seldom as labels are wrong. No weights can make it useless, so its
# rows are left out of the reweighted accuracy.
NEVER_WRONG = 1 - 2 * LABEL_NOISE
# Percent of the rows. A cue in more of them, as in a challenge set, leaves no comparable rows without it.
NEARLY_EVERY_ROW = 90
# The weights must take away three quarters of the shortcut baseline's advantage, or they give no figure.
MOST_ADVANTAGE_LEFT = 0.25
# From fewer rows the shortcut baseline learns only a part of the shortcuts, so a small loss proves little.
SMALL_TRAINING_SET = 5000
# Logits. A cue that merely goes with another keeps a smaller slope than this, beside that other.
LEAST_SLOPE = 0.2
# Percent. The rows that a model leaves out may be the telling ones.
FEWEST_ANSWERED = 80
# A share of chance. A model that scores less has probably had its labels misread.
FAR_BELOW_CHANCE = 0.75
# Points over chance, for the data's verdict. Real benchmarks leak by 5 to 10, so a wider bound would pass them.
CLEAN_DATA = 3


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: str
    step: str = ""  # that would settle an unclear one

    @property
    def sentence(self) -> str:
        return f"{self.verdict.replace('_', ' ').capitalize()}: {self.reason}. {self.step}".strip()


# ---- One cue.


def changes_predictions(effect: Effect | None, tests: int) -> bool:
    """Whether inserting the cue flips predictions, significantly more than neutral words do."""
    if not effect or min(effect.flipped.value, effect.over_unchanged) < SLIGHT:
        return False
    return effect.t > stats.student_t(effect.neutral_words - 1, 1 - 2 * RISK / tests)


def _follows(errors: Errors, risk: float) -> bool:
    return errors.followed - errors.expected >= SLIGHT and errors.p < risk


def _flagged_by_intervention(x: CueFigures, tests: int) -> bool:
    """Whether inserting the cue flips enough predictions.

    Any good model reacts to many words. So the user must have named the cue, or else it must seldom mislead and flip
    most predictions.
    """
    if not x.effect or not changes_predictions(x.effect, tests):
        return False
    too_few_misleading_rows = x.errors.misled < FEWEST_ROWS + LABEL_NOISE * x.rows
    flips_most = x.effect.flipped.above((100 - x.effect.without) / 2)
    flips_some = x.effect.flipped.above(SLIGHT, tests)  # a handful of rows can stand out by chance
    return (x.cue.is_named and flips_some) or (too_few_misleading_rows and flips_most)


def _flagged_by_picks(x: CueFigures, model: ModelFigures, tests: int) -> bool:
    """Whether the model picks the cue's choice more often than it is right, and more often than chance."""
    if not x.picks or x.picks.over_right.value < SLIGHT:
        return False
    # A model at chance leans one way or another by accident, so it must lean further. Such a model never passes anyway.
    least = 0 if model.accuracy.above(model.chance) else SLIGHT
    return x.picks.over_right.above(least, tests) and x.picks.over_chance.above(0, tests)


def _flagged_by_errors(x: CueFigures, tests: int) -> bool:
    """Whether the model follows the cue on the rows where it misleads."""
    # A cue whose insertion flips predictions needs no correction for multiple tests.
    risk = RISK if changes_predictions(x.effect, tests) else RISK / tests
    return _follows(x.errors, risk)


def flagging_test(x: CueFigures, model: ModelFigures, tests: int) -> str:
    """The test by which a model relies on this cue, if any: intervention, picks or errors."""
    if not x.can_flag:
        return ""
    if _flagged_by_intervention(x, tests):
        return "intervention"
    if _flagged_by_picks(x, model, tests):
        return "picks"
    return "errors" if _flagged_by_errors(x, tests) else ""


def is_ruled_out(x: CueFigures) -> bool:
    if _follows(x.errors, RISK) or not len(x.cue.feature.units):  # a word in no row may be a typing error
        return False
    if x.errors.excess_at_most < RULED_OUT and x.errors.goes_against:
        return True
    if x.picks and (
        x.picks.over_chance.below(RULED_OUT / 2) or (x.gain is None and x.picks.over_right.below(RULED_OUT / 2))
    ):
        return True
    if not x.effect or changes_predictions(x.effect, 1):
        return False
    # If both its errors and the insertions lean toward the cue, more is needed to show that this is noise.
    both_lean = x.errors.followed - x.errors.comparable > RULED_OUT and x.effect.flipped.value > 0
    most = RULED_OUT / 2 if both_lean else RULED_OUT
    return x.effect.flipped.below(most) and x.effect.without < 100 - RULED_OUT  # there was room to flip


def _must_be_ruled_out(x: CueFigures, follows_cues: Estimate | None) -> bool:
    if x.cue.is_named or _follows(x.errors, RISK):
        return True
    if x.share_of_rows <= RARE_CUE and follows_cues and follows_cues.below(RULED_OUT):
        return False
    is_common_rule = bool(x.picks and x.picks.rows >= 10 * FEWEST_ROWS)
    return is_common_rule or (x.cue.is_confirmed and x.cue.train.strength >= STRONG_CUE)


# ---- The model.


def uses_context(other: OtherContext | None) -> str:
    if not other:
        return "untested"
    if other.fall.above(0, tests=2) or (other.knows_noise and other.changed.above(SLIGHT, tests=2)):
        return "yes"
    return "no" if other.fall.below(SLIGHT) and other.changed.below(2 * SLIGHT) else "unclear"


def lacks_answers(model: ModelFigures) -> bool:
    return min(model.answered, model.trials_answered) < FEWEST_ANSWERED


def loses_much(model: ModelFigures) -> bool:
    lost, noise = model.reweighted.margin_lost, model.reweighted.lost_to_noise
    return bool(lost and lost.above(noise + (100 - noise) * FLAG_ABOVE / 100))


def owes_its_margin_to(x: CueFigures, model: ModelFigures) -> bool:
    """Whether a cue that is never wrong explains why the model loses much."""
    return bool(loses_much(model) and x.can_flag and x.gain and x.gain.above(model.margin, len(model.cues)))


def verdict_of(model: ModelFigures, data: DataFigures, followed: Mapping[Cue, str]) -> Verdict:
    """`followed` are the cues that flag the model, each with its test, less those that only go with another."""
    other, lost = model.other_context, model.reweighted.margin_lost
    reasons = []
    kept = model.margin * (1 - FLAG_ABOVE / 100)
    ignores_context = other and model.accuracy.above(model.chance) and other.margin.above(kept, tests=2)
    if ignores_context:
        reasons.append("it keeps most of its margin with another row's context")
    elif lost and loses_much(model):
        reasons.append(f"it loses {lost.value:.0f}% of its margin over chance when the shortcut is made useless")
    if followed:
        reasons.append(f"it follows {names_of(list(followed))}")
    if reasons:
        rests_on_labels = set(followed.values()) <= {"errors"} and not ignores_context
        noise = f" (if at most {LABEL_NOISE:.0%} of the labels are wrong)" if rests_on_labels else ""
        return Verdict("yes", ", and ".join(reasons) + noise)
    return _obstacle(model, data) or _bounded(model, data)


def _obstacle(model: ModelFigures, data: DataFigures) -> Verdict | None:
    """What keeps a model from passing, whatever it loses."""
    if model.accuracy.below(FAR_BELOW_CHANCE * model.chance):
        return Verdict(
            "unclear", "it is far below chance", "Unless these rows are meant to fool it, check --prediction-map."
        )
    if lacks_answers(model):
        share = min(model.answered, model.trials_answered)
        return Verdict("unclear", f"it answered only {share:.0f}% of the rows", "Get its answers to the rest.")
    if data.is_one_text and not any(x.cue.is_suspect for x in model.cues):
        return Verdict(
            "unclear",
            "in a single text, its words may be fair evidence",
            "Name suspects with --cue, or give a test set from elsewhere.",
        )
    left = [x for x in model.cues if x.can_flag and _must_be_ruled_out(x, model.follows_cues) and not is_ruled_out(x)]
    if left:
        return _not_ruled_out(left[0], len(left) - 1)
    if data.verdict == "unclear" and not data.is_one_text and data.leak_at_most > model.margin * PASS_BELOW / 100:
        return Verdict(
            "unclear", f"the data may hide a leak of up to {data.leak_at_most:.0f} points", "Give more rows."
        )
    return None


def _not_ruled_out(x: CueFigures, others: int) -> Verdict:
    name = names_of([x.cue]) + (f" (or {others} more)" if others else "")
    can_be_inserted = x.cue.feature.field and not x.effect
    step = "Give its answers to probes/cues.jsonl." if can_be_inserted else "Add test rows that go against it."
    if x.gain:
        return Verdict(
            "unclear",
            f"it seems to gain at most {max(0, x.gain.high):.1f} points from {name}, but that cue is never wrong",
            step,
        )
    if x.picks:
        return Verdict(
            "unclear", f"it may pick {name} up to {x.picks.over_right.high:.0f} points too often", "Score more rows."
        )
    if x.errors.misled < FEWEST_ROWS:
        return Verdict("unclear", f"it may follow {name}, which misleads on only {x.errors.misled} rows", step)
    return Verdict("unclear", f"it may follow {name} by up to {x.errors.excess_at_most:.0f} points", step)


def _bounded(model: ModelFigures, data: DataFigures) -> Verdict:
    """The loss covers only the shortcuts that the baseline learnt. Another row's context needs no baseline."""
    other, lost = model.other_context, model.reweighted.margin_lost
    if not lost:
        if other and model.accuracy.above(model.chance) and other.margin.below(model.margin * PASS_BELOW / 100):
            return Verdict("none_found", "it follows no cue, and needs the context for most of its margin")
        if not model.accuracy.above(model.chance):
            return Verdict("unclear", "it is no better than chance", "Test a model that can do the task.")
        return Verdict("unclear", "too few rows go against the shortcut", "Add test rows that go against it.")
    at_most = f"it owes at most {max(0, lost.high):.0f}% of its margin to the shortcuts that we found"
    if not lost.below(PASS_BELOW):
        is_the_sample = lost.value < PASS_BELOW
        return Verdict(
            "unclear", at_most, "Score more rows." if is_the_sample else "Test it on rows that go against the cues."
        )
    needs_context = other and other.margin.below(model.margin * (1 - FLAG_ABOVE / 100))
    if data.training_rows < SMALL_TRAINING_SET and lost.above(model.reweighted.lost_to_noise) and not needs_context:
        reason = f"it loses {lost.value:.0f}% of its margin to what only {data.training_rows:,} training rows show"
        return Verdict("unclear", reason, "Give more training rows, or its answers to probes/other-context.jsonl.")
    return Verdict("none_found", at_most)
