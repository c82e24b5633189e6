"""All that might be a cue, and where each occurs.

A feature belongs to units. A unit is a row; in multiple choice it is one choice, numbered row * choices + choice.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from data.cli import InputError
from data.scripts import is_unspaced
from data.tasks import bare
from data.tokens import Ragged, is_word, words
from extras.audit.evidence import FEWEST_ROWS
from extras.audit.rows import Data
from extras.audit.shape import Measure, highest
from extras.audit.words import overlap_shares, row_by_row, row_numbers

CHOICE = "choice"  # the field of a word that belongs to any of the choices
OVERLAP = "overlap"
_CASES: dict[str, Callable[[str], str]] = {
    "is in capitals": str.upper,
    "has every word capitalized": str.title,
    "starts with a capital": str.capitalize,
    "starts in lower case": str.lower,
}
_ENDINGS = {".": "a full stop", "!": "an exclamation mark", "?": "a question mark", "": "no punctuation"}


@dataclass(frozen=True, slots=True)
class Feature:
    """A word, or else a matter of form, which has a `measure`."""

    text: str  # a word is in lower case, with a space between its tokens
    name: str  # for people
    units: np.ndarray  # sorted
    field: str = ""  # for a word or a style: the field that it can be put into
    measure: str = ""  # such as "length of the text"; a feature and its mirror image share it
    restyle: Callable[[str], str] | None = None  # for a style: gives it to a text
    spelling: str = ""  # for a word that the user named: as it was typed
    values: np.ndarray | None = None  # (rows,) for a graded measure, such as a length: each row's

    @property
    def short_name(self) -> str:
        """For a sentence or a chart: a measure without its threshold."""
        return self.name if self.restyle or not self.measure else self.text.removeprefix("length: ")


def written(text: str) -> str:
    """A feature's words as its script writes them."""
    return text.replace(" ", "") if all(map(is_unspaced, text.split())) else text


def pattern_of(text: str) -> re.Pattern[str]:
    """A pattern that finds a word or a phrase, as its first group."""
    phrase = r"\s*".join(map(re.escape, words(text)))
    needs_edges = is_word(text) and not is_unspaced(text)
    return re.compile(rf"(?<!\w)({phrase})(?!\w)" if needs_edges else f"({phrase})", re.IGNORECASE)


