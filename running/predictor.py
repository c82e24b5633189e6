"""Any saved model as a function from rows to logits: one of our runs, or a published RoBERTa classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from data.cli import InputError
from data.labels import is_numbered, label_name, map_to_give, note_better_numbering, plain_name
from data.predictions import Scorer, accuracy, model_map
from data.sampling import seen_fields, view
from data.tasks import TASKS, Row, Task
from model.choice_ngrams import choice_ngram_logits
from model.ngrams import Ngrams, load_ngrams, ngram_logits
from model.tokenizer import Tokenizer
from running.folder import task_of
from running.hub import WEIGHTS, Source, locate

if TYPE_CHECKING:  # torch is imported only once a RoBERTa is needed
    from model.losses import Method


@dataclass(frozen=True)
class Saved:
    """What a model expects, known without loading its weights."""

    source: Source
    kind: str  # prompt, head or ngrams
    task: Task
    settings: Mapping[str, Any]
    outputs: tuple[str, ...] | None  # of its classification head, as the checkpoint names them
    renamed: tuple[str, ...] = ()  # the task's labels, if --prediction-map gave them other names

    @property
    def labels(self) -> tuple[str, ...]:
        """What its predictions call each of its classes."""
        return self.renamed or self.task.labels


def open_model(name: str, label_map: Mapping[str, str] = {}, prediction_map: Mapping[str, str] = {}) -> Saved:
    source = locate(name)
    if source.run:
        task = task_of(source.run)
        renamed = tuple(label_name(label, prediction_map, name) for label in task.labels) if prediction_map else ()
        return Saved(source, source.run["kind"], task, source.run["settings"], source.labels or None, renamed)
    if len(source.labels) < 2:
        remedy = "make a zero-shot run with train_prompt.py --steps 0, or give a classifier"
        raise InputError(f"{name} has no classification head and no prompt; {remedy}")
    names = model_map(label_map, prediction_map)
    if not any(plain_name(old) in source.labels for old in names):
        names |= {f"label_{old}": new for old, new in prediction_map.items()}  # 0 may stand for LABEL_0
    labels = tuple(label_name(label, names, name) for label in source.labels)
    settings = {"input": "full", "seed": 0, "max_length": source.max_length}
    return Saved(source, "head", replace(TASKS["mnli"], name="published", labels=labels), settings, source.labels)


def unnamed_labels(saved: Saved, wanted: Sequence[str]) -> str:
    """What to tell the user of a model whose classes are only numbers; for any other, nothing."""
    if not all(map(is_numbered, saved.labels)) or set(saved.labels) & set(wanted):
        return ""
    remedy = map_to_give("--prediction-map", saved.labels, wanted)
    return f"{saved.source.name} doesn't name its labels ({', '.join(saved.labels).upper()}); {remedy}"


def check_numbering(saved: Saved, lines: list[Row]) -> None:
    """Warn if the model's classes are numbers, and its predictions would score far higher under other names."""
    if accuracy(lines)["accuracy"] is None:
        return
    own_labels = saved.task.labels if saved.source.run else saved.source.labels
    own_name = dict(zip(saved.labels, own_labels, strict=True))
    scored = [line for line in lines if "label" in line]
    answers = [line["prediction"] for line in scored]
    given = [own_name.get(answer, answer) for answer in answers]
    note_better_numbering(given, answers, [line["label"] for line in scored], saved.source.name)


def as_fields(rows: list[Row], theirs: Task, saved: Saved, in_order: bool = False) -> list[Row]:
    """The rows under the model's own field names: matched in order, context first, unless they have those names.

    `in_order` matches them so even then, which swaps two fields whose roles the user has swapped.
    """
    mode = saved.settings.get("input", "full")
    given = seen_fields(theirs, mode)
    needed = seen_fields(saved.task, mode)
    swapping = in_order and len(given) == len(needed) and given != needed
    if set(theirs.fields) >= set(needed) and not swapping:
        return rows
    if len(given) != len(needed):
        raise InputError(f"{saved.source.name} reads {', '.join(needed)}; name as many fields as that")
    renamed = []
    for row in rows:
        renamed.append(row.replaced({new: row[old] for old, new in zip(given, needed, strict=True)}))
    return renamed


def ngram_scorer(model: Ngrams, task: Task, settings: Mapping[str, Any], rows: list[Row]) -> np.ndarray:
    rows = [view(row, task, settings["input"], settings["seed"]) for row in rows]
    if task.any_number_of_choices:
        return choice_ngram_logits(model, rows, task.target)
    return ngram_logits(model, rows, seen_fields(task, settings["input"]))


def method_of(saved: Saved) -> tuple[Tokenizer, "Method"]:
    from model.head import make_head
    from model.prompt import make_prompt

    tokenizer = Tokenizer(saved.source.file("tokenizer.json"))
    task, settings = saved.task, saved.settings
    if saved.kind == "head":
        return tokenizer, make_head(tokenizer, task, settings["input"], settings["max_length"], settings["seed"])
    prompt = [settings[name] for name in ("template", "verbalizer", "max_length", "decoding")]
    return tokenizer, make_prompt(tokenizer, task, *prompt, settings.get("input", "full"), settings["seed"])


def load_scorer(
    saved: Saved, data: Task, device_name: str = "auto", precision: str = "auto", in_order: bool = False
) -> Scorer:
    """A scorer for rows that have the fields of `data`."""
    if saved.source.run is None:  # a published classifier takes any context and target as its pair
        saved = replace(saved, task=replace(data, labels=saved.task.labels))
    elif saved.task.any_number_of_choices:  # it scores one choice at a time, so any number will do
        if not data.multiple_choice:
            raise InputError(f"{saved.source.name} is a multiple-choice model; name the choices with --choices")
        saved = replace(saved, task=replace(saved.task, target=data.target, labels=data.labels))
    as_fields([], data, saved)  # fields that can't be matched are refused before anything loads
    if saved.kind == "ngrams":
        bag = partial(ngram_scorer, load_ngrams(saved.source.file(WEIGHTS)), saved.task, saved.settings)
        return lambda rows: bag(as_fields(rows, data, saved, in_order))
    from model.device import choose_device
    from model.losses import encode_all
    from running.inference import predict
    from running.weights import load_model

    device = choose_device(device_name, precision)
    _, method = method_of(saved)
    load = cache(lambda: load_model(saved.source, saved.outputs).to(device.at))

    def scorer(rows: list[Row]) -> np.ndarray:
        rows = as_fields(rows, data, saved, in_order)
        if saved.task.multiple_choice:  # a choice can be too long: find that out before the weights load
            for row in rows:
                method.encode(row)
        return predict(load(), method.logits, encode_all(method, rows), len(rows), device)

    return scorer
