"""Answers of several tokens, scored as in PET (Schick and Schütze 2021): COPA's choices, and long label words."""

import numpy as np
from torch import Tensor, nn

from model.losses import Example, averaged, hinge, on_model_device
from model.packing import Input

Blank = tuple[Input, tuple[int, ...]]  # an input, and the tokens that are wanted at its first masks


def token_log_probs(model: nn.Module, blanks: list[Blank]) -> Tensor:
    """(blanks, longest answer): the log-probability of each wanted token, then zeros. Equal inputs are run once."""
    first_row: dict[Input, int] = {}  # where each different input's masks begin among the model's outputs
    masks = 0
    for x, _ in blanks:
        if x not in first_row:
            first_row[x] = masks
            masks += len(x.read)
    log_probs = model(list(first_row)).log_softmax(-1)  # (masks, vocabulary)

    longest = max(len(answer) for _, answer in blanks)
    cells = np.zeros((len(blanks), longest, 3), np.int64)  # a row of log_probs, a token, and 1 unless it is padding
    for n, (x, answer) in enumerate(blanks):
        for at, token in enumerate(answer):
            cells[n, at] = first_row[x] + at, token, 1
    rows, tokens, is_real = on_model_device(model, cells).unbind(-1)
    return log_probs[rows, tokens] * is_real


def cloze_scores(model: nn.Module, examples: list[Example], decoding: str = "one-pass") -> Tensor:
    """(examples, answers): the summed log-probability of each answer, given just its own number of masks."""
    blanks: list[Blank] = []
    for example in examples:
        blanks += zip(example.inputs, example.answers, strict=True)
    totals = token_log_probs(model, blanks).sum(1) if decoding == "one-pass" else _likeliest_first(model, blanks)
    return totals.view(len(examples), -1)


def _likeliest_first(model: nn.Module, blanks: list[Blank]) -> Tensor:
    """In each round, every unfinished answer fills the one mask at which its token is likeliest."""
    totals = [0.0] * len(blanks)
    unfinished = dict(enumerate(blanks))
    while unfinished:
        log_probs = token_log_probs(model, list(unfinished.values())).tolist()
        for n, scores in zip(list(unfinished), log_probs, strict=True):
            x, answer = unfinished[n]
            best = int(np.argmax(scores[: len(answer)]))
            totals[n] += scores[best]
            ids = list(x.ids)
            ids[x.read[best]] = answer[best]
            other_masks = x.read[:best] + x.read[best + 1 :]
            unfinished[n] = Input(tuple(ids), other_masks), answer[:best] + answer[best + 1 :]
            if len(answer) == 1:
                del unfinished[n]
    return on_model_device(model, np.array(totals, np.float32))


def training_scores(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, answers): the mean log-probability of each answer's tokens. All share the input with most masks."""
    blanks: list[Blank] = []
    for example in examples:
        most_masks = max(example.inputs, key=lambda x: len(x.read))
        blanks += [(most_masks, answer) for answer in example.answers]
    lengths = on_model_device(model, [len(answer) for _, answer in blanks])
    means = token_log_probs(model, blanks).sum(1) / lengths
    return means.view(len(examples), -1)


hinge_loss = averaged(hinge, training_scores)
