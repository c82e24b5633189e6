"""Version 0.2: does the model rely on the shortcuts? The cues together, and the one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from analysis import stats
from auditing.asking.plan import Plan
from auditing.asking.trials import CUES
from auditing.cues import Cue
from auditing.data_verdict import DataFinding, measure_baselines, with_verdict
from auditing.judging.by_errors import Answered, by_errors
from auditing.judging.each_cue import Reliance
from auditing.judging.judge import ModelFinding
from auditing.rows import Data
from auditing.verdict import Verdict
from compat.audit_0_2.by_intervention import Interventions
from compat.audit_0_2.each_cue import answer_each, points_of, without_bystanders

RISK_TOGETHER = 0.005  # the chance of a false yes from each test over all the words
_STRONG = 0.3
RULE = (
    "Each cue is tested by intervention where the model answered the probe with the cues, and always by its errors; "
    "the tests are corrected for their number. The answer is yes if a cue gets yes, or the words do together. It is "
    "none_found only if every strong cue was tested and ruled out. Otherwise it is unclear."
)
UNTESTED = Verdict(
    "untested",
    "Not tested: give --model or --predictions. Shortcuts in the data don't show that a model uses them.",
    [],
    RULE,
)


def _not_covered(open_cues: Sequence[Reliance], intervened: bool) -> list[str]:
    lines = []
    insertable = [found.cue.name for found in open_cues if found.cue.feature.within and not intervened]
    others = [found.cue.name for found in open_cues if found.cue.name not in insertable]
    if insertable:
        lines.append(
            f"Not settled: {'; '.join(insertable[:6])}. The model's answers on probes/{CUES}.jsonl would test them."
        )
    if others:
        lines.append(f"Not settled: {'; '.join(others[:6])}. More test rows on which they mislead would test them.")
    return lines


def _strongest_words(data: Data, plan: Plan, words: Sequence[Cue]) -> np.ndarray:
    """(rows asked, classes): where each row's strongest word points."""
    strongest = np.zeros((len(plan.places), len(data.test.classes)), bool)
    for cue in sorted(words, key=lambda cue: cue.train.strength):
        points = points_of(data, plan, cue)
        strongest[points.any(1)] = points[points.any(1)]
    return strongest


def _surest_ngrams(data: Data, plan: Plan, of_data: DataFinding) -> np.ndarray:
    """The same for a shortcut that is spread over many words: the target-only answer, where it is surest."""
    logits = next(iter(of_data.logits.values()))[plan.places - data.test.rows[0]]
    confidence = stats.softmax(logits).max(1)
    classes = np.array([data.test.class_of(label) for label in data.task.labels])[logits.argmax(1)]
    return (classes[:, None] == np.arange(len(data.test.classes))) & (confidence > np.median(confidence))[:, None]


