"""What goes on around the updates: the progress bar, the checks, keeping the best weights, and resuming.

The checkpoint of an unfinished run is one safetensors file, with no pickles. The order of the batches and the dropout
masks follow from the seed and the step, so no random state is stored.
"""

import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.amp import GradScaler

from data.cli import IS_MAIN, InputError, note, progress_bar
from data.files import atomic
from model.device import Device
from model.losses import Example
from model.training import Recipe

Check = Callable[[int], dict[str, float]]  # step -> accuracies by name


@dataclass
class Progress:
    step: int = 0
    kept_step: int = 0
    seconds: float = 0.0  # spent by earlier attempts
    history: list[dict[str, float]] = field(default_factory=list)  # the scores at each check
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights at `kept_step`
    processes: int = 0  # that trained it; 0 is unknown

    def is_best(self, scores: dict[str, float]) -> bool:
        earlier = [entry.get("dev", -1) for entry in self.history]
        return scores.get("dev", -1) > max(earlier, default=-1)

    def keep(self, weights: dict[str, Tensor]) -> None:
        self.best.clear()  # never two copies at once
        self.kept_step = self.step
        self.best = {name: x.to("cpu", copy=True) for name, x in weights.items()}


def save_progress(
    path: Path, progress: Progress, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: GradScaler
) -> None:
    groups = {"model": model.state_dict(), "best": progress.best, **optimizer.state_dict()["state"]}
    tensors = {}
    for group, named in groups.items():
        for name, x in named.items():
            tensors[f"{group}/{name}"] = x.cpu().contiguous()
    facts = {"progress": json.dumps(vars(progress) | {"best": {}}), "scaler": json.dumps(scaler.state_dict())}
    with atomic(path) as temporary:
        save_file(tensors, temporary, facts)


def load_progress(
    path: Path | None, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: GradScaler
) -> Progress:
    if path is None or not path.exists():
        return Progress()
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            facts = file.metadata()
            for key in list(file.keys()):
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except SafetensorError:
        raise InputError(f"{path} is damaged; delete it to train from the start") from None
    progress = Progress(**json.loads(facts["progress"]) | {"best": groups.pop("best", {})})
    model.load_state_dict(groups.pop("model"))
    moments = {int(n): state for n, state in groups.items()}  # the groups that are left, by parameter number
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    scaling = json.loads(facts["scaler"])
    if scaling:
        scaler.load_state_dict(scaling)
    note(f"resuming after step {progress.step}")
    return progress


class Monitor:
    def __init__(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        scaler: GradScaler,
        recipe: Recipe,
        device: Device,
        check: Check,
        checkpoint: Path | None,
    ) -> None:
        """If there is a file at `checkpoint`, the model and the optimizer go on from it."""
        self.model = model
        self.state = (model, optimizer, scaler)
        self.recipe = recipe
        self.device = device
        self.check = check
        self.checkpoint = checkpoint
        self.progress = load_progress(checkpoint, *self.state)
        if self.progress.processes not in (0, device.processes):
            change = f"from {self.progress.processes} to {device.processes}"
            note(f"the number of processes went {change}, so the dropout differs from that of an unbroken run")
        self.progress.processes = device.processes
        self.earlier_seconds = self.progress.seconds
        self.started = self.saved = time.monotonic()
        self.unread_losses: list[Tensor] = []

    def remaining(self, batches: Iterator[list[Example]]) -> Iterator[tuple[int, list[Example]]]:
        """The steps that are still to do, numbered from 1, and their batches."""
        done = self.progress.step
        todo = islice(batches, done, self.recipe.steps)
        with progress_bar(todo, "training", self.recipe.steps, "step", initial=done) as self.bar:
            yield from enumerate(self.bar, done + 1)

    def after(self, step: int, loss: Tensor) -> None:
        self.progress.step = step
        self.unread_losses.append(loss)
        is_last = step == self.recipe.steps
        checking = is_last or (self.recipe.eval_every and step % self.recipe.eval_every == 0)
        waited = time.monotonic() - (self.started if is_last else self.saved)  # a long run saves before it predicts
        saving = self.checkpoint and IS_MAIN and waited >= self.recipe.checkpoint_every
        if checking or saving or self.device.at.type == "cpu":  # reading the loss makes a GPU's host wait
            self._read_losses(step)
        if checking:
            self._check(step, is_last)
        if saving and self.checkpoint:
            self.progress.seconds = self.earlier_seconds + time.monotonic() - self.started
            save_progress(self.checkpoint, self.progress, *self.state)
            self.saved = time.monotonic()

    def _read_losses(self, step: int) -> None:
        mean = torch.stack(self.unread_losses).mean().item()
        self.unread_losses.clear()
        if not math.isfinite(mean):
            raise InputError(f"the loss is {mean} by step {step}; lower --lr, or use --precision fp32")
        self.bar.set_postfix(loss=f"{mean:.3f}", refresh=False)

    def _check(self, step: int, is_last: bool) -> None:
        scores = self.check(step)
        if not scores:
            return
        if self.recipe.keep == "best" and self.progress.is_best(scores):
            self.progress.keep({} if is_last else self.model.state_dict())  # the last step's weights need no copy
        self.progress.history.append({"step": step, **scores})

    def finish(self) -> Progress:
        """Leave the model with the weights that are kept."""
        self.model.zero_grad()
        if self.progress.best:
            self.model.load_state_dict(self.progress.best)
        kept_step = self.progress.kept_step or self.recipe.steps
        return Progress(self.recipe.steps, kept_step, self.earlier_seconds, self.progress.history)
