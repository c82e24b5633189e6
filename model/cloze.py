"""Answers of several tokens, scored as in PET (Schick and Schütze 2021): COPA's choices, and long label words."""

from itertools import accumulate

import numpy as np
from torch import Tensor, nn

from model.method import Example, beside
from model.packing import Input

Blank = tuple[Input, tuple[int, ...]]  # an input, and the tokens that are wanted at its first masks


def token_log_probs(model: nn.Module, blanks: list[Blank]) -> Tensor:
    """(blanks, longest answer): the log-probability of each wanted token, then zeros. Equal inputs are run once."""
    inputs = list(dict.fromkeys(x for x, _ in blanks))
    log_probs = model(inputs).log_softmax(-1)  # (the masks of all inputs, vocabulary)
    first = dict(zip(inputs, accumulate((len(x.read) for x in inputs), initial=0), strict=False))
    width = max(len(answer) for _, answer in blanks)
    cells = [
        [(first[x] + at, token, 1) for at, token in enumerate(answer)] + [(0, 0, 0)] * (width - len(answer))
        for x, answer in blanks
    ]
    rows, tokens, real = beside(model, cells).unbind(-1)
    return log_probs[rows, tokens] * real


def cloze_scores(model: nn.Module, examples: list[Example], decoding: str = "one-pass") -> Tensor:
    """(examples, answers): the summed log-probability of each answer, given just its own number of masks."""
    blanks = [blank for example in examples for blank in zip(example.inputs, example.answers, strict=True)]
    if decoding == "one-pass":
        return token_log_probs(model, blanks).sum(1).view(len(examples), -1)
    # Likeliest first: in each round, every unfinished answer fills the one mask at which its token is likeliest.
    totals, left = [0.0] * len(blanks), dict(enumerate(blanks))
    while left:
        for n, scores in zip(left, token_log_probs(model, list(left.values())).tolist(), strict=True):
            x, answer = left[n]
            best = max(range(len(answer)), key=scores.__getitem__)
            totals[n] += scores[best]
            at = x.read[best]
            filled = Input((*x.ids[:at], answer[best], *x.ids[at + 1 :]), x.read[:best] + x.read[best + 1 :])
            left[n] = filled, answer[:best] + answer[best + 1 :]
        left = {n: blank for n, blank in left.items() if blank[1]}
    return beside(model, np.array(totals, np.float32)).view(len(examples), -1)


def hinge_loss(model: nn.Module, examples: list[Example]) -> Tensor:
    """max(0, 1 + CE(right) - CE(wrong)) for each wrong answer. All answers share the input with the most masks."""
    blanks = [(max(e.inputs, key=lambda x: len(x.read)), answer) for e in examples for answer in e.answers]
    lengths = beside(model, [len(answer) for _, answer in blanks])
    ce = (-token_log_probs(model, blanks).sum(1) / lengths).view(len(examples), -1)
    right = beside(model, [[example.label] for example in examples])
    return (1 + ce.gather(1, right) - ce).clamp(min=0).scatter(1, right, 0.0).sum(1).mean()
