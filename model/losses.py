"""What training minimizes: an `Example`, the `Method` that makes one and scores it, and the losses.

A loss takes a batch's (examples, labels) logits and its examples, and gives one value for each example. `averaged`
gives one to a method; yours can go in model/changes.py.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from data.cli import note
from data.tasks import Row
from model.packing import Input, send


@dataclass(frozen=True)
class Example:
    inputs: tuple[Input, ...]  # one, or one for each choice
    label: int  # -1 if the model has no such label, or the row has none
    cut: bool = False  # whether its text was shortened to fit
    answers: tuple[tuple[int, ...], ...] = ()  # for each input, the tokens that would fill its masks
    weight: float = 1.0  # its loss is multiplied by this
    bias: tuple[float, ...] = ()  # a bias model's log-probability of each label, for --debias poe


Objective = Callable[[nn.Module, list[Example]], Tensor]


@dataclass(frozen=True)
class Method:
    """How a row becomes tokens, how tokens become logits, and the loss. model/prompt.py and model/head.py make one."""

    encode: Callable[[Row], Example]
    logits: Objective  # (examples, labels)
    loss: Objective  # the mean over the examples; `averaged` makes one from any loss
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # what a saved run needs, to make it again


def on_model_device(model: nn.Module, values: Any) -> Tensor:
    """`values` as a tensor on the model's device."""
    return send(values, next(model.parameters()).device)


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


Loss = Callable[[Tensor, list[Example]], Tensor]


def gold_labels(logits: Tensor, examples: list[Example]) -> Tensor:
    """(examples,), on the device of `logits`."""
    return send([example.label for example in examples], logits.device)


def cross_entropy(logits: Tensor, examples: list[Example]) -> Tensor:
    return F.cross_entropy(logits, gold_labels(logits, examples), reduction="none")


def hinge(scores: Tensor, examples: list[Example]) -> Tensor:
    """The right answer must beat each wrong one by 1 (PET: Schick and Schütze 2021)."""
    right = gold_labels(scores, examples)[:, None]
    shortfall = (1 - scores.gather(1, right) + scores).clamp(min=0)
    return shortfall.scatter(1, right, 0.0).sum(1)  # the right answer need not beat itself


def mean_loss(loss: Loss, logits: Objective, model: nn.Module, examples: list[Example]) -> Tensor:
    """The batch's mean of each example's loss times its weight."""
    scores = logits(model, examples)  # (examples, labels)
    if examples[0].bias:
        # A product of experts (Clark, Yatskar and Zettlemoyer 2019): the softmax of a sum is the normalized product.
        # So what the frozen bias model knows earns nothing.
        scores = scores + send(np.array([example.bias for example in examples], np.float32), scores.device)
    weights = send(np.array([example.weight for example in examples], np.float32), scores.device)
    return (weights * loss(scores, examples)).mean()


def averaged(loss: Loss, logits: Objective) -> Objective:
    """A method's `loss`, from a loss for each example and the method's `logits`."""
    return partial(mean_loss, loss, logits)
