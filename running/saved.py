"""What a saved model expects and what it calls its classes, known without loading its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from data.cli import InputError
from data.label_order import note_better_numbering
from data.labels import is_numbered, label_name, map_to_give, plain_name
from data.prediction_files import model_map
from data.predictions import accuracy
from data.runs import task_of
from data.tasks import TASKS, Row, Task
from running.hub import Source, locate


@dataclass(frozen=True)
class Saved:
    source: Source
    kind: str  # prompt, head or ngrams
    task: Task
    settings: Mapping[str, Any]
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
        return Saved(source, source.run["kind"], task, source.run["settings"], renamed)
    if len(source.labels) < 2:
        remedy = "make a zero-shot run with train_prompt.py --steps 0, or give a classifier"
        raise InputError(f"{name} has no classification head and no prompt; {remedy}")
    names = model_map(label_map, prediction_map)
    if not any(plain_name(old) in source.labels for old in names):
        names |= {f"label_{old}": new for old, new in prediction_map.items()}  # 0 may stand for LABEL_0
    labels = tuple(label_name(label, names, name) for label in source.labels)
    settings = {"input": "full", "seed": 0, "max_length": source.max_length}
    return Saved(source, "head", replace(TASKS["mnli"], name="published", labels=labels), settings)


def unnamed_labels(saved: Saved, wanted: Sequence[str]) -> str:
    """What to tell the user of a model whose classes are only numbers; for any other, nothing."""
    if not all(map(is_numbered, saved.labels)) or set(saved.labels) & set(wanted):
        return ""
    remedy = map_to_give("--prediction-map", saved.labels, wanted)
    return f"{saved.source.name} doesn't name its labels ({', '.join(saved.labels).upper()}); {remedy}"


def check_numbering(saved: Saved, lines: list[Row]) -> None:
    """Warn if the model's classes are numbers, and its predictions would score far higher under other names."""
    if accuracy(lines)["accuracy"] is not None:
        own_name = dict(zip(saved.labels, saved.task.labels if saved.source.run else saved.source.labels, strict=True))
        scored = [line for line in lines if "label" in line]
        note_better_numbering([own_name.get(line["prediction"], "") for line in scored], scored, saved.source.name)
