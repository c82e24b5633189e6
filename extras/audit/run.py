"""The audit as a function: rows in, a `Finding` out. A mistake raises `InputError`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from data.cli import InputError, kept_notes, note
from data.formats.text import normalize_key
from data.sampling import sample
from data.tasks import CUSTOM, Row, Task, with_fields
from extras.audit import data_verdict, shape
from extras.audit.asking import sources
from extras.audit.asking.asker import Function
from extras.audit.asking.gather import Gatherer
from extras.audit.asking.lm_eval import DocFields
from extras.audit.asking.plan import cues_to_test, make_plan
from extras.audit.asking.sources import Model
from extras.audit.baselines import SMALL
from extras.audit.cues import Cue, find_cues, users_cues
from extras.audit.evidence import RISK
from extras.audit.facts import Sources
from extras.audit.features import Feature, choice_rules, named_feature, text_features
from extras.audit.finding import Finding
from extras.audit.inputs import MIXED, ORDERED, Rows, fifth_aside, files_in, mixed, read_both
from extras.audit.judging.figures import DataFigures
from extras.audit.judging.judge import Judge
from extras.audit.judging.partial_input import partial_input_scores
from extras.audit.rows import Data
from extras.audit.shortcut_baseline import fit_cues, fit_partial_input
from extras.audit.weights import row_weights

Names = str | Iterable[str]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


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
    baseline: Paths | Function | Mapping[str, Any] = (),
    answer_pattern: str | None = None,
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
    context, target, choices, columns, cue, same, answer_columns = (
        [str(name) for name in sources.listed(names)]
        for names in (context, target, choices, columns, cue, same, prediction_column)
    )
    gold_names, model_names = (
        {str(old): "" if new is None else str(new) for old, new in (names or {}).items()}
        for names in (label_map, prediction_map)
    )
    _check_arguments(same, eval_limit=eval_limit, max_rows=max_rows, probe_size=probe_size, batch_size=batch_size)
    pattern, seed = _compiled(answer_pattern), int(seed)
    if sum([model is not None, bool(predictions), bool(answer_columns), bool(lm_eval)]) > 1:
        raise InputError("give only one of --model, --predictions, --prediction-column and --lm-eval")
    if (train is not None) == bool(lm_eval) or (lm_eval and (test is not None or right)):
        raise InputError("give the data with --train, or else a log with --lm-eval, which holds its own questions")

    with kept_notes() as warnings:
        # The models, and the rows.
        models = sources.called_models(model) + sources.predicted_models(predictions, gold_names)
        models += [Model(column, column=column) for column in answer_columns]
        partial_models = sources.predicted_models(baseline, gold_names)
        if train is None:
            models, train = sources.logged_models(lm_eval, DocFields(context, target, choices))
            context, choices = (context, []) if target else (["question"], ["choices"])
        sources.check_names(models)
        task = _task(context, target, label, choices, answer_columns)
        train_files, test_files = files_in(train), files_in(test)
        also = answer_columns + sources.listed(by)
        task, train_rows, test_rows = read_both(train, test, task, gold_names, columns, right, also)
        id_ending = _ending_of_mixed_ids(models, right)
        if right and partial_models and not id_ending:  # one that always says the first would pass for a leak
            raise InputError("under --right, --baseline needs mixed choices; give every model's answers to probes/")
        if id_ending:
            note("Each row's choices were put in a random order, since one field is always right.")
            train_rows, test_rows = ([mixed(row, task, id_ending) for row in rows] for rows in (train_rows, test_rows))

        # One file is tested in folds. If it is large, or a model may be trained on it, a fifth is set aside.
        rest_and_fifth = None
        is_large = len(train_rows) > SMALL and not by
        if not (test_rows or task.choices or lm_eval) and (is_large or not any(x.function or x.column for x in models)):
            rest_and_fifth = fifth_aside(train_rows, task, seed)
        parts = rest_and_fifth if rest_and_fifth and is_large else (train_rows, test_rows)
        data = Data(task, *parts, is_layout=bool(right or id_ending))
        data_verdict.note_copies(data)

        # The data's shortcuts.
        measures = shape.measures(data) if task.choices else []
        fits = data_verdict.fit_baselines(data, measures, by, seed)
        rules = list(choice_rules(data, measures)) if task.choices else []
        features = [*text_features(data), *(x for x in rules if not (data.is_layout and x.measure == shape.POSITION))]
        cues = _with_the_users(data, find_cues(data, features, RISK / data_verdict.TESTS), cue)
        tested = cues_to_test(data, cues, rules)

        # The models' answers.
        gatherer = Gatherer(data, gold_names, model_names, list(map(str, labels)), pattern, cache, batch_size, seed)
        test_rows = data.rows_of(data.test.rows)
        wanted = {row["id"] for row in sample(rest_and_fifth[1] if rest_and_fifth else test_rows, eval_limit)}
        places = data.test.rows[[row["id"] in wanted for row in test_rows]]
        places = gatherer.open(models + partial_models, places, train_files + test_files, device, precision)
        plan = make_plan(data, places, features, tested, same, probe_size, max_rows, seed)
        answers = {x.name: gatherer.answers(x, plan) for x in models}

        # The shortcut baseline, and the verdicts.
        if data.is_one_text:
            if partial_models:
                note("--baseline has no effect with one text, which has no partial input.")
            shortcut = fit_cues(data, tested)
        else:
            partial = [(x.name, gatherer.partial_input_answers(x, plan)) for x in partial_models]
            shortcut = fit_partial_input(data, fits.inputs, partial_input_scores(data, plan.places, partial, answers))
        scores = data_verdict.scores_of(data, fits, shortcut)
        of_data = data_verdict.judge_data(data, cues, scores, fits, by)
        weights = row_weights(data, shortcut, tested) if shortcut else None
        known = np.where(shortcut.measured, weights, np.nan) if shortcut and weights is not None else None
        about_data = DataFigures(
            of_data.verdict, data.is_one_text, len(data.train.rows), data_verdict.bound_on_margin(scores)
        )
        judge = Judge(data, plan.places, tested, cues, fits.inputs[..., 0], known, about_data)
        of_models = {x.name: judge.judge(x, answers[x.name]) for x in models}

    origin = Sources(
        _name_of(train_files, train_rows) + (f", tested on {_name_of(test_files, [])}" if test_files else ""),
        train_files,
        test_files,
        [path for x in models + partial_models for path, _ in x.files],
        (["--columns", *columns] if columns else []) + (["--right", right] if right else []),
        bool(lm_eval),
        rest_and_fifth[0] if rest_and_fifth else None,
        gold_names,
        seed,
    )
    return Finding(
        data, origin, cues, fits, shortcut, weights, scores, of_data, plan, of_models, list(dict.fromkeys(warnings))
    )


def _check_arguments(same: Sequence[str], **sizes: Any) -> None:
    for name, size in sizes.items():
        if size is not None and not (isinstance(size, Integral) and int(size) > 0):
            raise InputError(f"{name} must be a whole number above zero, not {size!r}")
    if same and (len({word.lower() for word in same}) < max(2, len(same)) or not all(map(str.strip, same))):
        raise InputError("--same compares words with each other; give two or more, each once")


def _compiled(answer_pattern: str | None) -> re.Pattern[str] | None:
    try:
        pattern = re.compile(answer_pattern) if answer_pattern else None
    except re.error as error:
        raise InputError(f"--answer-pattern is no regular expression ({error}); correct it") from None
    if pattern and not pattern.groups:
        raise InputError("--answer-pattern has no group; put brackets around the answer, as in 'is ([A-D])'")
    return pattern


def _task(context: list[str], target: list[str], label: str, choices: list[str], answer_columns: list[str]) -> Task:
    if bool(target) == bool(choices):
        raise InputError("name the text with --target, or the choices with --choices, but not both")
    task = with_fields(replace(CUSTOM, keeps_spaces=True), context, target, label, choices)
    for column in answer_columns:
        if normalize_key(column) in map(normalize_key, (*task.fields, label)):
            raise InputError(f"--prediction-column {column} is the text or the gold label; name another field")
    return task


def _ending_of_mixed_ids(models: Sequence[Model], right: str | None) -> str:
    """Under --right the choices are mixed. But a model that has answered already did so in the order that it saw."""
    ids = [line["id"] for x in models for _, lines in x.files for line in lines]
    for id_ending in (MIXED, ORDERED):
        if any(id_ending in row_id for row_id in ids):
            return id_ending
    return MIXED if right and not ids and not any(x.column for x in models) else ""


def _with_the_users(data: Data, cues: list[Cue], phrases: Sequence[str]) -> list[Cue]:
    """The user's cues, and then those that were found and are not among them."""
    named: list[Feature] = [named_feature(data, phrase) for phrase in dict.fromkeys(phrases)]
    for feature in named:
        if not len(feature.units):
            note(f'"{feature.spelling}" is in no {"choice" if data.task.choices else "row"}; check its spelling.')
    taken = {(feature.field, feature.text) for feature in named}
    others = [cue for cue in cues if (cue.feature.field, cue.feature.text) not in taken]
    return [cue for feature in named for cue in users_cues(data, feature, len(named))] + others


def _name_of(files: Sequence[Path], rows: Sequence[Row]) -> str:
    """Short enough for a title: a file with its folder, the folder of several, or a log's tasks."""
    if files:
        folder = files[0].absolute().parent.name
        return f"{folder}/{files[0].name}" if len(files) == 1 else f"{len(files)} files in {folder}"
    first, *others = dict.fromkeys(str(row.get("file", "your rows")) for row in rows)
    return f"{first} and {len(others)} more" if others else first
