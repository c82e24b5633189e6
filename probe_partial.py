"""What partial-input models reveal. Reads any model's prediction files, joined by id.
`split` and `gap` serve Kavumba et al.'s Tables 2, 3 and 6, and the next four serve Srikanth and Rudinger.
`compare` says whether a remedy did more than move a threshold.

    python probe_partial.py gap --partial runs/ngrams/predictions/snli-test.jsonl \\
                                --predictions runs/snli-full/predictions/snli-test.jsonl
"""

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

from analysis import confidence, edits, figures, gaps
from analysis.join import column, has_logits, is_correct, load
from analysis.seeds import check_seeds
from analysis.tables import Table, add_json_flag, show
from data import cli
from data.cli import FILE, InputError, note
from data.files import check_apart, check_output, write_jsonl
from data.formats.records import read_rows
from data.formats.sheet import write_sheet
from data.labels import label_name
from data.prediction_files import beside, read_labels
from data.predictions import Predictions
from data.reader import read_examples
from data.sampling import sample
from data.tasks import CUSTOM, HANS, TASKS, Row, Task, before_edit, is_edit, with_fields
from running.saved import open_model


def read_data(args: Namespace, path: Path | None, task: Task = CUSTOM) -> list[Row]:
    """No rows, if there is no `path`."""
    if not path:
        return []
    return sample(read_examples(path, with_fields(task, label=args.label), args.label_map), args.eval_limit)


def load_groups(args: Namespace, data: list[Row], *groups: list[Path]) -> list[list[Predictions]]:
    """All files are joined together, and handed back in their groups."""
    for group in groups:
        check_seeds(group)
    models = iter(load(list(chain(*groups)), args.label_map, data, args.prediction_map))
    return [[next(models) for _ in group] for group in groups]


def temperatures(args: Namespace, files: list[Path], dev: list[Path]) -> list[float]:
    if args.no_calibration:
        return [1.0] * len(files)
    dev = dev or [beside(path, "dev.jsonl") for path in files]
    if len(dev) != len(files) or not all(map(Path.exists, dev)):
        raise InputError(f"{files[0]} needs its own development predictions; name them, or pass --no-calibration")
    return [confidence.temperature(load([path], args.label_map, None, args.prediction_map)[0]) for path in dev]


def split(args: Namespace) -> None:
    """Write the examples that most partial-input models get right (with_cues.jsonl), and the rest."""
    paths = args.out / "with_cues.jsonl", args.out / "without_cues.jsonl"
    check_apart(args.json, *paths)
    for path in paths:
        check_output(path, args.overwrite, [args.data, *args.partial])
    rows = read_data(args, args.data)
    (partial,) = load_groups(args, rows, args.partial)
    cue = gaps.with_cues(partial)
    for path, side in zip(paths, (cue, ~cue), strict=True):
        write_jsonl(path, compress(rows, side))
    title = f"{args.out}: partial-input accuracy"
    show([gaps.subsets_table(partial, cue, gaps.BY_PARTIAL_INPUT, title, gaps.vote_notes(partial))], args.json)


def gap(args: Namespace) -> None:
    """A model's accuracy on the examples that partial-input models get right, and on the rest."""
    if bool(args.partial) == bool(args.field):
        raise InputError("give either --partial or --field to say which examples have cues")
    data = read_data(args, args.data)
    partial, models = load_groups(args, data, args.partial, args.predictions)
    if partial:
        cli.note_unused(args, "--with-cues", "without --field")
        cue, sides, notes = gaps.with_cues(partial), gaps.BY_PARTIAL_INPUT, gaps.vote_notes(partial)
    else:
        values = column(data or models[0], args.field)
        cue, notes = values == args.with_cues.lower(), []
        sides = [f"{args.field} is {args.with_cues}", "the rest"]
        if not cue.any():
            raise InputError(f"no {args.field} is {args.with_cues!r}; set --with-cues to one such as '{values[0]}'")
    title = f"Accuracy, mean ± sd of {len(models)} models" if len(models) > 1 else "Accuracy"
    show([gaps.subsets_table(models, cue, sides, title, notes), gaps.gap_by_label(models, cue, sides)], args.json)


