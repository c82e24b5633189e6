"""How far training has come: the optimizer, the best weights so far, and the checkpoint that a run resumes from.

The checkpoint is one safetensors file, with no pickles. The order of the batches and the dropout masks follow from the
seed and the step, so no random state is stored.
"""

import json
import math
import time
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.amp import GradScaler

from data.cli import IS_MAIN, InputError, note
from model.device import Device
from model.training import Recipe, make_optimizer
from running.weights import save_tensors

_SHORTEST_WAIT = 180  # seconds between checkpoints
_WAIT_PER_SECOND_SAVING = 50  # so that checkpoints take at most 2% of the time


class Progress:
    def __init__(self, model: nn.Module, recipe: Recipe, device: Device, checkpoint: Path) -> None:
        """If there is a file at `checkpoint`, the model and the optimizer go on from it."""
        self.model = model
        self.recipe = recipe
        self.checkpoint = checkpoint
        self.optimizer = make_optimizer(model, recipe)
        self.scaler = GradScaler(device.at.type, enabled=device.precision == "fp16")  # otherwise it does nothing
        self.step = 0
        self.kept_step = 0
        self.best: dict[str, Tensor] = {}  # the weights at `kept_step`
        self.history: list[dict[str, float]] = []  # the scores at each check
        self.unread_losses: list[Tensor] = []
        self.started = self.saved = time.monotonic()
        self.saving_took = 0.0
        if checkpoint.exists():
            self._resume()

    def count(self, step: int, loss: Tensor) -> None:
        self.step = step
        self.unread_losses.append(loss)

    def mean_loss(self) -> float:
        """Since it was last read. Reading it makes a GPU's host wait, so there it is read seldom."""
        mean = torch.stack(self.unread_losses).mean().item()
        self.unread_losses.clear()
        if not math.isfinite(mean):
            raise InputError(f"the loss is {mean} by step {self.step}; lower --lr, or use --precision fp32")
        return mean

    def is_time_to_check(self) -> bool:
        every = self.recipe.eval_every
        return self.step == self.recipe.steps or (every > 0 and self.step % every == 0)

    def is_time_to_save(self) -> bool:
        since = self.started if self.step == self.recipe.steps else self.saved  # a long run saves before it predicts
        wait = self.recipe.checkpoint_every
        if wait is None:
            wait = max(_SHORTEST_WAIT, _WAIT_PER_SECOND_SAVING * self.saving_took)
        return IS_MAIN and time.monotonic() - since >= wait

    def record(self, scores: dict[str, float]) -> None:
        """Add a check's accuracies to the history. With `keep="best"`, the first best on "dev" keeps its weights."""
        best_so_far = max((entry.get("dev", -1) for entry in self.history), default=-1)
        if self.recipe.keep == "best" and scores.get("dev", -1) > best_so_far:
            self.kept_step = self.step
            self.best = {}  # never two copies at once
            if self.step < self.recipe.steps:  # the last step's weights need no copy
                self.best = {name: x.to("cpu", copy=True) for name, x in self.model.state_dict().items()}
        if scores:
            self.history.append({"step": self.step, **scores})

    def finish(self) -> None:
        """Leave the model with the weights that are kept, and free the rest for predicting."""
        if self.best:
            self.model.load_state_dict(self.best)
        self.kept_step = self.kept_step or self.step
        self.best = {}
        self.optimizer.state.clear()
        self.model.zero_grad()

    def save(self) -> None:
        began = time.monotonic()
        groups = {"model": self.model.state_dict(), "best": self.best, **self.optimizer.state_dict()["state"]}
        tensors = {}
        for group, named in groups.items():
            for name, x in named.items():
                tensors[f"{group}/{name}"] = x
        counts = {"step": self.step, "kept_step": self.kept_step, "history": self.history}
        counts["seconds"] = time.monotonic() - self.started
        facts = {"progress": json.dumps(counts), "scaler": json.dumps(self.scaler.state_dict())}
        save_tensors(tensors, self.checkpoint, facts)
        self.saved = time.monotonic()
        self.saving_took = self.saved - began

    def _resume(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.checkpoint, "pt") as file:
                facts = file.metadata()
                for key in list(file.keys()):
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except SafetensorError:
            raise InputError(f"{self.checkpoint} is damaged; delete it to train from the start") from None
        counts = json.loads(facts["progress"])
        self.step, self.kept_step, self.history = counts["step"], counts["kept_step"], counts["history"]
        self.started -= counts["seconds"]
        self.best = groups.pop("best", {})
        self.model.load_state_dict(groups.pop("model"))
        moments = {int(n): state for n, state in groups.items()}  # the groups that are left, by parameter number
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        if scaling := json.loads(facts["scaler"]):
            self.scaler.load_state_dict(scaling)
        note(f"resuming after step {self.step}")
