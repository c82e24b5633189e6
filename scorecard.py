"""One table for any models, with a row for each. Its columns follow from the test sets that they have predictions for.
A PATH is a run folder, a folder of prediction files, a file, or a pattern in quotes. Paths with one NAME are seeds.

    python scorecard.py 'prompts=results/paper/runs/printed-snli.*' head=results/paper/runs/full-snli.13 \\
                        --partial results/paper/runs/partial-snli.13 --figure scorecard.png
    python scorecard.py --write-inputs inputs --eval-limit 900
"""

from argparse import Namespace

from analysis import figures
from analysis.export import to_csv, to_latex
from analysis.scorecard import NOT_TESTED, scorecard
from analysis.scorecard_files import read_models
from analysis.tables import add_json_flag, show
from data import cli
from data.files import check_apart, check_output, write_jsonl, write_text
from data.standard_sets import NAMES, standard_set


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="NAME=PATH", help="a model's name, and its predictions")
    add("--partial", default=[], help="a partial-input model's predictions, to split a test set by", **cli.FILES)
    add("--figure", type=figures.figure_path, metavar="FILE", help="draw the table: a .png, .pdf or .svg")
    add("--latex", help="write the table as LaTeX", **cli.FILE)
    add("--csv", help="write the table as CSV", **cli.FILE)
    add_json_flag(parser)
    add("--write-inputs", help="instead, write the rows that an outside NLI model must answer", **cli.DIR)
    cli.add_flags(parser, "--eval-limit --data-dir --label-map --prediction-map --overwrite")
    args = parser.parse_intermixed_args()
    if bool(args.models) == bool(args.write_inputs):
        parser.error("give NAME=PATH for each model, or else --write-inputs")
    if args.write_inputs and (args.partial or args.figure or args.latex or args.csv or args.json):
        parser.error("--write-inputs makes no table; drop the flags that are for one")
    return args


def write_inputs(args: Namespace) -> None:
    sets = {args.write_inputs / f"{name}.jsonl": standard_set(name, args.data_dir, args.eval_limit) for name in NAMES}
    for path in sets:
        check_output(path, args.overwrite)
    for path, rows in sets.items():
        write_jsonl(path, rows)
        print(f"{path}: {len(rows):,} rows")
    cli.note(
        'For each, write a file of the same name into a new folder, with lines like {"id": ..., "prediction": ...}.'
    )


def main() -> None:
    args = parse_args()
    if args.write_inputs:
        return write_inputs(args)
    check_apart(args.figure, args.latex, args.csv, args.json)
    entries, partial, files = read_models(
        args.models, args.partial, args.eval_limit, args.data_dir, args.label_map, args.prediction_map
    )
    for path, start in ((args.latex, "% Scorecard"), (args.csv, "model,seeds,")):  # an earlier table is made again
        is_a_table = path and path.is_file() and path.read_bytes().startswith(start.encode())
        check_output(path, args.overwrite or is_a_table, files)

    table, chance = scorecard(entries, partial)
    if args.latex:
        write_text(args.latex, to_latex(table))
    if args.csv:
        write_text(args.csv, to_csv(table))
    if args.figure:
        models = {row[0]: row[2:-1] for row in table.rows}
        untested = [row[0] for row in table.rows if NOT_TESTED in str(row[-1])]
        figures.save(args.figure, figures.scorecard, models, chance, untested)
    show([table], args.json)


if __name__ == "__main__":
    cli.run(main)