def shift(args: Namespace) -> None:
    """Calibrated confidence in the gold label: partial input against full."""
    if len(args.partial) != len(args.predictions):
        raise InputError("--partial and --predictions are paired in order; give as many of one as of the other")
    if args.no_calibration:
        cli.note_unused(args, "--dev --partial-dev", "with --no-calibration")
    partial, full = load_groups(args, read_data(args, args.data), args.partial, args.predictions)
    of_partial = temperatures(args, args.partial, args.partial_dev)
    of_full = temperatures(args, args.predictions, args.dev)
    x, y = confidence.gold_confidence(partial, of_partial), confidence.gold_confidence(full, of_full)
    if args.figure:
        figures.save(args.figure, figures.shift, {"": (x[0], y[0])})
    fitted = confidence.temperature_table(args.partial + args.predictions, of_partial + of_full)
    show([confidence.shift_table(partial, full, x, y), fitted], args.json)


def score_edits(args: Namespace) -> None:
    """Accuracy and confidence on edited contexts, by old and new label."""
    if args.originals and len(args.originals) != len(args.predictions):
        raise InputError("--originals and --predictions are paired in order; give as many of one as of the other")
    data = read_data(args, args.data)
    after, partial, ngrams = load_groups(args, data, args.predictions, args.partial, args.ngrams)
    before = []
    for lines, path in zip(after, args.originals or args.predictions, strict=True):
        before.append(edits.originals(lines, data, read_labels(path, args.label_map, args.prediction_map)))
    accuracy = edits.edits_table(before, after, {"partial input": partial, "n-grams": ngrams})
    if not (has_logits(before + after) or args.figure or args.ternary or args.dev):
        note("the predictions have no logits or probs, so confidence is left out")
        return show([accuracy], args.json)
    if args.no_calibration:
        cli.note_unused(args, "--dev", "with --no-calibration")
    elif not (args.dev or all(beside(path, "dev.jsonl").exists() for path in args.predictions)):
        note("no development predictions (--dev), so confidence is not calibrated")
        args.no_calibration = True
    fitted = temperatures(args, args.predictions, args.dev)
    x, y = edits.old_label_confidence(before, after, fitted)
    if args.ternary:
        labels = confidence.labels_of(after[0])
        if len(labels) != 3:
            raise InputError(f"--ternary needs three labels, and the model has {len(labels)}; use --figure")
        figures.save(args.ternary, figures.ternary, edits.simplex_points(before[0], after[0], fitted[0]), labels)
    if args.figure:
        figures.save(args.figure, figures.old_label, {"": (x[0], y[0])})
    show([accuracy, edits.old_label_table(x, y), confidence.temperature_table(args.predictions, fitted)], args.json)


