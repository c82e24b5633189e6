"""Prompts: put a row into a template (model/templates.py), and read the label off the MLM head at the mask."""

from collections.abc import Mapping
from functools import partial

from torch import Tensor, nn

from data.cli import InputError
from data.sampling import view
from data.tasks import Row, Task, with_link
from model.cloze import cloze_scores, hinge_loss
from model.losses import Example, Method, averaged, cross_entropy, label_index, on_model_device
from model.packing import Input
from model.templates import NLI_TEMPLATE, NLI_VERBALIZER, Piece, parse_template, styled
from model.tokenizer import Tokenizer, truncate


def make_prompt(
    tokenizer: Tokenizer,
    task: Task,
    template: str = NLI_TEMPLATE,
    verbalizer: Mapping[str, str] | None = NLI_VERBALIZER,
    max_length: int = 512,
    decoding: str = "one-pass",
    input_mode: str = "full",
    seed: int = 42,
) -> Method:
    """`verbalizer` gives each label its word. Multiple choice needs none: there the answers are the choices.

    `input_mode` is full or shuffled, and `seed` decides the shuffling.
    """
    pieces = parse_template(template)
    if ("<mask>" in template or "<pad>" in template) and not task.old_text_rules:
        raise InputError("--template can't hold <mask> or <pad>; write {mask} for the one mask")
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


def answer_ids(tokenizer: Tokenizer, task: Task, pieces: list[Piece], answer: str) -> tuple[int, ...]:
    """The mask stands for a word together with the space before it: " Yes" is not the token "Yes"."""
    at = [piece.field for piece in pieces].index("mask")
    opens_the_text = not any(piece.text or piece.field for piece in pieces[:at])
    follows_a_line_break = pieces[at - 1].text[-1:].isspace() and not task.old_text_rules  # which the mask swallows
    text = " " + answer if pieces[at].text or follows_a_line_break else answer
    return tokenizer.encode(text) if opens_the_text else tokenizer.encode_joined(text)


def _choice_ids(tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task) -> tuple[tuple[int, ...], ...]:
    choices = [styled(row[field], ("bare", "lower"), task.old_text_rules) for field in task.target]
    return tuple(answer_ids(tokenizer, task, pieces, choice) for choice in choices)


def label_words(
    tokenizer: Tokenizer, task: Task, pieces: list[Piece], verbalizer: Mapping[str, str]
) -> tuple[tuple[int, ...], ...]:
    words = [verbalizer[label] for label in task.labels]
    if len(words) < 2 or not all(words) or len(set(words)) < len(words):
        raise InputError("--verbalizer must give two or more labels a different word each, as in good=Yes,bad=No")
    ids = tuple(answer_ids(tokenizer, task, pieces, word) for word in words)
    for word, its_ids in zip(words, ids, strict=True):
        if (tokenizer.unknown in its_ids or ids.count(its_ids) > 1) and not task.old_text_rules:
            raise InputError(
                f"--verbalizer: this model reads {word!r} as {tokenizer.decode(its_ids)!r}; use another word"
            )
    return ids


def tokenized(
    tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task
) -> tuple[list[tuple[int, ...]], list[int], int]:
    """The ids of each part of the filled-in template; which parts may be shortened; and the mask's, left empty."""
    texts = [""]  # in place of <s>
    cuttable = []
    for piece in pieces:
        if piece.field is None:
            texts.append(tokenizer.special(piece.text))
        elif piece.field == "mask":
            texts.append("" if task.old_text_rules else piece.text)  # RoBERTa's mask swallows this space
            mask_at = len(texts)
            texts.append(tokenizer.special("<mask>"))
        else:
            if piece.field not in task.choices:
                cuttable.append(len(texts))
            value = styled(row[piece.field], piece.styles, task.old_text_rules)
            texts.append(piece.text + value if value else "")  # an empty field takes the space before it along
    parts = tokenizer.encode_pieces(texts)
    parts[0], parts[mask_at] = (tokenizer.bos,), ()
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
