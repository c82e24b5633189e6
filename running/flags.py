"""The flags that the scripts share, and the step from them to named arguments. No torch here, so --help is quick."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from data.cli import InputError, add_eval_limit, add_label_map, note_unused, number, positive, seed
from data.files import RUN_FILES, check_apart
from data.splits import Splits, load_splits
from data.tasks import TASKS, Task, add_columns_flag, add_field_flags
from running.folder import Output

if TYPE_CHECKING:
    from model.remedies import Remedy
    from model.training import Recipe


def add_device_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("device").add_argument
    add("--device", default="auto", help="cpu, cuda, cuda:N or mps")
    add("--precision", default="auto", choices=["auto", "fp32", "bf16", "fp16"], help="auto: fp32 except on CUDA")


def add_training_flags(parser: ArgumentParser) -> None:
    data = parser.add_argument_group("data")
    add = data.add_argument
    add("--task", choices=TASKS, help="a built-in task; with --train, its fields and labels on your file")
    add("--data-dir", type=Path, default="corpora", metavar="DIR", help="where python -m data.prepare put the data")
    add("--train", type=Path, nargs="+", metavar="FILE", help="your own: JSONL, JSON, CSV, TSV or Parquet, or a folder")
    add("--dev", type=Path, metavar="FILE", help="your own development file")
    add_field_flags(data)
    add_columns_flag(data)
    add_label_map(data)

    scoring = parser.add_argument_group("scoring")
    add = scoring.add_argument
    files = {"type": Path, "nargs": "+", "metavar": "FILE"}
    for flag, text in {
        "--eval": "predict these at the end, into RUN/predictions/FOLDER-NAME.jsonl",
        "--eval-shuffled": "the same with each sentence's words shuffled, into FOLDER-NAME-shuffled.jsonl",
        "--watch": "score these at every check, without selecting on them",
    }.items():
        add(flag, default=[], help=text, **files)  # type: ignore[arg-type]
    add_eval_limit(scoring)
    add("--dev-limit", type=positive, metavar="N", help="the same limit for the development set and --watch")

    add = parser.add_argument_group("run").add_argument
    add("--model", default="FacebookAI/roberta-base", help="a hub name, checkpoint folder or run folder")
    add("--out", type=Path, required=True, metavar="RUN", help="the run folder; repeat a command to resume it")
    add("--seed", type=seed, default=42, help="decides the training rows, their order, dropout and a new head")
    add("--max-length", type=number(int, 8), default=512, metavar="N", help="tokens; longer rows are shortened")
    add("--accumulate", type=positive, default=1, metavar="N", help="run each batch in N parts, to save memory")
    add("--clip", type=number(float, 0), default=1.0, help="the largest gradient norm; 0 is no limit")
    add("--checkpoint-every", type=number(float, 0), default=180, metavar="SECONDS", help="how much a kill can lose")
    add("--no-save", action="store_true", help="keep the predictions, but not the weights")
    add("--set-aside", action="store_true", help="if --out holds another run, move that to ../set-aside/")
    add("--again", action="store_true", help="if --out holds this very run, move it there too, and train again")
    add_device_flags(parser)


def add_remedy_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("remedies").add_argument
    add("--debias", choices=["poe", "reweight", "drop"], help="learn less of what a bias model already knows")
    add("--bias", type=Path, metavar="FILE", help="its predictions for the training rows (default: fit one in folds)")
    add("--bias-model", choices=["ngrams", "overlap"], default="ngrams", help="the target's n-grams, or its overlap")
    add("--cue", nargs="+", default=[], metavar="WORD", help="show the bias model only these words of the target")
    add("--drop-share", type=number(float, 0, 0.99), default=0.3, metavar="X", help="of each label, for drop")
    add("--add", type=Path, nargs="+", default=[], metavar="FILE", help="more training rows, added after any sampling")


def check_training_flags(args: Namespace) -> None:
    """Refuse flags that can't go together, and note those that would do nothing."""
    if isinstance(args.train, list) and len(args.train) == 1:
        args.train = args.train[0]  # as stored runs have it
    if not args.debias and (args.bias or args.cue or args.bias_model != "ngrams"):
        raise InputError("--bias, --bias-model and --cue are for --debias; add --debias poe, reweight or drop")
    if args.bias and (args.cue or args.bias_model != "ngrams"):
        raise InputError("--bias is a bias model already; drop --bias-model and --cue")
    if args.debias and args.steps == 0:
        raise InputError("--debias changes the training, and --steps 0 has none; drop one of them")
    if args.json and args.out.resolve().is_relative_to(args.json.resolve()):
        raise InputError(f"--json {args.json} is the run's own folder; choose another name")
    inputs = [args.train, args.dev, args.eval, args.eval_shuffled, args.watch, args.add, args.bias]
    check_apart([args.json, *(args.out / name for name in (*RUN_FILES, "predictions", "watch"))], inputs)
    if args.debias != "drop":
        note_unused(args, "--drop-share", "without --debias drop")
    if args.train and not (args.dev or args.watch or getattr(args, "shots", None)):
        note_unused(args, "--dev-limit", "without --dev or --watch")
    if args.train:
        note_unused(args, "--data-dir", "with --train")
    if not (args.eval or args.eval_shuffled):
        note_unused(args, "--eval-limit", "without --eval")
    if args.steps == 0:
        training = "--batch-size --lr --warmup --weight-decay --eval-every --keep --clip --accumulate --add"
        note_unused(args, training, "with --steps 0")


def splits_from(args: Namespace, task: Task, shots: int | None = None, size: int | None = None) -> tuple[Task, Splits]:
    return load_splits(
        task,
        data_dir=args.data_dir,
        train=args.train,
        dev=args.dev,
        add=args.add,
        evaluate=args.eval,
        evaluate_shuffled=args.eval_shuffled,
        watch=args.watch,
        shots=shots,
        size=size,
        seed=args.seed,
        eval_limit=args.eval_limit,
        dev_limit=args.dev_limit,
        label_map=args.label_map,
        columns=getattr(args, "columns", None) or (),
        right=getattr(args, "right", None),
    )


def remedy_from(args: Namespace, task: Task, splits: Splits) -> tuple[Splits, "Remedy | None"]:
    if not args.debias:
        return splits, None
    from model.remedies import prepare_remedy

    return prepare_remedy(
        args.debias,
        task,
        splits,
        bias_file=args.bias,
        bias_model=args.bias_model,
        cues=args.cue,
        drop_share=args.drop_share,
        seed=args.seed,
        label_map=args.label_map,
    )


def recipe_from(args: Namespace) -> "Recipe":
    """Each field of a recipe has a flag of the same name."""
    from model.training import Recipe

    return Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)})


def output_from(args: Namespace) -> Output:
    """Every flag goes into run.json, one of your own too, so that a changed command is never taken for the old."""
    return Output(args.out, not args.no_save, args.set_aside, args.again, settings=vars(args), defaults=args.defaults)
