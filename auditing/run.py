"""The audit as a function: rows in, a `Finding` out. A mistake raises `InputError`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from auditing.asking.asker import Asker, Function, saved_model
from auditing.asking.cache import Cache
from auditing.asking.files import ReaderFor, from_column, from_files
from auditing.asking.plan import Plan, cues_to_test, plan_probes, probe_sizes
from auditing.asking.reading import Reader
from auditing.asking.sources import Model, listed, models_of
from auditing.asking.trials import CUES, Trials
from auditing.cues import Cue, find_cues, users_cue
from auditing.data_verdict import measure_baselines, with_verdict
from auditing.facts import Sources, least_favourable
from auditing.features import all_features, named_feature
from auditing.finding import Finding
from auditing.judging.judge import Judge, ModelFinding
from auditing.report.sentences import files_name
from auditing.rounds import ask_and_judge
from auditing.rows import (
    ORDERED,
    SMALL,
    Data,
    Rows,
    fifth_aside,
    in_order_of_id,
    is_always_right,
    paths_of,
    prepare,
    read_both,
)
from data.cli import InputError, note
from data.formats.text import fold
from data.labels import is_numbered
from data.predictions import model_map
from data.reader import files_of
from data.sampling import sample
from data.tasks import CUSTOM, NUMBER_OF, Row, Task, with_fields
from model.ngrams import CHUNK

Names = str | Sequence[str]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def _as_names(mapping: Mapping[Any, Any] | None) -> dict[str, str]:
    return {str(old): "" if new is None else str(new) for old, new in (mapping or {}).items()}


def audit(
    train: Rows | None = None,
    test: Rows | None = None,
    context: Names = (),
    target: Names = (),
    label: str = "label",
    model: str | os.PathLike[str] | Function | Mapping[str, Any] | Sequence[Any] | None = None,
    *,
    choices: Names = (),
    right: str | None = None,
    columns: Names = (),
    predictions: Paths | Mapping[str, Paths] = (),
    prediction_column: Names | None = None,
    lm_eval: Paths | Mapping[str, Paths] = (),
    cue: Names = (),
    same: Names = (),
    by: str | None = None,
    label_map: Mapping[Any, Any] | None = None,
    prediction_map: Mapping[Any, Any] | None = None,
    labels: Iterable[Any] = (),
    cache: str | os.PathLike[str] | None = None,
    eval_limit: int | None = None,
    max_rows: int | None = None,
    probe_size: int | None = None,
    batch_size: int = 32,
    seed: int = 42,
    device: str = "auto",
    precision: str = "auto",
) -> Finding:
    """Does the data contain shortcuts, and does `model` rely on them? The arguments are the flags of audit.py.

    `train` and `test` are paths, tables, or lists of dicts. `model` is a run folder or a hub name, or any function
    from a list of up to `batch_size` rows to an answer for each; or a dict of such models by name. Each is asked
    `max_rows` rows at most, probes included. If an answer is a row of scores, `labels` gives their order.
    `cache` is a file that keeps the answers as they come.
    """
    counts = {"eval_limit": eval_limit, "max_rows": max_rows, "probe_size": probe_size, "batch_size": batch_size}
    _check_arguments(counts, _texts(same))
    gold_names, model_names = _as_names(label_map), _as_names(prediction_map)
    models, questions = models_of(model, predictions, prediction_column, lm_eval, gold_names)
    if questions:
        if train is not None or test is not None or context or target or choices or right:
            raise InputError("--lm-eval holds the questions too; drop --train, --test and the names of fields")
        train, context, choices = questions, "question", "choices"
    if train is None:
        raise InputError("give the data with --train, or a log of lm-evaluation-harness with --lm-eval")
    if bool(_texts(target)) == bool(_texts(choices)):
        raise InputError("name the text with --target, or the choices with --choices, but not both")
    task = with_fields(CUSTOM, _texts(context), _texts(target), label, _texts(choices))
    answer_columns = [one.column for one in models if one.column]
    for column in answer_columns:
        if fold(column) in map(fold, (*task.fields, label)):
            raise InputError(f"--prediction-column {column} is the text or the gold label; name another field")

    # The data, and its shortcuts.
    also = [*answer_columns, *_texts(by)]
    task, train_rows, test_rows = read_both(train, test, task, gold_names, _texts(columns), right, also)
    if task.choices and (right or is_always_right(train_rows + test_rows)) and _can_reorder_choices(models):
        train_rows, test_rows = ([in_order_of_id(row, task) for row in rows] for rows in (train_rows, test_rows))
    data, split = _divided(task, train_rows, test_rows, models, by, seed)

    baselines = measure_baselines(data, by, seed)  # first, so that the n-grams' memory is free again for the features
    features = all_features(data)
    in_the_data, tests = find_cues(data, features, seed)
    cues, named = _with_the_users(data, in_the_data, _texts(cue))
    place_of = {data.rows[n]["id"]: n for n in data.test.rows.tolist()}
    scored = split[1] if split else data.rows_of(data.test.rows)
    places = np.array([place_of[row["id"]] for row in sample(scored, eval_limit)])
    tested = cues_to_test(data, [one for one in cues if one.confirmed], named)
    trials = Trials(data, features, tested, places, seed)
    del features, place_of
    of_data = with_verdict(in_the_data, baselines)
    judge = Judge(trials, tested, cues, of_data)

    # The models.
    same = _texts(same)
    sizes = probe_sizes(task, len(places), any(x.feature.within for x in tested), len(same), probe_size, max_rows)
    budget = (max_rows or sum(sizes.values())) - sizes["test"]
    names = model_map(gold_names, model_names)
    names |= _class_numbers(data, names)
    order = [str(name) for name in labels]
    askers = []
    for one in models:  # every model and cache is opened before any is asked
        kept = Cache(Path(cache), one.name, one.is_named) if cache and (one.function or one.saved) else None
        if one.function:
            askers.append(Asker(data, one.name, one.function, batch_size, names, order, kept))
        elif one.saved:  # it renames its own labels, and makes its own batches
            function = saved_model(one.saved, data, [gold_names, model_names], device, precision)
            askers.append(Asker(data, one.name, function, CHUNK, _class_numbers(data, {}), (), kept))

    if askers:  # each gets a plan of its own
        asked = {asker.name: ask_and_judge(asker, judge, same, places, sizes, budget) for asker in askers}
        found = {name: of_model for name, (_, of_model) in asked.items()}
        worst = least_favourable(found.values())
        plan = next(its_plan for its_plan, of_model in asked.values() if of_model is worst)
    else:
        plan = plan_probes(trials, tested, same, places, sizes, trials.hosts if sizes[CUES] or same else [])
        found = _judge_what_was_given(models, judge, plan, partial(Reader, data, names, order))
        worst = least_favourable(found.values())

    sources = _sources(train, test, models, split, gold_names, seed)
    if columns or data.is_ordered or right:
        sources = replace(sources, train=None, test=None)
    if questions:
        tasks = list(dict.fromkeys(row["file"] for row in questions))
        sources = replace(sources, name=tasks[0] if len(tasks) == 1 else f"{tasks[0]} and {len(tasks) - 1} more tasks")
    finding = Finding(data, cues, tests, of_data, plan, worst, sources, found)
    for warning in finding.warnings:
        note(f"warning: {warning}")
    return finding


def _texts(value: Any) -> list[str]:
    return [str(item) for item in listed(value)]


def _check_arguments(sizes: Mapping[str, Any], same: Sequence[str]) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, int) and size > 0):
            raise InputError(f"{name} must be a whole number above zero, not {size!r}")
    if same and (len(set(same)) < max(2, len(same)) or not all(word.strip() for word in same)):
        raise InputError("--same compares words with each other; give two or more, each once")


def _can_reorder_choices(models: Sequence[Model]) -> bool:
    """Not if a model has answered already, in a column or under the rows' own ids: it saw the file's order."""
    ids = [line["id"] for one in models for _, lines in one.files for line in lines]
    return not any(one.column for one in models) and (not ids or any(ORDERED in row_id for row_id in ids))


def _divided(
    task: Task, train: list[Row], test: list[Row], models: Sequence[Model], by: str | None, seed: int
) -> tuple[Data, tuple[list[Row], list[Row]] | None]:
    """The data; and, if it is one set, the four fifths that a model may be trained on and the fifth to test it on."""
    if test or task.choices:
        return prepare(task, train, test), None
    if len(train) > SMALL and not by:
        split = fifth_aside(train, task, seed)
        return prepare(task, *split), split
    answers_every_row = any(one.function or one.column for one in models)
    return prepare(task, train, []), None if answers_every_row else fifth_aside(train, task, seed)


def _with_the_users(data: Data, cues: list[Cue], phrases: Sequence[str]) -> tuple[list[Cue], list[Cue]]:
    """All cues, and the user's. One that was found as well takes the place of that."""
    named = [users_cue(data, named_feature(data, phrase), cues) for phrase in dict.fromkeys(phrases)]
    by_words = {(cue.feature.field, cue.feature.text): cue for cue in named}
    found = [by_words.get((cue.feature.field, cue.feature.text), cue) for cue in cues]
    return list(dict.fromkeys([*found, *named])), named


