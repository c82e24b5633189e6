"""The one training loop. It knows nothing of prompts, heads or COPA: those are the `loss` that it is given."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from data.cli import IS_MAIN, InputError
from data.sampling import lottery
from model.bar import progress_bar
from model.device import Device
from model.kernels import clear_gradients
from model.method import Example, Objective
from model.resume import Progress, load_progress, save_progress


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int = 8
    lr: float = 1e-5
    warmup: float = 0.0  # a share of the steps
    weight_decay: float = 0.0
    clip: float = 1.0
    accumulate: int = 1  # the parts that a batch is run in
    eval_every: int = 100
    keep: str = "best"
    seed: int = 42
    checkpoint_every: float = 180  # seconds


def batches(examples: list[Example], recipe: Recipe) -> Iterator[list[Example]]:
    for epoch in count():
        order = np.random.RandomState([recipe.seed, epoch]).permutation(len(examples))
        for start in range(0, len(order), recipe.batch_size):
            yield [examples[n] for n in order[start : start + recipe.batch_size]]


def learning_rate(step: int, recipe: Recipe) -> float:
    """Up from zero during the warm-up, then down toward zero."""
    warmup = math.ceil(recipe.warmup * recipe.steps)
    return recipe.lr * (step / warmup if step < warmup else (recipe.steps - step) / (recipe.steps - warmup))


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.AdamW:
    clear_gradients(model)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},  # biases and LayerNorm
    ]
    return torch.optim.AdamW(groups, recipe.lr, fused=True)


def train_step(
    model: nn.Module,
    batch: list[Example],
    loss: Objective,
    optimizer: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
    recipe: Recipe,
    device: Device,
) -> Tensor:
    """One update. Returns the loss as a tensor: nothing here waits for the device."""
    mine, total = batch[device.rank :: device.processes], torch.zeros((), device=device.at)
    parts = [mine[n :: recipe.accumulate] for n in range(min(recipe.accumulate, len(mine)))] or [[]]
    for part in parts:
        quiet = isinstance(model, DistributedDataParallel) and part is not parts[-1]  # share gradients once a step
        with model.no_sync() if quiet else nullcontext():  # type: ignore[operator]
            with device.autocast():  # a process left without examples still takes part, with no weight
                share = loss(model, part or batch[:1]) * (len(part) / len(batch) * device.processes)
            scaler.scale(share).backward()
        total += share.detach()
    scaler.unscale_(optimizer)
    if recipe.clip:
        nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=device.at.type != "mps")
    scaler.step(optimizer)  # in fp16, skips the update if the gradients overflowed
    scaler.update()
    clear_gradients(model)
    return total


def train(
    model: nn.Module,
    examples: list[Example],
    loss: Objective,
    recipe: Recipe,
    device: Device,
    check: Callable[[int], dict[str, float]] = lambda step: {},
    checkpoint: Path | None = None,
) -> Progress:
    """Train in place. `check(step)` gives accuracies by name; with `keep="best"`, the first best "dev" is kept."""
    if recipe.steps == 0:
        return Progress()
    optimizer = make_optimizer(model, recipe)
    scaler = torch.amp.GradScaler(device.at.type, enabled=device.precision == "fp16")
    progress = load_progress(checkpoint, model, optimizer, scaler)
    shared = DistributedDataParallel(model) if device.processes > 1 else model
    started = saved = time.monotonic()
    earlier, losses = progress.seconds, []
    todo = islice(batches(examples, recipe), progress.step, recipe.steps)
    with progress_bar(todo, "training", recipe.steps, "step", initial=progress.step) as bar:
        for step, batch in enumerate(bar, progress.step + 1):
            torch.manual_seed(lottery(recipe.seed, step, device.rank))  # so a resumed run draws the same dropout
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(step - 1, recipe)
            losses.append(train_step(shared.train(), batch, loss, optimizer, scaler, recipe, device))
            progress.step = step

            now, last = time.monotonic(), step == recipe.steps
            checking = last or (recipe.eval_every and step % recipe.eval_every == 0)
            saving = checkpoint and IS_MAIN and now - (started if last else saved) >= recipe.checkpoint_every
            if checking or saving or device.at.type == "cpu":  # reading the loss makes a GPU's host wait
                mean, losses = torch.stack(losses).mean().item(), []
                if not math.isfinite(mean):
                    raise InputError(f"the loss is {mean} by step {step}; lower --lr, or use --precision fp32")
                bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
            if checking and (scores := check(step)):
                if recipe.keep == "best" and progress.is_best(scores):
                    progress.keep({} if last else model.state_dict())  # the last step's weights need no copy
                progress.history.append({"step": step, **scores})
            if saving and checkpoint:
                progress.seconds = earlier + now - started
                save_progress(checkpoint, progress, model, optimizer, scaler)
                saved = time.monotonic()
    model.zero_grad()
    if progress.best:
        model.load_state_dict(progress.best)
    return Progress(recipe.steps, progress.kept_step or recipe.steps, earlier, progress.history)
