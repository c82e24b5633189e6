"""Which features give the label away. Training alone decides that; the test rows only say whether it lasts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis import stats
from auditing import tails
from auditing.features import ENDINGS, MIN_ROWS, STYLE, Feature, whole_word, written
from auditing.rows import Data, Part
from auditing.words import is_unspaced
from model.bags import folds_by_context

RIGHT, WRONG = "right", "wrong"  # what a cue says of a choice
FALSE_DISCOVERIES = 0.01
MIN_STRENGTH = 0.1
MOST_CUES = 5000
_AT_ONCE = 256  # features
_MOST_GROWN = 100  # letters of a script without spaces, into whole words
_WORTH_A_TEST = 2.3  # no lower z can pass


@dataclass(frozen=True)
class Tally:
    """How a feature and a label go together in one part of the data."""

    rows: int
    share: float  # of those rows, the share where the cue is right
    base_rate: float  # and the share that chance would give
    independent: float  # how many independent rows they are worth

    @property
    def strength(self) -> float:
        """How much of the way from the base rate to certainty the cue goes."""
        return (self.share - self.base_rate) / max(1 - self.base_rate, 1e-9)

    @property
    def sure_strength(self) -> float:
        """The low end of its interval. Of many cues, the strongest-looking rare ones were partly lucky."""
        low, _ = stats.wilson(self.share, max(1, round(self.independent)))
        return max(0, low - self.base_rate) / max(1 - self.base_rate, 1e-9)

    @property
    def worth(self) -> float:
        """Strength counts most, or common words with a slight lean would come first."""
        return self.sure_strength**2 * math.sqrt(self.rows)

    @property
    def z(self) -> float:
        variance = max(self.base_rate * (1 - self.base_rate), 1e-9) / max(self.independent, 1e-9)
        return (self.share - self.base_rate) / math.sqrt(variance)

    def chance_above(self, rate: float) -> float:
        """The exact chance of so high a share, if the true one were `rate`."""
        n = round(self.independent)
        return tails.binomial_tail(math.floor(self.share * n + 1e-9), n, rate)

    def chance_below(self, rate: float) -> float:
        n = round(self.independent)
        return tails.binomial_tail(math.floor((1 - self.share) * n + 1e-9), n, 1 - rate)


@dataclass(frozen=True, eq=False)
class Cue:
    feature: Feature
    label: str  # or RIGHT or WRONG
    train: Tally
    test: Tally
    coverage: float  # the share of training rows that have it
    in_test: str  # holds, vanishes, reverses or untested
    example: int | None  # a training row where it is right
    confirmed: bool = True  # a user's own cue is tested on the model even if it is not
    is_named: bool = False  # by the user
    is_of_a_choice: bool = False  # then its label is RIGHT or WRONG, which a user's own labels may be called too

    @property
    def fails(self) -> bool:
        """In the test rows."""
        return self.in_test in ("vanishes", "reverses")

    @property
    def is_harmful(self) -> bool:
        """Any other cue may be fair evidence, as "excellent" is in a review."""
        return self.fails or self.is_named

    @property
    def name(self) -> str:
        return self.feature.name

    @property
    def worth(self) -> float:
        """Its rank: its tally's worth, whatever the size of the data."""
        return self.train.worth * math.sqrt(self.coverage / max(1, self.train.rows))