def _judge_what_was_given(
    models: Sequence[Model], judge: Judge, plan: Plan, reader_for: ReaderFor
) -> dict[str, ModelFinding]:
    found = {}
    for one in models:
        if one.column:
            answers, warnings = from_column(one.column, plan, reader_for)
        else:
            answers, warnings = from_files(one.files, one.name, judge.data, plan, reader_for, judge.trials.seed)
        found[one.name] = judge.judge(answers, warnings)
    return found


def _class_numbers(data: Data, taken: Mapping[str, str]) -> dict[str, str]:
    """Where a table gave its classes' names, a model may still answer with their numbers."""
    key = NUMBER_OF.format(data.task.label)
    numbers = {str(row[key]): row["label"] for row in data.rows if key in row}
    if data.task.choices or any(map(is_numbered, numbers.values())):
        return {}
    return {number: name for number, name in numbers.items() if number not in taken}


def _sources(
    train: Rows, test: Rows | None, models: Sequence[Model], split: Any, label_map: dict[str, str], seed: int
) -> Sources:
    train_files, test_files = (files_of(paths_of(given)) for given in (train, test))
    lone = [files[0] if len(files) == 1 else None for files in (train_files, test_files)]
    predictions = [path for one in models for path, _ in one.files]
    names = ", ".join(one.name for one in models)
    return Sources(
        lone[0], lone[1], predictions, names, split, label_map, seed, train_files, test_files, files_name(train_files)
    )
