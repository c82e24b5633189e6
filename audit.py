"""Ask of your own data: does it contain shortcuts, and does a model rely on them?
Writes OUT/report.html, report.md, audit.json and rows.csv. The first question takes seconds and downloads nothing.

    python audit.py --demo --out runs/first-audit
    python audit.py --train corpora/snli/train.jsonl --test corpora/snli/test.jsonl \\
                    --context premise --target hypothesis --out runs/audit
    python audit.py --train reviews.csv --target text --label stars --cue Spielberg --out runs/reviews-audit
    python audit.py --train quiz.csv --context question --choices a b c d --prediction-column llm --out runs/quiz-audit

In Python: from audit import audit, or once installed, from cueless.audit import audit.
"""

import inspect
import sys
from argparse import Namespace
from typing import Any

from data import cli
from data.cli import InputError
from extras.audit.demo import demo
from extras.audit.inputs import files_in
from extras.audit.report import folder
from extras.audit.run import audit

__all__ = ["InputError", "audit"]
FAILED = 3  # the status of --fail-if; a mistake in the input gives 1 or 2
_UNANSWERED = 4  # and of --fail-if model, if too many answers are missing to tell


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    data = parser.add_argument_group("data")
    add = data.add_argument
    add("--train", help="JSONL, JSON, CSV, TSV or Parquet; several files, or a folder, are one set", **cli.FILES)
    add("--test", help="(default: folds of --train, or a fifth of a large one)", **cli.FILES)
    cli.add_flags(data, "--context --target --label --choices --right --columns")
    add("--demo", action="store_true", help="audit generated data and two toy models instead")

    models = parser.add_argument_group("models (several may stand side by side, each as NAME=VALUE)")
    add = models.add_mutually_exclusive_group().add_argument
    add("--model", help="a run folder, or a RoBERTa classifier's hub name or folder", **cli.MANY)
    add("--predictions", help="any model's, on OUT/probes/*; files with one name, or none, are seeds", **cli.FILES)
    add("--prediction-column", metavar="FIELD", help="a model's answers, in the data file itself", **cli.MANY)
    add("--lm-eval", help="lm-evaluation-harness's --log_samples, or their folder: data and answers", **cli.FILES)

    add = parser.add_argument
    add("--baseline", help="predictions for the test rows from a model that never saw the context", **cli.FILES)
    add("--answer-pattern", metavar="REGEX", help="its first match's first group is the answer in a model's text")
    add("--out", required=True, help="an earlier audit there is replaced, except its sheet", **cli.DIR)
    words: dict[str, Any] = cli.MANY | {"default": [], "metavar": "WORD"}
    add("--cue", help="test these words or phrases too", **words)
    add("--same", help="words that should not matter: are they treated alike?", **words)
    add("--by", metavar="FIELD", help="score the shortcut baseline and the models for each value of this field")
    text = f"end with status {FAILED} if that answer is yes, or {_UNANSWERED} if too many of a model's are missing"
    add("--fail-if", choices=["data", "model"], default=[], help=text, **cli.MANY)
    add("--max-rows", help="ask a model N rows at most (default: the test rows, and at most 1,500 more)", **cli.COUNT)
    text = "rows to shuffle, reorder, and strip or swap the context in (default: 40 to 300)"
    add("--probe-size", help=text, **cli.COUNT)
    add("--seed", type=cli.seed, default=42, help="for the split, the n-grams, the probes and the sheet")
    cli.add_flags(parser, "--eval-limit --label-map --prediction-map --device --precision")
    args = parser.parse_flags()
    if bool(args.train) + bool(args.lm_eval) + args.demo != 1:
        parser.error("give one of --train, --lm-eval and --demo")
    if args.demo:
        unused = (
            "--test --context --target --label --choices --model --predictions --prediction-column --cue --same --by"
        )
        cli.note_unused(args, unused, "with --demo")
    elif not (args.model or args.predictions or args.prediction_column or args.lm_eval):
        if "model" in args.fail_if:
            parser.error("--fail-if model needs --model, --predictions, --prediction-column or --lm-eval")
        if not args.baseline:
            cli.note_unused(args, "--prediction-map --answer-pattern", "without a model")
    if not args.model:
        cli.note_unused(args, "--device --precision", "without --model")
    return args


def main() -> None:
    args = parse_args()
    folder.check_folder(args.out, [*files_in(args.train), *files_in(args.test), *(args.predictions or ())])
    if args.demo:
        found = demo(args.seed)
    else:
        flags = {name: value for name, value in vars(args).items() if name in inspect.signature(audit).parameters}
        found = audit(**{name: value for name, value in flags.items() if value is not None})
    found.save(args.out)
    with cli.closed_pipe_allowed():  # a reader such as `head` must not hide the status
        print(found)
        print(f"Report: {args.out / 'report.html'}")
    verdicts = {"data": found.data_has_shortcuts, "model": found.model_relies_on_them}
    if any(verdicts[question] == "yes" for question in args.fail_if):
        sys.exit(FAILED)
    if "model" in args.fail_if and any(model.lacks_answers for model in found.of_models.values()):
        sys.exit(_UNANSWERED)


if __name__ == "__main__":
    cli.run(main)
