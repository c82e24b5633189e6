"""The papers' templates and label words, and the parser of any template. No torch here, so a mistake shows at once.

A template is a format string, such as `{premise:bare}? {mask}, {hypothesis:lower}`. After the colon, `bare` drops a
field's final punctuation and `lower` its first capital. `bare,lower` does both. `</s>` is the separator token.
"""

import string
from collections.abc import Collection
from dataclasses import dataclass

from data.cli import InputError
from data.tasks import bare

STYLES = ("bare", "lower")

NLI_TEMPLATE = "{premise:bare}? {mask}, {hypothesis:lower}"  # LM-BFF's
NLI_TEMPLATES = {"plain": NLI_TEMPLATE, "printed": "{premise}? {mask}, {hypothesis}"}  # printed by Kavumba et al.
NLI_VERBALIZER = {"entailment": "Yes", "neutral": "Maybe", "contradiction": "No"}
COPA_TEMPLATES = {  # PET's, which tokenizes every piece with a space before it
    "plain": " {choice1:bare,lower} or {choice2:bare,lower} ? {premise:bare} {link} {mask} .",
    "quoted": ' " {choice1:bare,lower} " or " {choice2:bare,lower} "? {premise:bare} {link} {mask} .',
}


@dataclass(frozen=True)
class Piece:
    text: str  # the template's own text; for a field or the mask, the space before it, if any
    field: str | None = None
    styles: tuple[str, ...] = ()


def styled(text: str, styles: Collection[str], old_rules: bool = False) -> str:
    if "bare" in styles:
        text = bare(text, old_rules)
    return text[:1].lower() + text[1:] if "lower" in styles else text


def parse_template(template: str, known: Collection[str] | None = None) -> list[Piece]:
    try:
        parsed = list(string.Formatter().parse(template))
    except ValueError as error:
        raise InputError(f"--template: {error}; write a brace that is text as {{{{ or }}}}") from None
    pieces = []
    for text, field, spec, conversion in parsed:
        if field is None:
            pieces.append(Piece(text))
            continue
        styles = tuple(spec.split(",")) if spec else ()
        if conversion or not set(styles) <= set(STYLES):
            raise InputError(f"--template: {{{field}}} may only be followed by :bare, :lower or :bare,lower")
        if not field or (known is not None and field not in (*known, "mask")):
            raise InputError(f"--template: no field {field!r}; use {', '.join(known or ['the names in your file'])}")
        space = " " if text.endswith(" ") else ""  # BPE joins a space to the word after it
        pieces.append(Piece(text.removesuffix(" ")))
        pieces.append(Piece(space, field, styles))
    if [piece.field for piece in pieces].count("mask") != 1 or not template_fields(pieces):
        raise InputError("--template needs {mask} once and a field or more, as in '{premise}? {mask}, {hypothesis}'")
    return pieces


def template_fields(pieces: list[Piece]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(piece.field for piece in pieces if piece.field and piece.field != "mask"))
