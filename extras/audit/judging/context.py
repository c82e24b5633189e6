"""Does the model use the context? Give each row another row's, and see what becomes of its answer."""

from collections.abc import Mapping

import numpy as np

from extras.audit.asking.probes import OTHER_CONTEXT, REPEAT, TEST
from extras.audit.asking.reading import Answers
from extras.audit.evidence import FEWEST_ROWS, Estimate, percentage
from extras.audit.judging.by_errors import scored_rows
from extras.audit.judging.figures import OtherContext
from extras.audit.judging.reweighted import chance_of
from extras.audit.rows import Data


def pairs(test: Answers, copies: Answers) -> tuple[np.ndarray, np.ndarray]:
    """The places among the test rows and among the copies of the rows that were answered both times."""
    place_of = {test.rows[n]["id"]: n for n in np.flatnonzero(test.answered).tolist()}
    both = [(place_of[x.base], n) for n, x in enumerate(copies.rows) if x.base in place_of]
    originals, places = np.array(both, int).reshape(-1, 2).T
    return originals[copies.answered[places]], places[copies.answered[places]]


def changes(test: Answers, copies: Answers) -> np.ndarray:
    """For each row that was answered both times, whether the answer changed."""
    originals, places = pairs(test, copies)
    return abs(test.votes[originals] - copies.votes[places]).sum(1) / 2


def noise_of(answers: Mapping[str, Answers]) -> Estimate | None:
    """The percentage of answers that change when a row is merely asked again."""
    changed = changes(answers[TEST], answers[REPEAT]) if REPEAT in answers else np.zeros(0)
    return percentage(changed) if len(changed) >= FEWEST_ROWS else None


def other_context(data: Data, places: np.ndarray, answers: Mapping[str, Answers]) -> OtherContext | None:
    """`places` are those of the test rows that were asked."""
    if OTHER_CONTEXT not in answers:
        return None
    test, other = answers[TEST], answers[OTHER_CONTEXT]
    originals, copies = pairs(test, other)
    if len(copies) < FEWEST_ROWS:
        return None
    gold = [data.test.class_of(row["label"]) for row in other.rows]
    of_all_rows = percentage(np.nan_to_num(other.votes[np.arange(len(gold)), gold]))
    rows = scored_rows(data, places[originals], other.votes[copies])
    before, after = rows.on_gold(test.votes[originals]), rows.on_gold(rows.votes)
    # A model may rightly say "unrelated" every time, so these answers have a chance level of their own.
    margin = percentage(after).less(Estimate(chance_of(rows), 0))
    changed, noise = percentage(changes(test, other)), noise_of(answers)
    return OtherContext(
        of_all_rows, margin, percentage(before - after), changed.less(noise) if noise else changed, bool(noise)
    )
