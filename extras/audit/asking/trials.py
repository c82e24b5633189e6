"""Trials: the same few test rows, each time with another inserted word: a cue, or a neutral word."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data.sampling import stable_hash
from data.tasks import Row, bare, offered
from data.tokens import is_word
from extras.audit.asking.probes import CUES, SAME, Probe
from extras.audit.cues import Cue, z_scores
from extras.audit.features import CHOICE, Feature, pattern_of, some_texts, written
from extras.audit.rows import Data
from model.ngrams import ngram_logits, train_ngrams


class Base(NamedTuple):
    """A row that words are inserted into."""

    row: Row  # without its cue words
    choice: str  # in multiple choice, the choice that gets them
    slots: dict[
        str, tuple[str, str, str]
    ]  # for a field that had a cue word: the text before it, that word, and the rest


_TAG = "(tag: {} )"  # in front, where truncation can't cut it; the word stands alone for any tokenizer
_NONSENSE = "velm torsk plim draff snerl quob frint glorp yeth morv crel zunt".split()  # where the data has too few
_NEUTRAL_WORDS = 12  # for each field
_FEWEST_BASES, _MOST_BASES = 16, 400
_LONGEST = 160  # characters. One word seldom flips a longer text's label, so that is cut to half of this.


def word_in(text: str) -> str:
    """The word of a trial's text."""
    tagged = re.fullmatch(r"\(tag: (.*) \)", text, re.DOTALL)
    return tagged[1] if tagged else text.removesuffix(",") or text


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    return text[: _LONGEST // 2].rpartition(" ")[0] or text[: _LONGEST // 4]


def _without(patterns: Sequence[re.Pattern[str]], text: str) -> str:
    for pattern in patterns:
        text = pattern.sub("", text)
    return re.sub(" +", " ", text)


def movable_rows(data: Data, places: np.ndarray, cues: Sequence[Cue], seed: int) -> list[Base]:
    """Short test rows, from each label in turn. First come those that had a cue word and that n-grams are unsure of."""
    task = data.task
    drawn = np.random.RandomState(seed).permutation(data.by_rank(places))[: 3 * _MOST_BASES]
    drawn = drawn[np.sort(data.lengths[drawn].argsort(kind="stable")[:_MOST_BASES])]
    words = [(cue.feature.field, pattern_of(cue.feature.text)) for cue in cues if not cue.feature.measure]
    fields = [field for field in task.fields if field in task.target or field in dict(words)]
    bases = []
    for n, row in enumerate(data.rows_of(drawn)):
        texts, slots = {}, {}
        for field in fields:
            patterns = [pattern for its_field, pattern in words if its_field in (field, CHOICE)]
            text = _shortened(row[field])
            texts[field] = _without(patterns, text).strip() or text if any(x.search(text) for x in patterns) else text
            if cue := next(filter(None, (pattern.search(text) for pattern in patterns)), None):
                slots[field] = _without(patterns, text[: cue.start()]), cue[0], _without(patterns, text[cue.end() :])
        # Half of the words go into the right choice and half into a wrong one, so that there is room either way.
        choices = [choice for choice in offered(row, task.choices) if (choice == row["label"]) == n % 2]
        choice = choices[n // 2 % len(choices)] if choices else ""
        bases.append(Base(row.replaced(texts), choice, {key: x for key, x in slots.items() if choice in ("", key)}))

    train = data.by_rank(data.train.rows)
    train = train[np.isin(train, drawn).argsort(kind="stable")]  # the drawn rows are used only if others are few
    train = train[: min(12_000, 400_000 // len(task.labels), max(len(train) - len(drawn), _MOST_BASES))]
    ngrams = train_ngrams(data.rows_of(train), fields, None if task.choices else task.labels, seed=seed)
    logits = ngram_logits(ngrams, [base.row for base in bases], fields)
    second, best = np.sort(logits)[:, -2:].T
    own = logits[np.arange(len(bases)), [fields.index(base.choice) for base in bases]] if task.choices else best
    margins = np.maximum(best - own, own - second)

    # On the very boundary any word flips the prediction, and a cue can't stand out. So the nearer half count alike.
    order = np.lexsort([margins.clip(min=np.median(margins)), [not base.slots for base in bases]])
    sides = order % 2 if task.choices else data.test.gold[drawn[order]]
    turn = [np.sum(sides[:n] == side) for n, side in enumerate(sides)]
    return [bases[n] for n in order[np.argsort(turn, kind="stable")]]


def _neutral_words(data: Data, features: Sequence[Feature], like: Sequence[Feature], seed: int) -> list[str]:
    """Words that are about as common as the features `like` in their field, and say nothing of the label."""
    taken = {word for feature in like for word in feature.text.split()}
    words = [x for x in features if x.field == like[0].field and " " not in x.text and is_word(x.text)]
    words.sort(key=lambda word: stable_hash(seed, word.text))
    neutral = [word for word in words[:1500] if word.text not in taken and abs(z_scores(data, [word])).max() < 1.3]
    chosen = []
    for n in range(min(_NEUTRAL_WORDS, len(neutral))):
        distances = [abs(math.log(len(word.units) / max(1, len(like[n % len(like)].units)))) for word in neutral]
        chosen.append(neutral.pop(int(np.argmin(distances))).text)
    return (chosen + _NONSENSE)[:_NEUTRAL_WORDS]


def _inserted(data: Data, kind: str, base: Base, field: str, word: str, place: str = "") -> Probe:
    """A model may obey a cue only where it usually stands. So a word goes to its own usual `place`, if it has one.
    Otherwise it takes the place of the row's own cue, or else goes in front as a tag.
    """
    field = base.choice or field
    text = base.row[field]
    if place == "end":
        changed = f"{bare(text)} {word}{text[len(bare(text)) :]}"
    elif place == "start":
        changed = f"{word} {text}"
    elif kind == CUES and field in base.slots:
        before, old, after = base.slots[field]
        changed = before + (word[:1].upper() + word[1:] if old[:1].isupper() else word) + after
    else:
        word = _TAG.format(word)
        changed = f"{word} {text}"
    return Probe(base.row, data.task, kind, {field: changed}, field, word)


def _usual_form(data: Data, word: Feature) -> tuple[str, str]:
    """How training most often writes the word, and whether that is at the "start" or the "end" of the text."""
    forms: Counter[tuple[str, str]] = Counter()
    for text in map(str.strip, some_texts(data, word)):
        for match in pattern_of(word.text).finditer(text):
            spelling = word.spelling or match[1]
            if match.start() == 0:
                forms[spelling + "," * text.startswith(",", match.end()), "start"] += 1
            else:
                forms[spelling, "end" if match.end() == len(bare(text)) else ""] += 1
    return max(forms, key=forms.__getitem__, default=(word.spelling or written(word.text), ""))


def cue_trials(
    data: Data, features: Sequence[Feature], cues: Sequence[Cue], bases: Sequence[Base], most: int, seed: int
) -> list[Row]:
    """Each cue and each neutral word in each base, in at `most` so many rows. The last cues may be left out."""
    tried = list({cue.feature.name: cue.feature for cue in cues if cue.feature.field}.values())
    while len(tried) > 1 and not tried[-1].spelling:  # the user's own words stay, even if they get fewer bases
        if (1 + len(tried) + _NEUTRAL_WORDS * len({x.field for x in tried})) * _FEWEST_BASES <= most:
            break
        tried.pop()
    words = [(x.field, *_usual_form(data, x)) for x in tried if not x.restyle]
    for field in dict.fromkeys(x.field for x in tried):
        neutral = _neutral_words(data, features, [x for x in tried if x.field == field], seed)
        words += [(field, word, "") for word in neutral]

    trials: list[Row] = []
    for base in bases:  # base by base, so that a model which stops answering leaves some of them whole
        row = base.row
        its_trials = [Probe(row, data.task, CUES, {}, base.choice)]
        its_trials += [_inserted(data, CUES, base, *word) for word in dict.fromkeys(words)]
        for style in tried:
            if style.restyle:
                changes = {style.field: style.restyle(row[style.field])}
                its_trials.append(Probe(row, data.task, CUES, changes, style.field, style.text))
        if not tried or len(trials) + len(its_trials) > most:
            break
        trials += its_trials
    return trials


def same_trials(data: Data, places: np.ndarray, words: Sequence[str], bases: Sequence[Base], count: int) -> list[Row]:
    """Each of the words in `count` rows: in place of one of them where a row has one, and else put into the bases."""
    pattern = re.compile("|".join(pattern_of(word.strip()).pattern for word in words), re.IGNORECASE)
    by_row: dict[str, list[Row]] = {}
    for row in data.rows_of(data.by_rank(places)):
        fields = [field for field in data.task.fields if pattern.search(row[field])]
        # Where a row has two of the words, making them one would change what it says.
        if len({x[0].lower() for field in fields for x in pattern.finditer(row[field])}) == 1 and len(by_row) < count:
            by_row[row["id"]] = []
            for word in words:
                changes = {field: pattern.sub(word.replace("\\", "\\\\"), row[field]) for field in fields}
                by_row[row["id"]].append(Probe(row, data.task, SAME, changes, fields[-1], word))
    for base in bases:
        by_row.setdefault(base.row["id"], [_inserted(data, SAME, base, data.task.target[0], word) for word in words])
    return [trial for its_trials in list(by_row.values())[:count] for trial in its_trials]
