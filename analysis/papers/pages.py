"""The report's files: its pages, each table as CSV and LaTeX, and each figure as PNG and PDF."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path
from typing import Any

from analysis import figures
from analysis.export import to_csv, to_latex
from analysis.papers.results import MISSING, PAPERS, Missing, Results, Section, record
from analysis.tables import Table, render
from data.files import write_text
from data.runs import Record

Builders = Mapping[str, Callable[[Results], Section]]  # by the name of their files, and mostly of their make target
MEANINGLESS = "A tiny random model on generated data: these numbers mean nothing."


def training_rows(run: Record) -> str:
    """How many rows a run trained on; and if they were a sample, of how many."""
    used, whole = run["train_rows"]["used"], PAPERS["training-rows"].get(run["task"]["name"], 0)
    if run["settings"]["steps"] == 0:
        return "none"
    is_sample = run["kind"] != "prompt" and (run["settings"]["train_size"] or run["train_rows"]["in_file"] < whole)
    return f"{used:,} of {whole:,}" if is_sample else f"{used:,}"


def _footer(results: Results) -> str:
    """The runs that the section just built rests on, with their sizes, and those that it lacks."""
    sizes, limits = [], set()
    for pattern, folders in results.asked.items():
        kind = pattern.removesuffix(".*")
        expected = matching(results.facts.get("expected", ()), pattern)
        if not folders:
            sizes.append(f"`{kind}` (**not run**)")
        elif (folders[0] / "run.json").exists():
            run = record(folders[0])
            limits.add(run["settings"]["eval_limit"])
            count = f"{len(folders)} of {max(len(expected), len(folders))}"
            sizes.append(f"`{kind}` (runs: {count}; training rows: {training_rows(run)})")
    lines = [f"From {', '.join(sizes)}."] if sizes else []
    lines += [f"Test sets are cut to {limit:,} rows." for limit in sorted(filter(None, limits))]
    lines += [f"**Left out:** `{name}`, since {why}." for name, why in results.left_out.items()]
    return f"<sub>{' '.join(lines)}</sub>\n" if lines else ""


def write_section(tables: list[Table], drawings: list[Any], key: str, out: Path, warning: str) -> list[str]:
    """Write a section's files, remove those that it no longer has, and return its Markdown."""
    page, current = [], set()
    for n, table in enumerate(tables, 1):
        table = replace(table, notes=[*table.notes, warning]) if warning else table
        name = f"tables/{key}-{n}" if n > 1 else f"tables/{key}"
        write_text(out / f"{name}.csv", to_csv(table))
        write_text(out / f"{name}.tex", to_latex(table))
        current.add(out / name)
        page.append(render(table, markdown=True) + f"\n[CSV]({name}.csv), [LaTeX]({name}.tex)\n")
    for n, (draw, *arguments) in enumerate(drawings, 1):
        name = f"figures/{key}-{n}" if n > 1 else f"figures/{key}"
        if arguments[0]:  # a chart whose runs are all missing has no bars
            for suffix in ("png", "pdf"):
                figures.save(out / f"{name}.{suffix}", draw, *arguments, title=warning)
            current.add(out / name)
            page.append(f"![{key}]({name}.png)\n\n[PDF]({name}.pdf)\n")
    for path in [*out.glob(f"[tf]*s/{key}.*"), *out.glob(f"[tf]*s/{key}-[0-9].*")]:
        if path.with_suffix("") not in current:
            path.unlink()
    return page


def write_page(path: Path, opening: str, builders: Builders, results: Results) -> dict[str, list[Table]]:
    """Write one page, and return the tables of each section."""
    warning = MEANINGLESS if results.facts.get("generated") else ""
    page = [opening, f"**{warning}**\n"] if warning else [opening]
    tables = {}
    for key, build in builders.items():
        results.asked.clear()
        results.left_out.clear()
        try:
            parts = list(build(results))
        except Missing:
            parts = [Table(key, ["result"], [[MISSING]])]
        tables[key] = [part for part in parts if isinstance(part, Table)]
        drawings = [part for part in parts if not isinstance(part, Table)]
        page.append(f"## {build.__doc__}\n")
        page += write_section(tables[key], drawings, key, path.parent, warning)
        page.append(_footer(results))
    write_text(path, "\n".join(page))
    return tables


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