def pick(args: Namespace) -> None:
    """Write a sheet of examples worth editing: those that a partial-input model or the n-grams get right."""
    check_apart(args.json, args.out)
    check_output(args.out, args.overwrite, [args.data, *args.partial, *args.ngrams])
    present = read_rows(args.data, optional=["update", "choice1"])[0]
    guess = TASKS["dsnli" if "update" in present else "copa" if "choice1" in present else "snli"]
    task = with_fields(replace(CUSTOM, context=guess.context, target=guess.target), args.context, args.target)
    edit = args.edit or ("premise" if guess.multiple_choice else task.context[-1])
    if edit not in task.context:
        raise InputError(f"--edit {edit} is not part of the context; use {' or '.join(task.context)}")
    rows = read_data(args, args.data, task)
    if args.partial or args.ngrams:
        models = load(args.partial + args.ngrams, args.label_map, rows, args.prediction_map)  # any models, not seeds
        picks = edits.pick(rows, is_correct(models), args.each, args.seed)
    elif all(map(is_edit, rows)):  # the same examples again, with the same labels to aim for
        cli.note_unused(args, "--each --seed", "without --partial")
        picks = [(before_edit(row), row["label"]) for row in rows]
    else:
        raise InputError("give --partial, whose right answers show which examples are worth editing")
    if not picks:
        raise InputError(f"the models get too few rows of {args.data} right, so there is nothing to edit")
    proposed: list[str] = []
    if args.propose:
        from extras.remedies.propose import propose  # it imports torch

        judge = open_model(args.propose, args.label_map, args.prediction_map)
        proposed = propose(picks, task, edit, judge, args.proposer, args.device, args.precision)
    else:
        cli.note_unused(args, "--proposer --device --precision", "without --propose")
    write_sheet(args.out, picks, task.fields, edit, proposed)
    directions = [(row["label"], new) for row, new in picks]
    filled = Counter(compress(directions, proposed))
    cells = [[*pair, n, filled[pair]] for pair, n in sorted(Counter(directions).items())]
    task_left = "Check each proposed edit. Where there is none, write" if proposed else "Write"
    text = f"{task_left} a new {edit} under edited_{edit}, so that `label` is true. Then run predict.py on the sheet."
    show([Table(str(args.out), ["old label", "new label", "n", "proposed"], cells, [text])], args.json)


def agreement(args: Namespace) -> None:
    """Cohen's kappa between two columns of labels."""
    rows = read_rows(args.data, args.fields)
    pairs = [[label_name(row.get(field), args.label_map, row.where) for field in args.fields] for row in rows]
    both = list(filter(all, pairs))
    if not both:
        raise InputError(f"{args.data}: no row has both {' and '.join(args.fields)}; name the columns with --fields")
    cells = edits.agreement_cells(*zip(*both, strict=True))
    notes = [f"{len(rows) - len(both)} rows lack one of the labels, and are left out."] if len(both) < len(rows) else []
    if cells[-1] is None:
        notes.append("Kappa is undefined: there is only one label.")
    show([Table(str(args.data), ["n", "agreement", "by chance", "kappa"], [cells], notes)], args.json)


def compare_models(args: Namespace) -> None:
    """Did a remedy do more than shifting the old model's logits would? Ends with a verdict."""
    from extras.remedies import compare
    from extras.remedies.shifts import Side

    ordinary = args.before, args.after, args.bias
    challenge = args.challenge_before, args.challenge_after, args.challenge_bias
    if (any(challenge) or args.challenge_data) and list(map(len, challenge)) != list(map(len, ordinary)):
        raise InputError("give each --challenge-... flag as many files as --before, --after and --bias, in their order")
    sides = [Side("ordinary", *load_groups(args, read_data(args, args.data), *ordinary))]
    if any(challenge):
        sides.append(Side("challenge", *load_groups(args, read_data(args, args.challenge_data), *challenge)))
    elif {line["label"] for line in sides[0].before[0]} == set(HANS.labels):
        sides = compare.hans_sides(sides[0])
    result = compare.compare(sides)
    if result.curve is None:
        cli.note_unused(args, "--figure", "without challenge rows and the old model's scores")
    elif args.figure:
        figures.save(args.figure, figures.shift_curve, result.curve, result.points, [side.name for side in sides])
    show(result.tables, args.json, verdict=result.verdict, caution=result.caution)
    print(f"{compare.MEANINGS[result.verdict]} {result.caution}".strip())
    print(f"verdict: {result.verdict}")