def some_texts(data: Data, word: Feature) -> list[str]:
    """Fifty of the texts that have the word."""
    fields = data.task.choices or (word.field,)
    units = word.units[data.rank[word.units // len(fields)].argsort(kind="stable")[:50]]
    return [data.rows[unit // len(fields)][fields[unit % len(fields)]] for unit in units.tolist()]


def _word_feature(field: str, text: str, units: np.ndarray, spelling: str = "") -> Feature:
    name = f'"{spelling or written(text)}" in {"a" if field == CHOICE else "the"} {field}'
    return Feature(text, name, units, field, spelling=spelling)


def words_by_unit(data: Data) -> dict[str, Ragged]:
    if data.task.choices:
        return {CHOICE: row_by_row([data.words[field] for field in data.task.choices])}
    return data.words


def _are_words(data: Data) -> np.ndarray:
    """For each entry of the vocabulary: false for punctuation."""
    return np.array([is_word(token) for token in data.vocabulary], bool)


def _common(keys: np.ndarray, unit: np.ndarray, units: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each key that enough units have, and those units. `keys` is overwritten, to spare memory."""
    keys *= units
    keys += unit
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    where = (keys % units).astype(np.int32)
    keys //= units
    edges = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    for n in np.flatnonzero(np.diff(edges) >= FEWEST_ROWS).tolist():
        yield int(keys[edges[n]]), where[edges[n] : edges[n + 1]]


def _words_and_pairs(data: Data, field: str, text: Ragged) -> Iterator[Feature]:
    size, unit = len(data.vocabulary), row_numbers(text)
    for word, units in _common(text.values.astype(np.int64), unit, len(text.counts)):
        yield _word_feature(field, data.vocabulary[word], units)
    are_words = _are_words(data)[text.values]
    paired = are_words[:-1] & are_words[1:] & (unit[:-1] == unit[1:])
    pairs = text.values[:-1][paired].astype(np.int64) * size + text.values[1:][paired]
    for pair, units in _common(pairs, unit[1:][paired], len(text.counts)):
        yield _word_feature(field, f"{data.vocabulary[pair // size]} {data.vocabulary[pair % size]}", units)


def named_feature(data: Data, phrase: str, field: str = "") -> Feature:
    """A phrase in this field; or else where it is commonest, and in the target if it is there or nowhere."""
    wanted = words(phrase)
    if not wanted:
        raise InputError("--cue is empty; give a word or a phrase")
    numbers = [data.vocabulary.index(word) if word in data.vocabulary else -1 for word in wanted]
    units = {}
    for name, text in reversed(words_by_unit(data).items()):
        unit = row_numbers(text)
        starts = np.flatnonzero(text.values == numbers[0])
        for offset, number in enumerate(numbers[1:], 1):
            starts = starts[starts + offset < len(unit)]
            starts = starts[(text.values[starts + offset] == number) & (unit[starts + offset] == unit[starts])]
        units[name] = np.unique(unit[starts])
    in_target = [name for name in units if name not in data.task.context and len(units[name])]
    field = field or max(in_target or units, key=lambda name: len(units[name]))
    return _word_feature(field, " ".join(wanted), units[field], phrase.strip())


def whole_word(data: Data, feature: Feature) -> Feature:
    """Where a script has no spaces, a feature is a letter or two. Add the letters that nearly always come with them."""
    texts = some_texts(data, feature)
    word = written(feature.text)
    while len(word) < 30:
        longer: Counter[str] = Counter()
        for text in texts:
            longer.update({*re.findall(f".{re.escape(word)}", text), *re.findall(f"{re.escape(word)}.", text)})
        usual = [x for x in sorted(longer) if longer[x] >= 0.9 * len(texts) and is_unspaced(x) and is_unspaced(x[-1])]
        if not usual:
            break
        word = usual[0]
    return feature if word == written(feature.text) else named_feature(data, word, feature.field)


def _overlap(data: Data, field: str) -> np.ndarray:
    """For each row, the percentage of the field's words that are in the context."""
    shares = overlap_shares([data.words[name] for name in data.task.context], data.words[field], _are_words(data))
    return np.round((100 * shares).round(9)).astype(int)  # 57.5 is not to pass for 57.4999...


def _extremes(data: Data, measure: str, values: np.ndarray, names: tuple[str, str], unit: str) -> Iterator[Feature]:
    """A measure is a feature in the lowest and in the highest fifth of the training rows."""
    trained = values[data.train.rows]
    low, high = np.quantile(trained, [0.2, 0.8], method="nearest").tolist()
    low, high = min(low, trained.max() - 1), max(high, trained.min() + 1)  # so that neither end takes every row
    yield Feature(
        names[0], f"{names[0]} (at most {low}{unit})", np.flatnonzero(values <= low), measure=measure, values=values
    )
    yield Feature(
        names[1], f"{names[1]} (at least {high}{unit})", np.flatnonzero(values >= high), measure=measure, values=values
    )


def _case(text: str) -> str:
    if text.isupper() and len(text) > 1:
        return "is in capitals"
    if text.istitle() and " " in text:
        return "has every word capitalized"
    return "starts with a capital" if text[:1].isupper() else "starts in lower case" if text[:1].islower() else ""


def _end_with(mark: str, text: str) -> str:
    return bare(text) + mark


def _styles(field: str, texts: Sequence[str]) -> Iterator[Feature]:
    """Letter case, final punctuation and white space at either end, which the words don't show."""

    def style(kind: str, description: str, has_it: np.ndarray, restyle: Callable[[str], str]) -> Feature:
        text = f"the {field} {description}"
        return Feature(text, f"{kind} ({text})", np.flatnonzero(has_it), field, f"{kind} of the {field}", restyle)

    leading, trailing = (np.array([text[end].isspace() for text in texts]) for end in (slice(1), slice(-1, None)))
    for has_it, end, form in ((leading, "starts", " {}"), (trailing, "ends", "{} ")):
        if has_it.any():
            yield style("white space", f"{end} with a space", has_it, form.format)
    texts = [text.strip() for text in texts]
    cases = np.array(list(map(_case, texts)), object)
    for case, restyle in _CASES.items():
        yield style("letter case", case, cases == case, restyle)
    endings = np.array(["" if text[-1:].isalnum() else text[-1:] or " " for text in texts])
    for mark, name in _ENDINGS.items():
        yield style("final punctuation", f"ends with {name}", endings == mark, partial(_end_with, mark))


def choice_rules(data: Data, measures: list[Measure]) -> Iterator[Feature]:
    """Ways to pick a choice without reading it. Each marks the choices that tie for first place."""
    if data.task.context:
        shares = np.stack([_overlap(data, field) for field in data.task.choices], axis=1)
        measures = [*measures, Measure(OVERLAP, shares, "the choice with most overlap")]
    for measure in measures:
        for name, sign in ((measure.most, 1), (measure.least, -1)):
            if name:
                yield Feature(name, name, np.flatnonzero(highest(data, sign * measure.values)), measure=measure.name)


def _stock_answers(data: Data) -> Iterator[Feature]:
    """Whole choices that come often, such as "None of the above"."""
    texts = [bare(row[field].strip()) for row in data.rows for field in data.task.choices]
    units = defaultdict(list)
    for n, text in enumerate(texts):
        units[text.lower()].append(n)
    for text, places in units.items():
        if len(places) >= FEWEST_ROWS and len(text.split()) > 2:
            yield Feature(" ".join(words(text)), f'the choice "{texts[places[0]]}"', np.array(places), CHOICE)


def text_features(data: Data) -> Iterator[Feature]:
    """All but the `choice_rules`."""
    task = data.task
    for field, text in words_by_unit(data).items():
        yield from _words_and_pairs(data, field, text)
    if task.choices:
        yield from _stock_answers(data)
        return
    for field in task.fields:
        yield from _styles(field, [row[field] for row in data.rows])
        names = f"length: a short {field}", f"length: a long {field}"
        yield from _extremes(data, f"length of the {field}", data.words[field].counts, names, " tokens")
        if task.context and field in task.target:
            unit = f"% of the {field}'s words are in the context"
            yield from _extremes(data, OVERLAP, _overlap(data, field), ("low overlap", "high overlap"), unit)
