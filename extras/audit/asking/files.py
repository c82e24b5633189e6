"""Answers that were made elsewhere: in prediction files, where a row's id says what was changed, or in a column."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.prediction_files import by_id
from data.sampling import stable_hash
from data.tasks import Row, offered
from extras.audit.asking.plan import Plan
from extras.audit.asking.probes import CUES, TEST, Probe, probe_with_id
from extras.audit.asking.reading import Answers, Options, Reader
from extras.audit.rows import Data


def _give_choices(trials: list[Probe], data: Data, seed: int) -> list[Probe]:
    """Version 0.2's ids don't say which choice got the word. It went by a row's place among those that it changed."""
    bases = list(dict.fromkeys(trial.base for trial in trials))
    if [trial.base for trial in trials] != bases * (len(trials) // len(bases)):
        note("The answers to version 0.2's cues.jsonl are out of that file's order, and are left out. Predict today's.")
        return []
    for n, trial in enumerate(trials):
        place = n % len(bases)
        wrong = [field for field in offered(trial, data.task.choices) if field != trial["label"]]
        trial.field = trial["label"] if stable_hash(seed, place) % 2 else wrong[place % len(wrong)]
    return trials


def _check_gold(data: Data, lines: Sequence[Row | None], rows: list[Row]) -> None:
    """`by_id` knows the gold labels only by their names. A choice may also be a letter, a number or its text."""
    labels = [line.get("label") if line else None for line in lines]
    gold = Reader(data, Options({}), labels, rows).read(labels, rows)
    for line, row, votes in zip(lines, rows, gold.votes, strict=True):
        if line and votes[data.test.class_of(row["label"])] == 0:
            raise InputError(
                f"{line.where}: the gold label is not that of {row.where}; give predictions for these rows"
            )


def from_files(
    files: Sequence[tuple[Path, list[Row]]], name: str, data: Data, plan: Plan, options: Options, seed: int
) -> list[dict[str, Answers]]:
    """Each seed's answers, by kind of probe. Several files for the same rows are seeds, in order."""
    test_rows = data.rows_of(data.test.rows)
    tests = {row["id"]: row for row in test_rows}
    planned = {row["id"]: (kind, row) for kind, rows in plan.asked.items() for row in rows}
    rows: dict[str, dict[str, Any]] = defaultdict(dict, {TEST: {row["id"]: row for row in plan.asked[TEST]}})
    lines: dict[str, list[dict[str, Row]]] = defaultdict(list)  # by kind: each seed's, by id
    for path, its_lines in files:
        by_kind: dict[str, dict[str, Row]] = defaultdict(dict)
        for row_id, line in by_id(test_rows, its_lines).items():
            known = planned.get(row_id) or probe_with_id(row_id, tests, data.task, seed)
            if known:
                kind, rows[known[0]][row_id] = known
                by_kind[kind][row_id] = line
        used = sum(map(len, by_kind.values()))
        if not used:
            raise InputError(f"{path} has no id of the test rows or the probes, such as {test_rows[0]['id']!r}")
        if used < len(its_lines):
            note(f"{path}: using {used:,} of its {len(its_lines):,} predictions; the others are not among these rows.")
        for kind, some in by_kind.items():
            lines[kind].append(some)

    if TEST not in lines:
        raise InputError(f"{name} answers only probes; add the predictions for the test rows themselves")
    asked = {kind: list(rows[kind].values()) for kind in lines}
    for kind in lines:
        if len(lines[kind]) != len(lines[TEST]):
            cause = f"--predictions has {len(lines[TEST])} files of test rows, and {len(lines[kind])} of {kind}"
            raise InputError(f"{cause}; give each seed one of each, in the same order, or name models as NAME=FILE")
        if kind == CUES and data.task.choices and asked[CUES][-1].field not in data.task.choices:
            asked[CUES] = _give_choices(asked[CUES], data, seed)

    seeds = []
    for n, test_lines in enumerate(lines[TEST]):
        if len(test_lines) < len(asked[TEST]):
            hint = "; if they are a sample of --eval-limit, give that here too"
            note(f"{name} has predictions for only {len(test_lines):,} of the {len(asked[TEST]):,} test rows{hint}.")
        given = {kind: [lines[kind][n].get(row["id"]) for row in asked[kind]] for kind in lines}
        if data.task.choices:
            _check_gold(data, given[TEST], asked[TEST])
        reader = Reader(data, options, given[TEST], asked[TEST])
        seeds.append({kind: reader.read(given[kind], asked[kind]) for kind in lines if asked[kind]})
        seeds[-1][TEST] = replace(seeds[-1][TEST], missing=len(asked[TEST]) - len(test_lines))
        reader.check(given[TEST], seeds[-1][TEST], name)
    return seeds


def from_column(column: str, data: Data, plan: Plan, options: Options) -> dict[str, Answers]:
    rows = plan.asked[TEST]
    if not any(column in row for row in rows):
        raise InputError(f"{rows[0].where}: no field {column!r} among: {', '.join(rows[0])}; name the predictions' own")
    given = [row.get(column) for row in rows]
    reader = Reader(data, options, given, rows)
    answers = reader.read(given, rows)
    reader.check(given, answers, column)
    return {TEST: answers}
