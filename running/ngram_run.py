"""An n-gram run from start to finish. It needs no torch."""

import time
from functools import partial

from data.cli import IS_MAIN
from data.files import WEIGHTS
from data.runs import RunInfo
from data.splits import Splits
from data.tasks import Task
from model.ngrams import save_ngrams, train_ngrams
from running.folder import Output, claimed, finish, finished_run
from running.predictor import ngram_input, ngram_scorer
from running.run_info import describe_run
from running.trained_on import new_hashes


def run_ngrams(task: Task, splits: Splits, out: Output) -> RunInfo:
    """`out.flags` are train_head.py's flags. Returns what run.json holds."""
    started = time.monotonic()
    run = describe_run("ngrams", None, task, splits, out.flags)
    if finished := finished_run(out, run, splits):
        return finished
    with claimed(out, run):
        rows, fields = ngram_input(splits.train, task, out.flags)
        labels = None if task.any_number_of_choices else task.labels
        epochs, lr, seed = (out.flags[name] for name in ("epochs", "lr", "seed"))
        model = train_ngrams(rows, fields, labels, epochs, lr, seed, splits.weights, splits.bias)
        if IS_MAIN and not out.flags["no_save"]:
            save_ngrams(model, out.folder / WEIGHTS)
        run |= {"device": "CPU", "precision": "fp32"}
        scorer = partial(ngram_scorer, model, task, out.flags)
        return finish(out.folder, run, splits, scorer, started, new_hashes(None, task, splits, trains=True))
