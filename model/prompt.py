"""Prompts: put a row into a template, and read the label off the MLM head at the mask.

A template is a format string, such as `{premise:bare}? {mask}, {hypothesis:lower}`. After the colon, `bare` drops a
field's final punctuation and `lower` its first capital. `bare,lower` does both.
"""

import string
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from data.cli import InputError
from data.sampling import view
from data.tasks import Row, Task, bare, with_link
from model.cloze import cloze_scores, hinge_loss
from model.losses import Example, Method, averaged, cross_entropy, label_index, on_model_device
from model.packing import Input
from model.tokenizer import Tokenizer, truncate

STYLES: dict[str, Callable[[str], str]] = {"bare": bare, "lower": lambda text: text[:1].lower() + text[1:]}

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


def make_prompt(
    tokenizer: Tokenizer,
    task: Task,
    template: str,
    verbalizer: Mapping[str, str] | None = None,
    max_length: int = 512,
    decoding: str = "one-pass",
    input_mode: str = "full",
    seed: int = 42,
) -> Method:
    """`verbalizer` gives each label its word. Multiple choice needs none: there the answers are the choices.

    `input_mode` is full or shuffled, and `seed` decides the shuffling.
    """
    pieces = parse_template(template)
    words = () if task.choices else label_words(tokenizer, task, pieces, verbalizer or {})
    one_token_each = bool(words) and all(len(word) == 1 for word in words)

    def encode(row: Row) -> Example:
        row = view(row, task, input_mode, seed)
        if task.is_copa:
            row = with_link(row)
        answers = words or _choice_ids(tokenizer, pieces, row, task)
        # One mask serves every label. Answers of several tokens each need an input with as many masks.
        masks = [1] if one_token_each else [len(answer) for answer in answers]
        inputs, cut = fill(tokenizer, pieces, row, task, masks, max_length)
        return Example(inputs, label_index(row, task.labels), cut, answers)

    settings = {"template": template, "verbalizer": verbalizer, "max_length": max_length, "decoding": decoding}
    settings |= {"input": input_mode, "seed": seed}
    if one_token_each:
        return Method(encode, label_word_logits, averaged(cross_entropy, label_word_logits), settings)
    return Method(encode, partial(cloze_scores, decoding=decoding), hinge_loss, settings)


def label_word_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, labels): the MLM head's logit for each label word, at the mask."""
    word_ids = [answer[0] for answer in examples[0].answers]
    inputs = [example.inputs[0] for example in examples]
    return model(inputs, on_model_device(model, word_ids))


def answer_ids(tokenizer: Tokenizer, pieces: list[Piece], answer: str) -> tuple[int, ...]:
    """The mask stands for a word together with the space before it: " Yes" is not the token "Yes"."""
    at = [piece.field for piece in pieces].index("mask")
    opens_the_text = not any(piece.text or piece.field for piece in pieces[:at])
    text = pieces[at].text + answer
    return tokenizer.encode(text) if opens_the_text else tokenizer.encode_joined(text)


def _choice_ids(tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task) -> tuple[tuple[int, ...], ...]:
    choices = [styled(row[field], ("bare", "lower")) for field in task.target]
    return tuple(answer_ids(tokenizer, pieces, choice) for choice in choices)


def label_words(
    tokenizer: Tokenizer, task: Task, pieces: list[Piece], verbalizer: Mapping[str, str]
) -> tuple[tuple[int, ...], ...]:
    words = [verbalizer[label] for label in task.labels]
    if len(words) < 2 or not all(words) or len(set(words)) < len(words):
        raise InputError("--verbalizer must give two or more labels a different word each, as in good=Yes,bad=No")
    return tuple(answer_ids(tokenizer, pieces, word) for word in words)


def tokenized(
    tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task
) -> tuple[list[tuple[int, ...]], list[int], int]:
    """The ids of each piece; which of these parts may be shortened; and which is the mask's, still empty."""
    parts: list[tuple[int, ...]] = [(tokenizer.bos,)]
    cuttable = []
    encode: Callable[[str], tuple[int, ...]] = tokenizer.encode
    for piece in pieces:
        text = piece.text
        if piece.field == "mask":
            mask_at = len(parts)
            parts.append(())
        elif piece.field is None:
            parts.append(encode(text))
        else:
            if piece.field not in task.choices:
                cuttable.append(len(parts))
            value = styled(row[piece.field], piece.styles)
            text = text + value if value else ""  # an empty field takes the space before it along
            parts.append(encode(text))
        if text or piece.field == "mask":
            encode = tokenizer.encode_joined  # the next piece does not begin the text
    return [*parts, (tokenizer.eos,)], cuttable, mask_at


def fill(
    tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task, masks: list[int], max_length: int
) -> tuple[tuple[Input, ...], bool]:
    """One input for each number of masks. Only fields are shortened: never the template, the masks or a choice."""
    parts, cuttable, mask_at = tokenized(tokenizer, pieces, row, task)
    cut = truncate(parts, cuttable, max_length - max(masks))
    if cut and not any(parts[n] for n in cuttable):
        what = "the choices are" if task.choices else "the template is"
        raise InputError(f"{row.where}: {what} too long for {max_length} tokens; cut the text or raise --max-length")
    before = sum(parts[:mask_at], ())
    after = sum(parts[mask_at:], ())
    inputs = []
    for count in masks:
        ids = before + (tokenizer.mask,) * count + after
        inputs.append(Input(ids, read=tuple(range(len(before), len(before) + count))))
    return tuple(inputs), cut


def styled(text: str, styles: Collection[str]) -> str:
    for style in styles:
        text = STYLES[style](text)
    return text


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
        if conversion or not STYLES.keys() >= set(styles):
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
