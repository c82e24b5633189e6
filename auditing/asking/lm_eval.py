"""lm-evaluation-harness's --log_samples: multiple-choice questions, and a model's log-likelihoods."""

import re
import string
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.formats.choices import choice_columns, numbered_fields
from data.formats.records import read_rows
from data.tasks import Row

_FILE_NAME = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT[\d.-]+)?\.jsonl(\.gz)?")
_QUESTION_KEYS = ("question", "query", "ctx", "goal", "sentence", "input", "prompt")


def logs_in(path: Path) -> list[Path]:
    """A log, or those anywhere under a folder. Of one task's logs in one folder, only the latest counts."""
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("samples_*") if _FILE_NAME.fullmatch(file.name))
    latest = {(file.parent, _task_of(file)): file for file in found}
    if not latest:
        raise InputError(f"{path} has no samples_*.jsonl; run lm_eval with --log_samples and --output_path")
    if len(latest) < len(found):
        note(f"{path}: {len(found) - len(latest)} earlier logs of the same tasks are left out")
    return list(latest.values())


def _task_of(path: Path) -> str:
    named = _FILE_NAME.fullmatch(path.name)
    return named[1] if named else path.stem


def _choices_in(doc: dict[str, Any], letters: list[str]) -> list[Any] | None:
    """The texts that the letters stand for, from the data set's own row."""
    by_name = {key.lower(): value for key, value in doc.items()}
    for name_of in (str.lower, "option_{}".format, "op{}".format):
        names = [name_of(letter).lower() for letter in letters]
        if all(isinstance(by_name.get(name), str | int | float) for name in names):
            return [by_name[name] for name in names]
    for key in sorted(doc, key=lambda key: not re.search("choice|option|ending", key.lower())):
        texts = choice_columns(doc[key])[0]
        if isinstance(texts, list) and len(texts) == len(letters) and list(map(str, texts)) != letters:
            return texts
    return None


def _question(line: Row, task: str) -> tuple[Row, list[float]]:
    try:
        requests = list(line["arguments"].values()) if isinstance(line["arguments"], dict) else line["arguments"]
        requests = [list(request.values()) if isinstance(request, dict) else request for request in requests]
        scores = [float(score) for score, _ in line["filtered_resps"]]
        asked = [(prompt, ending.strip(), score) for (prompt, ending), score in zip(requests, scores, strict=True)]
        asked = [request for request in asked if request[0]] or asked  # acc_mutual_info asks each again, with no prompt
        prompts, endings, scores = map(list, zip(*asked, strict=True))
    except (ValueError, TypeError, AttributeError):
        endings = []
    if len(endings) < 2:
        remedy = "for generated answers, give the data with --train and the answers with --predictions"
        raise InputError(
            f"{line.where}: no log-likelihood for each choice, so this is no multiple_choice task; {remedy}"
        )

    doc = line["doc"] if isinstance(line["doc"], dict) else {}
    own_question = next((doc[key] for key in _QUESTION_KEYS if isinstance(doc.get(key), str)), None)
    question, choices = own_question or prompts[0], endings  # a prompt may also hold examples, or the choices
    letters = [ending.strip("().") for ending in endings]
    if len(set(prompts)) > 1:  # as in WinoGrande, where the beginnings differ and the ending is shared
        question, choices = endings[0], prompts
    elif "".join(letters).lower() == string.ascii_lowercase[: len(letters)]:
        choices = _choices_in(doc, letters) or []
        if not choices:
            raise InputError(f"{line.where}: the answers are letters, and `doc` has no list of {len(letters)} choices")
    row = {"id": f"{task}/{line['doc_id']}", "file": task, "question": question, "choices": choices}
    return Row(row | {"label": f"choice{_gold(line, endings, scores) + 1}"}, line.where), scores


def _gold(line: Row, endings: list[str], scores: list[float]) -> int:
    """`target` is an index or an ending. Where it could be either, the harness's own `acc` tells which."""
    target = str(line["target"]).strip()
    possible = [n for n, ending in enumerate(endings) if target == ending]
    possible += [n for n in range(len(endings)) if target == str(n)]
    if not possible and len(set(endings)) == 1 and (len(endings) == 2 or line.get("acc")):
        possible = list(range(len(endings)))
    picked = scores.index(max(scores))
    possible.sort(key=lambda n: "acc" in line and (n == picked) != bool(line["acc"]))
    if not possible:
        raise InputError(f"{line.where}: the target {target[:60]!r} is not one of the choices, or its index")
    return possible[0]


def read_log(path: Path) -> tuple[list[Row], list[Row]]:
    """The questions, and a line of predictions for each."""
    needed = ["doc_id", "doc", "target", "arguments", "filtered_resps"]
    questions, lines = {}, {}
    for line in read_rows(path, needed):
        if not line.keys() >= set(needed):
            raise InputError(
                f"{line.where} is no line of a sample log; give lm_eval's samples_*.jsonl, or their folder"
            )
        row, scores = _question(line, _task_of(path))
        logits = dict(zip(numbered_fields(len(scores)), scores, strict=True))
        questions[row["id"]] = row
        lines[row["id"]] = Row({"id": row["id"], "prediction": None, "logits": logits}, line.where)
    return list(questions.values()), list(lines.values())
