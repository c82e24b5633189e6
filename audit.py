"""Ask of your own data: does it contain shortcuts, and does a model rely on them?
Writes OUT/report.html, report.md, audit.json and rows.csv. The first question takes seconds and downloads nothing.

    python audit.py --demo --out runs/first-audit
    python audit.py --train corpora/snli/train.jsonl --test corpora/snli/test.jsonl \\
                    --context premise --target hypothesis --out runs/audit
    python audit.py --train reviews.csv --target text --label stars --cue Spielberg --out runs/reviews-audit
    python audit.py --train quiz.csv --context question --choices a b c d --prediction-column llm --out runs/quiz-audit

In Python: from audit import audit, or once installed, from cueless.audit import audit.
"""

import gc
import inspect
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from auditing.demo import demo
from auditing.report import folder
from auditing.rows import paths_of
from auditing.run import audit
from data import cli
from data.cli import InputError
from data.reader import files_of
from data.tasks import add_choices_flag, add_columns_flag, add_field_flags, add_right_flag
from running.flags import add_device_flags

__all__ = ["InputError", "audit"]
FAILED = 3  # the status of --fail-if; a mistake in the input gives 1 or 2
_UNANSWERED = 4  # and of --fail-if model, if too many answers are missing to tell


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    data = parser.add_argument_group("data")
    add = data.add_argument
    files: dict[str, Any] = {"type": Path, "nargs": "+", "metavar": "FILE"}
    add("--train", help="JSONL, JSON, CSV, TSV or Parquet; several files, or a folder, are one set", **files)
    add("--test", help="(default: folds of --train, or a fifth of a large one)", **files)
    add_field_flags(data)
    add_choices_flag(data)
    add_right_flag(data)
    add_columns_flag(data)
    add("--demo", action="store_true", help="audit generated data and two toy models instead")

    add = (
        parser.add_argument_group("models (several NAMEs stand side by side)")
        .add_mutually_exclusive_group()
        .add_argument
    )
    add("--model", nargs="+", metavar="[NAME=]MODEL", help="a run folder, or a RoBERTa classifier's hub name or folder")
    text = "any model's, on OUT/probes/*; files with one name, or none, are seeds"
    add("--predictions", nargs="+", type=Path, metavar="[NAME=]FILE", help=text)
    add("--prediction-column", nargs="+", metavar="FIELD", help="a model's answers, in the data file itself")
    text = "lm-evaluation-harness's --log_samples, or their folder, as both the data and the answers"
    add("--lm-eval", nargs="+", type=Path, metavar="[NAME=]FILE", help=text)

    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="an earlier audit there is replaced, except its sheet")
    add("--cue", nargs="+", default=[], metavar="WORD", help="test these words or phrases too")
    add("--same", nargs="+", default=[], metavar="WORD", help="words that should not matter: are they treated alike?")
    add("--by", metavar="FIELD", help="repeat the baselines for each value of this field")
    text = f"end with status {FAILED} if that answer is yes, or {_UNANSWERED} if too many of a model's are missing"
    add("--fail-if", nargs="+", choices=["data", "model"], default=[], help=text)
    add("--eval-limit", type=cli.positive, metavar="N", help="test the model on a sample of N test rows")
    text = "ask a model N rows at most (default: the test rows, and 1,500 more)"
    add("--max-rows", type=cli.positive, metavar="N", help=text)
    text = "rows to shuffle, reorder, and strip or swap the context in (default: 40 to 300)"
    add("--probe-size", type=cli.positive, metavar="N", help=text)
    add("--seed", type=cli.seed, default=42, help="for the split, the n-grams, the probes and the sheet")
    cli.add_label_map(parser)
    cli.add_prediction_map(parser)
    add_device_flags(parser)
    args = parser.parse_flags()
    if bool(args.train) + bool(args.lm_eval) + args.demo != 1:
        parser.error("give one of --train, --lm-eval and --demo")
    for name in ("train", "test", "model", "prediction_column"):  # a lone value is no list
        values = getattr(args, name)
        setattr(args, name, values[0] if values and len(values) == 1 else values)
    if args.demo:
        unused = (
            "--test --context --target --label --choices --model --predictions --prediction-column --cue --same --by"
        )
        cli.note_unused(args, unused, "with --demo")
    elif not (args.model or args.predictions or args.prediction_column or args.lm_eval):
        if "model" in args.fail_if:
            parser.error("--fail-if model needs --model, --predictions, --prediction-column or --lm-eval")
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
    folder.check_folder(args.out, [*files_of(paths_of(args.train) + paths_of(args.test)), *(args.predictions or ())])
    if getattr(args, "demo", False):
        found = demo(args.seed)
    else:
        flags = {name: value for name, value in vars(args).items() if name in inspect.signature(audit).parameters}
        found = audit(**{name: value for name, value in flags.items() if value is not None})
    found.save(args.out)
    print(found)
    print(f"Report: {args.out / 'report.html'}")
    verdicts = {"data": found.data_has_shortcuts, "model": found.model_relies_on_them}
    if any(verdicts[question] == "yes" for question in args.fail_if):
        sys.exit(FAILED)
    if "model" in args.fail_if and any(model.lacks_answers for model in found.of_models.values()):
        sys.exit(_UNANSWERED)


if __name__ == "__main__":
    cli.run(main)
