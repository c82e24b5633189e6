"""Fine-tune RoBERTa through its MLM head: a template turns each example into a sentence with a mask, and the
label is the word that the model puts there. These are the models of Kavumba et al.'s Figure 2 and Tables 2 to 6.

    python train_prompt.py --task mnli --shots 16 --steps 96 --out runs/mnli-prompt
    python train_prompt.py --task copa --steps 0 --eval corpora/copa/test.jsonl --out runs/copa-zero-shot
    python train_prompt.py --train reviews.csv --template '{text} It was {mask}.' \\
                           --verbalizer positive=great,negative=terrible --out runs/reviews

In a template, {field:bare} drops the field's final punctuation, and {field:lower} its first capital.
Read minimal.py first: it is the same experiment in one file.
"""

from argparse import Namespace
from dataclasses import replace

from analysis.tables import add_json_flag, metrics_table, show
from data import cli
from data.cli import COUNT, InputError, note, number
from data.runs import RunInfo
from data.splits import Splits
from data.tasks import NLI, TASKS, Task, mirror, with_fields
from model.changes import change_named
from model.templates import COPA_TEMPLATES, NLI_TEMPLATES, NLI_VERBALIZER, parse_template, template_fields
from model.tokenizer import Tokenizer
from running import flags
from running.folder import Output, finished_run
from running.hub import Source, locate_masked_lm
from running.run_info import describe_run

LM_BFF = {"steps": 1000, "batch_size": 8, "weight_decay": 0.0, "keep": "best"}
PET = {"steps": 250, "batch_size": 16, "weight_decay": 0.01, "keep": "last"}


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument_group("prompt").add_argument
    add("--template", help="a format string with {mask} (default: the task's --pattern)")
    add("--verbalizer", type=cli.label_pairs, metavar="LABEL=WORD,...", help="(default for NLI: Yes, Maybe, No)")
    patterns = "plain is LM-BFF's for NLI, PET's for COPA; quoted adds quotes to PET's; printed is Kavumba et al.'s NLI"
    add("--pattern", choices=["plain", "quoted", "printed"], default="plain", help=patterns)
    add("--decoding", choices=["one-pass", "likeliest-first"], default="one-pass", help="for answers of several tokens")
    add("--input", choices=["full", "shuffled"], default="full", help="shuffle the words; in COPA, only the choices'")
    add("--demonstrations", help="solved examples: one of each label goes with each input", **cli.FILE)
    add = parser.add_argument_group("recipe").add_argument
    add("--shots", help="examples of each label (default: 16; COPA: 32 in all; --train: every row)", **COUNT)
    add("--steps", type=cli.count, help="updates; 0 is zero-shot (default: 1000; COPA: 250)")
    add("--batch-size", help="examples in an update (default: 8; COPA: 16)", **COUNT)
    add("--lr", type=number(float, 0), default=1e-5, help="the peak learning rate, which falls linearly")
    add("--warmup", type=number(float, 0, 1), default=0.0, help="the share of the steps spent reaching it")
    add("--weight-decay", type=number(float, 0), metavar="X", help="(default: 0; COPA: 0.01)")
    add("--eval-every", type=cli.count, default=100, metavar="STEPS", help="evaluate this often, and at the end")
    add("--keep", choices=["best", "last"], help="by development accuracy, or the last (default: best; COPA: last)")
    flags.add_training_flags(parser)
    add_json_flag(parser)
    args = parser.parse_flags()
    if not (args.task or args.train):
        parser.error("give --task or --train")
    flags.check_training_flags(args, PET if args.task == "copa" else LM_BFF)
    if args.template:
        cli.note_unused(args, "--pattern", "with --template")
    elif args.pattern == "printed" and args.task not in ("mnli", "snli"):
        parser.error("--pattern printed is for --task mnli or snli")
    elif args.pattern == "quoted" and args.task != "copa":
        parser.error("--pattern quoted is for --task copa")
    if args.demonstrations and args.task == "copa":
        parser.error("--demonstrations show a word for each label, and COPA has none")
    if not (args.shots or args.train):
        args.shots = 32 if args.task == "copa" else 16
    return args


