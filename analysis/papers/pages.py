"""The report's files: its pages, each table as CSV and LaTeX, and each figure as PNG and PDF."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from analysis import figures
from analysis.export import to_csv, to_latex
from analysis.papers.results import MISSING, PAPERS, Missing, Results, record
from analysis.tables import Cell, Number, Table, render
from data.cli import note
from data.files import write_text
from data.runs import RunInfo

MEANINGLESS = "A tiny random model on generated data: these numbers mean nothing."


@dataclass(frozen=True)
class Claim:
    """A paper's claim, judged by the paper's own measure: our figure is to lie above `low` and below `high`."""

    text: str
    paper: float | None
    ours: Number | None
    low: float = float("-inf")
    high: float = float("inf")
    is_testable: bool = True  # false if a model that it rests on has not learnt

    @property
    def verdict(self) -> str:
        if not (self.ours and self.is_testable):
            return "not tested"
        if self.ours.above(self.low) and self.ours.below(self.high):
            return "reproduced"
        if self.ours.below(self.low) or self.ours.above(self.high):
            return "not reproduced"
        return "inconclusive"


# A section of a page yields its tables, claims and figures. A figure is a function of analysis/figures.py, and its
# arguments. The first line of the section's docstring is its heading, and any other lines are its opening.
Part = Table | Claim | tuple[Any, ...]
Section = Iterator[Part]
Sections = Mapping[str, Callable[[Results], Section]]  # by the name of their files, and mostly of their make target


def claims_table(title: str, claims: list[Claim]) -> Table:
    rows: list[list[Cell]] = [[claim.text, claim.paper, claim.ours, claim.verdict] for claim in claims]
    return Table(title, ["claim", "paper", "ours", "verdict"], rows)


def tables_of(parts: list[Part]) -> list[Table]:
    tables = [part for part in parts if isinstance(part, Table)]
    claims = [part for part in parts if isinstance(part, Claim)]
    return [*tables, claims_table("The paper's claims", claims)] if claims else tables


def write_page(path: Path, opening: str, sections: Sections, results: Results) -> dict[str, list[Part]]:
    """Write one page, and return the parts of each section."""
    warnings = [MEANINGLESS if results.facts.get("generated") else "", results.warning]
    page = [opening, *(f"**{warning}**\n" for warning in warnings if warning)]
    built: dict[str, list[Part]] = {}
    for key, section in sections.items():
        results.asked.clear()
        results.left_out.clear()
        parts = built[key] = []
        try:
            for part in section(results):
                parts.append(part)
        except Missing:
            parts.append(Table("Runs are missing", ["result"], [[MISSING]], ["The footnote on the page names them."]))
        page.append(f"## {inspect.getdoc(section)}\n")
        page += _write_files(parts, key, path.parent, results)
        page.append(_footer(results))
        for name, why in results.left_out.items():
            note(f"{key}: left out {name}, since {why}")
    write_text(path, "\n".join(page))
    return built


def _write_files(parts: list[Part], key: str, out: Path, results: Results) -> list[str]:
    """Write a section's files, remove those that it no longer has, and return its Markdown."""
    warning = MEANINGLESS if results.facts.get("generated") else ""
    links = not results.is_published  # git ignores the CSV, LaTeX and PDF copies
    page, current = [], set()
    for n, table in enumerate(tables_of(parts), 1):
        table = replace(table, notes=[*table.notes, warning]) if warning else table
        name = f"tables/{key}-{n}" if n > 1 else f"tables/{key}"
        write_text(out / f"{name}.csv", to_csv(table))
        write_text(out / f"{name}.tex", to_latex(table))
        current.add(out / name)
        page.append(render(table, markdown=True))
        if links:
            page.append(f"[CSV]({name}.csv), [LaTeX]({name}.tex)\n")
    drawings = [part for part in parts if isinstance(part, tuple)]
    for n, (draw, *arguments) in enumerate(drawings, 1):
        name = f"figures/{key}-{n}" if n > 1 else f"figures/{key}"
        if arguments[0]:  # a chart whose runs are all missing has no bars
            figures.save(out / f"{name}.png", draw, *arguments, title=warning, also=out / f"{name}.pdf")
            current.add(out / name)
            page.append(f"![{key}]({name}.png)\n")
            if links:
                page.append(f"[PDF]({name}.pdf)\n")
    for path in [*out.glob("tables/*"), *out.glob("figures/*")]:
        if re.fullmatch(rf"{key}(-\d)?", path.stem) and path.with_suffix("") not in current:
            path.unlink()
    return page


def _footer(results: Results) -> str:
    """One sentence on the size of the runs that the section just built rests on. Only what it lacks is named."""
    kinds = [folders for folders in results.asked.values() if folders and (folders[0] / "run.json").exists()]
    sentences = []
    if kinds:
        fewest, most = min(map(len, kinds)), max(map(len, kinds))
        seeds = f"{fewest} to {most} seeds" if fewest < most else f"{most} seed{'s' * (most > 1)}"
        limit = max(record(folders[0])["settings"]["eval_limit"] or 0 for folders in kinds)
        tested = f", and is tested on at most {limit:,} rows" if limit else ""
        sentences.append(f"[Each model](runs.md) has {seeds}{tested}.")
    sentences += [f"`{kind}` was **not run**." for kind, folders in results.asked.items() if not folders]
    sentences += [f"**Left out:** `{name}`, since {why}." for name, why in results.left_out.items()]
    return f"<sub>{' '.join(sentences)}</sub>\n" if sentences else ""


def training_rows(run: RunInfo) -> str:
    """How many rows a run trained on; and if they were a sample, of how many."""
    used, whole = run["train_rows"]["used"], PAPERS["training-rows"].get(run["task"]["name"], 0)
    if run["settings"]["steps"] == 0:
        return "none"
    is_sample = run["kind"] != "prompt" and (run["settings"]["train_size"] or run["train_rows"]["in_file"] < whole)
    return f"{used:,} of {whole:,}" if is_sample else f"{used:,}"


def runs(results: Results) -> Section:
    """Each run, by its make target, and the command that made it"""
    rows, commands = [], []
    for name, folder in sorted(results.folders.items()):
        if (folder / "run.json").exists():
            run = record(folder)
            trained = run["base_model"]["name"], training_rows(run), run["settings"]["steps"], run.get("kept_step")
            timed = run["device"], run["precision"], round(run["seconds"])
            rows.append([name, *trained, run["settings"]["eval_limit"] or "all", *timed])
            commands.append([name, run["command"]])
    columns = ["model", "training rows", "steps", "step scored", "test rows, at most", "device", "precision", "seconds"]
    yield Table("Runs", ["run", *columns], rows)
    yield Table("Commands", ["run", "command"], commands)
