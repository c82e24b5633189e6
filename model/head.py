"""Classification and multiple-choice heads, on full, partial or shuffled input."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from data.cli import InputError
from data.perturb import view
from data.reader import Row
from data.tasks import Task
from model.method import Example, Method, beside, cross_entropy, label_index
from model.packing import Input
from model.tokenizer import Tokenizer, truncate


def head_labels(task: Task) -> tuple[str, ...]:
    """The head's outputs. A multiple-choice head gives each choice one score; the softmax runs across the choices."""
    return ("score",) if task.multiple_choice else task.labels


def head_method(tokenizer: Tokenizer, task: Task, settings: Mapping[str, Any]) -> Method:
    bos, eos, max_length = (tokenizer.bos,), (tokenizer.eos,), settings["max_length"]

    def join(row: Row, fields: tuple[str, ...]) -> tuple[int, ...]:
        return tokenizer.encode(" ".join(row[field] for field in fields if row[field]))

    def encode(row: Row) -> Example:
        row = view(row, task, settings["input"], settings["seed"])
        targets = [task.target]
        if task.multiple_choice:
            row = row.but({"question": f"What was the {row['question']} of this?"})
            targets = [(choice,) for choice in task.target]
        inputs, cut = [], False
        for target in targets:
            if settings["input"] == "partial" or not task.context:
                parts, cuttable = [bos, join(row, target), eos], [1]  # <s> target </s>
            else:
                parts, cuttable = [bos, join(row, task.context), eos + eos, join(row, target), eos], [1, 3]
            cut |= truncate(parts, cuttable[:-1] if task.multiple_choice else cuttable, max_length)
            if sum(map(len, parts)) > max_length:
                raise InputError(f"{row.where}: {target[0]} is too long for {max_length} tokens; shorten it")
            inputs.append(Input(sum(parts, ())))
        return Example(tuple(inputs), label_index(row, task.labels), cut)

    logits = choice_logits if task.multiple_choice else class_logits
    return Method(encode, logits, cross_entropy(logits))


def class_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    return model([example.inputs[0] for example in examples])


def choice_logits(model: nn.Module, examples: list[Example]) -> Tensor:
    """(examples, choices). Equal inputs are run once, so two identical choices tie exactly."""
    index = {x: n for n, x in enumerate(dict.fromkeys(x for example in examples for x in example.inputs))}
    return model(list(index))[beside(model, [[index[x] for x in example.inputs] for example in examples]), 0]
