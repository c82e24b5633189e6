"""The flags that both training scripts have, and the rows that they name. No torch here, so --help is quick."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from data import cli
from data.cli import COUNT, FILE, FILES, InputError, note_unused, number
from data.files import CHECKPOINT, RUN_FILES, UNFINISHED, check_apart
from data.runs import read_run
from data.splits import Splits, load_splits
from data.tasks import TASKS, Task
from model.changes import change_named


def add_training_flags(parser: ArgumentParser) -> None:
    data = parser.add_argument_group("data")
    add = data.add_argument
    add("--task", choices=TASKS, help="a built-in task; with --train, its fields and labels on your file")
    add("--train", help="your own: JSONL, JSON, CSV, TSV or Parquet, or a folder", **FILES)
    add("--dev", help="your own development file", **FILE)
    cli.add_flags(data, "--data-dir --context --target --label --columns --label-map")

    scoring = parser.add_argument_group("scoring")
    add = scoring.add_argument
    add("--eval", default=[], help="predict these at the end, into RUN/predictions/FOLDER-NAME.jsonl", **FILES)
    add("--eval-shuffled", default=[], help="the same with each sentence's words shuffled", **FILES)
    add("--watch", default=[], help="score these at every evaluation, without selecting on them", **FILES)
    cli.add_flags(scoring, "--eval-limit")
    add("--dev-limit", help="the same limit for the development set and --watch", **COUNT)

    run = parser.add_argument_group("run")
    add = run.add_argument
    add("--model", default="FacebookAI/roberta-base", help="a hub name, checkpoint folder or run folder")
    add("--out", required=True, help="the run folder; repeat a command to resume it", **cli.DIR)
    add("--seed", type=cli.seed, default=42, help="decides the training rows, their order, dropout and a new head")
    add("--max-length", type=number(int, 8), default=512, metavar="N", help="tokens; longer rows are shortened")
    add("--accumulate", default=1, help="run each batch as N micro-batches, to save memory", **COUNT)
    add("--clip", type=number(float, 0), default=1.0, help="the largest gradient norm; 0 is no limit")
    add("--freeze", type=cli.count, metavar="N", help="keep the embeddings and the lowest N layers as they are")
    add("--change-method", metavar="NAME", help="your function in model/changes.py, for another prompt or loss")
    add("--change-model", metavar="NAME", help="your function in model/changes.py, for another model")
    add("--checkpoint-every", type=number(float, 0), metavar="SECONDS", help="(default: 180; more on a slow disk)")
    add("--no-save", action="store_true", help="keep the predictions, but not the weights")
    add("--set-aside", action="store_true", help="if --out holds another run, move that to ../set-aside/")
    add("--again", action="store_true", help="if --out holds this very run, move it there too, and train again")
    add("--any-code", action="store_true", help="keep or resume this run even if the code has changed since")
    add("--same-code", action="store_true", help="stop if other code made this run; make passes this")
    cli.add_flags(run, "--device --precision")

    add = parser.add_argument_group("remedies").add_argument
    add("--debias", choices=["poe", "reweight", "drop"], help="learn less of what a bias model already knows")
    add("--bias", help="its predictions for the training rows (default: fit one in folds)", **FILE)
    add("--bias-model", choices=["ngrams", "overlap"], default="ngrams", help="the target's n-grams, or its overlap")
    add("--cue", default=[], metavar="WORD", help="show the bias model only these words of the target", **cli.MANY)
    add("--drop-share", type=number(float, 0, 0.99), default=0.3, metavar="X", help="of each label, for drop")
    add("--add", default=[], help="more training rows, added after any sampling", **FILES)


def check_training_flags(args: Namespace, defaults: Mapping[str, Any]) -> None:
    """Refuse flags that can't go together, note those that would do nothing, and fill the others from `defaults`."""
    if args.train and len(args.train) == 1:
        args.train = args.train[0]  # as stored runs have it
    fits_a_bias_model = args.cue or args.bias_model != "ngrams"
    if not args.debias and (args.bias or fits_a_bias_model):
        raise InputError("--bias, --bias-model and --cue are for --debias; add --debias poe, reweight or drop")
    if args.bias and fits_a_bias_model:
        raise InputError("--bias is a bias model already; drop --bias-model and --cue")
    if args.debias and args.steps == 0:
        raise InputError("--debias changes the training, and --steps 0 has none; drop one of them")
    check_apart(args.json, *(args.out / name for name in (*RUN_FILES, "predictions", "watch")))
    change_named(args.change_model)  # refuses a name that model/changes.py lacks
    if args.debias != "drop":
        note_unused(args, "--drop-share", "without --debias drop")
    if args.train:
        note_unused(args, "--data-dir", "with --train")
        if not (args.dev or args.watch or getattr(args, "shots", None)):
            note_unused(args, "--dev-limit", "without --dev or --watch")
    if not (args.eval or args.eval_shuffled):
        note_unused(args, "--eval-limit", "without --eval")
    if args.steps == 0:
        training = "--batch-size --lr --warmup --weight-decay --eval-every --keep --clip --accumulate --add --freeze"
        note_unused(args, training, "with --steps 0")
    for name, value in defaults.items():
        if getattr(args, name) is None:
            setattr(args, name, value)


def splits_from(args: Namespace, task: Task, **options: Any) -> tuple[Task, Splits]:
    """Each keyword of `load_splits` has a flag of nearly the same name. `options` are the script's own."""
    if args.any_code and not args.again and all((args.out / name).exists() for name in (CHECKPOINT, UNFINISHED)):
        # A run that is resumed goes on tokenizing as it began.
        task = replace(task, old_text_rules=read_run(args.out / UNFINISHED)["task"]["old_text_rules"])
    for name in "data_dir train dev add watch seed eval_limit dev_limit label_map columns".split():
        options[name] = getattr(args, name)
    return load_splits(task, evaluate=args.eval, evaluate_shuffled=args.eval_shuffled, **options)
