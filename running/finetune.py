"""A RoBERTa run from start to finish: tokenize, load, train, predict, and fill the run folder."""

import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn
from torch.amp import GradScaler
from tqdm import tqdm

from data.cli import IS_MAIN, InputError, note
from data.files import write_jsonl
from data.predictions import Scorer, accuracy, predict_rows
from data.splits import Splits
from data.tasks import Row, Task
from model.device import Device, choose_device
from model.losses import Example, Method, Objective, debiased, encode_all
from model.training import Recipe, batches, make_optimizer, training_loop
from running.folder import CHECKPOINT, Output, claim, finish, locked, new_record
from running.hub import Source
from running.inference import predict
from running.monitor import Check, Monitor, Progress
from running.weights import load_model, save_model

if TYPE_CHECKING:
    from model.remedies import Remedy


def run_roberta(
    source: Source,
    task: Task,
    splits: Splits,
    method: Method,
    recipe: Recipe,
    out: Output,
    *,
    remedy: "Remedy | None" = None,
    device: str = "auto",
    precision: str = "auto",
) -> dict[str, Any]:
    """Train `source` by `method`, which is from `make_prompt` or `make_head`. Returns what run.json holds."""
    settings = {"eval_limit": None, "no_save": not out.save, **asdict(recipe), **method.settings, **out.settings}
    if remedy:
        settings["debias"] = remedy.name
        method = debiased(method, remedy.name)
    if "template" in method.settings:
        record = new_record("prompt", source.name, task, splits, settings, remedy)
        record |= {"template": settings["template"], "label_words": settings["verbalizer"]}
        head = None
    else:
        record = new_record("head", source.name, task, splits, settings, remedy)
        head = task.outputs
    run = Run(source, head, splits, method, recipe, choose_device(device, precision), remedy)
    return run.fill(out, record)


def train(
    model: nn.Module,
    examples: list[Example],
    loss: Objective,
    recipe: Recipe,
    device: Device,
    check: Check = lambda step: {},
    checkpoint: Path | None = None,
) -> Progress:
    """Train in place. `check(step)` gives accuracies by name; with `keep="best"`, the first best "dev" is kept."""
    if recipe.steps == 0:
        return Progress()
    optimizer = make_optimizer(model, recipe)
    scaler = GradScaler(device.at.type, enabled=device.precision == "fp16")  # in any other precision it does nothing
    monitor = Monitor(model, optimizer, scaler, recipe, device, check, checkpoint)
    steps = monitor.remaining(batches(examples, recipe))
    training_loop(model, loss, steps, optimizer, scaler, recipe, device, monitor.after)
    return monitor.finish()


class Run:
    """A run whose files are tokenized. Any fault in them is found here, before the weights load."""

    def __init__(
        self,
        source: Source,
        head: Sequence[str] | None,
        splits: Splits,
        method: Method,
        recipe: Recipe,
        device: Device,
        remedy: "Remedy | None" = None,
    ) -> None:
        """`head` names the outputs of a classification head; None trains through the MLM head."""
        if recipe.steps and (device.at.type, device.precision) == ("mps", "fp16"):
            raise InputError("on MPS, fused AdamW can't be trusted to skip a step that overflows; use --precision fp32")
        self.started = time.monotonic()
        self.source = source
        self.head = head
        self.splits = splits
        self.method = method
        self.recipe = recipe
        self.device = device
        self.examples = list(encode_all(method, splits.train))
        if remedy:
            for n, example in enumerate(self.examples):
                weight = example.weight * float(remedy.weights[n])
                self.examples[n] = replace(example, weight=weight, bias=tuple(remedy.bias[n].tolist()))
        self.encoded: dict[int, Example] = {}  # by the row's identity: ids may repeat from file to file
        for rows in [*splits.scored.values(), *splits.watched.values()]:
            for example, row in zip(encode_all(method, rows), rows, strict=True):
                self.encoded[id(row)] = example

    def fill(self, out: Output, record: dict[str, Any]) -> dict[str, Any]:
        """Claim the folder and train, unless it holds this run already."""
        record["base_model"]["revision"] = self.source.revision()
        with locked(out.folder):
            with self.device.main_first():  # it may set an old run aside
                finished = claim(out.folder, record, out.set_aside, out.again, out.defaults)
            return finished or self._train(out, record)

    def _train(self, out: Output, record: dict[str, Any]) -> dict[str, Any]:
        device = self.device
        torch.manual_seed(self.recipe.seed)  # for a new head
        model = load_model(self.source, self.head).to(device.at)
        size = f"{self.recipe.steps} steps, {len(self.examples)} examples"
        note(f"{self.source.name} on {device.describe()} in {device.precision}: {size}")

        scorer = partial(self._logits, model)
        check = partial(_check, scorer, record["labels"], self.splits, self.recipe, out.folder)
        check(0)
        progress = train(model, self.examples, self.method.loss, self.recipe, device, check, out.folder / CHECKPOINT)

        if IS_MAIN and out.save:
            save_model(model, self.source.file("tokenizer.json"), out.folder, self.head or ())
        record |= {"device": device.describe(), "precision": device.precision, "processes": device.processes}
        record |= {"kept_step": progress.kept_step, "history": progress.history, "seconds": progress.seconds}
        return finish(out.folder, record, self.splits, scorer, self.started)

    def _logits(self, model: nn.Module, rows: list[Row]) -> np.ndarray:
        examples = (self.encoded.get(id(row)) or self.method.encode(row) for row in rows)
        return predict(model, self.method.logits, examples, len(rows), self.device)


def _check(
    scorer: Scorer, labels: Sequence[str], splits: Splits, recipe: Recipe, folder: Path, step: int
) -> dict[str, float]:
    """The accuracy on the development set and on the watched files."""
    scores = {}
    # Step 0 is never selected, and the final model's development score comes with its predictions.
    if "dev" in splits.scored and step > 0 and (step < recipe.steps or recipe.keep == "best"):
        scores["dev"] = accuracy(list(predict_rows(scorer, splits.scored["dev"], labels)))["accuracy"]
    for name, rows in splits.watched.items():
        lines = list(predict_rows(scorer, rows, labels))
        scores[name] = accuracy(lines)["accuracy"]
        for label in sorted({line["label"] for line in lines}):  # on HANS, that is with and without cues
            with_label = [line for line in lines if line["label"] == label]
            scores[f"{name} {label}"] = accuracy(with_label)["accuracy"] or 0.0
        if IS_MAIN:
            write_jsonl(folder / "watch" / f"{name}-{step}.jsonl", lines)
    if scores and IS_MAIN:
        tqdm.write(f"step {step}: " + ", ".join(f"{name} {x:.1f}" for name, x in scores.items()), sys.stderr)
    return scores
