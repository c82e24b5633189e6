"""All that might be a cue, and where each occurs.

A feature belongs to units. A unit is a row; in multiple choice it is one choice, numbered row * choices + choice.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from auditing.rows import Data
from auditing.words import is_unspaced, overlap_shares, row_numbers
from data.cli import InputError
from data.tasks import bare
from data.tokens import Ragged, is_word, words

MIN_ROWS = 10  # rarer features are not tested
CHOICE = "choice"  # the field of a word that belongs to any of the choices
LENGTH = "(length)"
OVERLAP = "(overlap)"
STYLE = "(style)"
POSITION = "(position)"
FORMAT = "(format)"
_FORMATS = {"a list": r"^\s*(?:[-*•+]|\d+[.)])\s", "a heading": r"^#{1,6}\s", "bold text": r"\*\*\S.*?\*\*"}
ENDINGS = {".": "a full stop", "!": "an exclamation mark", "?": "a question mark", "": "no punctuation"}


@dataclass(frozen=True, slots=True)
class Feature:
    field: str  # or LENGTH, OVERLAP, STYLE, POSITION or FORMAT
    text: str
    name: str  # for people
    units: np.ndarray  # sorted
    within: str = ""  # for a word or a style: the field that it can be put into
    impose: Callable[[str], str] | None = None  # for a style: gives it to a text
    spelling: str = ""  # for a word that the user named: as it was typed

    @property
    def is_lexical(self) -> bool:
        return self.field not in (LENGTH, OVERLAP, STYLE, POSITION, FORMAT)


def written(text: str) -> str:
    """A feature's words as its script writes them."""
    return text.replace(" ", "") if " " in text and all(map(is_unspaced, text.split())) else text


def pattern_of(feature: Feature) -> re.Pattern[str]:
    """Finds a word feature in a text. Its group is the words."""
    phrase = r"\s*".join(map(re.escape, feature.text.split()))
    needs_edges = is_word(feature.text) and not is_unspaced(feature.text)
    return re.compile(rf"(?<!\w)({phrase})(?!\w)" if needs_edges else f"({phrase})", re.IGNORECASE)


def text_of(data: Data, feature: Feature, unit: int) -> str:
    if data.task.choices:
        row, choice = divmod(unit, len(data.task.choices))
        return data.rows[row][data.task.choices[choice]]
    return data.rows[unit][feature.within]


