"""A model that can be called is asked in two rounds: the second goes to whatever the first left open."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from auditing.asking.asker import Asker
from auditing.asking.copies import changed_copies, original_id
from auditing.asking.plan import BUDGET, Plan, cue_trials, plan_probes
from auditing.asking.trials import CUES, UNCHANGED, Trial, Trials
from auditing.cues import Cue
from auditing.judging.judge import Judge, ModelFinding
from data.sampling import sample

_SCREENED = 60  # hosts whose place near the model's own boundary is looked up
_FIRST_ROUND = 0.65  # of the rows for the cues
_MOST_SUSPECTS = 6


def _nearest_the_boundary(asker: Asker, trials: Trials) -> list[Trial]:
    first = trials.hosts[:_SCREENED]
    log_probs = asker.ask(trials.make(CUES, [UNCHANGED], first)).log_probs
    if log_probs is None:
        return trials.hosts
    margins = trials.margins(first, log_probs[0])
    return [first[n] for n in margins.argsort(kind="stable")] + trials.hosts[_SCREENED:]


def _suspects(found: ModelFinding) -> list[Cue]:
    """The open cues that can be put into a row, the likeliest first."""
    open_ones = [one for one in found.cues if one.verdict in ("unclear", "untested") and one.cue.feature.within]
    if found.answer.verdict == "yes":  # all that is left is to name more cues
        open_ones = [one for one in open_ones if one.effect and one.effect.p < 0.2]
    open_ones.sort(key=lambda one: one.effect.p if one.effect else one.errors.p)
    return [one.cue for one in open_ones]


def ask_and_judge(
    asker: Asker, judge: Judge, same: Sequence[str], places: np.ndarray, sizes: Mapping[str, int], budget: int
) -> tuple[Plan, ModelFinding]:
    """`budget` is for the rows beyond the test rows."""
    trials, data = judge.trials, judge.data
    test_rows = sample(data.rows_of(places), sizes["test"])
    test, warnings = asker.test(test_rows)
    hosts = trials.hosts if sizes[CUES] or same else []
    for_cues = min(sizes[CUES], BUDGET)
    if test.log_probs is not None and for_cues >= 8 * _SCREENED and len(hosts) > _SCREENED / 2:
        hosts = _nearest_the_boundary(asker, trials)
        for_cues -= _SCREENED
        budget -= _SCREENED
    first_round = max(int(_FIRST_ROUND * for_cues), min(for_cues, 400))
    plan = plan_probes(trials, judge.cues, same, places, {**sizes, CUES: first_round}, hosts)
    answers = {probe: test if probe == "test" else asker.ask(rows) for probe, rows in plan.asked.items()}
    found = judge.judge(answers, warnings)

    left = budget - sum(len(rows) for probe, rows in plan.asked.items() if probe != "test")
    suspects = _suspects(found) if found.answer.verdict != "none_found" else []
    more = {}
    if found.context.verdict == "unclear" and "other-context" in answers:
        for_context = left // 2 if suspects else left
        for probe, count in (("other-context", for_context - for_context // 3), ("repeat", for_context // 3)):
            done = {original_id(row) for row in plan.asked.get(probe, ())}
            rows = sample([row for row in test_rows if row["id"] not in done], count) if count else []
            more[probe] = changed_copies(probe, rows, data.task, trials.seed)
    if suspects and hosts:
        used = {getattr(row, "host", "") for row in plan.asked.get(CUES, ())}
        left -= sum(map(len, more.values()))
        suspects = suspects[: max(_MOST_SUSPECTS, left // 100)]
        more[CUES] = cue_trials(trials, suspects, [host for host in hosts if host.host not in used], left)
    for probe, rows in more.items():
        if rows:
            answers[probe] = answers[probe].followed_by(asker.ask(rows)) if probe in answers else asker.ask(rows)
    if any(more.values()):
        found = judge.judge(answers, warnings)
    as_planned = {probe: found.answers[probe][:, : len(rows)] for probe, rows in plan.asked.items()}
    return plan, replace(found, answers=as_planned)
