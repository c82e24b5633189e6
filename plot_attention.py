"""Draw the attention of two inputs, one above the other, and say how alike the maps are.
By default the inputs are the two pairs of Kavumba et al.'s Figure 3: the same words, and opposite meanings.

    python plot_attention.py --model runs/mnli-prompt --out attention.png
    python plot_attention.py --model FacebookAI/roberta-base --layers all --out zero-shot.png
"""

from argparse import Namespace
from typing import Any

import numpy as np

from analysis import figures
from analysis.attention import overlap
from analysis.tables import Cell, Table, add_json_flag, show
from data import cli
from data.cli import InputError
from data.files import check_apart
from data.reader import typed_example
from data.runs import RunInfo
from data.tasks import TASKS, Row
from model.templates import NLI_TEMPLATES, NLI_VERBALIZER
from running.hub import locate_roberta
from running.saved import Saved, open_model

HYPOTHESIS = "hypothesis=The doctor advised the president."
FIRST = ["premise=The president was advised by the doctor.", HYPOTHESIS]
SECOND = ["premise=The president advised the doctor.", HYPOTHESIS]


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--model", required=True, help="a run or a classifier; a pretrained RoBERTa gets the NLI prompt, zero-shot")
    add("--first", nargs="+", default=FIRST, metavar="FIELD=TEXT", help="the first input")
    add("--second", nargs="+", default=SECOND, metavar="FIELD=TEXT", help="the second input")
    add("--layers", metavar="N", help="numbers from 1, or all (default: the first two and the last)", **cli.MANY)
    add("--pattern", choices=["plain", "printed"], default="plain", help="that NLI prompt, as in train_prompt.py")
    add("--out", type=figures.figure_path, default="attention.png", metavar="FILE", help="a .png, .pdf or .svg")
    add_json_flag(parser)
    cli.add_flags(parser, "--device --precision")
    return parser.parse_args()


def attend(saved: Saved, rows: list[Row], args: Namespace) -> tuple[list[np.ndarray], list[list[str]], list[str]]:
    """For each row: its (layers, heads, queries, keys) weights, its tokens, and the model's prediction."""
    from model.packing import Input
    from running.reloaded import Reloaded

    roberta = Reloaded(saved, args.device, args.precision)
    predictions = [saved.labels[n] for n in roberta.logits(rows).argmax(1)]
    maps, tokens = [], []
    for row in rows:
        ids = roberta.method.encode(row).inputs[0].ids
        layers: list[Any] = []
        roberta.model.encoder([Input(ids, read=tuple(range(len(ids))))], layers)
        maps.append(np.array([weights[0].tolist() for weights in layers]))
        tokens.append([roberta.tokenizer.decode([token]).strip() for token in ids])
    return maps, tokens, predictions


def main() -> None:
    args = parse_args()
    check_apart(args.out, args.json)
    source = locate_roberta(args.model)
    if source.run or source.labels:
        saved = open_model(args.model)
    else:
        prompt: RunInfo = {
            "template": NLI_TEMPLATES[args.pattern],
            "verbalizer": NLI_VERBALIZER,
            "decoding": "one-pass",
        }
        prompt |= {"max_length": source.max_length, "input": "full", "seed": 0}
        saved = Saved(source, "prompt", TASKS["mnli"], prompt)
    rows = [typed_example(args.first, saved.task, "--first"), typed_example(args.second, saved.task, "--second")]
    depth = source.layers
    every = [str(n) for n in range(1, depth + 1)]
    wanted = every if args.layers == ["all"] else args.layers or dict.fromkeys(every[:2] + every[-1:])
    if not set(wanted) <= set(every):
        raise InputError(f"--layers takes numbers from 1 to {depth}, or all")
    layers = [int(layer) for layer in wanted]

    maps, tokens, predictions = attend(saved, rows, args)
    means = [weights.mean(1).round(4).tolist() for weights in maps]
    figures.save(args.out, figures.attention, means, tokens, layers)
    alike = [overlap(maps, tokens, words_only) for words_only in (False, True)]
    cells: list[list[Cell]] = [[str(layer), *(values[layer - 1] for values in alike)] for layer in layers]
    cells.append([f"mean of all {depth}", *(None if None in x else float(np.mean(np.array(x))) for x in alike)])
    notes = [f"Predictions: {predictions[0]} for the first input, {predictions[1]} for the second."]
    columns = ["layer", "shared tokens", "without <s> and </s>"]
    table = Table("Overlap of attention (100 is identical)", columns, cells, notes)
    base_model = source.run["base_model"] if source.run else {"name": source.name, "revision": source.revision}
    show([table], args.json, predictions=predictions, tokens=tokens, maps=means, base_model=base_model)


if __name__ == "__main__":
    cli.run(main)
