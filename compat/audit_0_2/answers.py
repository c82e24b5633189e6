"""Version 0.2: the model's answers, read as classes. An answer that is not clear is none: -1."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from auditing.asking.asker import Function, as_shown
from auditing.rows import Data
from compat import choices
from data.cli import InputError, note, progress_bar
from data.labels import is_right, label_name, map_to_give, note_better_numbering, plain_name
from data.predictions import on_ids_of, predict_rows, read_answers
from data.tasks import Row, Task, offered
from running.predictor import check_numbering, load_scorer, open_model, unnamed_labels

Raw = dict[str, list[list[Any]]]  # by "test" or probe: each model's answer to each row, as it gave it
_WRAPPING = " \t\n.:;,!()[]*_`\"'“”"
_PREAMBLE = re.compile(r"(the )?(correct |final )?(answer|label|option|choice)( is)?\b[\s:*]*")
_LETTER_THEN_TEXT = re.compile(r"\(?([a-z])[.):]\s+(.+)", re.DOTALL)


def ask_function(function: Function, asked: Mapping[str, list[Row]], task: Task, batch_size: int) -> Raw:
    raw: Raw = {}
    with progress_bar(None, "asking the model", sum(map(len, asked.values())), "row") as bar:
        for name, rows in asked.items():
            answers: list[Any] = []
            for start in range(0, len(rows), batch_size):
                batch = [as_shown(row, task) for row in rows[start : start + batch_size]]
                returned = function(batch)
                listed = [] if isinstance(returned, str | Mapping) or not np.iterable(returned) else list(returned)
                if len(listed) != len(batch):
                    cause = f"the model was given {len(batch)} rows, and returned {str(returned)[:60]!r}"
                    raise InputError(f"{cause}; it must return a list with one answer for each row")
                answers += listed
                bar.update(len(batch))
            raw[name] = [answers]
    return raw


def ask_saved(
    name: str,
    asked: Mapping[str, list[Row]],
    data: Data,
    label_map: Mapping[str, str],
    prediction_map: Mapping[str, str],
    device: str,
    precision: str,
) -> Raw:
    """One of our runs, or a published classifier."""
    saved = open_model(name, label_map, prediction_map)
    if saved.task.multiple_choice != data.task.multiple_choice:
        raise InputError(f"{name} and this data differ in kind: only one of them is multiple choice")
    labels = data.task.labels if data.task.multiple_choice else tuple(map(plain_name, saved.labels))
    for row in asked["test"]:
        if not any(is_right(label, row["label"]) or is_right(row["label"], label) for label in labels):
            cause = f"{row.where}: {name} has no label {row['label']!r}, only {', '.join(labels)}; see --prediction-map"
            raise InputError(unnamed_labels(saved, data.task.labels) or cause)
    if saved.kind == "ngrams" and {device, precision} != {"auto"}:
        note("--device and --precision have no effect with the n-grams")
    scorer = load_scorer(saved, data.task, device, precision)
    raw: Raw = {}
    for probe, rows in asked.items():
        lines = list(predict_rows(scorer, rows, labels))
        raw[probe] = [[line["prediction"] for line in lines]]
        if probe == "test" and prediction_map:
            check_numbering(saved, lines)
    return raw


def read_files(paths: Sequence[Path], asked: Mapping[str, list[Row]], test: list[Row]) -> Raw:
    """Sort prediction files by their ids. Several for the same rows are seeds. `test` is all the test rows."""
    raw: Raw = {}
    for path in paths:
        lines = on_ids_of(test, read_answers(path))
        by_id = {line["id"]: line for line in lines}
        used = 0
        for name, rows in asked.items():
            missing = [row for row in rows if row["id"] not in by_id]
            if len(missing) == len(rows):
                continue
            if missing:
                cause = (
                    f"{path} lacks {len(missing)} of {len(rows)} ids, such as {missing[0]['id']!r} ({missing[0].where})"
                )
                raise InputError(f"{cause}; predict all of probes/{name}.jsonl, from an audit with these same flags")
            raw.setdefault(name, []).append([by_id[row["id"]].get("prediction") for row in rows])
            used += len(rows)
        if not used:
            raise InputError(f"{path} has no id of the test rows or the probes, such as {asked['test'][0]['id']!r}")
        if used < len(lines):
            note(f"{path}: using {used} of its {len(lines)} predictions; the others are not among the rows scored")
    if "test" not in raw:
        raise InputError("--predictions holds only probes; add the predictions for the test rows themselves")
    for name, models in raw.items():
        if len(models) != len(raw["test"]):
            raise InputError(
                f"--predictions has {len(raw['test'])} models; give each one {name} file, in the same order"
            )
    return raw


def read_column(column: str, rows: list[Row]) -> Raw:
    if not any(column in row for row in rows):
        raise InputError(f"{rows[0].where}: no field {column!r} among: {', '.join(rows[0])}; name the predictions' own")
    return {"test": [[row.get(column) for row in rows]]}


def _likeliest(answer: Any, row: Row, task: Task) -> Any:
    """The label in an answer that is probabilities, or that is a `transformers` pipeline's."""
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    if isinstance(answer, list | tuple) and answer and all(isinstance(x, Mapping) and "score" in x for x in answer):
        answer = max(answer, key=lambda x: x["score"])
    if isinstance(answer, Mapping) and isinstance(answer.get("label"), str):
        return answer["label"]
    if isinstance(answer, list | tuple) and len(answer) > 1:
        fields = offered(row, task.target)
        if not (task.multiple_choice and len(answer) in (len(fields), len(task.target))):
            raise InputError(
                f"the model answered {str(answer)[:60]}; give a label, or a dict from label to probability"
            )
        answer = dict(zip(fields if len(answer) == len(fields) else task.target, answer, strict=True))
    if not isinstance(answer, Mapping):
        return answer
    if not all(isinstance(x, int | float) or hasattr(x, "item") for x in answer.values()):
        raise InputError(f"the model answered {str(answer)[:60]}; give a label, or a dict from label to probability")
    scored = {label: x for label, x in answer.items() if x == x}  # NaN differs from itself
    return max(scored, key=scored.__getitem__, default=None)


