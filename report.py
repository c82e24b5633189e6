"""Turn run folders into the papers' tables and figures: OUT/README.md, with each table as CSV and LaTeX too.
The runs are those that `make all` names; any that are not there are shown as missing. No model is loaded.

    python report.py --runs results/cpu/runs --out results/cpu
"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis import figures, hans, kavumba, srikanth
from analysis.claims import claims_table
from analysis.export import to_csv, to_latex
from analysis.results import PAPERS, Results, Section, archive, find_runs
from analysis.tables import Table, add_json_flag, render, show
from data import cli
from data.cli import InputError, note
from data.files import read_json, write_text
from data.generate import MARKER
from data.reader import read_rows
from data.tasks import HANS, read_examples
from data.text import read_lines

TITLE = "# Results"
MEANINGLESS = "A tiny random model on generated data: these numbers mean nothing."
SECTIONS = {  # by make target
    "k-figure-2a": kavumba.figure_2a,
    "k-table-4": kavumba.table_4,
    "k-table-5": kavumba.table_5,
    "k-figure-4": kavumba.figure_4,
    "k-table-1": kavumba.table_1,
    "k-table-6": kavumba.table_6,
    "k-figure-2b": kavumba.figure_2b,
    "k-section-3-1": kavumba.section_3_1,
    "k-table-2": kavumba.table_2,
    "k-table-3": kavumba.table_3,
    "k-figure-3": kavumba.figure_3,
    "s-table-1": srikanth.table_1,
    "s-figure-2": srikanth.figure_2,
    "s-section-4": srikanth.section_4,
    "s-table-2": srikanth.table_2,
    "s-table-3": srikanth.table_3,
    "s-figure-3": srikanth.figure_3,
    "s-figures-5-7": srikanth.figures_5_7,
    "s-table-4": srikanth.table_4,
    "large-prompt": kavumba.large_prompt,
    "large-split": kavumba.large_split,
    "large-edits": srikanth.large_edits,
    "hans-curve": kavumba.hans_curve,
}


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--runs", type=Path, required=True, metavar="DIR", help="a folder of runs named KIND.SEED")
    add("--out", type=Path, required=True, metavar="DIR", help="an earlier report there is replaced")
    add("--data-dir", type=Path, metavar="DIR", help="for quoted rows, sizes and kappa (default: the runs' own)")
    add("--use", nargs="*", metavar="RUN", help="read only these runs")
    add("--show", nargs="*", choices=SECTIONS, metavar="NAME", help="print these tables instead of the verdicts")
    add("--archive", action="store_true", help="also copy run.json and compressed predictions to OUT/runs")
    add_json_flag(parser)
    return parser.parse_args()


def gather_facts(results: Results, data: Path) -> dict[str, Any]:
    """What the report needs from the data itself."""
    facts: dict[str, Any] = {"generated": (data / MARKER).exists(), "sizes": {}, "validated": {}}
    for task, splits in PAPERS["s-table-4"].items():
        for path in filter(Path.exists, (data / task / f"{split}.jsonl" for split in splits)):
            facts["sizes"][f"{task}/{path.stem}"] = sum(bool(line.strip()) for line in read_lines(path))
        if (path := data / task / "validated.jsonl").exists():
            facts["validated"][task] = [f"{row['label']} {row['second_label']}" for row in read_rows(path, [])]
    if (path := data / "hans" / "test.jsonl").exists() and (models := results.get("prompt-mnli", "hans-test")):
        facts["mistakes"] = hans.mistakes(models, read_examples(path, HANS), 7).rows
    return facts


def training_data(run: dict[str, Any]) -> str:
    """How many rows a run trained on, and whether they were a sample."""
    rows, whole = run["train_rows"], PAPERS["labelled-training-rows"].get(run["task"]["name"], 0)
    if run["settings"]["steps"] == 0:
        return "none"
    if run["kind"] == "prompt":
        return f"{rows['used']} (few-shot)"
    is_sample = run["settings"]["train_size"] or rows["in_file"] < whole
    return f"a sample: {rows['used']:,} of {whole:,}" if is_sample else f"{rows['used']:,}"


def provenance(results: Results, key: str, section: Section) -> str:
    """The commands behind the section that has just been built, and which of its runs are missing or sampled."""
    kinds = list(dict.fromkeys([*results.asked, *section.also_from]))
    records = {folder.name: results.record(folder) for kind in kinds for folder in results.runs(kind)}
    text = f"Made by `make {key}`."
    if sampled := [name for name, run in records.items() if "task" in run and "sample" in training_data(run)]:
        text += f" Rests on a sample of the training set: {', '.join(sampled)}."
    if absent := [f"`{kind}`" for kind in kinds if not results.runs(kind)]:
        text += f" **Runs that are missing:** {', '.join(absent)}."
    if commands := "\n".join(run["command"] for run in records.values()):
        text += f"\n\n<details><summary>Commands</summary>\n\n```\n{commands}\n```\n\n</details>"
    return text + "\n"


def runs_table(results: Results) -> Table:
    runs = {name: run for name, folder in results.folders.items() if "task" in (run := results.record(folder))}
    rows = []
    for name, run in runs.items():
        trained = run["base_model"]["name"], training_data(run), run["settings"]["steps"]
        rows.append([name, *trained, run["device"], run["precision"], round(run["seconds"])])
    total = f"In all, {sum(run['seconds'] for run in runs.values()) / 60:.0f} minutes; runs may have overlapped."
    return Table("Runs", ["run", "model", "training rows", "steps", "device", "precision", "seconds"], rows, [total])


def write_section(section: Section, key: str, out: Path, warning: str) -> list[str]:
    """Write a section's files, and return its Markdown."""
    for stale in [*out.glob(f"*/{key}.*"), *out.glob(f"*/{key}-[0-9].*")]:
        if stale.parent.name == "tables" or (stale.parent.name == "figures" and figures.can_draw()):
            stale.unlink()
    page = []
    for n, table in enumerate(section.tables, 1):
        table = replace(table, notes=[*table.notes, *filter(None, [warning])])
        name = f"tables/{key}-{n}" if n > 1 else f"tables/{key}"
        write_text(out / f"{name}.csv", to_csv(table))
        write_text(out / f"{name}.tex", to_latex(table))
        page.append(render(table, markdown=True) + f"\n[CSV]({name}.csv), [LaTeX]({name}.tex)\n")
    for n, (draw, *arguments) in enumerate(section.figures, 1):
        name = f"figures/{key}-{n}.png" if n > 1 else f"figures/{key}.png"
        if figures.save(out / name, draw, *arguments, title=warning):
            page.append(f"![{key}]({name})\n")
    return page


