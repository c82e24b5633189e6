"""Prompts: put a row into a template, and read the label off the MLM head at the mask."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from data.cli import InputError
from data.reader import Row
from data.tasks import Task
from model.cloze import cloze_scores, hinge_loss
from model.method import Example, Method, beside, cross_entropy, label_index
from model.packing import Input
from model.template import Piece, parse_template, styled
from model.tokenizer import Tokenizer, truncate


def prompt_method(tokenizer: Tokenizer, task: Task, settings: Mapping[str, Any]) -> Method:
    pieces = parse_template(settings["template"])
    words = () if task.multiple_choice else label_words(tokenizer, task, pieces, settings["verbalizer"])
    one_piece = bool(words) and all(len(word) == 1 for word in words)  # then one mask serves every label

    def encode(row: Row) -> Example:
        answers = words
        if task.multiple_choice:  # the answers are the choices themselves
            row = row.but({"link": "because" if row["question"] == "cause" else ", so"})
            answers = tuple(answer_ids(tokenizer, pieces, styled(row[c], ("bare", "lower"))) for c in task.target)
        masks = [1] if one_piece else [len(answer) for answer in answers]
        inputs, cut = fill(tokenizer, pieces, row, task, masks, settings["max_length"])
        return Example(inputs, label_index(row, task.labels), cut, answers)

    if one_piece:
        return Method(encode, label_word_logits, cross_entropy(label_word_logits))
    return Method(encode, partial(cloze_scores, decoding=settings["decoding"]), hinge_loss)


def label_word_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, labels): the MLM head's logit for each label word, at the mask."""
    words = beside(model, [word for (word,) in examples[0].answers])
    return model([example.inputs[0] for example in examples], words)


def answer_ids(tokenizer: Tokenizer, pieces: list[Piece], answer: str) -> tuple[int, ...]:
    """The mask stands for a word together with the space before it: " Yes" is not the token "Yes"."""
    return tokenizer.encode(next(piece.text for piece in pieces if piece.field == "mask") + answer)


def label_words(
    tokenizer: Tokenizer, task: Task, pieces: list[Piece], verbalizer: Mapping[str, str]
) -> tuple[tuple[int, ...], ...]:
    words = [verbalizer[label] for label in task.labels]
    if len(words) < 2 or not all(words) or len(set(words)) < len(words):
        raise InputError("--verbalizer must give two or more labels a different word each, as in good=Yes,bad=No")
    return tuple(answer_ids(tokenizer, pieces, word) for word in words)


def fill(
    tokenizer: Tokenizer, pieces: list[Piece], row: Row, task: Task, masks: list[int], max_length: int
) -> tuple[tuple[Input, ...], bool]:
    """One input for each number of masks. Only fields are shortened: never the template, the masks or a choice."""
    parts: list[tuple[int, ...]] = [(tokenizer.bos,)]
    cuttable = []
    for piece in pieces:
        if piece.field == "mask":
            mask_at = len(parts)
        elif piece.field is None:
            parts.append(tokenizer.encode(piece.text))
        else:
            if not task.multiple_choice or piece.field == "premise":
                cuttable.append(len(parts))
            text = styled(row[piece.field], piece.styles)
            parts.append(tokenizer.encode(piece.text + text if text else ""))
    parts.append((tokenizer.eos,))
    cut = truncate(parts, cuttable, max_length - max(masks))
    if cut and not any(parts[n] for n in cuttable):
        what = "the choices are" if task.multiple_choice else "the template is"
        raise InputError(f"{row.where}: {what} too long for {max_length} tokens; cut the text or raise --max-length")
    before, after = sum(parts[:mask_at], ()), sum(parts[mask_at:], ())
    at = len(before)
    return tuple(Input(before + (tokenizer.mask,) * n + after, tuple(range(at, at + n))) for n in masks), cut
