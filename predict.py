"""Run any model on a file, or on one example. A run remembers its template, labels and input mode.

python predict.py --model runs/mnli-prompt --data corpora/snli/test.jsonl --out snli-predictions.jsonl
python predict.py --model runs/mnli-prompt --example premise='A man sleeps.' hypothesis='He is awake.' --top-k 5
python predict.py --model FacebookAI/roberta-large-mnli --data corpora/snli/edited.jsonl --out edits.jsonl
"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.stats import softmax
from analysis.tables import Table, add_json_flag, metrics_table, show
from data import cli
from data.cli import IS_MAIN, InputError
from data.files import check_output, write_jsonl
from data.predictions import accuracy, check_gold, predict_rows
from data.reader import Row
from data.sampling import sample
from data.tasks import add_field_flags, read_examples, typed_example, with_flags
from model.flags import add_device_flags
from model.predictor import Saved, as_fields, load_scorer, method_of, open_model


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--model", required=True, help="a run folder, or the hub name or folder of a RoBERTa classifier")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, metavar="FILE", help="the examples; labels are optional")
    source.add_argument("--example", nargs="+", metavar="FIELD=TEXT", help="one example instead")
    add("--out", type=Path, metavar="FILE", help="the prediction file to write")
    add("--overwrite", action="store_true", help="replace --out if it exists")
    add("--top-k", type=cli.positive, metavar="K", help="show a prompt model's K likeliest words at the mask")
    add_field_flags(parser)
    cli.add_label_map(parser)
    cli.add_eval_limit(parser)
    add_json_flag(parser)
    add_device_flags(parser)
    args = parser.parse_args()
    if args.data and not (args.out or args.top_k):
        parser.error("--data needs --out")
    return args


def likeliest_words(saved: Saved, rows: list[Row], args: Namespace) -> Table:
    """What the MLM head wants at each row's first mask, over the whole vocabulary."""
    import torch

    from model.checkpoint import load_model
    from model.device import choose_device

    (tokenizer, method), device = method_of(saved), choose_device(args.device, args.precision)
    model, lines = load_model(saved.source).to(device.at), []
    for row in rows:
        with torch.no_grad(), device.autocast():
            probs = model(method.encode(row).inputs[:1])[0].softmax(-1)
        best = probs.topk(min(args.top_k, len(probs)))
        for p, token in zip(best.values.tolist(), best.indices.tolist(), strict=True):
            lines.append([row["id"], repr(tokenizer.decode([token])), 100 * p])
    return Table("Likeliest words at the mask", ["id", "word", "probability"], lines)


def main() -> None:
    args = parse_args()
    check_output(args.out, args.overwrite, [args.data])
    saved = open_model(args.model, args.label_map)
    if args.top_k and saved.kind != "prompt":
        raise InputError(f"{args.model} is not a prompt model, so it has no mask; drop --top-k")
    task = with_flags(saved.task, args)
    if not task.multiple_choice and saved.settings.get("input") == "partial":
        task = replace(task, context=())  # a partial-input model needs no context in the file
    if args.data:
        rows = sample(read_examples(args.data, task, args.label_map, labelled=False), args.eval_limit)
        check_gold(rows, task.labels)
    else:
        rows = [typed_example(args.example, task, "--example")]

    lines = list(predict_rows(load_scorer(saved, task, args.device, args.precision), rows, task.labels))
    if args.out and IS_MAIN:
        write_jsonl(args.out, lines)
    if args.data:
        tables = [metrics_table(f"{args.model}: {len(lines):,} predictions", {str(args.data): accuracy(lines)})]
    else:
        logits = lines[0]["logits"]
        cells = list(zip(logits, (100 * softmax(np.array(list(logits.values())))).tolist(), strict=True))
        tables = [Table(f"Prediction: {lines[0]['prediction']}", ["label", "probability"], cells)]
    if args.top_k:
        tables.append(likeliest_words(saved, as_fields(rows, task, saved), args))
    show(tables, args.json)


if __name__ == "__main__":
    cli.run(main)
