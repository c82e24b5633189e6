"""Partial-input models, which answer without the right context. What they get right is the data's leak."""

from collections.abc import Mapping, Sequence

import numpy as np

from extras.audit.asking.probes import OTHER_CONTEXT, TEST
from extras.audit.asking.reading import Answers, pooled
from extras.audit.judging.context import other_context, pairs
from extras.audit.judging.verdict import uses_context
from extras.audit.rows import Data
from extras.audit.shortcut_baseline import PartialInput


def partial_input_scores(
    data: Data,
    places: np.ndarray,
    baselines: Sequence[tuple[str, Answers]],
    models: Mapping[str, Sequence[Mapping[str, Answers]]],
) -> list[PartialInput]:
    """An audited model counts as one where it has another row's context, or on every row if it ignores the context.

    `places` are the test rows that were asked.
    """

    def on_test_rows(answers: Answers, asked: np.ndarray | slice, its_rows: np.ndarray | slice) -> np.ndarray:
        scores = np.full((len(data.test.rows), len(data.test.classes)), np.nan, np.float32)
        known = answers.log_probs if answers.has_probabilities else answers.votes
        scores[places[asked] - data.test.rows[0]] = known[its_rows]
        return scores

    every = slice(None)
    partial = [PartialInput(name, on_test_rows(answers, every, every)) for name, answers in baselines]
    for name, seeds in models.items():
        answers = pooled(seeds)
        if uses_context(other_context(data, places, answers)) == "no":
            partial.append(PartialInput(name, on_test_rows(answers[TEST], every, every)))
        elif OTHER_CONTEXT in answers:
            other = answers[OTHER_CONTEXT]
            partial.append(PartialInput(name, on_test_rows(other, *pairs(answers[TEST], other)), is_a_sample=True))
    return partial
