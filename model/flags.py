"""The flags that the scripts share. No torch here, so that --help answers at once."""

from argparse import ArgumentParser
from pathlib import Path

from data.cli import add_eval_limit, add_label_map, number, positive, seed
from data.tasks import TASKS, add_field_flags


def add_device_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("device").add_argument
    add("--device", default="auto", help="cpu, cuda, cuda:N or mps")
    add("--precision", default="auto", choices=["auto", "fp32", "bf16", "fp16"], help="auto: fp32 except on CUDA")


def add_training_flags(parser: ArgumentParser) -> None:
    data = parser.add_argument_group("data")
    add = data.add_argument
    add("--task", choices=TASKS, help="a built-in task; with --train, its fields and labels on your file")
    add("--data-dir", type=Path, default="corpora", metavar="DIR", help="where python -m data.prepare put the data")
    add("--train", type=Path, metavar="FILE", help="your own training file: JSONL, JSON, CSV or TSV")
    add("--dev", type=Path, metavar="FILE", help="your own development file")
    add_field_flags(data)
    add_label_map(data)

    scoring = parser.add_argument_group("scoring")
    add = scoring.add_argument
    files = {"type": Path, "nargs": "+", "action": "extend", "metavar": "FILE"}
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
    add_device_flags(parser)
