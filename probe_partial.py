"""What partial-input models reveal. Reads any model's prediction files, joined by id, and needs no torch.
`split` and `gap` serve Kavumba et al.'s Tables 2, 3 and 6, and the next four serve Srikanth and Rudinger.
`compare` says whether a remedy did more than move a threshold.

    python probe_partial.py gap --partial runs/ngrams/predictions/snli-test.jsonl \\
                                --predictions runs/snli-full/predictions/snli-test.jsonl
"""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from analysis import compare, confidence, edits, figures, gaps
from analysis.join import Lines, column, has_logits, load
from analysis.shifts import Side
from analysis.tables import Table, add_json_flag, show
from data import cli
from data.cli import InputError, as_typed, note
from data.files import check_apart, check_output, write_jsonl
from data.formats.sheet import write_sheet
from data.labels import label_name
from data.predictions import read_predictions
from data.reader import read_examples, read_rows
from data.sampling import sample
from data.tasks import HANS, TASKS, Row, Task, add_field_flags, with_fields


def read_data(args: Namespace, task: Task | None = None) -> list[Row] | None:
    task = task or Task("data", (), (), label=args.label or "label")
    if args.eval_limit and not args.data:
        raise InputError("--eval-limit samples the rows of --data; give that too")
    return sample(read_examples(args.data, task, args.label_map), args.eval_limit) if args.data else None


def load_groups(args: Namespace, data: list[Row] | None, *groups: list[Path]) -> list[list[Lines]]:
    """All files are joined together, and handed back in their groups."""
    models = iter(load([path for group in groups for path in group], args.label_map, data, args.prediction_map))
    return [[next(models) for _ in group] for group in groups]


def temperatures(args: Namespace, files: list[Path], dev: list[Path]) -> list[float]:
    if args.no_calibration:
        return [1.0] * len(files)
    dev = dev or [path.with_name("dev.jsonl") for path in files]
    if len(dev) != len(files) or not all(path.exists() for path in dev):
        raise InputError(f"{files[0]} needs its own development predictions; name them, or pass --no-calibration")
    return [confidence.temperature(load([path], args.label_map, None, args.prediction_map)[0]) for path in dev]


def split(args: Namespace) -> list[Table]:
    """Write the examples with and without cues, by the majority vote of partial-input models."""
    paths = args.out / "with_cues.jsonl", args.out / "without_cues.jsonl"
    for path in paths:
        check_output(path, args.overwrite, [args.data, *args.partial])
    rows = read_data(args) or []
    partial = load(args.partial, args.label_map, rows, args.prediction_map)
    cue = gaps.with_cues(partial)
    for path, side in zip(paths, (cue, ~cue), strict=True):
        write_jsonl(path, (row for row, chosen in zip(rows, side, strict=True) if chosen))
    subsets = {"with cues": cue, "without cues": ~cue}
    return [gaps.subsets_table(partial, subsets, f"{args.out}: partial-input accuracy", gaps.vote_notes(partial))]


def gap(args: Namespace) -> list[Table]:
    """A model's accuracy with cues, without, and overall."""
    if bool(args.partial) == bool(args.field):
        raise InputError("give either --partial or --field to say which examples have cues")
    data = read_data(args)
    partial, models = load_groups(args, data, args.partial, args.predictions)
    if partial:
        cue, notes = gaps.with_cues(partial), gaps.vote_notes(partial)
    else:
        values = column(data or models[0], args.field)
        cue, notes = values == args.with_cues.lower(), [f"With cues: {args.field} is {args.with_cues}."]
        if not cue.any():
            raise InputError(f"no {args.field} is {args.with_cues!r}; set --with-cues to one such as '{values[0]}'")
    title = "Accuracy" + (f", mean ± sd of {len(models)} models" if len(models) > 1 else "")
    subsets = {"with cues": cue, "without cues": ~cue}
    return [gaps.subsets_table(models, subsets, title, notes), gaps.gap_by_label(models, cue)]


def shift(args: Namespace) -> list[Table]:
    """Calibrated confidence in the gold label: partial input against full."""
    if len(args.partial) != len(args.predictions):
        raise InputError("--partial and --predictions are paired in order; give as many of one as of the other")
    partial, full = load_groups(args, read_data(args), args.partial, args.predictions)
    fitted = temperatures(args, args.partial, args.partial_dev), temperatures(args, args.predictions, args.dev)
    x, y = confidence.gold_confidence(partial, fitted[0]), confidence.gold_confidence(full, fitted[1])
    if args.figure:
        figures.save(args.figure, figures.shift, {"": (x[0], y[0])})
    files = args.partial + args.predictions
    return [confidence.shift_table(partial, full, x, y), confidence.temperature_table(files, fitted[0] + fitted[1])]