def main() -> None:
    args = parse_args()
    readme = args.out / "README.md"
    if not args.runs.is_dir() and args.use != []:
        raise InputError(f"--runs {args.runs} is not a folder; run make all first")
    if readme.exists() and not (readme.read_bytes().startswith(TITLE.encode()) and (args.out / "tables").is_dir()):
        raise InputError(f"{readme} is not an earlier report; choose another --out")
    if args.archive and args.runs.resolve().is_relative_to((args.out / "runs").resolve()):
        raise InputError(f"--archive would replace the runs in {args.runs}; choose another --out")
    results = Results(find_runs(args.runs, args.use))
    recorded = [run["settings"]["data_dir"] for run in map(results.record, results.folders.values()) if "task" in run]
    if (args.runs / "facts.json").exists() and not args.data_dir:
        results.facts = read_json(args.runs / "facts.json")
    else:
        results.facts = gather_facts(results, args.data_dir or Path(recorded[0] if recorded else "corpora"))
    warning = MEANINGLESS if results.facts["generated"] else ""

    claims, sections, footers = claims_table(results), {}, {}
    for key, build in SECTIONS.items():
        results.asked.clear()
        sections[key] = build(results)
        footers[key] = provenance(results, key, sections[key])
    about = "K is Kavumba, Takahashi and Oda 2022, and S is Srikanth and Rudinger 2022. Figures are percentages."
    page = [f"{TITLE}\n", f"**{warning}**\n"] if warning else [f"{TITLE}\n"]
    page.append(f"{about} The last table gives each run's model and size.\n")
    page += write_section(Section([claims]), "claims", args.out, warning)
    for key, section in sections.items():
        page += [f"## {SECTIONS[key].__doc__}\n", *write_section(section, key, args.out, warning), footers[key]]
    page += ["## What was run\n", *write_section(Section([runs_table(results)]), "runs", args.out, warning)]
    write_text(readme, "\n".join(page))
    if args.archive:
        archive(results, args.out / "runs")
    shown = [replace(t, title=f"{key}: {t.title}") for key in args.show or () for t in sections[key].tables]
    show(shown if args.show else [claims], args.json)
    note(f"wrote {readme}. {warning}" if warning else f"wrote {readme}")


if __name__ == "__main__":
    cli.run(main)
