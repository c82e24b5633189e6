"""Which models an audit is about: their names, and where each one's answers come from."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from analysis.join import model_names
from data.cli import InputError, note
from data.prediction_files import read_predictions
from data.reader import files_of
from data.tasks import Row
from extras.audit.asking.asker import Function
from extras.audit.asking.lm_eval import LOG_NAME, DocFields, read_log, task_of


@dataclass(frozen=True, eq=False)
class Model:
    """It has one of a function, a saved model's name, a column and files."""

    name: str
    is_named: bool = True  # by the user
    function: Function | None = None
    saved: str = ""
    column: str = ""
    files: Sequence[tuple[Path, list[Row]]] = ()  # and their lines
    is_a_log: bool = False
    favours_short_choices: bool = False  # by the way in which it was scored, which is no fault of its own


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if hasattr(value, "__iter__") and not (isinstance(value, str) or callable(value)) else [value]


def _by_name(given: Any) -> dict[str, list[Any]]:
    """From a dict, or from values that may be written NAME=VALUE. Those without a name come under ""."""
    if isinstance(given, Mapping):
        return {str(name): listed(value) for name, value in given.items()}
    named = defaultdict(list)
    for value in listed(given):
        name, _, rest = ("" if callable(value) else str(value)).partition("=")
        has_a_name = name and rest and not Path(value).exists()  # a path that exists wins
        named[name if has_a_name else ""].append(rest if has_a_name else value)
    return named


def _function_model(name: str, function: Function) -> Model:
    own_name = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "the function")
    return Model(name or own_name, bool(name), function=function)


def called_models(given: Any) -> list[Model]:
    models = []
    for name, values in _by_name(given).items():
        for value in values:
            if not (callable(value) or isinstance(value, str | os.PathLike)):
                raise InputError("the model must be a name, a folder, or a function from a list of rows to answers")
            models.append(
                _function_model(name, value) if callable(value) else Model(name or str(value), saved=str(value))
            )
    return models


def predicted_models(given: Any, label_map: Mapping[str, str]) -> list[Model]:
    """Files under one name are one model's seeds. A partial-input model may be a function too."""
    models = []
    for name, values in _by_name(given).items():
        models += [_function_model(name, value) for value in values if callable(value)]
        paths = files_of([Path(value) for value in values if not callable(value)])
        if paths:
            names = list(dict.fromkeys(model_names(paths)))
            own_name = ", ".join(names) if len(names) < 3 else f"{names[0]} (+{len(names) - 1} seeds)"
            models.append(Model(name or own_name, files=[(path, read_predictions(path, label_map)) for path in paths]))
    return models


def _logs_in(path: Path) -> list[Path]:
    """A log, or those anywhere under a folder. Of one task's logs in one folder, only the latest counts."""
    if not path.is_dir():
        return [path]
    logs = sorted(file for file in path.rglob("samples_*") if LOG_NAME.fullmatch(file.name))
    latest = {(file.parent, task_of(file)): file for file in logs}
    if not latest:
        raise InputError(f"{path} has no samples_*.jsonl; run lm_eval with --log_samples and --output_path")
    if len(latest) < len(logs):
        note(f"{path}: {len(logs) - len(latest)} earlier logs of the same tasks are left out.")
    return list(latest.values())


def _folder_names(folders: Sequence[Path]) -> dict[Path, str]:
    """A model goes by its folder's name, with as many of the folders above it as tell it from the others."""
    names = {}
    for folder in folders:
        depth = 1
        while any(other != folder and other.parts[-depth:] == folder.parts[-depth:] for other in folders):
            depth += 1
        names[folder] = "/".join(folder.parts[-depth:]).replace("__", "/")
    return names


def logged_models(given: Any, fields: DocFields) -> tuple[list[Model], list[Row]]:
    """The models of lm-evaluation-harness's logs, which has a folder for each; and the questions that they hold."""
    found = [
        (name, Path(x), path) for name, values in _by_name(given).items() for x in values for path in _logs_in(Path(x))
    ]
    name_of = _folder_names([path.resolve().parent for name, _, path in found if not name])
    logs = defaultdict(list)
    refusals = []
    for name, value, path in found:
        try:
            log = read_log(path, fields)
        except InputError as error:
            if path == value:
                raise
            refusals.append((task_of(path), error))
            continue
        logs[name or name_of[path.resolve().parent]].append((path, log))
    if not logs:
        raise InputError(f"none of the logs can be audited: {refusals[0][1]}")
    for task, refusal in refusals:
        note(f"The task {task} is left out. {refusal}")

    models = []
    questions: dict[str, Row] = {}
    for name, its_logs in logs.items():
        seeds: dict[int, list[Row]] = defaultdict(list)  # different tasks make one set; a task again is another seed
        times: Counter[str] = Counter()
        for path, log in its_logs:
            seeds[times[task_of(path)]] += log.predictions
            times[task_of(path)] += 1
            for row in log.rows:
                first = questions.setdefault(row["id"], row)
                if (first.get("choices"), first["label"]) != (row.get("choices"), row["label"]):
                    raise InputError(f"{row.where} is another question than {first.where}; audit these logs apart")
        normed = [hit for _, log in its_logs for hit in log.acc_norm]
        if normed:
            note(
                f"{name}: its accuracy here is acc. Its acc_norm is {100 * mean(normed):.1f}, on {len(normed):,} rows."
            )
        files = [(its_logs[0][0], lines) for lines in seeds.values()]
        models.append(
            Model(
                name, files=files, is_a_log=True, favours_short_choices=any(x.scores_whole_choices for _, x in its_logs)
            )
        )
    return models, list(questions.values())


def check_names(models: Sequence[Model]) -> None:
    for name, count in Counter(model.name for model in models).items():
        if count > 1:
            raise InputError(f"{count} models are called {name!r}; give each a name of its own")
