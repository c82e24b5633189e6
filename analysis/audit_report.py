"""The audit's report.md and audit.json."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis import figures
from analysis.cues import LENGTH, OVERLAP, Cue
from analysis.shortcuts import Answer, cue_name, cue_table, leading
from analysis.tables import Number, Table, escape, render, table_json
from data.files import write_json, write_text

QUESTIONS = {
    "data_has_shortcuts": "Does the data contain shortcuts?",
    "model_relies_on_them": "Does the model rely on them?",
}
BRING_BACK = (
    "To test a model that this audit can't load, run it on the files in `probes/`. For each, write a JSON line such "
    'as `{"id": "...", "prediction": "LABEL"}` for every row, keeping the ids. Then repeat this command with '
    "`--predictions` and those files. Only `test.jsonl` is required."
)
SHEET = (
    "`edit_sheet.csv` lists test rows that a shortcut solves. Rewrite each context in the last column so that the "
    "row's `label` becomes true; then run `predict.py` on the sheet, and `probe_partial.py edits` on its predictions."
    " That is the direct test of whether a model reads the context."
)


def cue_tables(cues: Sequence[Cue], tests: int, threshold: float) -> list[Table]:
    text = (
        "Coverage is the percentage of training rows with the cue; share is the percentage of those with the label. "
        f"After {tests:,} tests, a cue needs z above {threshold:.1f}. It holds if z is above 1.96 on the test rows of "
        f"unseen contexts. These are each label's strongest 15; audit.json has all {len(cues)} cues."
    )
    shapes = [cue for cue in cues if cue.field in (LENGTH, OVERLAP)]
    return [cue_table("Words and word pairs", leading(cues, 15), [text]), cue_table("Length and overlap", shapes, [])]


def write_report(
    out: Path,
    about: str,
    answers: Sequence[Answer],
    cues: Sequence[Cue],
    tables: Sequence[Sequence[Table]],
    outside: bool,
    facts: Mapping[str, Any],
) -> None:
    """`answers` and `tables` have one entry for each question; the first table holds the baselines."""
    page = ["# Shortcut audit\n"]
    for question, answer in zip(QUESTIONS.values(), answers, strict=True):
        page += [f"**{question}** {answer.summary}\n", "".join(f"- {escape(line)}\n" for line in answer.evidence)]
    page.append(f"{escape(about)} Figures are percentages; brackets hold 95% intervals, or 99% in the two answers.\n")

    names = ["majority", *(str(row[0]).removeprefix("n-grams, ") for row in tables[0][0].rows[1:])]
    series = {
        tables[0][0].columns[n]: dict(zip(names, (row[n] for row in tables[0][0].rows), strict=True)) for n in (1, 2)
    }
    shown = leading(cues, max(1, 18 // max(1, len({cue.label for cue in cues}))))[:24]
    points = [(f"{cue_name(c)[:50]} → {c.label[:20]}", c.base_rate, c.share, c.test_share) for c in shown]
    charts: list[list[tuple[Any, ...]]] = [
        [("baselines", figures.bars, {"": series}, "majority baseline, and n-grams by input")],
        [],
    ]
    charts[0] += [("cues", figures.cue_shares, points)] * bool(points)
    if tables[1]:
        groups = {
            f"{str(row[0]).replace(' for ', chr(10) + 'for ')}\nn = {row[1]:,}": row[2]
            for row in tables[1][0].rows
            if isinstance(row[2], Number)
        }
        charts[1].append(("model", figures.bars, {"": {"the model": groups}}, "test rows"))
    for name in ("baselines", "cues", "model"):
        (out / "figures" / f"{name}.png").unlink(missing_ok=True)

    for heading, answer, section, drawn in zip(("The data", "The model"), answers, tables, charts, strict=True):
        page += [f"## {heading}\n", f"Answer: `{answer.verdict}`. {answer.rule}\n"]
        page += [
            f"![{name}](figures/{name}.png)\n"
            for name, *chart in drawn
            if figures.save(out / "figures" / f"{name}.png", *chart)
        ]
        page += [render(table, markdown=True) for table in section]
    steps = [BRING_BACK] * outside + [SHEET] * (out / "edit_sheet.csv").exists()
    write_text(
        out / "report.md",
        "\n".join(filter(None, page + ["## What to do next\n"] * bool(steps) + [f"{s}\n" for s in steps])),
    )
    write_json(out / "audit.json", {
        "format": 1,
        **{key: answer.verdict for key, answer in zip(QUESTIONS, answers, strict=True)},
        "answers": {key: asdict(answer) for key, answer in zip(QUESTIONS, answers, strict=True)},
        **facts,
        "tables": [table_json(table) for section in tables for table in section],
        "cues": [asdict(cue) for cue in cues],
    })  # fmt: skip