def marked_choices(data: Data, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows where some choices have a feature but not all, and (those rows, choices) which."""
    row, choice = np.divmod(units, len(data.task.target))
    rows, place = np.unique(row, return_inverse=True)
    marked = np.zeros((len(rows), len(data.task.target)), bool)
    marked[place, choice] = True
    tells_apart = marked.sum(1) < data.offered[rows].sum(1)
    return rows[tells_apart], marked[tells_apart]


def pointing(data: Data, part: Part, feature: Feature, label: str) -> tuple[np.ndarray, np.ndarray]:
    """The part's rows that have the cue, and (those rows, classes) the answers that it points to."""
    if data.task.choices:
        rows, marked = marked_choices(data, feature.units)
        points = marked if label == RIGHT else data.offered[rows] & ~marked
    else:
        rows = feature.units
        points = np.tile(np.arange(len(part.classes)) == part.class_of(label), (len(rows), 1))
    inside = (part.gold[rows] >= 0) & points.any(1)
    return rows[inside], points[inside]


def _trials(data: Data, part: Part, feature: Feature, label: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have the cue, whether it is right on each, and the chance of that."""
    if data.task.choices:
        rows, points = pointing(data, part, feature, label)
        return rows, points[np.arange(len(rows)), part.gold[rows]], points.sum(1) / data.offered[rows].sum(1)
    answer = part.class_of(label)
    start, end = feature.units.searchsorted((part.rows[0], part.rows[-1] + 1))  # a part's rows lie together
    rows = feature.units[start : end if answer >= 0 else start]
    return rows, part.gold[rows] == answer, np.full(len(rows), part.base_rates[answer])


def _tally_of(data: Data, rows: np.ndarray, is_right: np.ndarray, chance: np.ndarray) -> Tally:
    if not len(rows):
        return Tally(0, 0.0, 0.0, 0.0)
    independent = len(rows) / data.crowding(is_right - chance, rows)  # rows that share a context or a target are not
    return Tally(len(rows), int(np.count_nonzero(is_right)) / len(rows), float(chance.sum()) / len(rows), independent)


def tally(data: Data, part: Part, feature: Feature, label: str) -> Tally:
    return _tally_of(data, *_trials(data, part, feature, label))


def _z_scores(counts: np.ndarray, base_rates: np.ndarray) -> np.ndarray:
    expected = counts.sum(-1, keepdims=True) * base_rates
    return (counts - expected) / np.sqrt(expected * (1 - base_rates) + 1e-9)


def leanings(data: Data, feature: Feature) -> dict[str, float]:
    """A quick z-score for each label in the training rows, as if they were independent. Empty if they are too few."""
    if data.task.choices:
        rows, is_right, chance = _trials(data, data.train, feature, RIGHT)
        z = float((is_right - chance).sum() / np.sqrt((chance * (1 - chance)).sum() + 1e-9))
        return {RIGHT: z, WRONG: -z} if len(rows) >= MIN_ROWS else {}
    trained = feature.units[: feature.units.searchsorted(len(data.train.rows))]  # the training rows come first
    if len(trained) < MIN_ROWS:
        return {}
    counts = np.bincount(data.train.gold[trained], minlength=len(data.task.labels))
    return dict(zip(data.task.labels, _z_scores(counts, data.train.base_rates).tolist(), strict=True))


def _best_labels(data: Data, features: Sequence[Feature]) -> Iterator[tuple[Feature, str, float]]:
    """Each feature that is common enough, and the highest of its `leanings`."""
    if data.task.choices:
        for feature in features:
            scores = leanings(data, feature)
            if scores:
                yield feature, *max(scores.items(), key=lambda item: item[1])
        return
    labels = len(data.task.labels)
    for start in range(0, len(features), _AT_ONCE):  # one at a time, this would be a fifth of a large audit
        some = features[start : start + _AT_ONCE]
        gold = data.train.gold[np.concatenate([feature.units for feature in some])]
        owner = np.arange(len(some)).repeat([len(feature.units) for feature in some])
        counts = np.bincount((owner * labels + gold)[gold >= 0], minlength=len(some) * labels).reshape(-1, labels)
        z_scores = _z_scores(counts, data.train.base_rates)
        for n in np.flatnonzero(counts.sum(1) >= MIN_ROWS).tolist():
            best = int(z_scores[n].argmax())
            yield some[n], data.task.labels[best], z_scores[n, best]


def _in_test(train: Tally, test: Tally) -> str:
    if not test.rows or test.base_rate >= 1:
        return "untested"
    if test.chance_below(test.base_rate) < 0.025:
        return "reverses"
    as_strong = test.base_rate + train.sure_strength * (1 - test.base_rate)
    if test.strength < train.strength / 4 and test.chance_below(as_strong) < 0.005:
        return "vanishes"
    return "holds" if test.chance_above(test.base_rate) < 0.025 else "untested"


def make_cue(data: Data, feature: Feature, label: str, confirmed: bool = True, train: Tally | None = None) -> Cue:
    """`train` is its tally, if that is known."""
    rows, is_right, chance = _trials(data, data.train, feature, label)
    train = train or _tally_of(data, rows, is_right, chance)
    test = tally(data, data.test, feature, label)
    shown = rows[is_right]
    # Neither a scrap nor a page. The rank breaks ties.
    example = (
        int(shown[(abs(data.lengths[shown] - 90) * len(data.rows) + data.rank[shown]).argmin()]) if len(shown) else None
    )
    in_test = _in_test(train, test) if confirmed else "untested"
    coverage = len(rows) / len(data.train.rows)
    return Cue(
        feature, label, train, test, coverage, in_test, example, confirmed, is_of_a_choice=bool(data.task.choices)
    )


def _holds_in_both_halves(data: Data, feature: Feature, label: str, half: np.ndarray) -> bool:
    rows, is_right, chance = _trials(data, data.train, feature, label)
    return bool((np.bincount(half[rows], is_right - chance, 2) > 0).all())


def find_cues(data: Data, features: Sequence[Feature], seed: int) -> tuple[list[Cue], int]:
    """The confirmed cues by falling worth, and the number of tests that were made."""
    tests, candidates = 0, []
    for feature, label, z in _best_labels(data, features):
        tests += 2 if data.task.choices else len(data.task.labels)
        if z > _WORTH_A_TEST:
            rows, is_right, chance = _trials(data, data.train, feature, label)
            base_rate = chance.sum() / len(rows)
            if np.count_nonzero(is_right) / len(rows) - base_rate >= MIN_STRENGTH * (1 - base_rate):
                found = _tally_of(data, rows, is_right, chance)
                p = found.chance_above(found.base_rate) if found.z > _WORTH_A_TEST else 1.0
                candidates.append((p, feature, label, found))
    # Benjamini and Hochberg's rule. Where there is no cue at all, it finds one with a chance of FALSE_DISCOVERIES.
    candidates.sort(key=lambda candidate: candidate[0])
    passing = [rank for rank, (p, *_) in enumerate(candidates, 1) if p <= FALSE_DISCOVERIES * rank / tests]
    half = folds_by_context(data.contexts[data.train.rows], 2, seed)
    cues: list[Cue] = []
    passed = candidates[: max(passing, default=0)]
    for _, feature, label, found in sorted(passed, key=lambda x: (-x[3].worth, x[1].name)):
        if len(cues) < MOST_CUES and _holds_in_both_halves(data, feature, label, half):
            cues.append(make_cue(data, feature, label, train=found))
    cues = _by_worth(cues)
    for n, cue in enumerate(cues[:_MOST_GROWN]):
        if cue.feature.is_lexical and is_unspaced(cue.feature.text):
            cues[n] = make_cue(data, whole_word(data, cue.feature), cue.label)
    return _without_repeats(data, _by_worth(cues)), tests


def _by_worth(cues: Sequence[Cue]) -> list[Cue]:
    different = {(cue.feature.field, cue.feature.text): cue for cue in cues}
    return sorted(different.values(), key=lambda cue: (-round(cue.worth, 9), cue.name))


def _is_a_whole(cue: Cue) -> bool:
    """A stock answer, or a word of a script without spaces."""
    return len(cue.feature.text.split()) > (1 if is_unspaced(cue.feature.text) else 2)


def _owes_all_to(data: Data, word: Cue, whole: Cue) -> bool:
    """Whether a word is a cue only as part of a stock answer, or a mark only as the final punctuation."""
    if word.feature.within != whole.feature.within or word.label != whole.label:
        return False
    if whole.feature.field == STYLE:
        is_part = whole.feature.text.endswith(ENDINGS.get(word.feature.text, "\n"))
    else:
        is_part = word is not whole and f" {word.feature.text} " in f" {whole.feature.text} "
    if not is_part:
        return False
    elsewhere = replace(word.feature, units=np.setdiff1d(word.feature.units, whole.feature.units))
    rest = tally(data, data.train, elsewhere, word.label)
    return rest.z < 3 or rest.strength < word.train.strength / 2


def _without_repeats(data: Data, cues: Sequence[Cue]) -> list[Cue]:
    """Drop a word pair that is no better than one of its words, and a word that is only part of something else."""
    words = {(cue.feature.field, cue.feature.text, cue.label): cue for cue in cues if cue.feature.is_lexical}
    wholes = [cue for cue in cues if cue.feature.field == STYLE]
    wholes += [cue for cue in words.values() if _is_a_whole(cue)]
    repeats = set()
    for (field, text, label), cue in words.items():
        parts = [words.get((field, part, label)) for part in text.split()]
        has_its_word = len(parts) > 1 and any(part and _stands_for(data, part, cue) for part in parts)
        if has_its_word or any(_owes_all_to(data, cue, whole) for whole in wholes):
            repeats.add(cue)
    stock_answers = [whole for whole in wholes if whole.feature.is_lexical and whole.is_of_a_choice]
    for cue in cues:
        if not cue.feature.is_lexical and any(_mirrors(data, cue, whole) for whole in stock_answers):
            repeats.add(cue)
    return [cue for cue in cues if cue not in repeats]


def _mirrors(data: Data, cue: Cue, stock_answer: Cue) -> bool:
    """Whether a choice's style or length counts only in the questions that offer a stock answer."""
    width = len(data.task.target)
    elsewhere = ~np.isin(cue.feature.units // width, stock_answer.feature.units // width)
    rest = tally(data, data.train, replace(cue.feature, units=cue.feature.units[elsewhere]), cue.label)
    return elsewhere.mean() < 0.9 and rest.z < 3 and rest.strength < cue.train.strength / 2


def _stands_for(data: Data, word: Cue, phrase: Cue) -> bool:
    if _is_a_whole(phrase) and _owes_all_to(data, word, phrase):
        return False
    return word.train.share > phrase.train.share - 0.05 or word.worth > phrase.worth


def users_cue(data: Data, feature: Feature, cues: Sequence[Cue]) -> Cue:
    """The cue that was found for a feature; or else one for the label that it leans to, however slightly."""
    for cue in cues:
        if (cue.feature.field, cue.feature.text) == (feature.field, feature.text):
            return replace(cue, feature=feature, is_named=True)
    labels = (RIGHT, WRONG) if data.task.choices else data.task.labels
    tallies = {label: tally(data, data.train, feature, label) for label in labels}
    label = max(tallies, key=lambda label: tallies[label].z)
    is_clear = tallies[label].chance_above(tallies[label].base_rate) < FALSE_DISCOVERIES / len(labels)
    return replace(make_cue(data, feature, label, confirmed=is_clear), is_named=True)


def leading(cues: Sequence[Cue], count: int) -> list[Cue]:
    """The cues that matter most. Those that fail on the test rows come first, unless they are slight."""
    slight = cues[0].worth / 4 if cues else 0
    failing = [cue for cue in cues if cue.fails and cue.worth >= slight]
    return list(dict.fromkeys([*failing[: count - 1], *cues]))[:count]


def short_name(cue: Cue) -> str:
    """For a sentence or a chart: a word without its field, and a measure without its threshold."""
    if cue.feature.is_lexical:
        return f'"{cue.feature.spelling or written(cue.feature.text)}"'
    if cue.feature.field == STYLE:
        return cue.name
    return cue.name.partition(" (")[0].removeprefix("length: ")
