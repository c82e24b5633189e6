"""Train a classification head on RoBERTa, or a bag of n-grams, on full, partial or shuffled input.
A partial-input model sees only the target: if it beats the majority baseline, the data has shortcuts.
These are the models of Srikanth and Rudinger's Table 1, and of Kavumba et al.'s Table 1 and section 3.1.

    python train_head.py --task snli --input partial --model ngrams --eval corpora/snli/test.jsonl --out runs/ngrams
    python train_head.py --task snli --input full --train-size 4000 --epochs 1 --dev-limit 500 --out runs/snli-full
    python train_head.py --train claims.csv --context evidence --target claim --label verdict --out runs/claims
"""

import math
import time
from argparse import Namespace
from functools import partial
from typing import Any

from analysis.tables import add_json_flag, metrics_table, show
from data import cli
from data.cli import InputError, number, positive
from data.perturb import seen_fields, view
from data.runs import claim, describe, finish
from data.splits import Splits, read_splits
from data.tasks import TASKS, Task, with_flags
from model.flags import add_training_flags
from model.hub import WEIGHTS, locate_roberta
from model.ngrams import save_ngrams, train_ngrams
from model.predictor import ngram_scorer
from model.tokenizer import Tokenizer

SRIKANTH = {"epochs": 2, "batch_size": 32, "lr": 2e-5}
COPA = {"epochs": 10, "batch_size": 16, "lr": 1e-5}
NGRAMS = {"epochs": 5, "lr": 0.5}


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument_group("recipe (--model ngrams uses the first four)").add_argument
    add("--input", choices=["full", "partial", "shuffled"], default="full", help="partial is the target alone")
    add("--train-size", type=positive, metavar="N", help="train on a sample of N rows, drawn by --seed")
    add("--epochs", type=positive, help="(default: 2; COPA: 10; n-grams: 5)")
    add("--lr", type=number(float, 0), help="the peak learning rate (default: 2e-5; COPA: 1e-5; n-grams: 0.5)")
    add("--steps", type=number(int, 0), help="updates, instead of --epochs; 0 scores a trained classifier as it is")
    add("--batch-size", type=positive, metavar="N", help="examples in an update (default: 32; COPA: 16)")
    add("--warmup", type=number(float, 0, 1), default=0.06, help="the share of the steps spent reaching --lr")
    add("--weight-decay", type=number(float, 0), default=0.0, metavar="X", help="except on biases and LayerNorm")
    add("--eval-every", type=number(int, 0), default=0, metavar="STEPS", help="check this often; 0 is at the end")
    add("--keep", choices=["best", "last"], default="last", help="the check with the best dev accuracy, or the last")
    add_training_flags(parser)
    add_json_flag(parser)
    args = parser.parse_args()
    if not (args.task or (args.train and args.target)):
        parser.error("give --task, or --train with --target")
    if args.model == "ngrams" and (args.steps is not None or args.watch):
        parser.error("--model ngrams has no --steps or --watch; use --epochs and --eval")
    for name, default in (NGRAMS if args.model == "ngrams" else COPA if args.task == "copa" else SRIKANTH).items():
        if getattr(args, name) is None:
            setattr(args, name, default)
    return args


def run_ngrams(args: Namespace, task: Task, splits: Splits) -> dict[str, Any]:
    started, run = time.monotonic(), describe(args, "ngrams", task, splits)
    if finished := claim(args.out, run, args.set_aside):
        return finished
    rows = [view(row, task, args.input, args.seed) for row in splits.train]
    model = train_ngrams(rows, seen_fields(task, args.input), task.labels, args.epochs, args.lr, args.seed)
    if not args.no_save:
        save_ngrams(model, args.out / WEIGHTS)
    scorer = partial(ngram_scorer, model, task, vars(args))
    return finish(args.out, run | {"device": "CPU", "precision": "fp32"}, splits, scorer, started)


def run_roberta(args: Namespace, task: Task, splits: Splits) -> dict[str, Any]:
    source = locate_roberta(args.model)
    args.max_length = min(args.max_length, source.max_length)
    if args.steps is None:
        args.steps = args.epochs * math.ceil(len(splits.train) / args.batch_size)

    from model.finetune import finetune  # torch takes seconds to import, so the checks above come first
    from model.head import head_labels, head_method

    if args.steps == 0 and source.labels and set(source.labels) != set(head_labels(task)):
        raise InputError(f"{args.model} has the labels {', '.join(source.labels)}; train it for a step or more")
    method = head_method(Tokenizer(source.file("tokenizer.json")), task, vars(args))
    return finetune(args, describe(args, "head", task, splits), splits, source, method, head_labels(task))


def main() -> None:
    args = parse_args()
    task = with_flags(TASKS[args.task] if args.task else Task("custom", (), ()), args)
    task, splits = read_splits(args, task, size=args.train_size)
    run = run_ngrams(args, task, splits) if args.model == "ngrams" else run_roberta(args, task, splits)
    show([metrics_table(f"{args.out}, {args.input} input", run["metrics"])], args.json)


if __name__ == "__main__":
    cli.run(main)
