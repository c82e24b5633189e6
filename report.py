"""Turn run folders into the papers' tables and figures: OUT/README.md, and a page for each paper.
A run that --runs lacks is taken from the archive in OUT/runs, or else shown as missing. No model is loaded.

    python report.py --runs results/cpu/runs --out results/cpu
"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis import hans
from analysis.papers import kavumba, srikanth
from analysis.papers.claims import claims_table
from analysis.papers.pages import MEANINGLESS, TITLE, write_pages
from analysis.papers.remedies_page import write_remedies
from analysis.papers.results import PAPERS, Results, archive, archive_run, open_results
from analysis.tables import add_json_flag, show
from auditing.run import audit
from data import cli
from data.cli import InputError, note
from data.files import check_apart, read_json, sha256
from data.formats.text import read_lines
from data.generate import MARKER
from data.reader import read_examples, read_rows
from data.tasks import HANS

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
    add("--use", nargs="*", metavar="RUN", help="read only these runs from --runs")
    add("--expect", nargs="+", metavar="RUN", help="every run of the scale, so that a missing seed is named")
    add("--show", nargs="*", choices=SECTIONS, metavar="NAME", help="print these tables instead of the verdicts")
    add("--archive", action="store_true", help="also copy run.json and compressed predictions to OUT/runs")
    add("--archive-only", action="store_true", help="do that, and write no report")
    add("--remedies", action="store_true", help="write the page of `make remedies` instead")
    add_json_flag(parser)
    return parser.parse_args()


def audit_prompts(results: Results, audits: dict[str, Any], data: Path, task: str, file: str) -> None:
    """Put the audit's answer for one test set into `audits`, unless it is there for these very runs."""
    folders = results.runs(f"prompt-{task}")
    records = [results.record(folder) for folder in folders]
    scored = {folder.name: run["metrics"][file] for folder, run in zip(folders, records, strict=True)}
    if audits.get(file, {}).get("runs") == scored:
        return
    audits.pop(file, None)
    train, test = data / task / "train.jsonl", data / task / f"{file.partition('-')[2]}.jsonl"
    if records and train.exists() and test.exists() and sha256(test) in records[0]["data"].values():
        files = [next((folder / "predictions").glob(f"{file}.jsonl*")) for folder in folders]
        found = audit(train, test, "premise", "hypothesis", predictions=files, eval_limit=scored[folders[0].name]["n"])
        audits[file] = {"runs": scored, "answer": found.model_relies_on_them, "relied_on": found.relied_on}


def gather_facts(results: Results, data: Path) -> dict[str, Any]:
    """What the report needs from the data itself. Where a file is not there, the archived fact stays."""
    facts: dict[str, Any] = {"generated": False, "sizes": {}, "validated": {}} | results.facts
    facts["generated"] |= (data / MARKER).exists()
    for task, splits in PAPERS["s-table-4"].items():
        for path in filter(Path.exists, (data / task / f"{split}.jsonl" for split in splits)):
            facts["sizes"][f"{task}/{path.stem}"] = sum(bool(line.strip()) for line in read_lines(path))
        if (path := data / task / "validated.jsonl").exists():
            facts["validated"][task] = [f"{row['label']} {row['second_label']}" for row in read_rows(path, [])]
    path, models = data / "hans" / "test.jsonl", results.get("prompt-mnli", "hans-test")
    if models and path.exists() and sha256(path) in results.record(results.runs("prompt-mnli")[0])["data"].values():
        facts["mistakes"] = hans.mistakes(models, read_examples(path, HANS), 7).rows
    for task, file in kavumba.NLI_SETS.values():
        audit_prompts(results, facts.setdefault("audits", {}), data, task, file)
    return facts


def main() -> None:
    args = parse_args()
    readme, archived = args.out / "README.md", args.out / "runs"
    if not args.runs.is_dir() and args.use != [] and not archived.is_dir():
        raise InputError(f"--runs {args.runs} is not a folder; run make all first")
    if readme.exists() and not (readme.read_bytes().startswith(TITLE.encode()) and (args.out / "tables").is_dir()):
        raise InputError(f"{readme} is not an earlier report; choose another --out")
    if (args.archive or args.archive_only) and args.runs.resolve().is_relative_to(archived.resolve()):
        raise InputError(f"--archive would replace the runs in {args.runs}; choose another --out")
    own = [
        args.out / name for name in ("README.md", "kavumba.md", "srikanth.md", "runs.md", "tables", "figures", "runs")
    ]
    check_apart([args.json, *own])
    results = open_results(args.runs, archived, args.use)
    if args.archive_only:
        for name in results.local:
            archive_run(results.folders[name], archived)
        return
    if args.remedies:
        data_dirs = [results.record(folder)["settings"]["data_dir"] for folder in results.folders.values()]
        warning = MEANINGLESS if any(Path(folder, MARKER).exists() for folder in data_dirs) else ""
        show(write_remedies(results, args.expect or [], args.out, warning), args.json)
        return

    for folder in (archived, args.runs):
        if (folder / "facts.json").exists():
            results.facts = read_json(folder / "facts.json")
    if args.data_dir or not (args.runs / "facts.json").exists():
        records = [results.record(results.folders[name]) for name in results.local]
        recorded = [run["settings"]["data_dir"] for run in records if "task" in run]
        results.facts = gather_facts(results, args.data_dir or Path(recorded[0] if recorded else "corpora"))
    if args.expect:
        results.facts["expected"] = sorted(args.expect)
    if args.archive:
        archive(results, archived)

    warning = MEANINGLESS if results.facts["generated"] else ""
    claims = claims_table(results)
    sections = write_pages(results, SECTIONS, claims, args.out, warning)
    shown = []
    for key in args.show or ():
        shown += [replace(table, title=f"{key}: {table.title}") for table in sections[key].tables]
    show(shown if args.show else [claims], args.json)
    note(f"wrote {readme}. {warning}" if warning else f"wrote {readme}")


if __name__ == "__main__":
    cli.run(main)
