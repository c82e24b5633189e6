"""Which models an audit is about: their names, and where each one's answers come from."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.join import model_names
from auditing.asking.asker import Function
from auditing.asking.lm_eval import logs_in, read_log
from data.cli import InputError
from data.predictions import read_predictions
from data.reader import files_of
from data.tasks import Row


@dataclass(frozen=True)
class Model:
    """It has one of a function, a saved model's name, a column and files."""

    name: str
    is_named: bool = False  # by the user
    function: Function | None = None
    saved: str = ""
    column: str = ""
    files: Sequence[tuple[Path, list[Row]]] = ()  # and their lines


def listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) or callable(value) else list(value or ())


def by_name(given: Any) -> dict[str, list[Any]]:
    """From a dict, or from values that may be written NAME=VALUE. Those without a name come under ""."""
    if isinstance(given, Mapping):
        return {str(name): listed(value) or [value] for name, value in given.items()}
    named: dict[str, list[Any]] = {}
    for value in listed(given):
        name, equals, rest = ("", "", "") if callable(value) else str(value).partition("=")
        if name and equals and rest and not Path(value).exists():  # a path that exists wins
            named.setdefault(name, []).append(rest)
        else:
            named.setdefault("", []).append(value)
    return named


def _short_names(paths: Sequence[Path]) -> str:
    names = list(dict.fromkeys(model_names(paths)))
    return ", ".join(names) if len(names) < 3 else f"{names[0]} (+{len(names) - 1} seeds)"


def _callable_models(given: Any) -> list[Model]:
    models = []
    for name, values in by_name(given if isinstance(given, Mapping | list | tuple) else [given]).items():
        for value in values:
            if callable(value):
                own_name = getattr(value, "__name__", type(value).__name__).replace("<lambda>", "the function")
                models.append(Model(name or own_name, bool(name), function=value))
            elif isinstance(value, str | os.PathLike):
                models.append(Model(name or str(value), True, saved=str(value)))
            else:
                raise InputError(
                    "the model must be a name, a folder, or a function from a list of rows to their answers"
                )
    return models


def _logged_models(given: Any) -> tuple[list[Model], list[Row]]:
    models = []
    questions: dict[str, Row] = {}
    for name, paths in by_name(given).items():
        seeds: list[dict[str, Row]] = []  # different tasks make one set, and the same task again is another seed
        logs = [log for path in paths for log in logs_in(Path(path))]
        for log in logs:
            rows, lines = read_log(log)
            for row in rows:
                first = questions.setdefault(row["id"], row)
                if (first["choices"], first["label"]) != (row["choices"], row["label"]):
                    raise InputError(f"{row.where} is another question than {first.where}; give logs of one task")
            if all(lines[0]["id"] in seed for seed in seeds):
                seeds.append({})
            next(seed for seed in seeds if lines[0]["id"] not in seed).update((line["id"], line) for line in lines)
        own_name = logs[0].resolve().parent.name.replace("__", "/")  # the harness names the folder after the model
        models.append(Model(name or own_name, files=[(logs[0], list(seed.values())) for seed in seeds]))
    return models, list(questions.values())


def models_of(
    model: Any, predictions: Any, columns: Any, lm_eval: Any, label_map: Mapping[str, str]
) -> tuple[list[Model], list[Row]]:
    """The models, and the questions that came with them, if they are lm-evaluation-harness's."""
    if sum([model is not None, bool(predictions), bool(columns), bool(lm_eval)]) > 1:
        raise InputError("give only one of --model, --predictions, --prediction-column and --lm-eval")
    models, questions = _logged_models(lm_eval)
    models += _callable_models(model) if model is not None else []
    models += [Model(column, column=column) for column in listed(columns)]
    for name, values in by_name(predictions).items():
        paths = files_of([Path(value) for value in values])
        models.append(
            Model(name or _short_names(paths), files=[(path, read_predictions(path, label_map)) for path in paths])
        )
    for name, count in Counter(model.name for model in models).items():
        if count > 1:
            raise InputError(f"{count} models are called {name!r}; give each a name of its own")
    return models, questions
