"""One update as a function of its own, which the loop in model/training.py now spells out."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.nn.parallel import DistributedDataParallel

from model.device import Device
from model.kernels import clear_gradients
from model.losses import Example, Objective
from model.training import Recipe


def across_processes(model: nn.Module, device: Device) -> nn.Module:
    """Under torchrun, a wrapper whose backward pass averages the processes' gradients."""
    return DistributedDataParallel(model) if device.processes > 1 else model


def backward_in_parts(
    model: nn.Module, batch: list[Example], loss: Objective, scaler: GradScaler, accumulate: int, device: Device
) -> Tensor:
    """With one part and one process, this is `loss(model, batch).backward()`. Returns the loss."""
    mine = batch[device.rank :: device.processes]
    count = max(1, min(accumulate, len(mine)))
    total = torch.zeros((), device=device.at)
    for n in range(count):
        part = mine[n::count]
        weight = len(part) / len(batch) * device.processes  # so that the parts add up to the batch's mean
        hold_back = isinstance(model, DistributedDataParallel) and n < count - 1  # share gradients once a step
        with model.no_sync() if hold_back else nullcontext():  # type: ignore[operator]
            with device.autocast():
                # A process that is left without examples must still take part, with a weight of zero.
                share = loss(model, part or batch[:1]).mean() * weight
            scaler.scale(share).backward()
        total += share.detach()
    return total


def train_step(
    model: nn.Module,
    batch: list[Example],
    loss: Objective,
    optimizer: torch.optim.Optimizer,
    scaler: GradScaler,
    recipe: Recipe,
    device: Device,
) -> Tensor:
    """One update. Returns the loss as a tensor: nothing here waits for the device."""
    value = backward_in_parts(model, batch, loss, scaler, recipe.accumulate, device)
    scaler.unscale_(optimizer)  # fp16 multiplies the loss, so that small gradients don't round to zero
    if recipe.clip:
        nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=device.at.type != "mps")
    scaler.step(optimizer)  # optimizer.step(), unless fp16's gradients overflowed
    scaler.update()
    clear_gradients(model)
    return value