def score_edits(args: Namespace) -> list[Table]:
    """Accuracy and confidence on edited contexts, by old and new label."""
    data = read_data(args)
    after, partial, ngrams = load_groups(args, data, args.predictions, args.partial, args.ngrams)
    if args.originals and len(args.originals) != len(after):
        raise InputError("--originals and --predictions are paired in order; give as many of one as of the other")
    others = [
        read_predictions(path, args.label_map, args.prediction_map) for path in args.originals or args.predictions
    ]
    before = [edits.originals(lines, data, other) for lines, other in zip(after, others, strict=True)]
    tables = [edits.edits_table(before, after, {"partial input": partial, "n-grams": ngrams})]
    if not (has_logits(before + after) or args.figure or args.ternary or args.dev):
        note("the predictions have no logits or probs, so confidence is left out")
        return tables
    if not (args.dev or args.no_calibration or all(p.with_name("dev.jsonl").exists() for p in args.predictions)):
        note("no development predictions (--dev), so confidence is not calibrated")
        args.no_calibration = True
    fitted, labels = temperatures(args, args.predictions, args.dev), confidence.labels_of(after[0])
    x, y = edits.old_label_confidence(before, after, fitted)
    if args.ternary:
        if len(labels) != 3:
            raise InputError(f"--ternary needs three labels, and the model has {len(labels)}; use --figure")
        figures.save(args.ternary, figures.ternary, edits.simplex_points(before[0], after[0], fitted[0]), labels)
    if args.figure:
        figures.save(args.figure, figures.old_label, {"": (x[0], y[0])})
    return [*tables, edits.old_label_table(x, y), confidence.temperature_table(args.predictions, fitted)]


def pick(args: Namespace) -> list[Table]:
    """Write a sheet of examples worth editing: those that a partial-input model or the n-grams get right."""
    check_output(args.out, args.overwrite, [args.data, *args.partial, *args.ngrams])
    present = read_rows(args.data, [], [field for task in TASKS.values() for field in task.fields])[0]
    guess = TASKS["dsnli" if "update" in present else "copa" if "choice1" in present else "snli"]
    task = with_fields(Task("data", guess.context, guess.target), args.context, args.target, args.label)
    edit = args.edit or ("premise" if guess.multiple_choice else task.context[-1])
    if edit not in task.context:
        raise InputError(f"--edit {edit} is not part of the context; use {' or '.join(task.context)}")
    rows = read_data(args, task) or []
    picks = edits.pick(
        rows, load(args.partial + args.ngrams, args.label_map, rows, args.prediction_map), args.each, args.seed
    )
    if not picks:
        raise InputError(f"the models get too few rows of {args.data} right, so there is nothing to edit")
    write_sheet(args.out, picks, task.fields, edit)
    pairs, counts = np.unique([(row["label"], new) for row, new in picks], axis=0, return_counts=True)
    cells = [[*pair, count] for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True)]
    text = f"Write a new {edit} under edited_{edit}, so that `label` becomes true. Then give the sheet to predict.py."
    return [Table(str(args.out), ["old label", "new label", "n"], cells, [as_typed(text)])]


def agreement(args: Namespace) -> list[Table]:
    """Cohen's kappa between two columns of labels."""
    rows = read_rows(args.data, args.fields)
    pairs = [[label_name(row.get(field), args.label_map, row.where) for field in args.fields] for row in rows]
    if not (both := [pair for pair in pairs if all(pair)]):
        raise InputError(f"{args.data}: no row has both {' and '.join(args.fields)}; name the columns with --fields")
    cells = edits.agreement_cells(*zip(*both, strict=True))
    notes = [f"{len(rows) - len(both)} rows lack one of the labels, and are left out."] if len(both) < len(rows) else []
    if cells[-1] is None:
        notes.append("Kappa is undefined: there is only one label.")
    return [Table(str(args.data), ["n", "agreement", "by chance", "kappa"], [cells], notes)]


def read_side(args: Namespace, name: str, data: Path | None, *files: list[Path]) -> Side:
    task = Task("data", (), (), label=args.label or "label")
    rows = sample(read_examples(data, task, args.label_map), args.eval_limit) if data else None
    before, after, bias = load_groups(args, rows, *files)
    return Side(name, before, after, bias[0] if bias else None)


def compare_models(args: Namespace) -> list[Table]:
    """Did a remedy do more than shifting the old model's logits would? Ends with a verdict."""
    challenge = args.challenge_before, args.challenge_after, args.challenge_bias
    if any(challenge) and list(map(len, challenge)) != [len(args.before), len(args.after), len(args.bias)]:
        raise InputError("give each --challenge-... flag as many files as --before, --after and --bias, in their order")
    if args.challenge_data and not any(challenge):
        raise InputError("--challenge-data needs --challenge-before and --challenge-after")
    if args.eval_limit and not (args.data or args.challenge_data):
        raise InputError("--eval-limit samples the rows of --data; give that too")
    sides = [read_side(args, "ordinary", args.data, args.before, args.after, args.bias)]
    if any(challenge):
        sides.append(read_side(args, "challenge", args.challenge_data, *challenge))
    elif {line["label"] for line in sides[0].before[0]} == set(HANS.labels):
        sides = compare.hans_sides(sides[0])
    found = compare.compare(sides)
    if args.figure and found.curve is None:
        note("--figure has no effect without challenge rows and the old model's scores")
    elif args.figure:
        figures.save(args.figure, figures.shift_curve, found.curve, found.points, [side.name for side in sides])
    show(found.tables, args.json, verdict=found.verdict, caution=found.caution)
    print(f"{compare.MEANINGS[found.verdict]} {found.caution}".strip())
    print(f"verdict: {found.verdict}")
    return []


