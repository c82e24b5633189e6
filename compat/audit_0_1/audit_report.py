"""The audit's fixed sentences. The functions are version 0.1's, kept for programs that import them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analysis import figures, stats
from analysis.join import Lines, right
from analysis.tables import Cell, Number, Table, escape, render, table_json
from auditing.verdict import QUESTIONS, Verdict
from compat.audit_0_1.cues import Cue, leading
from compat.audit_0_2.charts import Charts
from compat.audit_0_2.cue_chart import cue_shares
from data.files import write_json, write_text


@dataclass
class Finding:
    """One question's part of the report."""

    answer: Verdict
    tables: list[Table] = field(default_factory=list)
    charts: Charts = field(default_factory=dict)


def baselines_table(baselines: Mapping[str, Sequence[Number]], test_rows: int) -> Table:
    rows: list[list[Cell]] = [[name, *scores] for name, scores in baselines.items()]
    return Table(f"Baselines on {test_rows:,} test rows", ["model", "accuracy", "balanced accuracy"], rows)


def cue_table(title: str, cues: Sequence[Cue], *notes: str) -> Table:
    rows: list[list[Cell]] = []
    for cue in cues:
        test_share = None if cue.test_share is None else 100 * cue.test_share
        in_train = [100 * cue.coverage, 100 * cue.share, 100 * cue.base_rate, cue.z]
        in_test = [cue.test_rows, test_share]
        rows.append([str(cue), cue.label, *in_train, *in_test, "yes" if cue.holds else "no", cue.example[:100]])
    columns = ["cue", "label", "coverage", "share", "base rate", "z", "test rows", "test share", "holds", "example"]
    return Table(title, columns, rows, notes if cues else [*notes, "None was found."])


def cue_tables(cues: Sequence[Cue], tests: int, threshold: float) -> list[Table]:
    text = (
        "Coverage is the percentage of training rows with the cue; share is the percentage of those with the label. "
        f"After {tests:,} tests, a cue needs z above {threshold:.1f}. It holds if z is above 1.96 on the test rows of "
        f"unseen contexts. These are each label's strongest 15; audit.json has all {len(cues)} cues."
    )
    shapes = [cue for cue in cues if not cue.is_lexical]
    return [cue_table("Words and word pairs", leading(cues, 15), text), cue_table("Length and overlap", shapes)]


def data_charts(baselines: Mapping[str, Sequence[Number]], cues: Sequence[Cue]) -> Charts:
    short = {name.removeprefix("n-grams, ").partition(":")[0]: scores for name, scores in baselines.items()}
    kinds = enumerate(("accuracy", "balanced accuracy"))
    series = {kind: {name: scores[n] for name, scores in short.items()} for n, kind in kinds}
    charts: Charts = {"baselines": (figures.bars, {"": series}, "majority baseline, and n-grams by input")}
    if shown := leading(cues, max(1, 18 // max(1, len({cue.label for cue in cues}))))[:24]:
        points = [(f"{str(c)[:50]} → {c.label[:20]}", c.base_rate, c.share, c.test_share) for c in shown]
        charts["cues"] = cue_shares, points
    return charts


def model_charts(models: Sequence[Lines], subsets: Mapping[str, np.ndarray]) -> Charts:
    hits, groups = right(models), {}
    for name, chosen in {**subsets, "overall": np.ones(hits.shape[1], bool)}.items():
        if chosen.any():
            groups[name.replace(" for ", "\nfor ") + f"\nn = {chosen.sum():,}"] = stats.proportion(hits[:, chosen])
    return {"model": (figures.bars, {"": {"the model": groups}}, "test rows")}


def write_report(out: Path, about: str, findings: Sequence[Finding], next_steps: Sequence[str]) -> None:
    page = ["# Shortcut audit\n"]
    for question, finding in zip(QUESTIONS.values(), findings, strict=True):
        page.append(f"**{question}** {finding.answer.summary}\n")
        page.append("".join(f"- {escape(line)}\n" for line in finding.answer.evidence))
    page.append(f"{escape(about)} Figures are percentages; brackets hold 95% intervals, or 99% in the two answers.\n")
    for name in ("baselines", "cues", "model"):
        (out / "figures" / f"{name}.png").unlink(missing_ok=True)
    for heading, finding in zip(("The data", "The model"), findings, strict=True):
        page += [f"## {heading}\n", f"Answer: `{finding.answer.verdict}`. {finding.answer.rule}\n"]
        for name, chart in finding.charts.items():
            if figures.save(out / "figures" / f"{name}.png", *chart):
                page.append(f"![{name}](figures/{name}.png)\n")
        page += [render(table, markdown=True) for table in finding.tables]
    if next_steps:
        page += ["## What to do next\n", *(f"{step}\n" for step in next_steps)]
    write_text(out / "report.md", "\n".join(filter(None, page)))


def write_numbers(out: Path, findings: Sequence[Finding], cues: Sequence[Cue], facts: Mapping[str, Any]) -> None:
    answers = {key: asdict(finding.answer) for key, finding in zip(QUESTIONS, findings, strict=True)}
    verdicts = {key: answer["verdict"] for key, answer in answers.items()}
    tables = [table_json(table) for finding in findings for table in finding.tables]
    details = {"answers": answers, **facts, "tables": tables, "cues": [asdict(cue) for cue in cues]}
    write_json(out / "audit.json", {"format": 1} | verdicts | details)
