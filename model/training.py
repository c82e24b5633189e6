"""The one training loop. It knows nothing of prompts, heads or COPA: those are in the `loss_of` that it is given."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.nn.parallel import DistributedDataParallel

from data.cli import IS_MAIN, InputError, progress_bar
from data.sampling import stable_hash
from model.checkpoint import Log, load_checkpoint, save_checkpoint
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
    accumulate: int = 1  # micro-batches in a batch, to save memory
    eval_every: int = 100  # steps between evaluations; 0 is only at the end
    keep: str = "best"  # the weights of the best evaluation, or of the "last"
    seed: int = 42
    checkpoint_every: float | None = None  # seconds; by default it follows from what a checkpoint costs
    freeze: int | None = None  # keep the embeddings and so many of the lowest layers as they are
    change_model: str | None = None  # a function of model/changes.py

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> "Recipe":
        """Each field is taken from the flag of the same name, where a script has one."""
        return cls(**{field.name: flags[field.name] for field in fields(cls) if field.name in flags})


def train(
    model: nn.Module,
    examples: list[Example],
    loss_of: Objective,
    evaluate: Callable[[int], dict[str, float]],
    recipe: Recipe,
    device: Device,
    checkpoint: Path,
) -> Log:
    """Train `model`, and leave it with the weights that the recipe keeps. Resume from `checkpoint` if that exists.

    `loss_of(model, examples)` is the forward pass and its loss: usually `mean_loss` in model/losses.py, which calls
    the method's `logits`. `evaluate(step)` gives accuracies by name.
    """
    # The optimizer is AdamW. Biases and LayerNorm, the weights of one dimension, never decay.
    matrices = {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": recipe.weight_decay}
    vectors = {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0}
    optimizer = torch.optim.AdamW([matrices, vectors], recipe.lr, fused=True)
    # The scaler works only in fp16. From its default scale of 2**16, the first few steps would overflow and be lost.
    scaler = GradScaler(device.torch_device.type, init_scale=2**10, enabled=device.precision == "fp16")
    rates = [learning_rate(n, recipe) for n in range(recipe.steps)]
    schedule = torch.tensor(rates, device=device.torch_device)  # for fp16
    clear_gradients(model)

    log = Log()
    best_weights: dict[str, Tensor] = {}  # a copy; empty as long as the model itself has the weights to keep
    if checkpoint.exists():
        log, best_weights = load_checkpoint(checkpoint, model, optimizer, scaler)
    else:
        evaluate(0)  # for --watch; the untrained model is never kept

    # Under torchrun, this wrapper's backward pass averages the gradients of all processes.
    wrapped = DistributedDataParallel(model) if device.processes > 1 and recipe.steps else model
    started = time.monotonic() - log.seconds
    checkpoint_due = time.monotonic() + seconds_between_checkpoints(recipe)
    losses = []
    remaining = islice(batches(examples, recipe), log.step, recipe.steps)
    bar = progress_bar(remaining, "training", recipe.steps, "step", log.step)

    for step, batch in enumerate(bar, log.step + 1):
        # One update: forward, backward, clip, step.
        model.train()  # dropout on; an evaluation turns it off
        torch.manual_seed(stable_hash(recipe.seed, step, device.rank))  # so a resumed run draws the same dropout
        rate = fp16_rate(schedule, optimizer) if scaler.is_enabled() else learning_rate(step - 1, recipe)
        for group in optimizer.param_groups:
            group["lr"] = rate
        batch_loss = torch.zeros((), device=device.torch_device)
        for micro_batch, weight in micro_batches(wrapped, batch, recipe.accumulate, device):  # usually just one
            with device.autocast():
                loss = loss_of(wrapped, micro_batch) * weight
            scaler.scale(loss).backward()  # fp16 multiplies the loss, so that small gradients don't round to zero
            batch_loss += loss.detach()
        scaler.unscale_(optimizer)
        if recipe.clip:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=device.torch_device.type != "mps")
        scaler.step(optimizer)  # optimizer.step(), unless fp16's gradients overflowed
        scaler.update()
        clear_gradients(model)  # zero_grad(). Doing it last frees the memory for an evaluation.

        # What is due now? A long run saves at its last step too, so that a kill while it predicts loses no training.
        is_last = step == recipe.steps
        evaluating = is_last or (recipe.eval_every > 0 and step % recipe.eval_every == 0)
        is_long_run = time.monotonic() - started >= seconds_between_checkpoints(recipe)
        saving = IS_MAIN and (time.monotonic() >= checkpoint_due or (is_last and is_long_run))

        # Show the loss. Reading it makes the host wait for a GPU, so there it is read seldom.
        losses.append(batch_loss)
        if evaluating or saving or batch_loss.is_cpu:
            recent_loss = torch.stack(losses).mean().item()
            losses.clear()
            if not math.isfinite(recent_loss):
                raise InputError(f"the loss is {recent_loss} by step {step}; lower --lr, or use --precision fp32")
            bar.set_postfix(loss=f"{recent_loss:.3f}", refresh=False)

        # Evaluate, and copy the weights if their development accuracy is the best so far.
        scores = evaluate(step) if evaluating else {}
        best_so_far = max((earlier.get("dev", -1) for earlier in log.history), default=-1)
        if recipe.keep == "best" and scores.get("dev", -1) > best_so_far:
            log.kept_step = step
            best_weights = {}  # free the old copy first
            if not is_last:
                best_weights = {name: x.to("cpu", copy=True) for name, x in model.state_dict().items()}
        if scores:
            log.history.append({"step": step, **scores})

        # Save a checkpoint, from which the same command resumes after a kill.
        log.step, log.seconds = step, time.monotonic() - started
        if saving:
            began = time.monotonic()
            save_checkpoint(checkpoint, model, optimizer, scaler, log, best_weights)
            checkpoint_due = time.monotonic() + seconds_between_checkpoints(recipe, time.monotonic() - began)

    if best_weights:
        model.load_state_dict(best_weights)
    log.kept_step = log.kept_step or log.step
    model.zero_grad()  # frees the embeddings' gradient, which clear_gradients keeps
    return log


def batches(examples: list[Example], recipe: Recipe) -> Iterator[list[Example]]:
    """Endless, with a new order in each epoch."""
    for epoch in count():
        order = np.random.RandomState([recipe.seed, epoch]).permutation(len(examples))
        for start in range(0, len(order), recipe.batch_size):
            yield [examples[n] for n in order[start : start + recipe.batch_size]]


def learning_rate(step: int, recipe: Recipe) -> float:
    """After `step` updates: up from zero during the warm-up, then down toward zero."""
    warmup = math.ceil(recipe.warmup * recipe.steps)
    if step < warmup:
        return recipe.lr * (step / warmup)
    return recipe.lr * ((recipe.steps - step) / (recipe.steps - warmup))


def fp16_rate(schedule: Tensor, optimizer: torch.optim.Optimizer) -> Tensor:
    """A step that overflows is skipped, and must not advance the schedule. So go by AdamW's own count of updates.

    That count and the rate both stay on the device, so the host need not wait to learn whether a step was skipped.
    """
    state = next(iter(optimizer.state.values()), None)
    return schedule.take(state["step"].long()) if state else schedule[0]


def freeze(encoder: Encoder, layers: int) -> None:
    """Keep the embeddings and the lowest `layers` as they are. The backward pass then stops above them."""
    for part in (encoder.words, encoder.positions, encoder.types, encoder.norm, encoder.layers[:layers]):
        part.requires_grad_(False)


def micro_batches(
    model: Any, batch: list[Example], count: int, device: Device
) -> Iterator[tuple[list[Example], float]]:
    """Gradient accumulation: yield each of this process's micro-batches with its weight in the batch's loss."""
    mine = batch[device.rank :: device.processes]
    count = max(1, min(count, len(mine)))
    for n in range(count):
        micro_batch = mine[n::count]
        weight = len(micro_batch) / len(batch) * device.processes
        more_to_come = device.processes > 1 and n < count - 1
        # The caller's backward pass runs inside this `with`, so the processes exchange gradients only once a step.
        with model.no_sync() if more_to_come else nullcontext():
            yield micro_batch or batch[:1], weight  # a process without examples must still take part, with weight 0


def seconds_between_checkpoints(recipe: Recipe, last_took: float = 0.0) -> float:
    """Three minutes, or longer on a slow disk, so that checkpoints take at most 2% of the time."""
    return max(180, 50 * last_took) if recipe.checkpoint_every is None else recipe.checkpoint_every
