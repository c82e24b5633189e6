"""Trials: a few test rows, the hosts, each with one word put in. Cues and neutral words go in alike."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from auditing.asking.copies import copy_of
from auditing.cues import Cue, leanings
from auditing.features import CHOICE, MIN_ROWS, Feature, pattern_of, some_units, text_of, written
from auditing.rows import Data
from data.sampling import stable_hash
from data.tasks import Row, offered
from data.tokens import is_word
from model.ngrams import ngram_logits, train_ngrams

CUES = "cues"  # the probe with the cues and the neutral words
SAME = "same"
UNCHANGED = ("", "", "")
TAG = "(tag: {} ) "  # in front, where truncation can't cut it; the word stands alone for any tokenizer
_NONSENSE = "velm torsk plim draff snerl quob frint glorp yeth morv crel zunt".split()  # where the data has too few
Change = tuple[str, str, str]  # a field, the frame that is put in front of it, and the word in that; or a style
NEUTRAL_WORDS = 16
FEWEST_NEUTRAL_WORDS = 8
FEWEST_HOSTS = 8
_LONG, _CUT = 160, 80  # characters. One word seldom turns a long text, so a long host is cut.
_MOST_CANDIDATES = 400
_MOST_OPENINGS = 1  # each frame needs neutral words of its own
_STAND_IN_ROWS = 12_000


class Trial(Row):
    """Its id is HOST#PROBE:FIELD:TEXT, which says what was changed. Without a text, the host is unchanged."""

    __slots__ = ("host", "field", "text")
    host: str
    field: str
    text: str


def trial_of(row: Row, host: str, field: str, text: str) -> Trial:
    trial = Trial(row, row.where)
    trial.host = host
    trial.field = field
    trial.text = text
    return trial


def frame_and_word(text: str) -> tuple[str, str]:
    """The parts of a trial's text."""
    tagged = re.fullmatch(r"\(tag: (.*) \)", text, re.DOTALL)
    if tagged:
        return TAG, tagged[1]
    return ("{}, ", text[:-1]) if len(text) > 1 and text.endswith(",") else ("{} ", text)


