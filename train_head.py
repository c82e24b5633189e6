"""Train a classification head on RoBERTa, or a bag of n-grams, on full, partial or shuffled input.
A partial-input model sees only the target: if it beats the majority baseline, the data has shortcuts.
These are the models of Srikanth and Rudinger's Table 1, and of Kavumba et al.'s Table 1.

    python train_head.py --task snli --input partial --model ngrams --eval corpora/snli/test.jsonl --out runs/ngrams
    python train_head.py --task snli --input full --train-size 4000 --epochs 1 --dev-limit 500 --out runs/snli-full
    python train_head.py --train claims.csv --context evidence --target claim --label verdict --out runs/claims
    python train_head.py --train quiz.csv --context question --choices a b c d --label answer --out runs/quiz
"""

import math
from argparse import Namespace

from analysis.tables import add_json_flag, metrics_table, show
from data import cli
from data.cli import COUNT, InputError, note, number
from data.labels import is_numbered
from data.runs import RunInfo
from data.splits import Splits
from data.tasks import CUSTOM, TASKS, Task, with_fields
from model.changes import change_named
from running import flags
from running.folder import Output, finished_run
from running.hub import locate_roberta
from running.run_info import describe_run

SRIKANTH = {"epochs": 2, "batch_size": 32, "lr": 2e-5}
COPA = {"epochs": 10, "batch_size": 16, "lr": 1e-5}
NGRAMS = {"epochs": 5, "lr": 0.5}
ROBERTA_ONLY = (
    "--batch-size --warmup --weight-decay --eval-every --keep --max-length --accumulate --clip --checkpoint-every "
    "--freeze --change-method --change-model --device --precision"
)


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument_group("recipe (--model ngrams uses the first four)").add_argument
    add("--input", choices=["full", "partial", "shuffled"], default="full", help="partial is the target alone")
    add("--train-size", help="train on a sample of N rows, drawn by --seed", **COUNT)
    add("--epochs", help="(default: 2; COPA: 10; n-grams: 5)", **COUNT)
    add("--lr", type=number(float, 0), help="the peak learning rate (default: 2e-5; COPA: 1e-5; n-grams: 0.5)")
    add("--steps", type=cli.count, help="updates, instead of --epochs; 0 scores a trained classifier as it is")
    add("--batch-size", help="examples in an update (default: 32; COPA: 16)", **COUNT)
    add("--warmup", type=number(float, 0, 1), default=0.06, help="the share of the steps spent reaching --lr")
    add("--weight-decay", type=number(float, 0), default=0.0, metavar="X", help="except on biases and LayerNorm")
    add("--eval-every", type=cli.count, default=0, metavar="STEPS", help="evaluate this often; 0 is at the end")
    add("--keep", choices=["best", "last"], default="last", help="the step with the best dev accuracy, or the last")
    flags.add_training_flags(parser)
    cli.add_flags(parser, "--choices --right")
    add_json_flag(parser)
    args = parser.parse_flags()
    if not (args.task or (args.train and (args.target or args.choices))):
        parser.error("give --task, or --train with --target or --choices")
    if args.model == "ngrams" and (args.steps is not None or args.watch):
        parser.error("--model ngrams has no --steps or --watch; use --epochs and --eval")
    if args.steps is not None:
        cli.note_unused(args, "--epochs", "with --steps")
    defaults = COPA if args.task == "copa" else SRIKANTH
    if args.model == "ngrams":
        defaults = NGRAMS
        cli.note_unused(args, ROBERTA_ONLY, "with the n-grams")
        if args.choices and args.input != "partial":
            cli.note_unused(args, "--context", "with the n-grams, which score each choice on its own")
    flags.check_training_flags(args, defaults)
    return args


def train_roberta(args: Namespace, task: Task, splits: Splits) -> RunInfo:
    source = locate_roberta(args.model)
    args.max_length = min(args.max_length, source.max_length)
    if args.steps is None:
        args.steps = args.epochs * math.ceil(len(splits.train) / args.batch_size)
    out = Output(args.out, vars(args))
    # run_roberta looks for a finished run too. Looking here first spares importing torch.
    if finished := finished_run(out, describe_run("head", source, task, splits, out.flags), splits):
        return finished

    from model.head import make_head  # torch takes seconds to import, so it comes last
    from model.training import Recipe
    from running.finetune import run_roberta
    from running.weights import output_order

    if args.steps == 0 and source.labels and output_order(source, task.outputs) is None:
        if all(map(is_numbered, source.labels)):
            raise InputError(f"{args.model} doesn't name its labels; score it with predict.py and --prediction-map")
        raise InputError(f"{args.model} has the labels {', '.join(source.labels)}; train it for a step or more")
    tokenizer = source.tokenizer(task)
    method = make_head(tokenizer, task, args.input, args.max_length, args.seed)
    method = change_named(args.change_method)(method)  # without --change-method, the method as it is
    recipe = Recipe.from_flags(vars(args))
    return run_roberta(source, task, splits, method, recipe, out, args.device, args.precision)


def main() -> None:
    args = parse_args()
    task = with_fields(TASKS.get(args.task, CUSTOM), args.context, args.target, args.label, args.choices)
    if args.input == "partial" and not task.context:
        note("--input partial has no effect without --context")
    task, splits = flags.splits_from(args, task, size=args.train_size, right=args.right)
    if args.debias:
        from extras.remedies.debias import with_remedy

        splits = with_remedy(args, task, splits)
    if args.model == "ngrams":
        from running.ngram_run import run_ngrams

        run = run_ngrams(task, splits, Output(args.out, vars(args)))
    else:
        run = train_roberta(args, task, splits)
    show([metrics_table(f"{args.out}, {args.input} input", run["metrics"])], args.json)


if __name__ == "__main__":
    cli.run(main)
