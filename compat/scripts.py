"""The functions of version 0.1's train_head.py and report.py."""

import math
from argparse import Namespace
from typing import Any

from analysis.papers.pages import training_data
from analysis.papers.results import Results, Section
from data.cli import InputError
from data.splits import Splits
from data.tasks import Task
from model.tokenizer import Tokenizer
from running import ngram_run
from running.folder import Output
from running.hub import locate_roberta


def run_ngrams(args: Namespace, task: Task, splits: Splits) -> dict[str, Any]:
    out = Output(
        args.out, not args.no_save, args.set_aside, settings=vars(args), defaults=getattr(args, "defaults", {})
    )
    return ngram_run.run_ngrams(
        task, splits, out, input_mode=args.input, epochs=args.epochs, lr=args.lr, seed=args.seed
    )


def run_roberta(args: Namespace, task: Task, splits: Splits) -> dict[str, Any]:
    source = locate_roberta(args.model)
    args.max_length = min(args.max_length, source.max_length)
    if args.steps is None:
        args.steps = args.epochs * math.ceil(len(splits.train) / args.batch_size)

    from compat.signatures import describe, finetune, head_labels, head_method  # these need torch

    if args.steps == 0 and source.labels and set(source.labels) != set(head_labels(task)):
        raise InputError(f"{args.model} has the labels {', '.join(source.labels)}; train it for a step or more")
    method = head_method(Tokenizer(source.file("tokenizer.json")), task, vars(args))
    return finetune(args, describe(args, "head", task, splits), splits, source, method, head_labels(task))


def provenance(results: Results, key: str, section: Section) -> str:
    """The commands behind the section that has just been built, and which of its runs are missing or sampled."""
    kinds = list(dict.fromkeys([*results.asked, *section.also_from]))
    records = {folder.name: results.record(folder) for kind in kinds for folder in results.runs(kind)}
    text = f"Made by `make {key}`."
    if sampled := [name for name, run in records.items() if "task" in run and "sample" in training_data(run)]:
        text += f" Rests on a sample of the training set: {', '.join(sampled)}."
    if absent := [f"`{kind}`" for kind in kinds if not results.runs(kind)]:
        text += f" **Runs that are missing:** {', '.join(absent)}."
    if commands := "\n".join(run["command"] for run in records.values()):
        text += f"\n\n<details><summary>Commands</summary>\n\n```\n{commands}\n```\n\n</details>"
    return text + "\n"