def some_units(data: Data, feature: Feature, count: int = 50) -> list[int]:
    """A sample of the units that have the feature."""
    ranks = data.rank[feature.units // max(1, len(data.task.choices))]
    return feature.units[ranks.argsort(kind="stable")[:count]].tolist()


def _word_feature(field: str, text: str, units: np.ndarray, spelling: str = "") -> Feature:
    name = f'"{spelling or written(text)}" in {"a" if field == CHOICE else "the"} {field}'
    return Feature(field, text, name, units, field, spelling=spelling)


def choice_words(data: Data) -> Ragged:
    """The words of every choice, by unit."""
    fields = [data.words[field] for field in data.task.target]
    stacked = Ragged(np.concatenate([x.values for x in fields]), np.concatenate([x.counts for x in fields]))
    return stacked.take(np.arange(len(stacked.counts)).reshape(len(fields), -1).T.ravel())


def _texts(data: Data) -> dict[str, Ragged]:
    return {CHOICE: choice_words(data)} if data.task.choices else data.words


def _is_word(data: Data) -> np.ndarray:
    """For each entry of the vocabulary: false for punctuation."""
    return np.array([is_word(token) for token in data.vocabulary], bool)


def _common(keys: np.ndarray, unit: np.ndarray, units: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each key that enough units have, and those units. `keys` is overwritten, to spare memory."""
    keys *= units
    keys += unit
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    where = (keys % units).astype(np.int32)
    keys //= units
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    ends = np.append(starts, len(keys))[1:]
    for key, start, end in np.stack([keys[starts], starts, ends], axis=1)[ends - starts >= MIN_ROWS].tolist():
        yield key, where[start:end]


def _words_and_pairs(data: Data, field: str, text: Ragged) -> Iterator[Feature]:
    size, unit = len(data.vocabulary), row_numbers(text)
    for word, units in _common(text.values.astype(np.int64), unit, len(text.counts)):
        yield _word_feature(field, data.vocabulary[word], units)
    are_words = _is_word(data)[text.values]
    paired = are_words[:-1] & are_words[1:] & (unit[:-1] == unit[1:])
    pairs = text.values[:-1][paired].astype(np.int64) * size + text.values[1:][paired]
    for pair, units in _common(pairs, unit[1:][paired], len(text.counts)):
        yield _word_feature(field, f"{data.vocabulary[pair // size]} {data.vocabulary[pair % size]}", units)


def named_feature(data: Data, phrase: str, within: str = "") -> Feature:
    """A phrase in the field `within`; or else where it is commonest, and in the target if it is nowhere."""
    wanted = words(phrase)
    if not wanted:
        raise InputError("--cue is empty; give a word or a phrase")
    numbers = [data.vocabulary.index(word) if word in data.vocabulary else -1 for word in wanted]
    found = {}
    for field, text in reversed(_texts(data).items()):
        unit = row_numbers(text)
        starts = np.flatnonzero(text.values == numbers[0])
        for offset, number in enumerate(numbers[1:], 1):
            starts = starts[starts + offset < len(unit)]
            starts = starts[(text.values[starts + offset] == number) & (unit[starts + offset] == unit[starts])]
        found[field] = np.unique(unit[starts])
    in_target = [field for field in found if field not in data.task.context and len(found[field])]
    field = within or max(in_target or found, key=lambda field: len(found[field]))
    return _word_feature(field, " ".join(wanted), found[field], phrase.strip())


def whole_word(data: Data, feature: Feature) -> Feature:
    """Where a script has no spaces, a feature is a letter or two. Add the letters that nearly always come with them."""
    texts = [text_of(data, feature, unit) for unit in some_units(data, feature)]
    word = written(feature.text)
    while len(word) < 30:
        longer: Counter[str] = Counter()
        for text in texts:
            longer.update({*re.findall(f".{re.escape(word)}", text), *re.findall(f"{re.escape(word)}.", text)})
        usual = [x for x in sorted(longer) if longer[x] >= 0.9 * len(texts) and is_unspaced(x) and is_unspaced(x[-1])]
        if not usual:
            break
        word = usual[0]
    return feature if word == written(feature.text) else named_feature(data, word, feature.within)


def overlap(data: Data, field: str) -> np.ndarray:
    """For each row, the percentage of the field's words that are in the context."""
    contexts = [data.words[name] for name in data.task.context]
    shares = overlap_shares(contexts, data.words[field], _is_word(data))
    return np.round((100 * shares).round(9)).astype(int)  # 57.5 is not to pass for 57.4999...


def _extremes(data: Data, kind: str, what: str, values: np.ndarray, names: Sequence[str]) -> Iterator[Feature]:
    """A measure is a feature in the lowest and in the highest fifth of the training rows."""
    trained = values[data.train.rows]
    low, high = np.quantile(trained, [0.2, 0.8], method="nearest").tolist()
    low, high = min(low, trained.max() - 1), max(high, trained.min() + 1)  # so that neither end takes every row
    yield Feature(kind, f"{what} ≤ {low}", names[0].format(f"at most {low}"), np.flatnonzero(values <= low))
    yield Feature(kind, f"{what} ≥ {high}", names[1].format(f"at least {high}"), np.flatnonzero(values >= high))


def _case(text: str) -> str:
    if text.isupper() and len(text) > 1:
        return "is in capitals"
    if text.istitle() and " " in text:
        return "has every word capitalized"
    return "starts with a capital" if text[:1].isupper() else "starts in lower case" if text[:1].islower() else ""


@cache
def _ending(last_character: str) -> str:
    mark = "" if last_character.isalnum() else last_character or "none"
    return f"ends with {ENDINGS[mark]}" if mark in ENDINGS else ""


def _styles(field: str, texts: Sequence[str]) -> Iterator[Feature]:
    """Letter case and final punctuation, which the words don't show."""
    impose: dict[str, Callable[[str], str]] = {
        "is in capitals": str.upper,
        "has every word capitalized": str.title,
        "starts with a capital": str.capitalize,
        "starts in lower case": str.lower,
    }
    for mark, name in ENDINGS.items():
        impose[f"ends with {name}"] = partial(_end_with, mark)
    numbers = {style: n for n, style in enumerate([*impose, ""])}
    cases = np.fromiter(map(numbers.__getitem__, map(_case, texts)), np.int8)
    endings = np.fromiter((numbers[_ending(text[-1:])] for text in texts), np.int8)
    for style, change in impose.items():
        units = np.flatnonzero((cases == numbers[style]) | (endings == numbers[style]))
        if len(units):
            kind = "final punctuation" if style.startswith("ends") else "letter case"
            text = f"{'a' if field == CHOICE else 'the'} {field} {style}"
            yield Feature(STYLE, text, f"{kind} ({text})", units, field, change)


def _end_with(mark: str, text: str) -> str:
    return bare(text) + mark


def choice_rules(data: Data) -> Iterator[Feature]:
    """Ways to pick a choice without reading it. Each marks the choices that tie for first place."""
    fields = data.task.target
    lengths = np.stack([[len(row[field]) for row in data.rows] for field in fields], axis=1)
    scores = {(LENGTH, "the longest choice"): lengths, (LENGTH, "the shortest choice"): -lengths}
    if data.task.context:
        shares = np.stack([overlap(data, field) for field in fields], axis=1)
        scores[OVERLAP, "the choice with most overlap"] = shares
    for what, pattern in _FORMATS.items():
        search = re.compile(pattern, re.MULTILINE).search
        has_it = np.stack([[bool(search(row[field])) for row in data.rows] for field in fields], axis=1)
        if has_it.any(1).sum() >= MIN_ROWS:
            scores[FORMAT, f"the choice with {what}"] = has_it
    for n, field in enumerate(fields):
        name = f"position {n + 1}" if data.is_ordered else f"position {n + 1} ({field})"
        scores[POSITION, name] = np.eye(len(fields))[[n] * len(data.rows)]
    for (kind, name), values in scores.items():
        values = np.where(data.offered, values, -np.inf)
        yield Feature(kind, name, name, np.flatnonzero(values == values.max(1, keepdims=True)))


def rules_of_the_data(data: Data) -> list[Feature]:
    """If the file always lists the right choice in one place, that is its layout and no shortcut."""
    return [rule for rule in choice_rules(data) if rule.field != POSITION or not data.label_never_varies]


def _whole_choices(texts: Sequence[str]) -> Iterator[Feature]:
    """Stock answers, such as "None of the above"."""
    units = defaultdict(list)
    for n, text in enumerate(texts):
        units[bare(text).lower()].append(n)
    for text, places in units.items():
        if len(places) >= MIN_ROWS and len(text.split()) > 2:
            yield Feature(CHOICE, text, f'the choice "{bare(texts[places[0]])}"', np.array(places), CHOICE)


def all_features(data: Data) -> list[Feature]:
    task = data.task
    features: list[Feature] = []
    for field, text in _texts(data).items():
        features += _words_and_pairs(data, field, text)
    if task.choices:
        choices: list[str] = []
        for row in data.rows:
            choices += [row[field] for field in task.target]
        return [*features, *_whole_choices(choices), *_styles(CHOICE, choices), *rules_of_the_data(data)]
    for field in task.fields:
        features += _styles(field, [row[field] for row in data.rows])
        shown = field.replace("{", "{{").replace("}", "}}")
        names = [f"length: a {size} {shown} ({{}} tokens)" for size in ("short", "long")]
        features += _extremes(data, LENGTH, f"tokens in the {field}", data.words[field].counts, names)
        if task.context and field in task.target:
            names = [f"{size} overlap ({{}}% of the {shown}'s words are in the context)" for size in ("low", "high")]
            what = f"% of the {field}'s words in the context"
            features += _extremes(data, OVERLAP, what, overlap(data, field), names)
    return features
