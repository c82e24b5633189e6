"""Which features give the label away. Training alone decides that; the test rows only say whether it lasts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis import stats
from data.scripts import is_unspaced
from data.tokens import is_word
from extras.audit.evidence import FEWEST_ROWS, RISK, binomial_tail, design_effect
from extras.audit.features import Feature, whole_word
from extras.audit.rows import Data, Part

RIGHT, WRONG = "right", "wrong"  # what a cue says of a choice
_LEAST_STRENGTH = 0.1  # in a large set, a far slighter lean is still significant
_MOST_CUES = 1000
_FEATURES_PER_BATCH = 500  # a (features, labels) array for every feature might not fit in memory
_SIGNIFICANT_Z = 3  # no lower z-score survives the allowance for hundreds of features


@dataclass(frozen=True)
class Tally:
    """How a feature and a label go together in one part of the data."""

    rows: int
    share: float  # of those rows, the share where the cue is right
    base_rate: float  # and the share that chance would give
    independent: float  # how many independent rows they are worth

    def strength_of(self, share: float) -> float:
        """How much of the way from the base rate to certainty this share goes."""
        return (share - self.base_rate) / max(1 - self.base_rate, 1e-9)

    @property
    def strength(self) -> float:
        return self.strength_of(self.share)

    @property
    def sure_strength(self) -> float:
        """The low end of its interval. Of many cues, the strongest-looking rare ones were partly lucky."""
        return max(0, self.strength_of(stats.wilson(self.share, max(1, round(self.independent)))[0]))

    @property
    def importance(self) -> float:
        """What cues are ranked by. Strength counts most, or common words with a slight lean would come first."""
        return round(self.sure_strength**2 * math.sqrt(self.rows), 9)

    @property
    def p(self) -> float:
        """The chance of so high a share, if the feature said nothing of the label."""
        return binomial_tail(self.share, self.independent, self.base_rate)

    def p_below(self, strength: float) -> float:
        """The chance of so low a share, if the cue had this strength."""
        return binomial_tail(1 - self.share, self.independent, (1 - strength) * (1 - self.base_rate))


@dataclass(frozen=True, eq=False)
class Cue:
    feature: Feature
    label: str  # or RIGHT or WRONG
    train: Tally
    test: Tally
    in_test: str  # holds, vanishes, reverses or untested
    is_confirmed: bool = True  # by training; the user's words and the ways to pick a choice are tested even if not

    @property
    def is_named(self) -> bool:
        """Whether the user gave it with --cue."""
        return bool(self.feature.spelling)

    @property
    def fails(self) -> bool:
        return self.in_test in ("vanishes", "reverses")

    @property
    def is_suspect(self) -> bool:
        return self.fails or self.is_named

    def can_flag(self, data: Data) -> bool:
        """In a single text, an ordinary word may be the task itself, as "excellent" is in a review."""
        return not data.is_one_text or self.is_suspect or bool(self.feature.measure)


def pointing(data: Data, part: Part, feature: Feature, label: str) -> tuple[np.ndarray, np.ndarray]:
    """The part's rows that have the cue, and (those rows, classes) the answers that it points to."""
    if data.task.choices:
        row, choice = np.divmod(feature.units, len(data.task.choices))
        rows, place = np.unique(row, return_inverse=True)
        marked = np.zeros((len(rows), len(data.task.choices)), bool)
        marked[place, choice] = True
        unmarked = data.offered[rows] & ~marked
        inside = (part.gold[rows] >= 0) & unmarked.any(1)  # what every choice has tells nothing
        return rows[inside], (marked if label == RIGHT else unmarked)[inside]
    points = np.arange(len(part.classes)) == part.class_of(label)
    rows = feature.units[(part.gold[feature.units] >= 0) & points.any()]
    return rows, np.broadcast_to(points, (len(rows), len(points)))


