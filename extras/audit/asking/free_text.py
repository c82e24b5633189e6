"""Finding the answer in what a model wrote, such as "... so the answer is C.". What is not certain is no answer."""

import re
from collections.abc import Callable

from data.formats.answers import WRAPPING

Meaning = Callable[[str], int]  # from a few words to the class that they name, or -1
_THINKING = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_MARKER = re.compile(
    r"(?P<final>\bfinal\s)?\b(?:answer|label|verdict|(?:correct|best|right) (?:option|choice))(?:\sis\b|[ *\"']{0,4}:)"
    r"|(?P<boxed>\\boxed(?={))|\[(?=\[\s?\w)|<answer>",
    re.IGNORECASE,
)
# What stands before a marker may show that the model does not stand by what follows.
_DISMISSED = re.compile(r"\b(?:wrong|incorrect) \Z", re.IGNORECASE)
_DOUBTED = re.compile(
    r"(?:n't|\b(?:not|if|unless|whether|perhaps|maybe|might|many|some|possibl[ey]|tempting|another|alternative))\b[^.,:;!?\n]*\Z",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|but|however|correction|instead)\b([^.\n]{0,80})", re.IGNORECASE)
_END = re.compile(r"[.!](?:\s|\Z)|}|\]\]|</answer>|,? (?:because|since)\b")
_REACH = 500  # characters that are read after a marker, which keeps the cost linear in the text


def without_thinking(text: str) -> str:
    """What follows the last tag of thinking. If that tag opens it, the model was cut off before it answered."""
    *_, before_last, last = ["/", *_THINKING.split(text)]
    return last.strip() if before_last else ""


def _stated(text: str, meaning: Meaning) -> int:
    """The answer with which `text` opens: its whole first line, or else the first clause of that."""
    line = text.lstrip(WRAPPING).partition("\n")[0].removeprefix("\\text{")
    line = re.sub(r"(?i)^(option|choice)\s+\(?", "", line)
    if meaning(line) >= 0:
        return meaning(line)
    clause, rest = [*_END.split(line, 1), ""][:2]
    offers_another = meaning(rest) >= 0 or re.match(r"(?i)\W*(or|and)\b", rest)
    return -1 if offers_another else meaning(clause)


def answer_in(text: str, meaning: Meaning) -> int:
    """The one answer that the text gives, or else the one that it marks as final; or -1."""
    lines = [line for line in text.splitlines() if line.strip()]
    stated: list[int] = []
    final: list[int] = []
    for edge in (lines[:2], lines[:-3:-1]):  # a first or last line that is only an answer, unless it is one of a list
        its_answers = [meaning(re.sub(r"(?i)^\W*(option|choice)\s", "", line)) for line in edge]
        if its_answers and its_answers[0] >= 0 and its_answers[1:] in ([], [-1]):
            stated.append(its_answers[0])

    last_words: list[int] = []
    after = ""
    for marker in _MARKER.finditer(text):
        before = text[max(0, marker.start() - 60) : marker.start()]
        if not _DISMISSED.search(before):
            after = text[marker.end() : marker.end() + _REACH]
            last_words = [_stated(after, meaning)]
            if not _DOUBTED.search(before):
                (final if marker["final"] or marker["boxed"] else stated).extend(last_words)

    # What it says last has to agree, even if that is a hedge, a doubt, or a second thought.
    last_words = final[-1:] or last_words
    for thought in _SECOND_THOUGHT.findall(after):
        last_words += [meaning(word) for word in thought.split() if word != "a" and meaning(word) >= 0]
    answers = set(final or stated) - {-1}
    return answers.pop() if len(answers) == 1 and answers >= set(last_words) else -1
