"""Finding the answer in what a model wrote, such as "... so the answer is C.". What is not certain is no answer.

A text that points to one choice must state it. One that points to several is read only by its last line.
"""

import re
from collections.abc import Callable

from data.formats.answers import WRAPPING

Meaning = Callable[[str], int]  # from a few words to the class that they name, or -1
_THINKING = re.compile(r"[<\[◁]\|?(/|end_of_)?\w{0,12}(?:think|thought|reason)\w{0,12}\|?[>\]▷]", re.IGNORECASE)
_TAG = re.compile(r"</?\w{3,20}>")
# A marker in words must open its clause, so "I doubt that the answer is" is none.
_MARKER = re.compile(
    r"(?:^|[.,:;!?] )\W{0,9}(?:(?:so|thus|therefore|hence|and|I think(?: that)?) )?(?:(?:the|my) )?"
    r"(?:(?:final|correct|best|right) )?(?:answer|label|verdict|option|choice)(?: is\b|[ *\"']{0,4}:)"
    r"|\\boxed(?={)|\[(?=\[)",
    re.IGNORECASE,
)
_FINAL = re.compile(r"final (?:answer|label|verdict|option|choice)|\\boxed", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!] |}|,? (?:because|since)\b")
_REACH = 500  # characters that are read after a marker, which keeps the cost linear in the text


def without_thinking(text: str) -> str:
    """What follows the last tag of thinking. If that tag opens it, the model was cut off before it answered."""
    *_, closes, last = ["/", *_THINKING.split(text)]
    return last.strip() if closes else ""


def _alone(words: str, meaning: Meaning) -> int:
    """The class, if the words are that and nothing else."""
    words = words.lstrip(WRAPPING).removeprefix("\\text{").rstrip("\\)]} $")
    return meaning(re.sub(r"(?i)^(option|choice)\s+\(?", "", words))


def _after_markers(line: str) -> list[str]:
    return [line[marker.end() : marker.end() + _REACH] for marker in _MARKER.finditer(line)]


def answer_in(text: str, meaning: Meaning, mentioned: set[int]) -> int:
    """`mentioned` are all the classes that the text points to. Returns its answer, or -1."""
    if _TAG.match(text) and "</" not in text:  # a block of any name that was cut off
        return -1
    text = _TAG.sub("\n", text.replace("<answer>", "\nAnswer: "))
    lines = [line for line in text.splitlines() if re.search(r"\w", line)]
    if not lines:
        return -1

    # A choice is stated as the first line, or after a marker.
    after_markers = [words for line in lines for words in _after_markers(line)]
    clauses = [_CLAUSE_END.split(words, maxsplit=1)[0] for words in after_markers]
    stated = {_alone(words, meaning) for words in [lines[0], *after_markers, *clauses]} - {-1}
    if len(stated) == 1 and mentioned <= stated:
        return stated.pop()

    # The last line must be one choice alone, and not the end of a list; or it must end with a marker and one choice.
    *above, alone = [_alone(line, meaning) for line in lines[-2:]]
    is_alone = alone >= 0 and above in ([], [-1], [alone])
    last = {alone} if is_alone else {_alone(words, meaning) for words in _after_markers(lines[-1])}
    # A model may run on, and answer a question of its own. So only a final answer overrules an earlier statement.
    is_final = _FINAL.search(lines[-1])
    return last.pop() if len(last) == 1 and (stated <= last or is_final) else -1
