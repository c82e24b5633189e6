"""Run any model on a file, or on one example. A run remembers its template, labels and input mode.

python predict.py --model runs/mnli-prompt --data corpora/snli/test.jsonl --out snli-predictions.jsonl
python predict.py --model runs/mnli-prompt --example premise='A man sleeps.' hypothesis='He is awake.' --top-k 5
python predict.py --model FacebookAI/roberta-large-mnli --data corpora/snli/edited.jsonl --out edits.jsonl
"""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from analysis.stats import softmax
from analysis.tables import Table, add_json_flag, metrics_table, show
from data import cli
from data.cli import InputError, note
from data.files import check_apart, check_output, write_jsonl
from data.predictions import accuracy, check_gold, predict_rows
from data.reader import read_task, typed_example
from data.sampling import sample
from data.tasks import Row, with_fields
from running.predictor import as_fields, load_scorer
from running.saved import Saved, check_numbering, open_model, unnamed_labels
from running.trained_on import note_trained_on


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--model", required=True, help="a run folder, or the hub name or folder of a RoBERTa classifier")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", help="the examples; labels are optional", **cli.FILE)
    source.add_argument("--example", metavar="FIELD=TEXT", help="one example instead", **cli.MANY)
    add("--out", help="the prediction file to write", **cli.FILE)
    add("--top-k", help="show a prompt model's N likeliest words at the mask", **cli.COUNT)
    cli.add_flags(parser, "--overwrite --context --target --label --choices --right --columns")
    cli.add_flags(parser, "--label-map --prediction-map --eval-limit --device --precision")
    add_json_flag(parser)
    args = parser.parse_flags()
    if args.data and not (args.out or args.top_k):
        parser.error("--data needs --out")
    if args.example:
        cli.note_unused(args, "--eval-limit --label", "with --example")
    if not args.out:
        cli.note_unused(args, "--overwrite", "without --out")
    return args


def likeliest_words(saved: Saved, rows: list[Row], args: Namespace) -> Table:
    """What the MLM head wants at each row's first mask, over the whole vocabulary."""
    from running.reloaded import Reloaded  # it imports torch, which --help should not wait for

    roberta = Reloaded(saved, args.device, args.precision)
    lines = []
    for row in rows:
        probs = roberta.model(roberta.method.encode(row).inputs[:1])[0].softmax(-1)
        for token in probs.argsort(descending=True)[: args.top_k].tolist():
            lines.append([row["id"], repr(roberta.tokenizer.decode([token])), 100 * probs[token].item()])
    return Table("Likeliest words at the mask", ["id", "word", "probability"], lines)


def main() -> None:
    args = parse_args()
    check_output(args.out, args.overwrite, [args.data])
    check_apart(args.out, args.json)
    saved = open_model(args.model, args.label_map, args.prediction_map)
    if args.top_k and saved.kind != "prompt":
        raise InputError(f"{args.model} is not a prompt model, so it has no mask; drop --top-k")
    if args.choices and not saved.task.multiple_choice:
        raise InputError(f"{args.model} is not a multiple-choice model; give --target, not --choices")
    if saved.kind == "ngrams":
        cli.note_unused(args, "--device --precision", "with the n-grams")
    task = with_fields(replace(saved.task, labels=saved.labels), args.context, args.target, args.label, args.choices)
    if saved.settings["input"] == "partial" and not task.is_copa:
        cli.note_unused(args, "--context", "with a partial-input model")
        task = replace(task, context=())  # so the file needs none
    if args.data:
        task, rows = read_task(args.data, task, args.label_map, False, args.columns, args.right)
        rows = sample(rows, args.eval_limit)
        gold = sorted({row["label"] for row in rows if "label" in row})
        if gold and not saved.source.run and unnamed_labels(saved, gold):
            note(f"there is no accuracy, since {unnamed_labels(saved, gold)}")
        else:
            check_gold(rows, task.labels)
        if gold:
            note_trained_on(saved.source, rows, task)
    else:
        rows = [typed_example(args.example, task, "--example")]

    scorer = load_scorer(saved, task, args.device, args.precision, in_order=True)
    lines = predict_rows(scorer, rows, task.labels)
    if args.out:
        write_jsonl(args.out, lines)
    if args.data:
        check_numbering(saved, lines)
        tables = [metrics_table(f"{args.model}: {len(lines):,} predictions", {str(args.data): accuracy(lines)})]
    else:
        logits = lines[0]["logits"]
        percentages = 100 * softmax(np.array(list(logits.values())))
        cells = list(zip(logits, percentages.tolist(), strict=True))
        tables = [Table(f"Prediction: {lines[0]['prediction']}", ["label", "probability"], cells)]
    if args.top_k:
        tables.append(likeliest_words(saved, as_fields(rows, task, saved, in_order=True), args))
    show(tables, args.json)


if __name__ == "__main__":
    cli.run(main)