def _cut(text: str) -> str:
    if len(text) <= _LONG:
        return text
    return text[:_CUT].rpartition(" ")[0] or text[: _CUT // 2]


def _usual_form(data: Data, feature: Feature) -> tuple[str, str]:
    """A word goes in as training writes it. To a model, an opening "Frankly," is not the "frankly" of a tag."""
    forms: Counter[tuple[str, str]] = Counter()
    for unit in some_units(data, feature):
        found = pattern_of(feature).search(text_of(data, feature, unit))
        if found:
            opening = "{}, " if found.string[found.end() :].startswith(",") else "{} "
            forms[TAG if found.start() else opening, found[1]] += 1
    frame, spelling = max(forms, key=forms.__getitem__, default=(TAG, written(feature.text)))
    return frame, feature.spelling or spelling


def _neutral_words(data: Data, features: Sequence[Feature], field: str, cues: Sequence[Cue], seed: int) -> list[str]:
    """Words that are about as common as the cues, and say nothing of the label in training."""
    taken = {word for cue in cues for word in cue.feature.text.split()}
    words = [x for x in features if x.field == field and " " not in x.text and is_word(x.text) and x.text not in taken]
    words.sort(key=lambda word: stable_hash(seed, word.text))
    neutral = [word for word in words[:1500] if max(map(abs, leanings(data, word).values()), default=9) < 1.3]
    sizes = [max(1, len(cue.feature.units)) for cue in cues if cue.feature.within == field] or [MIN_ROWS]
    chosen = []
    for n in range(min(NEUTRAL_WORDS, len(neutral))):
        distances = [abs(math.log(len(word.units) / sizes[n % len(sizes)])) for word in neutral]
        chosen.append(neutral.pop(int(np.argmin(distances))).text)
    return (chosen + _NONSENSE)[:NEUTRAL_WORDS]


class Trials:
    """What makes the trials of one audit."""

    def __init__(
        self, data: Data, features: Sequence[Feature], cues: Sequence[Cue], places: np.ndarray, seed: int
    ) -> None:
        """The hosts come from the test rows at `places`."""
        self.data = data
        self.seed = seed
        self.words = [cue.feature for cue in cues if cue.feature.is_lexical]
        fields = [CHOICE] if data.task.choices else data.task.fields
        self.neutral = {field: _neutral_words(data, features, field, cues, seed) for field in fields}
        forms = [(word.within, _usual_form(data, word)[0]) for word in self.words]
        self.openings = list(dict.fromkeys(form for form in forms if form[1] != TAG))[:_MOST_OPENINGS]
        within = {word.within for word in self.words}
        self.fields = [field for field in data.task.fields if field in within or field in data.task.target]
        drawn = np.random.RandomState(seed).permutation(data.by_rank(places))[: 3 * _MOST_CANDIDATES]
        shortest = data.lengths[drawn].argsort(kind="stable")[:_MOST_CANDIDATES]
        self.candidates = drawn[np.sort(shortest)]  # in the order drawn
        self._changes: dict[Cue, Change] = {}

    @cached_property
    def stand_in(self) -> Callable[[list[Row]], np.ndarray]:
        """The audit's own n-grams, as a model. They show where rows can move, and are the positive control."""
        data, task = self.data, self.data.task
        most = min(_STAND_IN_ROWS, 400_000 // len(task.labels))
        is_candidate = np.isin(data.by_rank(data.train.rows), self.candidates)  # these are taken only if rows are few
        places = data.by_rank(data.train.rows)[is_candidate.argsort(kind="stable")]
        rows = data.rows_of(places[: min(most, max(int((~is_candidate).sum()), _MOST_CANDIDATES))])
        fields, labels = (task.choices, None) if task.choices else (self.fields, task.labels)
        return partial(ngram_logits, train_ngrams(rows, fields, labels, seed=self.seed), fields=fields)

    @cached_property
    def hosts(self) -> list[Trial]:
        """First those that can move: with no tested word, near the n-grams' boundary, from each label in turn."""
        hosts, has_a_word = [], []
        patterns = [(word.within, pattern_of(word)) for word in self.words]
        for row in self.data.rows_of(self.candidates):
            texts = {field: _cut(row[field]) for field in self.fields}
            as_cut = dict(texts)
            for (within, pattern), field in product(patterns, self.fields):
                if within == field or field in self.data.task.choices:
                    texts[field] = " ".join(pattern.sub("", texts[field]).split()) or texts[field]
            has_a_word.append(any(texts[field].split() != as_cut[field].split() for field in texts))
            hosts.append(trial_of(row.replaced(texts), row["id"], self._tagged_choice(row), ""))
        margins = self.margins(hosts, self.stand_in(list(hosts))) if self.words else np.zeros(len(hosts))
        # On the very boundary any word turns the answer, and a cue can't stand out. So the nearer half count alike.
        order = np.lexsort([margins.clip(min=np.median(margins)), np.array(has_a_word)])
        gold = self.data.test.gold[self.candidates[order]]
        if self.data.task.choices:
            gold = np.array([hosts[n].field == hosts[n]["label"] for n in order])
        turn = np.zeros(len(order))
        for label in np.unique(gold):
            turn[gold == label] = np.arange((gold == label).sum())
        return [hosts[n] for n in order[turn.argsort(kind="stable")]]

    def _tagged_choice(self, row: Row) -> str:
        """Half of the words go into the right choice and half into a wrong one, so that there is room either way."""
        wrong = [field for field in offered(row, self.data.task.choices) if field != row["label"]]
        if not wrong:
            return ""
        is_right, which = divmod(stable_hash(self.seed, row["id"]) % (2 * len(wrong)), len(wrong))
        return row["label"] if is_right else wrong[which]

    def margins(self, hosts: Sequence[Trial], logits: np.ndarray) -> np.ndarray:
        """How far each host is from a change of answer."""
        best, second = np.sort(logits, axis=1)[:, ::-1][:, :2].T
        if not self.data.task.choices:
            return best - second
        own = logits[np.arange(len(hosts)), [self.data.task.choices.index(host.field) for host in hosts]]
        return np.maximum(best - own, own - second)

    def change_for(self, cue: Cue) -> Change:
        if cue not in self._changes:
            feature = cue.feature
            frame, spelling = (TAG, feature.text) if feature.impose else _usual_form(self.data, feature)
            self._changes[cue] = feature.within, frame if (feature.within, frame) in self.openings else TAG, spelling
        return self._changes[cue]

    def neutral_changes(self, cues: Sequence[Cue], most: int = NEUTRAL_WORDS) -> list[Change]:
        """Neutral words for each field and frame that the cues go into. The commonest frame gets the most."""
        groups = Counter(self.change_for(cue)[:2] for cue in cues)
        capitals = {self.change_for(cue)[:2] for cue in cues if self.change_for(cue)[2][0].isupper()}
        changes = []
        for n, ((field, frame), size) in enumerate(groups.most_common()):
            for word in self.neutral[field][: most if n == 0 else min(most, max(size, FEWEST_NEUTRAL_WORDS))]:
                is_capital = frame != TAG and (field, frame) in capitals
                changes.append((field, frame, word.capitalize() if is_capital else word))
        return changes

    def as_asked(self, trials: Sequence[Any]) -> list[Row]:
        """Trials that are known only by their ids get their text, as nearly as those tell it."""
        styles = {cue.feature.text: cue.feature.impose for cue in self._changes if cue.feature.impose}
        rows = []
        for trial in trials:
            if trial.where or not trial.text:
                rows.append(trial)
            elif trial.text in styles:
                rows.append(trial.replaced({trial.field: styles[trial.text](trial[trial.field])}))
            else:
                rows.append(trial.replaced({trial.field: f"{trial.text} {trial[trial.field]}"}))
        return rows

    def make(self, probe: str, changes: Sequence[Change], hosts: Sequence[Trial]) -> list[Row]:
        """Every change in every host, change by change."""
        styles = {change: cue.feature.impose for cue, change in self._changes.items() if cue.feature.impose}
        trials: list[Row] = []
        for change, host in product(changes, hosts):
            within, frame, word = change
            field = host.field or within
            impose = styles.get(change)
            text = word if impose else frame.format(word).strip()
            new = {field: impose(host[field]) if impose else frame.format(word) + host[field]} if word else {}
            row = copy_of(host, self.data.task, f"{probe}:{field}:{text}", new)
            trials.append(trial_of(row, host.host, field, text))
        return trials
