"""The report's files: a front page, a page for each paper, a page of runs, and each table as CSV and LaTeX."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from analysis import figures
from analysis.export import to_csv, to_latex
from analysis.papers.headlines import headlines
from analysis.papers.results import PAPERS, TRIMMED, Results, Section
from analysis.tables import Table, render
from data.files import write_text

TITLE = "# Results"
MEANINGLESS = "A tiny random model on generated data: these numbers mean nothing."
_PAPERS = {  # by the module that makes its tables: its letter, authors and title
    "kavumba": ("K", "Kavumba, Takahashi and Oda 2022", "Are Prompt-based Models Clueless?"),
    "srikanth": (
        "S",
        "Srikanth and Rudinger 2022",
        "Partial-input baselines show that NLI models can ignore context, but they don't.",
    ),
}


def training_data(run: dict[str, Any]) -> str:
    """How many rows a run trained on, and whether they were a sample."""
    rows, whole = run["train_rows"], PAPERS["labelled-training-rows"].get(run["task"]["name"], 0)
    if run["settings"]["steps"] == 0:
        return "none"
    if run["kind"] == "prompt":
        return f"{rows['used']} (few-shot)"
    is_sample = run["settings"]["train_size"] or rows["in_file"] < whole
    return f"a sample: {rows['used']:,} of {whole:,}" if is_sample else f"{rows['used']:,}"


def _caveats(results: Results, section: Section) -> str:
    """Which runs of the section that has just been built are missing, left out, or trained on a sample."""
    absent, sampled = [], []
    for kind in section.also_from:
        results.runs(kind)
    for kind in dict.fromkeys(results.asked):
        folders = results.runs(TRIMMED + kind)  # it is the kind that was used already
        expected = [name for name in results.facts.get("expected", ()) if fnmatch(name, f"{kind}.*")]
        absent += [name for name in expected if name not in results.folders]
        if not (folders or expected):
            absent.append(kind)
        records = [results.record(folder) for folder in folders]
        if any("task" in run and "sample" in training_data(run) for run in records):
            sampled.append(kind)
    text = f" Rests on a sample of the training set: {', '.join(sampled)}." if sampled else ""
    if absent:
        text += f" **Runs that are missing:** `{'`, `'.join(absent)}`."
    for name, why in results.left_out.items():
        text += f" **Left out:** `{name}`, since {why}."
    return text


def runs_table(results: Results) -> Table:
    rows, seconds = [], 0.0
    for name, folder in results.folders.items():
        run = results.record(folder)
        if "task" in run:
            limit = run["settings"]["eval_limit"]
            trained = run["base_model"]["name"], training_data(run), run["settings"]["steps"]
            scored = f"at most {limit:,}" if limit else "all"
            rows.append([name, *trained, run["device"], run["precision"], round(run["seconds"]), scored])
            seconds += run["seconds"]
    columns = ["run", "model", "training rows", "steps", "device", "precision", "seconds", "rows of each test set"]
    return Table("Runs", columns, rows, [f"In all, {seconds / 60:.0f} minutes; runs may have overlapped."])


def write_section(section: Section, key: str, out: Path, warning: str) -> list[str]:
    """Write a section's files, remove those that it no longer has, and return its Markdown."""
    page, current = [], set()
    for n, table in enumerate(section.tables, 1):
        table = replace(table, notes=[*table.notes, *filter(None, [warning])])
        name = f"tables/{key}-{n}" if n > 1 else f"tables/{key}"
        write_text(out / f"{name}.csv", to_csv(table))
        write_text(out / f"{name}.tex", to_latex(table))
        current |= {out / f"{name}.csv", out / f"{name}.tex"}
        page.append(render(table, markdown=True) + f"\n[CSV]({name}.csv), [LaTeX]({name}.tex)\n")
    for n, (draw, *arguments) in enumerate(section.figures, 1):
        name = f"figures/{key}-{n}.png" if n > 1 else f"figures/{key}.png"
        figures.save(out / name, draw, *arguments, title=warning)
        current.add(out / name)
        if (out / name).exists():  # without matplotlib, an earlier one stays
            page.append(f"![{key}]({name})\n")
    for folder in (out / "tables", out / "figures"):
        for stale in {*folder.glob(f"{key}.*"), *folder.glob(f"{key}-[0-9].*")} - current:
            stale.unlink()
    return page


def write_runs_page(results: Results, out: Path, warning: str) -> None:
    commands = "\n".join(results.record(folder)["command"] for folder in results.folders.values())
    page = ["# What was run\n", "`make NAME` repeats one run.\n"]
    page += write_section(Section([runs_table(results)]), "runs", out, warning)
    write_text(out / "runs.md", "\n".join([*page, "## Commands\n", f"```\n{commands}\n```\n"]))


def write_pages(
    results: Results, builders: Mapping[str, Callable[[Results], Section]], claims: Table, out: Path, warning: str
) -> dict[str, Section]:
    """Write the whole report, and return its sections by their make targets."""
    warned = [f"**{warning}**\n"] if warning else []
    pages, links = {}, []
    for name, (letter, authors, title) in _PAPERS.items():
        own = replace(claims, rows=[row for row in claims.rows if str(row[0]).startswith(letter)])
        about = f"*{title}* Figures are percentages. [Summary](README.md); [what was run](runs.md).\n"
        pages[name] = [f"# {letter}: {authors}\n", *warned, about, render(own, markdown=True)]
        links.append(f"- **{letter}**: [{authors}]({name}.md), with every verdict, table and figure")

    sections = {}
    for key, build in builders.items():
        results.asked.clear()
        results.left_out.clear()
        sections[key] = build(results)
        footer = f"Made by `make {key}`.{_caveats(results, sections[key])}\n"
        paper = build.__module__.rpartition(".")[2]
        pages[paper] += [f"## {build.__doc__}\n", *write_section(sections[key], key, out, warning), footer]
    for name, page in pages.items():
        write_text(out / f"{name}.md", "\n".join(page))

    write_section(Section([claims]), "claims", out, warning)
    write_runs_page(results, out, warning)
    links.append("- [What was run](runs.md): each run's model, size and command")
    front = [f"{TITLE}\n", *warned, "\n".join(links) + "\n"]
    front += write_section(headlines(results, claims), "headlines", out, warning)
    front.append('"Yes" and "no" mean that the 95% interval says so. All verdicts: [CSV](tables/claims.csv).\n')
    expected = results.facts.get("expected", ())
    if absent := [name for name in expected if name not in results.folders]:
        front.append(f"**{len(absent)} of {len(expected)} runs are missing.** Each table names those that it lacks.\n")
    write_text(out / "README.md", "\n".join(front))
    return sections