def points_in(data: Data, cue: Cue, places: np.ndarray) -> np.ndarray:
    """(places, classes): the answers that the cue points to in these test rows, whose `places` are sorted."""
    rows, pointed = pointing(data, data.test, cue.feature, cue.label)
    points = np.zeros((len(places), len(data.test.classes)), bool)
    _, in_places, in_rows = np.intersect1d(places, rows, assume_unique=True, return_indices=True)
    points[in_places] = pointed[in_rows]
    return points


def outcomes(data: Data, part: Part, feature: Feature, label: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have the cue, whether it is right on each, and the chance of that."""
    rows, points = pointing(data, part, feature, label)
    is_right = points[np.arange(len(rows)), part.gold[rows]]
    if data.task.choices:
        return rows, is_right, points.sum(1) / data.offered[rows].sum(1)
    return rows, is_right, np.full(len(rows), part.base_rates[part.class_of(label)])


def tally(data: Data, part: Part, feature: Feature, label: str) -> Tally:
    rows, is_right, chance = outcomes(data, part, feature, label)
    if not len(rows):
        return Tally(0, 0.0, 0.0, 0.0)
    alike = max(design_effect(is_right - chance, groups[rows]) for groups in (data.groups, data.targets))
    return Tally(len(rows), float(is_right.mean()), float(chance.mean()), len(rows) / alike)


def labels_of(data: Data) -> tuple[str, ...]:
    """What a cue may point to."""
    return (RIGHT, WRONG) if data.task.choices else data.task.labels


def z_scores(data: Data, features: Sequence[Feature]) -> np.ndarray:
    """A (features, `labels_of`) array of quick z-scores, which treat the training rows as independent."""
    if data.task.choices:
        for_right = []
        for feature in features:
            _, is_right, chance = outcomes(data, data.train, feature, RIGHT)
            for_right.append((is_right - chance).sum() / math.sqrt(chance @ (1 - chance) + 1e-9))
        return np.outer(for_right, [1, -1])
    rates = data.train.base_rates
    counts = np.zeros((len(features), len(rates)))
    for n, feature in enumerate(features):
        # A row outside training has the class -1. Adding 1 puts those in bin 0, which is dropped.
        counts[n] = np.bincount(data.train.gold.take(feature.units) + 1, minlength=len(rates) + 1)[1:]
    expected = counts.sum(1, keepdims=True) * rates
    return (counts - expected) / np.sqrt(expected * (1 - rates) + 1e-9)


def _promising(data: Data, features: Sequence[Feature]) -> list[tuple[Feature, str]]:
    """The features with a significant z-score, each with its label. The best by a rough importance come first."""
    found = []
    for start in range(0, len(features), _FEATURES_PER_BATCH):
        some = features[start : start + _FEATURES_PER_BATCH]
        scores = z_scores(data, some)
        for feature, z, best in zip(some, scores.max(1).tolist(), scores.argmax(1).tolist(), strict=True):
            if z > _SIGNIFICANT_Z:
                rough_importance = (z - stats.Z) ** 2 / len(feature.units) ** 0.5
                found.append((-rough_importance, feature.name, feature, labels_of(data)[best]))
    found.sort(key=lambda x: x[:2])
    return [(feature, label) for _, _, feature, label in found]


def make_cue(data: Data, feature: Feature, label: str, is_confirmed: bool = True, among: int = 1) -> Cue:
    """`among` is the number of cues, of which some would fail in the test rows by luck alone."""
    train, test = (tally(data, part, feature, label) for part in (data.train, data.test))
    in_test = "holds" if is_confirmed and test.p < RISK else "untested"
    if is_confirmed and test.strength < train.strength / 4 and test.p_below(train.sure_strength) < RISK / among:
        in_test = "reverses" if test.p_below(0) < RISK else "vanishes"
    return Cue(feature, label, train, test, in_test, is_confirmed)


def find_cues(data: Data, features: Sequence[Feature], risk: float) -> list[Cue]:
    """The confirmed cues, the most important first. Where there is none, each family has the `risk` of one."""
    candidates = []
    for feature, label in _promising(data, features)[: 3 * _MOST_CUES]:  # a tally is slow, so only the best get one
        train = tally(data, data.train, feature, label)
        if train.rows >= FEWEST_ROWS and train.strength >= _LEAST_STRENGTH:
            candidates.append((train.p, train.importance, feature, label))

    # Benjamini and Hochberg's rule. The few measures of form are a family of their own, or the words would drown them.
    candidates.sort(key=lambda candidate: candidate[0])
    confirmed = []
    for is_form in (False, True):
        family = [x for x in candidates if bool(x[2].measure) == is_form]
        tests = sum(bool(feature.measure) == is_form for feature in features) * len(labels_of(data))
        passing = max((n for n, (p, *_) in enumerate(family, 1) if p <= risk * n / tests), default=0)
        confirmed += family[:passing]
    best = sorted(confirmed, key=lambda candidate: (-candidate[1], candidate[2].name))[:_MOST_CUES]

    cues = {}
    for place, (_, _, feature, label) in enumerate(best):
        if place < _MOST_CUES / 10 and is_unspaced(feature.text):
            feature = replace(whole_word(data, feature), spelling="")
        cues[feature.name] = make_cue(data, feature, label, among=len(best))
    return sorted(_without_repeats(data, cues.values()), key=lambda cue: -cue.train.importance)


def _without_repeats(data: Data, cues: Iterable[Cue]) -> list[Cue]:
    """Leave out a cue that says nothing beyond a better one with which it shares a word, or beyond a whole one.

    Whole cues are the stock answers, the grown words and the styles. They go first, so that their parts give way.
    """

    def is_whole(cue: Cue) -> bool:
        return bool(cue.feature.field) and len(cue.feature.text.split()) > 2

    kept: list[Cue] = []
    with_word: dict[str, list[Cue]] = defaultdict(list)
    for cue in sorted(cues, key=lambda cue: not is_whole(cue)):
        words = cue.feature.text.split()
        related = [other for word in words for other in with_word[word] if not cue.feature.measure]
        related += [other for other in kept[:FEWEST_ROWS] if is_whole(other) and not is_whole(cue)]
        if not any(_explains(data, other, cue) for other in related if other.label == cue.label):
            kept.append(cue)
            for word in words:
                with_word[word].append(cue)
    return kept


def _explains(data: Data, better: Cue, cue: Cue) -> bool:
    """Whether the better cue is in most of this one's rows, and this one is no cue in the rest."""
    if cue.feature.field not in (better.feature.field, "") or better.train.strength < cue.train.strength / 2:
        return False
    if better.feature.measure and is_word(cue.feature.text):  # a style stands only for a punctuation mark
        return False
    elsewhere = cue.feature.units[~np.isin(cue.feature.units, better.feature.units, assume_unique=True)]
    if not data.task.choices and len(elsewhere) > len(cue.feature.units) / 2:
        return False
    scores = z_scores(data, [replace(cue.feature, units=elsewhere)])[0]
    return scores[labels_of(data).index(cue.label)] < _SIGNIFICANT_Z


def users_cues(data: Data, feature: Feature, tests: int) -> list[Cue]:
    """A cue for a word that the user named. If training gives it no label, it may sway a model toward any."""
    labels = [labels_of(data)[n] for n in np.argsort(-z_scores(data, [feature])[0], kind="stable")[:10]]
    if tally(data, data.train, feature, labels[0]).p < RISK / tests / len(labels):
        return [make_cue(data, feature, labels[0])]
    return [make_cue(data, feature, label, is_confirmed=False) for label in labels]


def one_per_feature(cues: Iterable[Cue]) -> list[Cue]:
    """The first cue of each word and of each measure. "Long means yes" and "short means no" say one thing."""
    first: dict[str, Cue] = {}
    for cue in cues:
        first.setdefault(cue.feature.measure or cue.feature.name, cue)
    return list(first.values())


def names_of(cues: Sequence[Cue], most: int = 3) -> str:
    """As in: "a", "b", "c" and 4 more."""
    names = [cue.feature.short_name for cue in one_per_feature(cues)]
    if len(names) > most:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
