"""Draw the attention of two inputs, one above the other, and say how alike the maps are.
By default the inputs are the two pairs of Kavumba et al.'s Figure 3: the same words, and opposite meanings.

    python plot_attention.py --model runs/mnli-prompt --out attention.png
    python plot_attention.py --model FacebookAI/roberta-base --layers all --out untuned.png
"""

import shlex
import sys
from argparse import Namespace

import numpy as np

from analysis import figures
from analysis.attention import overlap
from analysis.tables import Cell, Table, add_json_flag, show
from data import cli
from data.cli import InputError
from data.files import check_apart
from data.reader import typed_example
from data.tasks import TASKS, Row
from running.flags import add_device_flags
from running.hub import locate_roberta
from running.predictor import Saved, method_of, open_model

HYPOTHESIS = "hypothesis=The doctor advised the president."
FIRST = ["premise=The president was advised by the doctor.", HYPOTHESIS]
SECOND = ["premise=The president advised the doctor.", HYPOTHESIS]


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--model", required=True, help="a run or a classifier; an untuned RoBERTa is given the NLI prompt")
    add("--first", nargs="+", default=FIRST, metavar="FIELD=TEXT", help="the first input")
    add("--second", nargs="+", default=SECOND, metavar="FIELD=TEXT", help="the second input")
    add("--layers", nargs="+", metavar="N", help="numbers from 1, or all (default: the first two and the last)")
    add("--out", type=figures.figure_path, default="attention.png", metavar="FILE", help="a .png, .pdf or .svg")
    add_json_flag(parser)
    add_device_flags(parser)
    return parser.parse_args()


def attend(saved: Saved, rows: list[Row], args: Namespace) -> tuple[list[np.ndarray], list[list[str]], list[str]]:
    """For each row: its (layers, heads, queries, keys) weights, its tokens, and the model's prediction."""
    import torch

    from model.device import choose_device
    from model.packing import Input
    from running.inference import predict
    from running.weights import load_model

    (tokenizer, method), device = method_of(saved), choose_device(args.device, args.precision)
    examples = [method.encode(row) for row in rows]
    model = load_model(saved.source, saved.outputs).to(device.at)
    maps, tokens = [], []
    for example in examples:
        ids, layers = example.inputs[0].ids, list[torch.Tensor]()
        with torch.no_grad(), device.autocast():
            model.encoder([Input(ids, read=tuple(range(len(ids))))], layers)
        maps.append(torch.cat(layers).float().cpu().numpy())
        tokens.append([tokenizer.decode([token]).strip() for token in ids])
    winners = predict(model, method.logits, examples, len(examples), device).argmax(1)
    return maps, tokens, [saved.task.labels[n] for n in winners]


def main() -> None:
    args = parse_args()
    check_apart([args.out, args.json])
    source = locate_roberta(args.model)
    if source.run or source.labels:
        saved = open_model(args.model)
    else:
        from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER  # it imports torch, which --help should not wait for

        prompt = {"template": NLI_TEMPLATE, "verbalizer": NLI_VERBALIZER, "decoding": "one-pass"}
        saved = Saved(source, "prompt", TASKS["mnli"], prompt | {"max_length": source.max_length}, None)
    rows = [typed_example(args.first, saved.task, "--first"), typed_example(args.second, saved.task, "--second")]
    depth = source.config.get("num_hidden_layers", 12)
    every = [str(n) for n in range(1, depth + 1)]
    wanted = every if args.layers == ["all"] else args.layers or dict.fromkeys(every[:2] + every[-1:])
    if not set(wanted) <= set(every):
        raise InputError(f"--layers takes numbers from 1 to {depth}, or all")
    layers = [int(layer) for layer in wanted]

    maps, tokens, predictions = attend(saved, rows, args)
    means = [weights.mean(1).astype(float).round(4).tolist() for weights in maps]
    figures.save(args.out, figures.attention, means, tokens, layers)
    alike = [overlap(maps, tokens, words_only) for words_only in (False, True)]
    cells: list[list[Cell]] = [[str(layer), *(values[layer - 1] for values in alike)] for layer in layers]
    cells.append([f"mean of all {depth}", *(float(np.mean(np.array(x))) if x[0] is not None else None for x in alike)])
    notes = [f"Predictions: {predictions[0]} for the first input, {predictions[1]} for the second."]
    columns = ["layer", "shared tokens", "without <s> and </s>"]
    table = Table("Overlap of attention (100 is identical)", columns, cells, notes)
    command = shlex.join(["python", "plot_attention.py", *sys.argv[1:]])
    show([table], args.json, command=command, predictions=predictions, tokens=tokens, maps=means)


if __name__ == "__main__":
    cli.run(main)
