"""Turn run folders into the papers' tables and figures: OUT/README.md, and a page for each paper.
Only the runs in --runs are read, and one that it lacks is shown as missing. No model is loaded.

    python report.py --runs runs/cpu --out results/local/cpu
"""

from argparse import Namespace
from contextlib import suppress
from functools import cache
from pathlib import Path

from analysis import hans
from analysis.papers import kavumba, pages, srikanth, summary
from analysis.papers.publishing import publish
from analysis.papers.results import FACTS, PAPERS, Missing, Results, find_runs, is_published, record
from analysis.tables import add_json_flag, show
from data import cli
from data.cli import InputError, note
from data.files import check_apart, sha256, write_json
from data.formats.records import read_rows
from data.formats.text import read_lines
from data.reader import read_examples
from data.tasks import HANS
from running.code import script_checksum


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--runs", required=True, help="a folder of runs named KIND.SEED", **cli.DIR)
    add("--out", required=True, help="an earlier report there is replaced", **cli.DIR)
    add("--data-dir", help="for quoted rows, sizes and kappa; published runs have their own", **cli.DIR)
    add("--expect", default=[], metavar="RUN", help="every run of the scale, to name missing seeds", **cli.MANY)
    tables = kavumba.SECTIONS | srikanth.SECTIONS
    add("--show", choices=tables, metavar="NAME", help="print these instead of the summary", **cli.MANY)
    add("--any-code", action="store_true", help="average seeds even if different code made them")
    add("--publish", action="store_true", help="copy the runs into OUT/runs, and report on all that are there")
    add("--remedies", action="store_true", help="write the page of `make remedies` instead")
    add_json_flag(parser)
    args = parser.parse_args()
    if args.show and args.remedies:
        parser.error("--show names the papers' tables; drop it, or --remedies")
    return args


def gather_facts(results: Results, data: Path) -> None:
    """Note what the report needs from the data itself. Published sizes stay, since they describe the published runs."""
    facts = results.facts
    for name in PAPERS["s-table-4"]:
        if (data / f"{name}.jsonl").exists():
            size = len(list(filter(str.strip, read_lines(data / f"{name}.jsonl"))))
            facts.setdefault("sizes", {}).setdefault(name, size)
    paths = {task: data / task / "validated.jsonl" for task in srikanth.SETS}
    if all(map(Path.exists, paths.values())):
        facts["validated"] = {}
        for task, path in paths.items():
            facts["validated"][task] = [f"{row['label']} {row['second_label']}" for row in read_rows(path)]
    with suppress(Missing):
        path, prompts = data / "hans/test.jsonl", kavumba.nli_prompts(results, "mnli")
        if path.exists() and sha256(path) in record(results.runs(prompts)[0])["data"].values():
            facts["mistakes"] = hans.mistakes(results.get(prompts, "hans-test"), read_examples(path, HANS), 7).rows


def stale_runs(results: Results) -> str:
    """A warning that names the runs which the training scripts, as they are now, did not make."""
    checksum = cache(script_checksum)
    stale = []
    for name, folder in results.folders.items():
        run = record(folder)
        script = "train_prompt.py" if run.get("kind") == "prompt" else "train_head.py"
        if script in run.get("command", "") and run.get("code") != checksum(script, bool(run.get("changes"))):
            stale.append(name)
    if not stale:
        return ""
    warning = f"The code has changed since these runs were made: {', '.join(stale)}. AGAIN=stale trains them anew."
    note(warning)
    return warning


def main() -> None:
    args = parse_args()
    readme, published = args.out / "README.md", args.out / "runs"
    if readme.exists() and not (readme.read_bytes().startswith(b"# Results") and (args.out / "runs.md").exists()):
        raise InputError(f"{readme} is not an earlier report; choose another --out")
    check_apart(args.json, *(args.out / f"{name}.md" for name in ("README", "kavumba", "srikanth", "runs")), published)
    runs = {name: path for name, path in find_runs(args.runs).items() if name.startswith("remedy-") == args.remedies}
    if not (runs or args.expect):
        raise InputError(f"--runs {args.runs} holds no run; run make {'remedies' if args.remedies else 'all'} first")

    if args.publish:
        publish(runs.values(), published, args.any_code)
        if not is_published(published):  # the first time
            write_json(published / FACTS, {})
        results = Results(published, args.expect)
    elif is_published(published) and published.resolve() != args.runs.resolve():
        raise InputError(f"{args.out} holds published results; choose another --out or RESULTS, or add --publish")
    else:
        results = Results(args.runs, args.expect, args.any_code)
        results.folders = {name: path for name, path in results.folders.items() if name in runs}
        results.warning = "" if results.any_code else stale_runs(results)
    if args.data_dir and (args.data_dir / "GENERATED").exists():  # tests/smoke.py leaves this mark
        results.facts["generated"] = True
    if args.data_dir and not args.remedies:
        gather_facts(results, args.data_dir)
    if args.publish:
        write_json(published / FACTS, results.facts)

    pages.write_page(args.out / "runs.md", "# What was run\n", {"runs": pages.runs}, results)
    if args.remedies:
        from extras.remedies import page

        sections = pages.write_page(readme, page.OPENING, page.SECTIONS, results)
        shown = list(sections)
    else:
        sections = summary.write_pages(args.out, results)
        shown = args.show or ["headlines", "claims"]
    show([table for key in shown for table in pages.tables_of(sections[key])], args.json)
    note(f"wrote {readme}")


if __name__ == "__main__":
    cli.run(main)
