"""What training minimizes: an `Example`, the `Method` that makes one and scores it, and the losses.

A loss takes a batch's (examples, labels) logits and its examples, and gives one value for each example. To add one,
write it here. To make it a choice of --debias, also name it in REMEDIES and in running/flags.py.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from data.cli import InputError, note
from data.tasks import Row
from model.packing import Input, send


@dataclass(frozen=True)
class Example:
    inputs: tuple[Input, ...]  # one, or one for each choice
    label: int  # -1 if the model has no such label, or the row has none
    cut: bool = False  # whether its text was shortened to fit
    answers: tuple[tuple[int, ...], ...] = ()  # for each input, the tokens that would fill its masks
    id: str = ""  # its row's
    weight: float = 1.0  # its loss is multiplied by this
    bias: tuple[float, ...] = ()  # a bias model's log-probability of each label, for --debias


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


def product_of_experts(logits: Tensor, examples: list[Example], loss: Loss = cross_entropy) -> Tensor:
    """Train beside a frozen bias model, so that what it knows earns nothing (Clark, Yatskar and Zettlemoyer 2019)."""
    bias = send(np.array([example.bias for example in examples], np.float32), logits.device)
    return loss(logits + bias, examples)  # the softmax of a sum is the normalized product


# The other two change the examples instead, in model/remedies.py: reweight their weights, and drop their number.
REMEDIES: dict[str, Loss] = {"poe": product_of_experts, "reweight": cross_entropy, "drop": cross_entropy}


@dataclass(frozen=True)
class Averaged:
    """An objective in the two steps that the training loop takes: the logits, and then the loss."""

    each: Loss
    logits: Objective

    def loss(self, logits: Tensor, examples: list[Example]) -> Tensor:
        """The batch's mean of each example's loss times its weight."""
        losses = self.each(logits, examples)
        weights = send(np.array([example.weight for example in examples], np.float32), losses.device)
        return (weights * losses).mean()

    def __call__(self, model: nn.Module, examples: list[Example]) -> Tensor:
        return self.loss(self.logits(model, examples), examples)


def averaged(loss: Loss, logits: Objective) -> Objective:
    return Averaged(loss, logits)


def in_two_steps(objective: Objective) -> tuple[Objective, Loss]:
    """The forward pass and the loss. A function of your own from a model and a batch to its loss is both at once."""
    if isinstance(objective, Averaged):
        return objective.logits, objective.loss
    return objective, lambda loss, examples: loss.mean()


def debiased(method: Method, remedy: str) -> Method:
    """The method as --debias trains it. A loss of your own stays."""
    own = method.loss
    if remedy == "drop":
        return method
    if not isinstance(own, Averaged):
        raise InputError(f"--debias {remedy} needs each example's own loss; make yours with model.losses.averaged")
    if own.each is cross_entropy:
        return replace(method, loss=averaged(REMEDIES[remedy], method.logits))
    if REMEDIES[remedy] is product_of_experts:
        return replace(method, loss=averaged(partial(product_of_experts, loss=own.each), own.logits))
    if REMEDIES[remedy] is not cross_entropy:
        raise InputError(f"--debias {remedy} is a loss, and so is your own; use one of them")
    return method
