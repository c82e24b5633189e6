"""Does inserting a cue change the model's predictions? It is compared with neutral words that are inserted alike.

No gold label is used, so neither wrong labels nor hard rows can fake an effect.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from data.tokens import words
from extras.audit.asking.reading import SMALLEST, Answers
from extras.audit.asking.trials import word_in
from extras.audit.cues import RIGHT, Cue
from extras.audit.evidence import FEWEST_ROWS, percentage
from extras.audit.features import CHOICE
from extras.audit.judging.figures import Effect
from extras.audit.rows import Data


def _toward(data: Data, trials: Answers, label: str) -> tuple[np.ndarray, np.ndarray]:
    """For each trial, whether it gets this label, and the log-odds of that. Without probabilities, the first again."""
    if data.task.choices:
        tagged = np.array([trial.field for trial in trials.rows])[:, None] == np.array(data.task.choices)
        counted = tagged if label == RIGHT else ~tagged
    else:
        counted = np.arange(len(data.test.classes)) == data.test.class_of(label)
    votes = (trials.votes * counted).sum(1)
    if not trials.has_probabilities:
        return votes, votes
    probs = np.exp(trials.log_probs.astype(float))
    return votes, np.log((probs * counted).sum(1).clip(SMALLEST) / (probs * ~counted).sum(1).clip(SMALLEST))


def effects(data: Data, cues: Sequence[Cue], trials: Answers) -> dict[Cue, Effect]:
    """For each cue that was tried on enough rows. Any word of the trials that is none of the `cues` is neutral."""
    by_change: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)  # each base row's trial
    for n in np.flatnonzero(trials.answered).tolist():
        trial = trials.rows[n]
        field = CHOICE if data.task.choices else trial.field
        by_change[field if trial.text else "", " ".join(words(word_in(trial.text)))][trial.base] = n
    keys = {cue: (cue.feature.field, " ".join(words(cue.feature.text))) for cue in cues}
    cue_keys = set(keys.values())

    results = {}
    for cue, key in keys.items():
        if key not in by_change:
            continue
        unchanged, own = by_change.get(("", ""), {}), by_change[key]
        neutral = [by_change[x] for x in sorted(by_change) if x[0] == key[0] and x not in cue_keys]
        neutral = [word for word in neutral if len(word.keys() & own.keys()) > len(own) / 2]
        bases = [base for base in own if all(base in other for other in (unchanged, *neutral))]
        if min(len(bases), len(neutral)) < FEWEST_ROWS / 2:
            continue
        table = np.array([[change[base] for base in bases] for change in (unchanged, own, *neutral)])
        votes, scores = (values[table] for values in _toward(data, trials, cue.label))

        # Any word changes a model's logits somewhat, so a cue must stand out among the words.
        means, least_spread = scores.mean(1), 0.01
        if not trials.has_probabilities:  # on the arcsine scale, a cue that flips every row is not held down by 100%
            means, least_spread = np.arcsin(means**0.5), 1 / len(bases)
        margin = means[1] - means[2:].mean()
        spread = max(means[2:].std(ddof=1), least_spread) * (1 + 1 / len(neutral)) ** 0.5
        flipped = percentage(votes[1] - votes[2:].mean(0))
        over_unchanged = 100 * float(np.mean(votes[1] - votes[0]))
        most_moved = np.lexsort([scores[1] - scores[0], votes[1] - votes[0]])[-1]
        example = int(table[0, most_moved]), int(table[1, most_moved])
        results[cue] = Effect(
            100 * float(votes[2:].mean()), flipped, over_unchanged, margin / spread, len(neutral), example
        )
    return results
