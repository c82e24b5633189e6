"""A method is three functions: how a row becomes tokens, how tokens become logits, and the loss."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from data.cli import note
from data.reader import Row
from model.packing import Input, send


@dataclass(frozen=True)
class Example:
    inputs: tuple[Input, ...]  # one, or one for each choice
    label: int  # -1 if the model has no such label, or the row has none
    cut: bool = False  # whether its text was shortened to fit
    answers: tuple[tuple[int, ...], ...] = ()  # for each input, the tokens that would fill its masks


Objective = Callable[[nn.Module, list[Example]], Tensor]


@dataclass(frozen=True)
class Method:
    encode: Callable[[Row], Example]
    logits: Objective  # (examples, labels)
    loss: Objective  # the mean over the examples


def beside(model: nn.Module, values: Any) -> Tensor:
    """`values` as a tensor on the model's device."""
    return send(values, next(model.parameters()).device)


def cross_entropy(logits: Objective) -> Objective:
    def loss(model: nn.Module, examples: list[Example]) -> Tensor:
        return torch.nn.functional.cross_entropy(logits(model, examples), beside(model, [e.label for e in examples]))

    return loss


def label_index(row: Row, labels: tuple[str, ...]) -> int:
    return labels.index(row["label"]) if row.get("label") in labels else -1


def encode_all(method: Method, rows: Iterable[Row]) -> Iterator[Example]:
    cut = []
    for row in rows:
        example = method.encode(row)
        if example.cut:
            cut.append(row.where)
        yield example
    if cut:
        note(f"shortened {len(cut)} rows that were too long for the model or --max-length, first {cut[0]}")