def _spellings(name: str) -> list[str]:
    """An answer as it stands, and then without what an LLM puts around it, as in "The answer is (b)."."""
    bare = name.strip(_WRAPPING)
    preamble = _PREAMBLE.match(bare)
    return [name, bare, bare[preamble.end() :].strip(_WRAPPING) if preamble else bare]


def _choice(name: str, row: Row, task: Task, first_index: int | None, is_text: bool) -> str | None:
    texts = row.replaced({field: row[field].strip(_WRAPPING) for field in task.target})
    for spelling in _spellings(name):
        text = choices.by_text(spelling, row, task.target) or choices.by_text(spelling, texts, task.target)
        place = choices.by_place(spelling, row, task.target, first_index)
        if text or place:
            return text if is_text else place or text
    both = _LETTER_THEN_TEXT.fullmatch(name)  # "B. the choice's text", if the two agree
    if both:
        place = choices.by_place(both[1], row, task.target, None)
        return place if place and texts[place].lower() == both[2].strip(_WRAPPING) else None
    return None


def as_classes(answers: Sequence[Any], rows: Sequence[Row], data: Data, names: Mapping[str, str]) -> np.ndarray:
    """`names` renames the model's labels."""
    task = data.task
    given = [label_name(_likeliest(x, row, task), {}, row.where) for x, row in zip(answers, rows, strict=True)]
    renamed = [label_name(name, names, "an answer") for name in given]
    if task.multiple_choice:
        first_index = choices.first_index_of([_spellings(name)[-1] for name in renamed], rows, task.target)
        first_index = task.first_index if first_index is None else first_index
        is_text = all(choices.by_text(name, row, task.target) for name, row in zip(renamed, rows, strict=True) if name)
        fields = [_choice(name, row, task, first_index, is_text) for name, row in zip(renamed, rows, strict=True)]
        return np.array([task.target.index(field) if field else -1 for field in fields])
    number = {}
    for name in set(given):
        found = [data.test.class_of(label_name(spelling, names, "an answer")) for spelling in _spellings(name)]
        number[name] = next((n for n in found if n >= 0), -1)
    if rows and "#" not in rows[0]["id"]:
        note_better_numbering(given, renamed, [row["label"] for row in rows], "the model")
    return np.array([number[name] for name in given])


def read_all(raw: Raw, asked: Mapping[str, list[Row]], data: Data, names: Mapping[str, str]) -> dict[str, np.ndarray]:
    """By "test" or probe, (models, rows) classes."""
    found = {}
    for name in asked.keys() & raw.keys():
        found[name] = np.array([as_classes(answers, asked[name], data, names) for answers in raw[name]])
    for answers, classes in zip(raw["test"], found["test"], strict=True):
        if (classes < 0).all():
            seen = sorted(
                {str(_likeliest(x, row, data.task))[:30] for x, row in zip(answers, asked["test"], strict=True)}
            )
            remedy = map_to_give("--prediction-map", seen[:4], data.test.classes)
            raise InputError(f"none of the model's answers is a label of this data; {remedy}")
    return {name: found[name] for name in asked if name in found}
