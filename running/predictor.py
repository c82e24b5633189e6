"""Any saved model as a function from rows to logits: one of our runs, or a published RoBERTa classifier."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from data.cli import InputError
from data.files import WEIGHTS
from data.predictions import Scorer
from data.sampling import seen_fields, view
from data.tasks import Row, Task
from model.ngrams import Ngrams, load_ngrams, ngram_logits
from running.saved import Saved


def as_fields(rows: list[Row], theirs: Task, saved: Saved, in_order: bool = False) -> list[Row]:
    """The rows under the model's own field names: matched in order, context first, unless they have those names.

    `in_order` matches them so even then, which swaps two fields whose roles the user has swapped.
    """
    mode = saved.settings["input"]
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


def ngram_input(rows: list[Row], task: Task, settings: Mapping[str, Any]) -> tuple[list[Row], tuple[str, ...]]:
    """The rows as n-grams with these settings see them, and the fields that they read."""
    fields = task.target if task.any_number_of_choices else seen_fields(task, settings["input"])
    return [view(row, task, settings["input"], settings["seed"]) for row in rows], fields


def ngram_scorer(model: Ngrams, task: Task, settings: Mapping[str, Any], rows: list[Row]) -> np.ndarray:
    return ngram_logits(model, *ngram_input(rows, task, settings))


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
    from running.reloaded import Reloaded  # it imports torch, which the n-grams don't need

    roberta = Reloaded(saved, device_name, precision)
    return lambda rows: roberta.logits(as_fields(rows, data, saved, in_order))
