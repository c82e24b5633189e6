"""Fine-tune RoBERTa through its MLM head: a template turns each example into a sentence with a mask, and the
label is the word that the model puts there. These are the models of Kavumba et al.'s Figure 2 and Tables 2 to 6.

    python train_prompt.py --task mnli --shots 16 --steps 96 --out runs/mnli-prompt
    python train_prompt.py --task copa --steps 0 --eval corpora/copa/test.jsonl --out runs/copa-zero-shot
    python train_prompt.py --train reviews.csv --template '{text} It was {mask}.' \\
                           --verbalizer positive=great,negative=terrible --out runs/reviews

In a template, {field:bare} drops the field's final punctuation, and {field:lower} its first capital.
"""

from argparse import Namespace
from dataclasses import replace

from analysis.tables import add_json_flag, metrics_table, show
from data import cli
from data.cli import InputError, note, number, positive
from data.perturb import mirror
from data.runs import describe
from data.splits import read_splits
from data.tasks import NLI, TASKS, Task, with_flags
from model.flags import add_training_flags
from model.hub import locate_roberta
from model.template import COPA_TEMPLATES, NLI_TEMPLATE, NLI_VERBALIZER, parse_template, template_fields
from model.tokenizer import Tokenizer

LM_BFF = {"steps": 1000, "batch_size": 8, "weight_decay": 0.0, "keep": "best"}
PET = {"steps": 250, "batch_size": 16, "weight_decay": 0.01, "keep": "last"}


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument_group("prompt").add_argument
    add("--template", help="a format string with {mask} (default: LM-BFF's for NLI, --pattern for COPA)")
    add("--verbalizer", type=cli.label_pairs, metavar="LABEL=WORD,...", help="(default for NLI: Yes, Maybe, No)")
    add("--pattern", choices=COPA_TEMPLATES, default="plain", help="PET's COPA template, without or with quotes")
    add("--decoding", choices=["one-pass", "likeliest-first"], default="one-pass", help="for answers of several tokens")
    add = parser.add_argument_group("recipe").add_argument
    add("--shots", type=positive, help="examples of each label (default: 16; COPA: 32 in all; --train: every row)")
    add("--steps", type=number(int, 0), help="updates; 0 is zero-shot (default: 1000; COPA: 250)")
    add("--batch-size", type=positive, metavar="N", help="examples in an update (default: 8; COPA: 16)")
    add("--lr", type=number(float, 0), default=1e-5, help="the peak learning rate, which falls linearly")
    add("--warmup", type=number(float, 0, 1), default=0.0, help="the share of the steps spent reaching it")
    add("--weight-decay", type=number(float, 0), metavar="X", help="(default: 0; COPA: 0.01)")
    add("--eval-every", type=number(int, 0), default=100, metavar="STEPS", help="check this often, and at the end")
    add("--keep", choices=["best", "last"], help="by development accuracy, or the last (default: best; COPA: last)")
    add_training_flags(parser)
    add_json_flag(parser)
    args = parser.parse_args()
    if not (args.task or args.train):
        parser.error("give --task or --train")
    for name, default in (PET if args.task == "copa" else LM_BFF).items():
        if getattr(args, name) is None:
            setattr(args, name, default)
    if not (args.shots or args.train):
        args.shots = 32 if args.task == "copa" else 16
    return args


def choose_prompt(args: Namespace) -> Task:
    """Fill in `args.template` and `args.verbalizer`, and return the task that they are for."""
    task = TASKS.get(args.task)
    if task and task.multiple_choice:
        if args.verbalizer:
            raise InputError("COPA's answers are its choices; drop --verbalizer")
        args.template = args.template or COPA_TEMPLATES[args.pattern]
        parse_template(args.template, (*task.fields, "link"))
        return with_flags(task, args)
    if task and task.labels == NLI:
        args.template, args.verbalizer = args.template or NLI_TEMPLATE, args.verbalizer or NLI_VERBALIZER
    if not (args.template and args.verbalizer):
        raise InputError("this data has no built-in prompt; give --template and --verbalizer")
    if task and set(args.verbalizer) != set(task.labels):
        raise InputError(f"--verbalizer must give a word to each of {', '.join(task.labels)}, and to no other label")
    if not task:  # unless the flags say otherwise, the template's last field is the target
        named = template_fields(parse_template(args.template))
        target = tuple(args.target or [field for field in named if field not in (args.context or ())][-1:])
        task = Task("custom", tuple(field for field in named if field not in target), target, tuple(args.verbalizer))
    task = with_flags(task, args)
    parse_template(args.template, task.fields)
    return task


def main() -> None:
    args = parse_args()
    task = choose_prompt(args)
    if task.multiple_choice:
        task, splits = read_splits(args, task, size=args.shots)
        training_rows = splits.train + [mirror(row) for row in splits.train]
    else:
        task, splits = read_splits(args, task, shots=args.shots)
        training_rows = splits.train
    source = locate_roberta(args.model)
    if source.labels:
        raise InputError(f"{args.model} is a classifier with no MLM head; use a model such as FacebookAI/roberta-base")
    args.max_length = min(args.max_length, source.max_length)

    from model.finetune import finetune  # torch takes seconds to import, so the checks above come first
    from model.prompt import prompt_method

    tokenizer = Tokenizer(source.file("tokenizer.json"))
    method = prompt_method(tokenizer, task, vars(args))  # for a loss of your own: replace(method, loss=my_loss)
    first = method.encode(training_rows[0])
    pieces = ", ".join("|".join(tokenizer.decode([token]) for token in answer).strip() for answer in first.answers)
    note(f"first prompt: {tokenizer.decode(first.inputs[0].ids)[:300]}  answers: {pieces}")

    run = describe(args, "prompt", task, splits)
    run |= {"template": args.template, "label_words": args.verbalizer}
    run = finetune(args, run, replace(splits, train=training_rows), source, method, head=None)
    show([metrics_table(f"{args.out}, step {run['kept_step']}", run["metrics"])], args.json)


if __name__ == "__main__":
    cli.run(main)
