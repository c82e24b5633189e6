"""Functions of version 0.1 that took a script's flags as one object."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from data.splits import Splits, load_splits
from data.tasks import Task, with_fields
from model.device import choose_device
from model.head import make_head
from model.losses import Method
from model.prompt import make_prompt
from model.tokenizer import Tokenizer
from model.training import Recipe
from running.finetune import Run
from running.folder import Output, new_record
from running.hub import Source


def with_flags(task: Task, args: Any) -> Task:
    return with_fields(task, args.context, args.target, args.label)


def read_splits(args: Namespace, task: Task, shots: int | None = None, size: int | None = None) -> tuple[Task, Splits]:
    names = ("data_dir", "train", "dev", "watch", "seed", "eval_limit", "dev_limit", "label_map")
    flags = {name: getattr(args, name) for name in names if hasattr(args, name)}
    return load_splits(task, evaluate=args.eval, evaluate_shuffled=args.eval_shuffled, shots=shots, size=size, **flags)


def describe(args: Namespace, kind: str, task: Task, splits: Splits) -> dict[str, Any]:
    return new_record(kind, args.model, task, splits, vars(args))


def head_method(tokenizer: Tokenizer, task: Task, settings: Mapping[str, Any]) -> Method:
    return make_head(tokenizer, task, settings["input"], settings["max_length"], settings["seed"])


def prompt_method(tokenizer: Tokenizer, task: Task, settings: Mapping[str, Any]) -> Method:
    options = {name: settings[name] for name in ("verbalizer", "max_length", "decoding") if name in settings}
    return make_prompt(tokenizer, task, settings["template"], **options)


def finetune(
    args: Namespace, run: dict[str, Any], splits: Splits, source: Source, method: Method, head: Sequence[str] | None
) -> dict[str, Any]:
    recipe = Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)})
    again, defaults = getattr(args, "again", False), getattr(args, "defaults", {})
    out = Output(args.out, not args.no_save, args.set_aside, again, defaults=defaults)
    return Run(source, head, splits, method, recipe, choose_device(args.device, args.precision)).fill(out, run)


def head_labels(task: Task) -> tuple[str, ...]:
    return task.outputs


SURROGATE = re.compile("[\ud800-\udfff]")  # what a byte that is not UTF-8 was first read as