FILES: dict[str, Any] = cli.FILES | {"default": []}
ONE_FILE = FILES | {"nargs": 1, "action": "store"}
FIGURE = FILE | {"type": figures.figure_path}
JUDGE: dict[str, Any] = {"nargs": "?", "const": "FacebookAI/roberta-large-mnli", "metavar": "MODEL"}
FLAGS: dict[str, tuple[dict[str, Any], str]] = cli.SHARED_FLAGS | {
    "--partial": (FILES, "predictions of partial-input models"),
    "--predictions": (FILES, "predictions of the model under test; several are seeds"),
    "--ngrams": (FILES, "predictions of the full-input n-grams"),
    "--originals": (FILES, "an outside model's predictions on the examples before their edits"),
    "--dev": (FILES, "development predictions, to fit the temperature (default: dev.jsonl beside each file)"),
    "--partial-dev": (FILES, "the same for --partial"),
    "--no-calibration": ({"action": "store_true"}, "use the logits as they are"),
    "--data": (FILE, "the examples, for their text, or for gold labels that the predictions lack"),
    "--field": ({}, "split by this field instead of by --partial, as in --field subset"),
    "--with-cues": ({"default": "easy", "metavar": "VALUE"}, "the value of --field that marks cues"),
    "--figure": (FIGURE, "draw the first model: a .png, .pdf or .svg"),
    "--ternary": (FIGURE, "draw its ternary maps, for three labels"),
    "--out": ({"type": Path}, "where to write: a folder for split, a CSV file for pick"),
    "--each": (cli.COUNT | {"default": 50}, "examples for each old and new label"),
    "--edit": ({"metavar": "FIELD"}, "the field to edit (default: the context's last)"),
    "--seed": ({"type": cli.seed, "default": 0}, "decides which examples"),
    "--propose": (JUDGE, "fill the sheet with model-written edits; MODEL judges their labels (default: %(const)s)"),
    "--proposer": ({"default": "FacebookAI/roberta-base", "metavar": "MODEL"}, "the masked LM that writes them"),
    "--before": (FILES, "the old model's predictions on ordinary rows, or on HANS; several are seeds"),
    "--after": (FILES, "the new model's"),
    "--bias": (ONE_FILE, "a bias model's, to try shifts by its scores too"),
    "--challenge-before": (FILES, "the old model's predictions on a challenge set"),
    "--challenge-after": (FILES, "the new model's"),
    "--challenge-bias": (ONE_FILE, "the bias model's"),
    "--challenge-data": (FILE, "the challenge set, for gold labels that the predictions lack"),
    "--fields": ({"nargs": 2, "default": ["label", "second_label"], "metavar": "FIELD"}, "the two columns"),
}
READING = "--label --eval-limit --prediction-map"
CONFIDENCE = f"--dev --no-calibration --figure --data {READING}"
EDITING = "--context --target --propose --proposer --device --precision"
CHALLENGE = "--challenge-before --challenge-after --challenge-bias --challenge-data"
COMMANDS = {  # name: function, required flags, other flags
    "split": (split, "--partial --data --out", f"--overwrite {READING}"),
    "gap": (gap, "--predictions", f"--partial --field --with-cues --data {READING}"),
    "shift": (shift, "--partial --predictions", f"--partial-dev {CONFIDENCE}"),
    "edits": (score_edits, "--predictions", f"--partial --ngrams --originals --ternary {CONFIDENCE}"),
    "pick": (pick, "--data --out", f"--partial --ngrams --each --edit --seed --overwrite {EDITING} {READING}"),
    "agreement": (agreement, "--data", "--fields"),
    "compare": (compare_models, "--before --after", f"--bias {CHALLENGE} --figure --data {READING}"),
}


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.set_defaults(figure=None, ternary=None, challenge_data=None)  # which only some commands have
    commands = parser.add_subparsers(required=True, dest="command")
    for name, (function, required, optional) in COMMANDS.items():
        command = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        for flag in f"{required} {optional} --label-map".split():
            options, text = FLAGS[flag]
            command.add_argument(flag, required=flag in required.split(), help=text, **options)
        add_json_flag(command)
    args = parser.parse_args()
    args.defaults = {name: commands.choices[args.command].get_default(name) for name in vars(args)}
    check_apart(args.json, args.figure, args.ternary)
    if not (args.data or args.challenge_data):
        cli.note_unused(args, "--label", "without --data")
        if args.eval_limit:
            raise InputError("--eval-limit samples the rows of --data; give that too")
    COMMANDS[args.command][0](args)


if __name__ == "__main__":
    cli.run(main)