def answer_for_model(
    data: Data, plan: Plan, all_cues: Sequence[Cue], answers: Mapping[str, np.ndarray], of_data: DataFinding
) -> ModelFinding:
    offered = data.offered[plan.places] if data.task.multiple_choice else None
    rows = Answered(data.test.gold[plan.places], answers["test"], data.contexts[plan.places], offered)
    words = [cue for cue in plan.cues if cue.feature.is_lexical and cue.confirmed]
    is_diffuse = of_data.beats_chance and not words
    strongest = _surest_ngrams(data, plan, of_data) if is_diffuse else _strongest_words(data, plan, words)
    plain = strongest.sum(1) == 0
    interventions = Interventions(data, plan, answers[CUES]) if CUES in answers else None
    lesser = [cue for cue in all_cues if cue not in plan.cues]
    found = answer_each(data, plan, lesser, rows, plain, interventions, answers.get("reordered"))

    evidence = []
    together = interventions.together() if interventions else None
    if together:
        evidence.append(
            f"Added to a row, the {len(words)} words move the model by {together.points} points on average."
        )
    pooled = by_errors(rows, strongest, plain) if len(words) > 1 or is_diffuse else None
    if pooled and pooled.excess:
        what = "a confident answer from the target alone" if is_diffuse else f"one of {len(words)} words"
        excess = f"{pooled.excess} points more often than is explained"
        evidence.append(f"Where {what} misleads ({pooled.misled:,} rows), the model follows it {excess}.")
    moved = bool(together and together.verdict(RISK_TOGETHER) == "yes")
    follows = bool(pooled and pooled.verdict(RISK_TOGETHER) == "yes" and (not together or together.points.above(0)))
    if not any(one.verdict == "yes" and one.cue.feature.is_lexical for one in found):
        found = [_given_all_together(one, moved, follows) for one in found]
    found = without_bystanders(data, plan, rows, found, plain)

    unanswered = int((answers["test"] < 0).sum())
    if unanswered:
        evidence.append(
            f"{unanswered:,} of {answers['test'].size:,} answers are unanswered or unclear, and are left out."
        )
    open_cues = [one for one in found if one.verdict in ("unclear", "untested")]
    if moved or follows or any(one.verdict == "yes" for one in found):
        verdict = "yes"
    elif any(_must_be_settled(one, plan) for one in open_cues) or unanswered > answers["test"].size / 2:
        verdict = "unclear"
    elif is_diffuse:
        verdict = "none_found" if pooled and pooled.ruled_out else "unclear"
    else:
        verdict = "none_found" if all_cues or of_data.answer.verdict == "none_found" else "unclear"
    evidence += _not_covered(open_cues, interventions is not None)
    answer = Verdict(verdict, _summary(verdict, found, bool(open_cues), len(lesser)), evidence, RULE)
    helps = strongest[np.arange(len(plain)), rows.gold]
    subsets = {"with a cue for the gold label": helps, "with a cue for a wrong label": ~helps & ~plain}
    return ModelFinding(answer, found, answers, pooled, subsets | {"without a cue": plain})


def _must_be_settled(found: Reliance, plan: Plan) -> bool:
    """A strong cue, the best one, a suspect of the user's, or one that the errors do point to."""
    cue = found.cue
    return cue.train.strength >= _STRONG or cue is plan.cues[0] or not cue.confirmed or found.errors.p < 0.001


def _given_all_together(found: Reliance, moved: bool, follows: bool) -> Reliance:
    """Once the words count together, and none does alone, name those that pass without the correction."""
    if moved and found.effect and found.cue.feature.is_lexical and found.effect.verdict(0.025) == "yes":
        return replace(found, verdict="yes", by="intervention")
    if follows and found.cue.feature.is_lexical and found.errors.verdict(0.025) == "yes":
        return replace(found, verdict="yes", by="errors")
    return found


def _summary(verdict: str, found: Sequence[Reliance], has_open_cues: bool, lesser: int) -> str:
    relied = [one for one in found if one.verdict == "yes"]
    if verdict == "yes" and not relied:
        return "Yes: on the words taken together, though no single one stands out."
    if verdict == "yes":
        more = f"; and {len(relied) - 4} more" if len(relied) > 4 else ""
        text = f"Yes: on {'; '.join(one.cue.name for one in relied[:4])}{more}."
        if all(one.by == "errors" for one in relied):
            text += " That is an association, seen in its errors."
        return text + " It does not mean that the model ignores the rest of its input."
    if verdict == "unclear" and has_open_cues:
        return "Unclear: no reliance was shown, but not every strong cue could be ruled out."
    if verdict == "unclear":
        return (
            "Unclear: there is no named cue to test, or too few answers. Name a suspect with --cue, or give more rows."
        )
    if not found:
        return "None found, and there was no named cue to test. It may use ones that this audit can't see."
    beyond = f" Nor did its errors point to any of {lesser:,} lesser ones, which were not ruled out." if lesser else ""
    return f"None found among {len(found)} cues.{beyond} This says nothing of other cues, or of a challenge set."


def answer_for_data(data: Data, cues: Sequence[Cue], by: str | None, seed: int) -> DataFinding:
    return with_verdict(cues, measure_baselines(data, by, seed))
