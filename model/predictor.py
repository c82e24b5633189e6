"""Any saved model as a function from rows to logits: one of our runs, or a published RoBERTa classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from data.cli import InputError
from data.perturb import seen_fields, view
from data.predictions import Scorer
from data.reader import Row
from data.runs import task_of
from data.tasks import TASKS, Task, label_name
from model.hub import WEIGHTS, Source, locate
from model.ngrams import Ngrams, load_ngrams, ngram_logits
from model.tokenizer import Tokenizer

if TYPE_CHECKING:  # torch is imported only once a RoBERTa is needed
    from model.method import Method


@dataclass(frozen=True)
class Saved:
    """What a model expects, known without loading its weights."""

    source: Source
    kind: str  # prompt, head or ngrams
    task: Task
    settings: Mapping[str, Any]
    outputs: tuple[str, ...] | None  # of its classification head, as the checkpoint names them


def open_model(name: str, label_map: Mapping[str, str] = {}) -> Saved:
    source = locate(name)
    if source.run:
        return Saved(source, source.run["kind"], task_of(source.run), source.run["settings"], source.labels or None)
    if len(source.labels) < 2:
        remedy = "make a zero-shot run with train_prompt.py --steps 0, or give a classifier"
        raise InputError(f"{name} has no classification head and no prompt; {remedy}")
    labels = tuple(label_name(label, label_map, name) for label in source.labels)
    settings = {"input": "full", "seed": 0, "max_length": source.max_length}
    return Saved(source, "head", replace(TASKS["mnli"], name="published", labels=labels), settings, source.labels)


def as_fields(rows: list[Row], theirs: Task, saved: Saved) -> list[Row]:
    """Rows whose fields have other names than the model's, renamed in order: context first, then target."""
    mode = saved.settings.get("input", "full")
    given, needed = seen_fields(theirs, mode), seen_fields(saved.task, mode)
    if set(theirs.fields) >= set(needed):
        return rows
    if len(given) != len(needed):
        raise InputError(f"{saved.source.name} reads {', '.join(needed)}; name as many fields as that")
    names = dict(zip(given, needed, strict=True))
    return [row.but({new: row[old] for old, new in names.items()}) for row in rows]


def ngram_scorer(model: Ngrams, task: Task, settings: Mapping[str, Any], rows: list[Row]) -> np.ndarray:
    rows = [view(row, task, settings["input"], settings["seed"]) for row in rows]
    return ngram_logits(model, rows, seen_fields(task, settings["input"]))


def method_of(saved: Saved) -> tuple[Tokenizer, "Method"]:
    from model.head import head_method
    from model.prompt import prompt_method

    tokenizer = Tokenizer(saved.source.file("tokenizer.json"))
    return tokenizer, (prompt_method if saved.kind == "prompt" else head_method)(tokenizer, saved.task, saved.settings)


def load_scorer(saved: Saved, data: Task, device_name: str = "auto", precision: str = "auto") -> Scorer:
    """A scorer for rows that have the fields of `data`."""
    if saved.source.run is None:  # a published classifier takes any context and target as its pair
        saved = replace(saved, task=replace(data, labels=saved.task.labels))
    as_fields([], data, saved)
    if saved.kind == "ngrams":
        bag = partial(ngram_scorer, load_ngrams(saved.source.file(WEIGHTS)), saved.task, saved.settings)
        return lambda rows: bag(as_fields(rows, data, saved))
    from model.checkpoint import load_model
    from model.device import choose_device
    from model.inference import predict
    from model.method import encode_all

    device, (_, method) = choose_device(device_name, precision), method_of(saved)
    load = cache(lambda: load_model(saved.source, saved.outputs).to(device.at))

    def scorer(rows: list[Row]) -> np.ndarray:
        rows = as_fields(rows, data, saved)
        if saved.task.multiple_choice:  # a choice can be too long: find that out before the weights load
            for row in rows:
                method.encode(row)
        return predict(load(), method.logits, encode_all(method, rows), len(rows), device)

    return scorer