def task_of_template(template: str, labels: list[str], context: list[str] | None, target: list[str] | None) -> Task:
    """A user's own task. Unless the flags say otherwise, the template's last field is the target."""
    named = template_fields(parse_template(template))
    if not target:
        target = [field for field in named if field not in (context or ())][-1:]
    others = [field for field in named if field not in target]
    return Task("custom", tuple(others), tuple(target), tuple(labels))


def choose_prompt(args: Namespace) -> Task:
    """Fill in `args.template` and `args.verbalizer`, and return the task that they are for."""
    task = TASKS.get(args.task)
    if task and task.is_copa:
        if args.verbalizer:
            raise InputError("COPA's answers are its choices; drop --verbalizer")
        args.template = args.template or COPA_TEMPLATES[args.pattern]
        parse_template(args.template, (*task.fields, "link"))
        return with_fields(task, args.context, args.target, args.label)
    if task and task.labels == NLI:
        args.template = args.template or NLI_TEMPLATES[args.pattern]
        args.verbalizer = args.verbalizer or NLI_VERBALIZER
    if not (args.template and args.verbalizer):
        raise InputError("this data has no built-in prompt; give --template and --verbalizer")
    if not task:
        task = task_of_template(args.template, list(args.verbalizer), args.context, args.target)
    if set(args.verbalizer) != set(task.labels):
        raise InputError(f"--verbalizer must give a word to each of {', '.join(task.labels)}, and to no other label")
    task = with_fields(task, args.context, args.target, args.label)
    parse_template(args.template, task.fields)  # refuses a field that the task lacks
    return task


def show_first_prompt(tokenizer: Tokenizer, ids: tuple[int, ...], answers: tuple[tuple[int, ...], ...]) -> None:
    """Most mistakes in a template show here. A | marks where a label word splits into tokens."""
    words = []
    for answer in answers:
        words.append("|".join(tokenizer.decode([token]) for token in answer).strip())
    at = ids.index(tokenizer.mask) if tokenizer.mask in ids else 0
    start, end = max(0, at - 50), at + 50  # tokens around the mask
    prompt = "..." * (start > 0) + tokenizer.decode(ids[start:end]) + "..." * (end < len(ids))
    note(f"first prompt: {prompt}  answers: {', '.join(words)}")


def train_prompt(args: Namespace, source: Source, task: Task, splits: Splits, out: Output) -> RunInfo:
    from model.prompt import label_word_logits, make_prompt  # torch takes seconds to import, so it comes last
    from model.training import Recipe
    from running.finetune import run_roberta

    tokenizer = source.tokenizer(task)
    method = make_prompt(
        tokenizer, task, args.template, args.verbalizer, args.max_length, args.decoding, args.input, args.seed
    )
    if method.logits is label_word_logits:
        cli.note_unused(args, "--decoding", "when each label word is one token")
    elif args.debias:
        raise InputError("--debias needs label words of one token each, so not COPA's; use others, or train_head.py")
    method = change_named(args.change_method)(method)
    if splits.demonstrations:
        from model.demonstrations import with_demonstrations

        method = with_demonstrations(method, tokenizer, task, splits.demonstrations)
    first = method.encode(splits.train[0])
    show_first_prompt(tokenizer, first.inputs[0].ids, first.answers)

    recipe = Recipe.from_flags(vars(args))
    return run_roberta(source, task, splits, method, recipe, out, args.device, args.precision)


def main() -> None:
    args = parse_args()
    task = choose_prompt(args)
    if task.is_copa:  # PET counts its examples in all, and trains on each in both orders
        task, splits = flags.splits_from(args, task, size=args.shots)
        splits = replace(splits, train=splits.train + [mirror(row) for row in splits.train])
    else:
        task, splits = flags.splits_from(args, task, shots=args.shots, demonstrations=args.demonstrations)
    if args.debias:
        from extras.remedies.debias import with_remedy

        splits = with_remedy(args, task, splits)
    source = locate_masked_lm(args.model)
    args.max_length = min(args.max_length, source.max_length)

    out = Output(args.out, vars(args))
    # run_roberta looks for a finished run too. Looking here first spares importing torch.
    finished = finished_run(out, describe_run("prompt", source, task, splits, out.flags), splits)
    run = finished or train_prompt(args, source, task, splits, out)
    show([metrics_table(f"{args.out}, step {run['kept_step']}", run["metrics"])], args.json)


if __name__ == "__main__":
    cli.run(main)
