"""Ask both questions of your own data: does it contain shortcuts, and does a model rely on them?
Writes OUT/report.html, OUT/report.md and OUT/audit.json. The first question takes seconds and downloads nothing.

    python audit.py --train corpora/snli/train.jsonl --test corpora/snli/test.jsonl \\
                    --context premise --target hypothesis --out runs/audit
    python audit.py --train reviews.csv --target text --label stars --cue spielberg --out runs/reviews-audit
    python audit.py --train quiz.csv --context question --choices a b c d --prediction-column llm --out runs/quiz-audit

In Python: from audit import audit, or once installed, from cueless.audit import audit.
"""

import gc
import sys
from argparse import Namespace
from pathlib import Path

from auditing import folder
from auditing.run import audit
from data import cli
from data.cli import InputError, note
from data.tasks import add_choices_flag, add_field_flags
from running.flags import add_device_flags

__all__ = ["InputError", "audit"]
FAILED = 3  # the status of --fail-if; a mistake in the input gives 1 or 2


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--train", type=Path, required=True, metavar="FILE", help="JSONL, JSON, CSV or TSV")
    add("--test", type=Path, metavar="FILE", help="(default: folds of a small --train, and a fifth of a large one)")
    add_field_flags(parser)
    add_choices_flag(parser)
    add("--out", type=Path, required=True, metavar="DIR", help="an earlier audit there is replaced, except its sheet")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="a run folder, or the hub name or folder of a RoBERTa classifier")
    source.add_argument("--predictions", nargs="+", type=Path, metavar="FILE", help="any model's, on OUT/probes/*")
    source.add_argument("--prediction-column", metavar="FIELD", help="a model's answers, in the data file itself")
    add("--cue", nargs="+", default=[], metavar="WORD", help="test these words or phrases too")
    add("--by", metavar="FIELD", help="repeat the baselines for each value of this field")
    text = f"end with status {FAILED} if that answer is yes"
    add("--fail-if", nargs="+", choices=["data", "model"], default=[], help=text)
    add("--eval-limit", type=cli.positive, metavar="N", help="test the model on a sample of N test rows")
    add("--max-rows", type=cli.positive, metavar="N", help="ask the model N rows at most, probes included")
    add("--probe-size", type=cli.positive, default=500, metavar="N", help="rows to shuffle, strip and swap contexts in")
    add("--seed", type=cli.seed, default=42, help="for the split, the n-grams, the probes and the sheet")
    cli.add_label_map(parser)
    cli.add_prediction_map(parser)
    add_device_flags(parser)
    args = parser.parse_flags()
    if not (args.model or args.predictions or args.prediction_column):
        if "model" in args.fail_if:
            parser.error("--fail-if model needs --model, --predictions or --prediction-column")
        cli.note_unused(args, "--prediction-map", "without a model")
    if not args.model:
        cli.note_unused(args, "--device --precision", "without --model")
    return args


def main() -> None:
    args = parse_args()
    gc.disable()  # the rows all live to the end, so looking for garbage among them only takes time
    try:
        run_audit(args)
    finally:
        gc.freeze()  # the same goes for the search that Python makes as it exits
        gc.enable()


def run_audit(args: Namespace) -> None:
    folder.check_folder(args.out, [args.train, args.test, *(args.predictions or ())])
    found = audit(
        args.train,
        args.test,
        args.context,
        args.target,
        args.label or "label",
        args.model,
        choices=args.choices,
        predictions=args.predictions,
        prediction_column=args.prediction_column,
        cue=args.cue,
        by=args.by,
        label_map=args.label_map,
        prediction_map=args.prediction_map,
        eval_limit=args.eval_limit,
        max_rows=args.max_rows,
        probe_size=args.probe_size,
        seed=args.seed,
        device=args.device,
        precision=args.precision,
    )
    found.save(args.out)
    print(found, *found.commands(args.out), sep="\n  ")
    note(f"wrote {args.out / 'report.html'} and report.md")
    answers = {"data": found.data_has_shortcuts, "model": found.model_relies_on_them}
    if any(answers[question] == "yes" for question in args.fail_if):
        sys.exit(FAILED)


if __name__ == "__main__":
    cli.run(main)
