"""The one training loop. It knows nothing of prompts, heads or COPA: those are the `objective` that it is given."""

import math
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.nn.parallel import DistributedDataParallel

from data.sampling import stable_hash
from model.device import Device
from model.kernels import clear_gradients
from model.losses import Example, Objective
from model.roberta import Encoder


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int = 8
    lr: float = 1e-5  # at its peak
    warmup: float = 0.0  # a share of the steps
    weight_decay: float = 0.0
    clip: float = 1.0  # the largest norm of the gradient; 0 is no limit
    accumulate: int = 1  # the parts that a batch is run in
    eval_every: int = 100  # steps between checks
    keep: str = "best"  # the weights of the best check, or of the "last"
    seed: int = 42
    checkpoint_every: float | None = None  # seconds; by default it follows from what a checkpoint costs
    freeze: int | None = None  # keep the embeddings and so many of the lowest layers as they are
    change_model: str | None = None  # a function of model/changes.py

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> "Recipe":
        """Each field is taken from the flag of the same name, where a script has one."""
        return cls(**{field.name: flags[field.name] for field in fields(cls) if field.name in flags})


def training_loop(
    model: nn.Module,
    examples: list[Example],
    objective: Objective,
    recipe: Recipe,
    device: Device,
    optimizer: torch.optim.Optimizer,
    scaler: GradScaler,
    steps_done: int = 0,
) -> Iterator[tuple[int, Tensor]]:
    """Update `model`, and after each update yield (step from 1, loss). Nothing here waits for a GPU to finish."""
    if device.processes > 1:
        model = DistributedDataParallel(model)  # its backward pass averages the processes' gradients

    for step, batch in islice(enumerate(batches(examples, recipe), 1), steps_done, recipe.steps):
        model.train()  # dropout on; a check turns it off
        torch.manual_seed(stable_hash(recipe.seed, step, device.rank))  # so a resumed run draws the same dropout
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(step - 1, recipe)

        total = torch.zeros((), device=device.at)
        for part, share in _parts(model, batch, recipe.accumulate, device):  # usually one: the whole batch
            with device.autocast():
                loss = objective(model, part) * share  # the forward pass, and then the loss of its logits
            scaler.scale(loss).backward()  # in fp16 it multiplies the loss, so that small gradients don't round to zero
            total += loss.detach()

        scaler.unscale_(optimizer)
        if recipe.clip:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=device.at.type != "mps")
        scaler.step(optimizer)  # optimizer.step(), unless fp16's gradients overflowed
        scaler.update()
        clear_gradients(model)  # zero_grad(). Doing it last frees the memory for a check.
        yield step, total


def batches(examples: list[Example], recipe: Recipe) -> Iterator[list[Example]]:
    """Endless, with a new order in each epoch."""
    for epoch in count():
        order = np.random.RandomState([recipe.seed, epoch]).permutation(len(examples))
        for start in range(0, len(order), recipe.batch_size):
            yield [examples[n] for n in order[start : start + recipe.batch_size]]


def learning_rate(step: int, recipe: Recipe) -> float:
    """Up from zero during the warm-up, then down toward zero."""
    warmup = math.ceil(recipe.warmup * recipe.steps)
    if step < warmup:
        return recipe.lr * (step / warmup)
    return recipe.lr * ((recipe.steps - step) / (recipe.steps - warmup))


def freeze(encoder: Encoder, layers: int) -> None:
    """Keep the embeddings and the lowest `layers` as they are. The backward pass then stops above them."""
    for part in (encoder.words, encoder.positions, encoder.types, encoder.norm, encoder.layers[:layers]):
        part.requires_grad_(False)


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.AdamW:
    clear_gradients(model)
    matrices = [p for p in model.parameters() if p.ndim > 1]
    vectors = [p for p in model.parameters() if p.ndim <= 1]  # biases and LayerNorm, which never decay
    groups = [{"params": matrices, "weight_decay": recipe.weight_decay}, {"params": vectors, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, recipe.lr, fused=True)


def _parts(model: Any, batch: list[Example], count: int, device: Device) -> Iterator[tuple[list[Example], float]]:
    """This process's examples in `count` parts, to save memory. Each has its share, so that they add up to the mean."""
    mine = batch[device.rank :: device.processes]
    count = max(1, min(count, len(mine)))
    for n in range(count):
        part = mine[n::count]
        share = len(part) / len(batch) * device.processes
        more_to_come = device.processes > 1 and n < count - 1
        with model.no_sync() if more_to_come else nullcontext():  # the processes exchange gradients once a step
            yield part or batch[:1], share  # one that is left without examples must still take part, with no share
