"""What an audit's folder holds: reports, numbers, probes for an outside model, bias scores and the sheet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from analysis import edits
from analysis.tables import Table, table_json
from auditing.asking.asker import as_shown
from auditing.baselines import BOTH, TARGET, hits_of
from auditing.cues import Cue
from auditing.facts import Facts, keys_of
from auditing.report import web_page
from auditing.report.charts import as_svg, chart_tables
from auditing.report.markdown import SHEET, markdown
from auditing.report.rows_csv import write_rows
from auditing.rows import Data
from auditing.verdict import QUESTIONS
from data.cli import note
from data.files import write_jsonl, write_text
from data.formats.sheet import write_sheet
from data.tasks import Row

SHEET_FILE = "edit_sheet.csv"
_SHEET_ROWS = 120
_MOST_CANDIDATES = 20_000


def _write_probes(found: Facts, folder: Path) -> None:
    task, sources = found.data.task, found.sources

    def whole(row: Row) -> dict[str, Any]:
        return {key: value for key, value in row.items() if key not in task.target} | as_shown(row, task)

    for name, rows in found.plan.asked.items():  # a changed row goes without its label, which may no longer be true
        lines = map(whole, rows) if name == "test" else (as_shown(row, task) for row in rows)
        write_jsonl(folder / f"{name}.jsonl", lines, default=str)
    if sources.split or not sources.train:
        rows = sources.split[0] if sources.split else found.data.rows_of(found.data.train.rows)
        write_jsonl(folder / "train.jsonl", map(whole, rows), default=str)


def _write_bias(data: Data, logits: np.ndarray, path: Path) -> None:
    """A prediction file for the training rows. There may be millions of numbers, so each line fills one template."""
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    names = [quoted(label) for label in data.task.labels]
    name_of = dict(zip(data.task.labels, names, strict=True))
    scores = ", ".join(f"{name.replace('%', '%%')}: %.4f" for name in names)
    template = '{"id": %s, "label": %s, "prediction": %s, "logits": {' + scores + "}}\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        for row, answer, its_logits in zip(data.rows, logits.argmax(1).tolist(), logits, strict=False):
            file.write(template % (quoted(row["id"]), name_of[row["label"]], names[answer], *its_logits.tolist()))


def _cue_json(found: Facts, cue: Cue) -> dict[str, Any]:
    reliance = found.reliance_on(cue)
    return {
        "name": cue.name,
        "field": cue.feature.field,
        "text": cue.feature.text,
        "label": cue.label,
        "rows": cue.train.rows,
        "coverage": cue.coverage,
        "share": cue.train.share,
        "base_rate": cue.train.base_rate,
        "z": cue.train.z,
        "test_rows": cue.test.rows,
        "test_share": cue.test.share if cue.test.rows else None,
        "holds": cue.in_test == "holds",
        "in_test": cue.in_test,
        "confirmed": cue.confirmed,
        "harmful": cue.is_harmful,
        "reliance": reliance.verdict if reliance else "untested",
        "example": found.example(cue, 300),
    }


def _write_sheet(found: Facts, path: Path) -> str:
    """Returns why there is none, or nothing."""
    data, logits, labels = found.data, found.of_data.logits, found.data.task.labels
    if TARGET not in logits:
        return "it is for pairs, whose context can be rewritten to give another label"
    directions = len(labels) * (len(labels) - 1)
    if directions > _SHEET_ROWS * 10:
        return f"{len(labels):,} labels have too many pairs to edit between"
    places = data.by_rank(data.test.rows)[:_MOST_CANDIDATES]
    test = data.rows_of(places)
    hits = [hits_of(data, data.test, places, logits[name][places - data.test.rows[0]]) for name in (TARGET, BOTH)]
    picks = edits.pick(test, np.array(hits), max(1, _SHEET_ROWS // directions), found.sources.seed)
    if not picks:
        return "the baselines get too few test rows right"
    write_sheet(path, picks, data.task.fields, data.task.context[-1])
    return ""


def numbers(found: Facts, tables: Sequence[Table], checksums: Mapping[str, str]) -> dict[str, Any]:
    """audit.json, less the list of files."""
    verdicts = dict(zip(QUESTIONS, (found.of_data.answer, found.of_model.answer), strict=True))
    keys = [*QUESTIONS, *keys_of(found.of_model), "partial_input_accuracy", "models", "warnings"]
    return {
        "format": 1,
        **{key: getattr(found, key) for key in keys},
        "answers": {key: asdict(verdict) for key, verdict in verdicts.items()},
        "labels": found.data.task.labels,
        "data": checksums,
        "charts": {name: table_json(table) for name, table in chart_tables(found).items()},
        "tables": [table_json(table) for table in tables],
        "cues": [_cue_json(found, cue) for cue in found.cues],
    }


def write_contents(found: Facts, folder: Path, out: Path, tables: list[Table]) -> None:
    """Write all but audit.json into the empty `folder`, for it to be moved to `out`."""
    _write_probes(found, folder / "probes")
    if found.of_data.out_of_fold is not None:
        _write_bias(found.data, found.of_data.out_of_fold, folder / "bias.jsonl")
    write_rows(found, folder / "rows.csv")
    why_none = ""
    if (out / SHEET_FILE).exists():
        note(f"kept {out / SHEET_FILE}, which you may have filled in; delete it to get a new one")
    else:
        why_none = _write_sheet(found, folder / SHEET_FILE)
    if why_none:
        note(f"no edit sheet: {why_none}")
    drawn = {name: svg for name, table in chart_tables(found).items() if (svg := as_svg(name, table))}
    for name, svg in drawn.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
    about_the_sheet = f"There is no edit sheet: {why_none}." if why_none else SHEET
    write_text(folder / "report.md", markdown(found, out, tables, drawn, about_the_sheet))
    write_text(folder / "report.html", web_page.page(found, out, tables))
