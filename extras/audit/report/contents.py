"""What an audit's folder holds: reports, numbers, probes for an outside model, bias scores and the sheet."""

import contextlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from analysis import edits
from analysis.tables import table_json
from data.cli import InputError, note
from data.files import write_jsonl, write_text
from data.formats.records import read_rows
from data.formats.sheet import unguard, write_sheet
from data.tasks import Row
from extras.audit.asking.asker import as_shown
from extras.audit.asking.probes import TEST
from extras.audit.cues import Cue
from extras.audit.facts import Facts
from extras.audit.inputs import FIELD_IN_FILE
from extras.audit.report import tables, web_page
from extras.audit.report.advice import needs_train_file
from extras.audit.report.block import CHARTS
from extras.audit.report.blocks import blocks_of
from extras.audit.report.charts import as_svg
from extras.audit.report.plain_text import markdown
from extras.audit.report.rows_csv import write_rows
from extras.audit.rows import Data
from extras.audit.shortcut_baseline import hits

SHEET_FILE = "edit_sheet.csv"
_SHEET_ROWS = 120
_ABOUT_THE_SHEET = (
    f"{SHEET_FILE} lists test rows that a shortcut solves. Rewrite each context in the last column so that the row's "
    "label becomes true. Then run predict.py on the sheet, and probe_partial.py edits on its predictions. That is the "
    "direct test of whether a model reads the context."
)


def _write_probes(facts: Facts, folder: Path) -> None:
    data = facts.data
    hidden = {*data.task.target, FIELD_IN_FILE}

    def whole(row: Row) -> dict[str, Any]:
        return {key: value for key, value in row.items() if key not in hidden} | as_shown(row, data.task)

    for kind, rows in facts.plan.asked.items():  # a changed row goes without its label, which may no longer be true
        lines = (whole(row) if kind == TEST else as_shown(row, data.task) for row in rows)
        write_jsonl(folder / f"{kind}.jsonl", lines, default=str)
    if needs_train_file(facts):
        write_jsonl(folder / "train.jsonl", map(whole, facts.sources.train_rows or data.rows_of(data.train.rows)), str)


def _write_bias(data: Data, probs: np.ndarray, path: Path) -> None:
    """A prediction file for the training rows. There may be millions of numbers, so each line fills one template."""
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    names = [quoted(label) for label in data.task.labels]
    scores = ", ".join(f"{name.replace('%', '%%')}: %.4f" for name in names)
    template = '{"id": %s, "label": %s, "prediction": %s, "logits": {' + scores + "}}\n"
    answers = zip(data.rows, data.train.gold.tolist(), probs.argmax(1).tolist(), np.log(probs + 1e-12), strict=False)
    lines = (template % (quoted(row["id"]), names[gold], names[best], *x.tolist()) for row, gold, best, x in answers)
    write_text(path, lines)


def _cue_json(facts: Facts, cue: Cue) -> dict[str, Any]:
    model = facts.least_favourable()
    results = [model.verdict_on(x) for x in model.cues if x.cue is cue]
    return {
        "name": cue.feature.name,
        "field": cue.feature.field,
        "text": cue.feature.text,
        "label": cue.label,
        "rows": cue.train.rows,
        "share": cue.train.share,
        "base_rate": cue.train.base_rate,
        "test_rows": cue.test.rows,
        "test_share": cue.test.share if cue.test.rows else None,
        "holds": cue.in_test == "holds",
        "in_test": cue.in_test,
        "confirmed": cue.is_confirmed,
        "can_blame": cue.can_flag(facts.data),
        "reliance": results[0] if results else "untested",
    }


def _is_sheet_of(data: Data, path: Path) -> bool:
    field = data.task.target[0]
    texts = {row[field].strip() for row in data.rows}
    with contextlib.suppress(InputError):
        return all(unguard(str(line.get(field))).strip() in texts for line in read_rows(path, [field]))
    return False


def _write_sheet(facts: Facts, folder: Path, out: Path) -> str:
    """Write a sheet, unless `out` has one already. Returns what the report says of it."""
    data, fits = facts.data, facts.fits
    if (out / SHEET_FILE).exists():
        if _is_sheet_of(data, out / SHEET_FILE):
            note(f"kept {out / SHEET_FILE}, which you may have filled in; delete it to get a new one")
            return _ABOUT_THE_SHEET
        warning = f"The {SHEET_FILE} in this folder is of other data. It was kept; move it away to get one for these."
        note(warning)
        facts.warnings.append(warning)
        return ""
    directions = len(data.test.classes) * (len(data.test.classes) - 1)
    if fits.context_alone is None or directions > 10 * _SHEET_ROWS:
        return "There is no edit sheet: it is for pairs with few labels, whose context can be rewritten."
    places = data.by_rank(data.test.rows)[:20_000]
    gold, in_test = data.test.gold[places], places - data.test.rows[0]
    solved = np.array([hits(scores[in_test], gold) == 1 for scores in (fits.inputs[..., 0], fits.context_alone)])
    picks = edits.pick(data.rows_of(places), solved, max(1, _SHEET_ROWS // directions), facts.sources.seed)
    if not picks:
        return "There is no edit sheet: the baselines get too few test rows right."
    write_sheet(folder / SHEET_FILE, picks, data.task.fields, data.task.context[-1])
    return _ABOUT_THE_SHEET


def write_contents(facts: Facts, folder: Path, out: Path) -> dict[str, Any]:
    """Write all but audit.json into the empty `folder`, for it to be moved to `out`. Returns what goes into that."""
    _write_probes(facts, folder / "probes")
    if facts.fits.in_training is not None:
        _write_bias(facts.data, facts.fits.in_training, folder / "bias.jsonl")
    write_rows(facts, folder / "rows.csv")
    blocks = blocks_of(facts, out, _write_sheet(facts, folder, out))
    charts = [block for block in blocks if block.kind in CHARTS]
    drawn = {chart.kind: svg for chart in charts if (svg := as_svg(chart))}
    for name, svg in drawn.items():
        write_text(folder / "figures" / f"{name}.svg", svg)
    write_text(folder / "report.md", markdown(blocks, drawn))
    write_text(folder / "report.html", web_page.page(blocks))
    every_table = [block.table for block in blocks if block.kind in ("table", "details")]
    if facts.of_models:
        every_table += [tables.models_table(facts), *(tables.reliance_table(*x) for x in facts.of_models.items())]
    return {
        "format": 1,
        **facts.documented(),
        "labels": facts.data.task.labels,
        "charts": {chart.kind: table_json(chart.table) for chart in charts},
        "tables": list(map(table_json, every_table)),
        "cues": [_cue_json(facts, cue) for cue in facts.cues],
    }
