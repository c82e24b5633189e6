"""Answers that were made elsewhere: in prediction files, where a row's id says what was changed, or in a column."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from auditing.asking.copies import COPIES, reordered
from auditing.asking.plan import Plan
from auditing.asking.reading import Answers, Reader, as_seeds
from auditing.asking.trials import CUES, SAME, trial_of
from auditing.features import CHOICE
from auditing.rows import Data
from data.cli import InputError, note
from data.predictions import by_id
from data.sampling import stable_hash
from data.tasks import Row, offered

ReaderFor = Callable[[Sequence[Any], Sequence[Row]], Reader]  # from the answers to the test rows


def _probe_row(row_id: str, tests: Mapping[str, Row], data: Data, seed: int) -> tuple[str, Row] | None:
    """The probe that an id belongs to, and its row as far as the id tells it. This reads any release's ids."""
    fields = "|".join(map(re.escape, sorted([*data.task.fields, CHOICE, ""], key=len, reverse=True)))
    probes = rf"#(?:({'|'.join(COPIES)})\Z|({CUES}|{SAME}):({fields}):)"
    for found in re.finditer(probes, row_id):
        host = tests.get(row_id[: found.start()])
        if host is None:
            continue
        row = Row(host | {"id": row_id}, "")  # with no place, since its text is not the one that was asked
        if found[2]:
            return found[2], trial_of(row, host["id"], found[3], row_id[found.end() :])
        return found[1], reordered(host, data.task, seed) if found[1] == "reordered" else row
    return None


def _sorted_lines(
    path: Path, lines: Mapping[str, Row], tests: Mapping[str, Row], data: Data, plan: Plan, seed: int
) -> dict[str, dict[str, tuple[Row, Row]]]:
    """By probe and id: the row, and the line that answers it."""
    planned = {row["id"]: (probe, row) for probe, rows in plan.asked.items() for row in rows}
    found: dict[str, dict[str, tuple[Row, Row]]] = {}
    for row_id, line in lines.items():
        known = planned.get(row_id)
        if not known and row_id not in tests:
            known = _probe_row(row_id, tests, data, seed)
        if known:
            found.setdefault(known[0], {})[row_id] = known[1], line
    used = sum(map(len, found.values()))
    if not used:
        raise InputError(f"{path} has no id of the test rows or the probes, such as {plan.asked['test'][0]['id']!r}")
    if used < len(lines):
        note(f"{path}: using {used} of its {len(lines)} predictions; the others are not among the rows scored")
    return found


def _with_their_choices(trials: list[Any], data: Data, seed: int) -> list[Row]:
    """Version 0.2's ids don't say which choice got the word. It went by a row's place among those that it changed."""
    if not data.task.choices or all(trial.field in data.task.choices for trial in trials):
        return trials
    hosts = list(dict.fromkeys(trial.host for trial in trials))
    if [trial.host for trial in trials] != hosts * (len(trials) // len(hosts)):
        note("the answers to version 0.2's cues.jsonl are out of that file's order, and are left out; predict today's")
        return []
    tagged: list[Row] = []
    for n, trial in enumerate(trials):
        place = n % len(hosts)
        wrong = [field for field in offered(trial, data.task.choices) if field != trial["label"]]
        field = trial["label"] if stable_hash(seed, place) % 2 else wrong[place % len(wrong)]
        tagged.append(trial_of(trial, trial.host, field, trial.text))
    return tagged


def from_files(
    files: Sequence[tuple[Path, list[Row]]], name: str, data: Data, plan: Plan, reader_for: ReaderFor, seed: int
) -> tuple[dict[str, Answers], list[str]]:
    """One model's answers by probe, and any warnings. Several files for the same rows are its seeds, in order."""
    test_rows = data.rows_of(data.test.rows)
    tests = {row["id"]: row for row in test_rows}
    seeds: dict[str, list[dict[str, tuple[Row, Row]]]] = {}
    for path, lines in files:
        for probe, found in _sorted_lines(path, by_id(test_rows, lines), tests, data, plan, seed).items():
            seeds.setdefault(probe, []).append(found)
    if "test" not in seeds:
        raise InputError(f"{name} answers only probes; add the predictions for the test rows themselves")

    answers, warnings = {}, []
    readers: list[Reader] = []
    for probe in sorted(seeds, key=lambda probe: probe != "test"):
        if len(seeds[probe]) != len(seeds["test"]):
            cause = f"--predictions has {len(seeds['test'])} files of test rows, and {len(seeds[probe])} of {probe}"
            raise InputError(f"{cause}; give each seed one of each, in the same order, or name models as NAME=FILE")
        row_of = {row_id: row for found in seeds[probe] for row_id, (row, _) in found.items()}
        planned = [row for row in plan.asked.get(probe, ()) if row["id"] in row_of]
        rows = planned if len(planned) == len(row_of) else list(row_of.values())
        if probe == CUES:
            rows = _with_their_choices(rows, data, seed)
        read = []
        for n, found in enumerate(seeds[probe] if rows else ()):
            given = [dict(found[row["id"]][1]) if row["id"] in found else None for row in rows]
            if probe == "test":
                readers.append(reader_for(given, rows))
            read.append(readers[n].read(given, rows))
            if probe == "test":
                warnings += readers[n].check(given, read[-1], name)
        if read:
            answers[probe] = as_seeds(read)
    if len(answers["test"].rows) < len(plan.asked["test"]):
        share = f"{len(answers['test'].rows):,} of {len(plan.asked['test']):,}"
        note(f"{name} has predictions for {share} test rows, and is scored on those")
    return answers, warnings


def from_column(column: str, plan: Plan, reader_for: ReaderFor) -> tuple[dict[str, Answers], list[str]]:
    rows = plan.asked["test"]
    if not any(column in row for row in rows):
        raise InputError(f"{rows[0].where}: no field {column!r} among: {', '.join(rows[0])}; name the predictions' own")
    given = [row.get(column) for row in rows]
    reader = reader_for(given, rows)
    test = reader.read(given, rows)
    return {"test": test}, reader.check(given, test, column)
