"""Turn run folders into the papers' tables and figures: OUT/README.md, and a page for each paper.
A run that --runs lacks is taken from the archive in OUT/runs, or else shown as missing. No model is loaded.

    python report.py --runs results/cpu/runs --out results/cpu
"""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from analysis import hans
from analysis.papers import claims, kavumba, openings, pages, remedies_page, srikanth
from analysis.papers.archive import archive_run, find_runs
from analysis.papers.results import PAPERS, Missing, Results, record
from analysis.tables import Table, add_json_flag, show
from data import cli
from data.cli import InputError, note
from data.files import check_apart, read_json, sha256, write_json
from data.formats.records import read_rows
from data.formats.text import read_lines
from data.reader import read_examples
from data.tasks import HANS

PAPER_PAGES: dict[str, tuple[str, pages.Builders]] = {  # by file name
    "README": (openings.SUMMARY, claims.SECTIONS),
    "kavumba": (openings.KAVUMBA, kavumba.SECTIONS),
    "srikanth": (openings.SRIKANTH, srikanth.SECTIONS),
    "runs": ("# What was run\n", {"runs": pages.runs}),
}
REMEDY_PAGES = {
    "README": (openings.REMEDIES, remedies_page.SECTIONS),
    "runs": PAPER_PAGES["runs"],
}


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--runs", required=True, help="a folder of runs named KIND.SEED", **cli.DIR)
    add("--out", required=True, help="an earlier report there is replaced", **cli.DIR)
    add("--data-dir", help="for quoted rows, sizes and kappa (default: as the archive has them)", **cli.DIR)
    add("--expect", metavar="RUN", help="every run of the scale, so that a missing seed is named", **cli.MANY)
    add("--aliases", type=cli.label_pairs, metavar="KIND=RUNS,...", help="other runs for a kind; * is any text")
    tables = kavumba.SECTIONS | srikanth.SECTIONS
    add("--show", choices=tables, metavar="NAME", help="print these instead of the summary", **cli.MANY)
    add("--archive", action="store_true", help="also copy the runs' records and compressed predictions to OUT/runs")
    add("--archive-only", metavar="RUN", help="copy this one run there, and write no report")
    add("--remedies", action="store_true", help="write the page of `make remedies` instead")
    add_json_flag(parser)
    return parser.parse_args()


def gather_facts(results: Results, data: Path) -> None:
    """Note what the report needs from the data itself. Where a file is not there, the archived fact stays."""
    facts = results.facts
    for name in PAPERS["s-table-4"]:
        if (data / f"{name}.jsonl").exists():
            facts.setdefault("sizes", {})[name] = len(list(filter(str.strip, read_lines(data / f"{name}.jsonl"))))
    paths = {task: data / task / "validated.jsonl" for task in srikanth.SETS}
    if all(map(Path.exists, paths.values())):
        facts["validated"] = {}
        for task, path in paths.items():
            facts["validated"][task] = [f"{row['label']} {row['second_label']}" for row in read_rows(path)]
    with suppress(Missing):
        path = data / "hans/test.jsonl"
        if path.exists() and sha256(path) in record(results.runs("prompt-mnli")[0])["data"].values():
            facts["mistakes"] = hans.mistakes(
                results.get("prompt-mnli", "hans-test"), read_examples(path, HANS), 7
            ).rows


def main() -> None:
    args = parse_args()
    readme, archive = args.out / "README.md", args.out / "runs"
    if readme.exists() and not (readme.read_bytes().startswith(b"# Results") and (args.out / "tables").is_dir()):
        raise InputError(f"{readme} is not an earlier report; choose another --out")
    check_apart(args.json, *(args.out / f"{name}.md" for name in PAPER_PAGES), archive)
    if args.archive_only:
        return archive_run(args.runs / args.archive_only, archive)
    local = {name: path for name, path in find_runs(args.runs).items() if name.startswith("remedy-") == args.remedies}
    results = Results(local | find_runs(archive) | local)
    if not (results.folders or args.expect):
        raise InputError(f"--runs {args.runs} holds no run; run make all first")

    for folder in (archive, args.runs):
        if (folder / "facts.json").exists():
            results.facts = read_json(folder / "facts.json")
    if args.expect:
        results.facts |= {"expected": sorted(args.expect), "aliases": args.aliases or {}}
    if args.data_dir and (args.data_dir / "GENERATED").exists():  # tests/smoke.py leaves this mark
        results.facts["generated"] = True
    if args.data_dir and not args.remedies:
        gather_facts(results, args.data_dir)
    if args.archive:
        for folder in local.values():
            archive_run(folder, archive)
        write_json(archive / "facts.json", results.facts)

    tables: dict[str, list[Table]] = {}
    own_pages = REMEDY_PAGES if args.remedies else PAPER_PAGES
    for name, (opening, builders) in own_pages.items():
        tables |= pages.write_page(args.out / f"{name}.md", opening, builders, results)
    show([table for key in args.show or own_pages["README"][1] for table in tables[key]], args.json)
    note(f"wrote {readme}")


if __name__ == "__main__":
    cli.run(main)