FILES: dict[str, Any] = {"type": Path, "nargs": "+", "default": [], "metavar": "FILE"}
FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
FIGURE = FILE | {"type": figures.figure_path}
FLAGS: dict[str, dict[str, Any]] = {
    "--partial": FILES | {"help": "predictions of partial-input models"},
    "--predictions": FILES | {"help": "predictions of the model under test; several are seeds"},
    "--ngrams": FILES | {"help": "predictions of the full-input n-grams"},
    "--originals": FILES | {"help": "an outside model's predictions on the examples before their edits"},
    "--dev": FILES | {"help": "development predictions, to fit the temperature (default: dev.jsonl beside each file)"},
    "--partial-dev": FILES | {"help": "the same for --partial"},
    "--no-calibration": {"action": "store_true", "help": "use the logits as they are"},
    "--data": FILE | {"help": "the examples, for their text, or for gold labels that the predictions lack"},
    "--field": {"help": "split by this field instead of by --partial, as in --field subset"},
    "--with-cues": {"default": "easy", "metavar": "VALUE", "help": "the value of --field that marks cues"},
    "--figure": FIGURE | {"help": "draw the first model: a .png, .pdf or .svg"},
    "--ternary": FIGURE | {"help": "draw its ternary maps, for three labels"},
    "--out": {"type": Path, "help": "where to write: a folder for split, a CSV file for pick"},
    "--overwrite": {"action": "store_true", "help": "replace what is at --out"},
    "--each": {"type": cli.positive, "default": 50, "metavar": "N", "help": "examples for each old and new label"},
    "--edit": {"metavar": "FIELD", "help": "the field to edit (default: the context's last)"},
    "--seed": {"type": cli.seed, "default": 0, "help": "decides which examples"},
    "--before": FILES | {"help": "the old model's predictions on ordinary rows, or on HANS; several are seeds"},
    "--after": FILES | {"help": "the new model's"},
    "--bias": FILES | {"nargs": 1, "help": "a bias model's, to try shifts by its scores too"},
    "--challenge-before": FILES | {"help": "the old model's predictions on a challenge set"},
    "--challenge-after": FILES | {"help": "the new model's"},
    "--challenge-bias": FILES | {"nargs": 1, "help": "the bias model's"},
    "--challenge-data": FILE | {"help": "the challenge set, for gold labels that the predictions lack"},
    "--fields": {"nargs": 2, "default": ["label", "second_label"], "metavar": "FIELD", "help": "the two columns"},
}
CONFIDENCE = "--dev --no-calibration --figure"
CHALLENGE = "--challenge-before --challenge-after --challenge-bias --challenge-data"
COMMANDS = {  # name: function, required flags, other flags
    "split": (split, "--partial --data --out", "--overwrite"),
    "gap": (gap, "--predictions", "--partial --field --with-cues --data"),
    "shift": (shift, "--partial --predictions", f"--partial-dev {CONFIDENCE} --data"),
    "edits": (score_edits, "--predictions", f"--partial --ngrams --originals {CONFIDENCE} --ternary --data"),
    "pick": (pick, "--partial --data --out", "--ngrams --each --edit --seed --overwrite"),
    "agreement": (agreement, "--data", "--fields"),
    "compare": (compare_models, "--before --after", f"--bias --data {CHALLENGE} --figure"),
}


def check_flags(args: Namespace) -> None:
    given = vars(args).copy()
    outputs = [given.pop(name, None) for name in ("json", "figure", "ternary", "out")]
    if args.command == "split":
        outputs[-1:] = [args.out / "with_cues.jsonl", args.out / "without_cues.jsonl"]
    check_apart(outputs, given.values())
    if not (args.data or given.get("challenge_data")):
        cli.note_unused(args, "--label", "without --data")
    if args.command == "gap" and not args.field:
        cli.note_unused(args, "--with-cues", "without --field")
    if given.get("no_calibration"):
        cli.note_unused(args, "--dev --partial-dev" if args.command == "shift" else "--dev", "with --no-calibration")


def main() -> None:
    parser = cli.Parser(__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    for name, (function, required, optional) in COMMANDS.items():
        command = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        command.set_defaults(function=function)
        for flag in f"{required} {optional}".split():
            command.add_argument(flag, required=flag in required.split(), **FLAGS[flag])
        if name == "pick":
            add_field_flags(command)
        if name not in ("pick", "agreement"):
            command.add_argument("--label", metavar="FIELD", help="the gold label's field in --data (default: label)")
        if name != "agreement":
            cli.add_eval_limit(command)
            cli.add_prediction_map(command)
        cli.add_label_map(command)
        add_json_flag(command)
    args = parser.parse_args()
    args.defaults = {name: commands.choices[args.command].get_default(name) for name in vars(args)}
    check_flags(args)
    tables = args.function(args)
    if tables:  # compare shows its own, before its verdict
        show(tables, args.json)


if __name__ == "__main__":
    cli.run(main)
