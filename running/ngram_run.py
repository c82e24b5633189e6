"""An n-gram run from start to finish. It needs no torch."""

import time
from functools import partial
from typing import Any

from data.cli import IS_MAIN
from data.sampling import seen_fields, view
from data.splits import Splits
from data.tasks import Task
from model.choice_ngrams import train_choice_ngrams
from model.ngrams import save_ngrams, train_ngrams
from model.remedies import Remedy
from running.folder import Output, claim, finish, locked, new_record
from running.hub import WEIGHTS
from running.predictor import ngram_scorer


def run_ngrams(
    task: Task,
    splits: Splits,
    out: Output,
    *,
    input_mode: str = "full",
    epochs: int = 5,
    lr: float = 0.5,
    seed: int = 42,
    remedy: Remedy | None = None,
) -> dict[str, Any]:
    """Returns what run.json holds."""
    started = time.monotonic()
    settings = {"input": input_mode, "epochs": epochs, "lr": lr, "seed": seed, "no_save": not out.save, **out.settings}
    if remedy:
        settings["debias"] = remedy.name
    run = new_record("ngrams", "ngrams", task, splits, settings, remedy)
    with locked(out.folder):
        finished = claim(out.folder, run, out.set_aside, out.again, out.defaults)
        if finished:
            return finished
        rows = [view(row, task, input_mode, seed) for row in splits.train]
        weights = remedy.weights if remedy else None
        expert = remedy.bias if remedy and remedy.name == "poe" else None
        if task.any_number_of_choices:
            model = train_choice_ngrams(rows, task.target, epochs, lr, seed, weights, expert)
        else:
            model = train_ngrams(rows, seen_fields(task, input_mode), task.labels, epochs, lr, seed, weights, expert)
        if IS_MAIN and out.save:
            save_ngrams(model, out.folder / WEIGHTS)
        run |= {"device": "CPU", "precision": "fp32"}
        return finish(out.folder, run, splits, partial(ngram_scorer, model, task, settings), started)
