"""One of lm-evaluation-harness's sample logs, as examples and a model's predictions for them."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from typing import Any

from data.cli import InputError
from data.formats.choices import choice_columns, numbered_fields
from data.formats.nested import reach
from data.formats.records import read_rows
from data.sampling import stable_hash
from data.tasks import Row, bare

LOG_NAME = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT[\d.-]+)?\.jsonl(\.gz)?")
_KEYS = ("doc_id", "doc", "target", "arguments", "filtered_resps")


@dataclass(frozen=True)
class DocFields:
    """The fields of `doc` that the user named."""

    context: Sequence[str]
    target: Sequence[str]
    choices: Sequence[str]


@dataclass(frozen=True)
class Log:
    rows: list[Row]
    predictions: list[Row]
    scores_whole_choices: bool  # and not their letters; a sum of log-likelihoods then favours the short ones
    acc_norm: list[float]


def task_of(path: Path) -> str:
    named = LOG_NAME.fullmatch(path.name)
    return named[1] if named else path.stem


def _requests(line: Row) -> tuple[list[str], list[str], list[float]]:
    """The prompt, the continuation and the log-likelihood of each choice."""
    if not (line.keys() >= set(_KEYS) and isinstance(line["doc"], dict)):
        raise InputError(f"{line.where} is no line of a sample log; give lm_eval's samples_*.jsonl, or their folder")
    try:
        requests = line["arguments"]
        if isinstance(requests, dict):
            numbered = [requests[f"gen_args_{n}"] for n in range(len(requests))]
            requests = [(request["arg_0"], request["arg_1"]) for request in numbered]
        scored = zip(requests, line["filtered_resps"], strict=True)
        asked = [(prompt, ending, float(score)) for (prompt, ending), (score, _) in scored]
    except (ValueError, TypeError, AttributeError, KeyError):
        asked = []
    asked = [request for request in asked if request[0]] or asked  # acc_mutual_info asks each again, with no prompt
    if len(asked) < 2:
        remedy = "for generated answers, give the data with --train and the answers with --predictions"
        raise InputError(f"{line.where}: no log-likelihood for each choice, so no multiple_choice task; {remedy}")
    prompts, endings, scores = map(list, zip(*asked, strict=True))
    if all(ending.startswith(" ") for ending in endings):  # the harness's delimiter; any other space is the data's
        endings = [ending[1:] for ending in endings]
    return prompts, endings, scores


def _gold(line: Row, endings: list[str], picked: int) -> int:
    """`target` is an index or a continuation. The reading must agree with the log's own `acc`."""
    target = str(line["target"]).strip()
    possible = [n for n in range(len(endings)) if target in (str(n), f"[{n}]")]
    possible += [n for n, ending in enumerate(endings) if target == ending.strip()]
    if not possible:
        raise InputError(f"{line.where}: the target {target[:60]!r} is not one choice; give a task with one right")
    agreeing = [n for n in possible if line.get("acc", n == picked) == (n == picked)]
    if not agreeing or (len(set(endings)) == 1 and len(agreeing) > 1):
        cause = "its `acc` does not go with one right choice, as where several are right"
        raise InputError(f"{line.where}: {cause}; give a task with one, such as truthfulqa_mc1")
    return agreeing[0]


def _from_doc(line: Row, fields: Sequence[str]) -> list[Any]:
    doc = Row(line["doc"])
    for field in fields:
        if field not in doc:
            reach(doc, field)
        if field not in doc:
            raise InputError(f"{line.where}: `doc` has no field {field!r}; name one of {', '.join(line['doc'])}")
    return [doc[field] for field in fields]


def _lettered_choices(line: Row, prompt: str, count: int, fields: Sequence[str]) -> list[str]:
    """What the letters stand for: the prompt's last list of lettered lines, or else the named fields.

    A row may have fewer options than the task has letters. Lists before the last are few-shot examples.
    """
    choices: list[str] = []
    marks: list[re.Match[str]] = []
    for mark in re.finditer(r"(?m)^ *\(?([A-Z])[.):] ", prompt):
        if mark[1] == "A" and re.search(r"(?m)^ *\(?B[.):] ", prompt[mark.end() :]):  # and not a last line "A: "
            marks = [mark]
        elif marks and len(marks) < count and mark[1] == string.ascii_uppercase[len(marks)]:
            marks.append(mark)
    if marks:
        choices = [prompt[mark.end() : after.start()].rstrip("\n") for mark, after in pairwise(marks)]
        choices.append(prompt[marks[-1].end() :].partition("\n")[0])
    if len(choices) < count and fields:
        values = _from_doc(line, fields)
        choices = values if len(values) > 1 else choice_columns(values[0])[0]
    if not isinstance(choices, list) or not 2 <= len(choices) <= count:
        cause = "the answers are letters, and the prompt has no line for each"
        raise InputError(f"{line.where}: {cause}; name the choices' fields in `doc` with --choices")
    return choices


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, dict):
        for inner in value.values():
            yield from _strings(inner)


