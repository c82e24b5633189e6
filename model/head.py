"""Classification and multiple-choice heads, on full, partial or shuffled input."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from data.cli import InputError
from data.predictions import NO_CHOICE
from data.sampling import view
from data.tasks import Row, Task, with_question
from model.losses import Example, Method, averaged, cross_entropy, label_index, on_model_device
from model.packing import Input
from model.tokenizer import Tokenizer, truncate

_ABSENT = Input(())  # in place of a choice that a row does not have


def make_head(
    tokenizer: Tokenizer, task: Task, input_mode: str = "full", max_length: int = 512, seed: int = 42
) -> Method:
    """`input_mode` is full, partial (the target alone) or shuffled; `seed` decides the shuffling."""
    bos, eos = (tokenizer.bos,), (tokenizer.eos,)

    def ids_of(row: Row, fields: Sequence[str]) -> tuple[int, ...]:
        return tokenizer.encode(" ".join(row[field] for field in fields if row[field]))

    def sequence(row: Row, target: Sequence[str]) -> tuple[Input, bool]:
        """One input, and whether it had to be shortened."""
        if input_mode == "partial" or not task.context:
            parts = [bos, ids_of(row, target), eos]  # <s> target </s>
            cuttable = [1]
        else:
            parts = [bos, ids_of(row, task.context), eos + eos, ids_of(row, target), eos]
            cuttable = [1, 3]
        if task.choices:
            cuttable.pop()  # a choice is never cut
        cut = truncate(parts, cuttable, max_length)
        ids = sum(parts, ())
        if len(ids) > max_length:
            raise InputError(f"{row.where}: {target[0]} is too long for {max_length} tokens; shorten it")
        return Input(ids), cut

    def encode(row: Row) -> Example:
        row = view(row, task, input_mode, seed)
        if task.is_copa:
            row = with_question(row)
        if task.choices:
            sequences = [sequence(row, [choice]) if row.get(choice) else (_ABSENT, False) for choice in task.choices]
        else:
            sequences = [sequence(row, task.target)]
        inputs, cuts = zip(*sequences, strict=True)
        return Example(inputs, label_index(row, task.labels), any(cuts))

    logits = choice_logits if task.choices else class_logits
    settings = {"input": input_mode, "max_length": max_length, "seed": seed}
    return Method(encode, logits, averaged(cross_entropy, logits), settings)


def class_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, labels)"""
    return model([example.inputs[0] for example in examples])


def choice_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, choices). Equal inputs are run once, so two identical choices tie exactly."""
    place = {_ABSENT: 0}  # of each different input's score
    places = []
    for example in examples:
        places.append([place.setdefault(x, len(place)) for x in example.inputs])
    scores = model(list(place)[1:])[:, 0]
    scores = F.pad(scores, (1, 0), value=NO_CHOICE)  # at place 0
    return scores[on_model_device(model, places)]
