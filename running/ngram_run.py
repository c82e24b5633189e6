"""An n-gram run from start to finish. It needs no torch."""

import time
from functools import partial

from data.cli import IS_MAIN
from data.files import WEIGHTS
from data.runs import Record
from data.splits import Splits
from data.tasks import Task
from model.ngrams import save_ngrams, train_ngrams
from running.folder import Output, claimed, finish, finished_run, new_record
from running.predictor import ngram_input, ngram_scorer


def run_ngrams(task: Task, splits: Splits, out: Output) -> Record:
    """`out.settings` are train_head.py's flags. Returns what run.json holds."""
    started = time.monotonic()
    record = new_record("ngrams", {"name": "ngrams", "revision": None}, task, splits, {}, out)
    if finished := finished_run(out, record, splits):
        return finished
    with claimed(out, record):
        rows, fields = ngram_input(splits.train, task, out.settings)
        labels = None if task.any_number_of_choices else task.labels
        epochs, lr, seed = (out.settings[name] for name in ("epochs", "lr", "seed"))
        model = train_ngrams(rows, fields, labels, epochs, lr, seed, splits.weights, splits.bias)
        if IS_MAIN and out.save:
            save_ngrams(model, out.folder / WEIGHTS)
        record |= {"device": "CPU", "precision": "fp32"}
        return finish(out.folder, record, splits, partial(ngram_scorer, model, task, out.settings), started)