def _question(line: Row, prompt: str, choices: Sequence[str]) -> str:
    """The texts of `doc` that the prompt shows. That keeps a passage, and leaves out the few-shot examples."""
    shown = {text for text in _strings(line["doc"]) if " " in text and text not in choices and bare(text) in prompt}
    whole = [text for text in shown if not any(text in other for other in shown - {text})]
    return "\n".join(sorted(whole, key=lambda text: prompt.rfind(bare(text)))) or prompt.rpartition("\n\n")[2]


def _as_choices(line: Row, prompts: list[str], endings: list[str], fields: DocFields) -> tuple[str, list[str]]:
    if len(set(prompts)) > 1:  # as in WinoGrande, where the beginnings differ and the continuation is shared
        start = commonprefix(prompts)
        start = start[: len(start) - len(re.split(r"\s", start)[-1])]
        choices = [prompt.removeprefix(start) for prompt in prompts]
        question = start.rpartition("\n\n")[2] + f"_ {endings[0].strip()}"
    else:
        is_lettered = _are_letters(endings)
        choices = _lettered_choices(line, prompts[0], len(endings), fields.choices) if is_lettered else endings
        question = _question(line, prompts[0], [str(choice).strip() for choice in choices])
    return "\n".join(map(str, _from_doc(line, fields.context))) or question, choices


def _are_letters(endings: Sequence[str]) -> bool:
    return [ending.strip("(). \n").upper() for ending in endings] == list(string.ascii_uppercase[: len(endings)])


def read_log(path: Path, fields: DocFields) -> Log:
    lines = read_rows(path, _KEYS)
    requests = list(map(_requests, lines))
    picks = [scores.index(max(scores)) for _, _, scores in requests]
    golds = list(map(_gold, lines, [endings for _, endings, _ in requests], picks))
    is_lettered = _are_letters(requests[0][1])
    different = {tuple(endings) if len(set(prompts)) == 1 else prompts[0] for prompts, endings, _ in requests}
    has_labels = len(different) == 1 < len(lines) and not is_lettered
    if has_labels and not fields.target:
        remedy = f"name its text with --target, and any --context, among the fields {', '.join(lines[0]['doc'])}"
        raise InputError(f"{path.name}: every row has the same answers, so it is classification; {remedy}")
    if fields.target and not has_labels:
        raise InputError(f"{path.name} is multiple choice; audit it without --target")

    # Where each choice is scored apart, the model sees no order. So a right choice that is always first is no cue.
    should_mix = not is_lettered and len(set(golds)) == 1
    rows, predictions = [], []
    for line, (prompts, endings, scores), picked, gold in zip(lines, requests, picks, golds, strict=True):
        row = Row({"id": f"{task_of(path)}/{line['doc_id']}", "file": task_of(path)}, line.where)
        names = [ending.strip() for ending in endings]
        if has_labels:
            named = [*fields.context, *fields.target]
            row.update(zip(named, _from_doc(line, named), strict=True))
        else:
            row["question"], choices = _as_choices(line, prompts, endings, fields)
            order = sorted(range(len(choices)), key=lambda n: stable_hash(choices, n) if should_mix else n)  # noqa: B023
            row["choices"] = [choices[n] for n in order]
            names = [numbered_fields(len(order))[order.index(n)] for n in range(len(order))]
        if gold >= len(names):
            raise InputError(
                f"{line.where}: the right letter has no line in the prompt; name the choices with --choices"
            )
        rows.append(row.replaced({"label": names[gold]}))
        answer = {"id": row["id"], "prediction": "(a letter that the row lacks)"}
        if picked < len(names):
            answer |= {"prediction": names[picked], "logits": dict(zip(names, scores, strict=False))}
        predictions.append(Row(answer, line.where))
    acc_norm = [line["acc_norm"] for line in lines if "acc_norm" in line]
    return Log(rows, predictions, not (is_lettered or has_labels), acc_norm)
