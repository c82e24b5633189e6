"""Ask both questions of your own data: does it contain shortcuts, and does a model rely on them?
Writes OUT/report.md and OUT/audit.json. The first question takes seconds and downloads nothing.

    python audit.py --train corpora/snli/train.jsonl --test corpora/snli/test.jsonl \\
                    --context premise --target hypothesis --out runs/audit
    python audit.py --train claims.csv --context evidence --target claim --label verdict --out runs/claims-audit
"""

from argparse import Namespace
from functools import partial
from pathlib import Path

from analysis import audit_report as report
from analysis import edits, reliance, shortcuts
from analysis.cues import cue_directions, find_cues
from analysis.join import Lines
from analysis.probes import PROBES, probe_rows, read_outside, survival_table
from data import cli
from data.cli import InputError, note
from data.files import sha256, write_json, write_jsonl
from data.predictions import Scorer, predict_rows
from data.reader import Row
from data.sampling import sample, split_by_context
from data.sheet import write_sheet
from data.tasks import Task, add_field_flags, read_examples, unknown_label, with_flags, with_labels
from model.flags import add_device_flags
from model.ngrams import ngram_logits, train_ngrams
from model.predictor import load_scorer, open_model


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    add = parser.add_argument
    add("--train", type=Path, required=True, metavar="FILE", help="JSONL, JSON, CSV or TSV")
    add("--test", type=Path, metavar="FILE", help="(default: a fifth of --train, with equal contexts kept together)")
    add_field_flags(parser)
    add("--out", type=Path, required=True, metavar="DIR", help="an earlier audit there is replaced, except its sheet")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--model", help="a run folder, or the hub name or folder of a RoBERTa classifier")
    source.add_argument("--predictions", nargs="+", type=Path, metavar="FILE", help="any model's, on OUT/probes/*")
    add("--eval-limit", type=cli.positive, metavar="N", help="test the model on a sample of N test rows")
    add("--probe-size", type=cli.positive, default=500, metavar="N", help="rows to shuffle, strip and swap contexts in")
    add("--seed", type=cli.seed, default=42, help="for the split, the n-grams, the probes and the sheet")
    cli.add_label_map(parser)
    add_device_flags(parser)
    args = parser.parse_args()
    if not (args.context and args.target):
        parser.error("name the fields with --context and --target")
    return args


def read_data(args: Namespace) -> tuple[Task, list[Row], list[Row]]:
    task = with_flags(Task("custom", (), ()), args)
    train = read_examples(args.train, task, args.label_map)
    task = with_labels(task, train, args.train)
    if args.test:
        return task, train, read_examples(args.test, task, args.label_map)
    train, test = split_by_context(train, task, max(1, len(train) // 5), args.seed)
    if not test:
        raise InputError(f"{args.train}: every row has the same context; name the field that varies with --context")
    return task, train, test


def check_folder(args: Namespace) -> None:
    if args.out.exists() and not (args.out / "audit.json").exists():
        written = [args.out / name for name in ("report.md", "probes", "figures")]
        if args.out.is_file() or any(path.exists() for path in written):
            raise InputError(f"--out {args.out} holds files that are not an audit's; choose another folder")
    for path in filter(None, [args.train, args.test, *(args.predictions or ())]):
        if path.resolve().parent == (args.out / "probes").resolve() and path.stem in ("train", "test", *PROBES):
            raise InputError(f"{path} would be written again by this audit; move it, or choose another --out")


def model_predictions(
    args: Namespace, task: Task, rows: list[Row], probes: dict[str, list[Row]]
) -> tuple[list[Lines], dict[str, list[Lines]]]:
    if not args.model:
        return read_outside(args.predictions, args.label_map, rows, probes) if args.predictions else ([], {})
    saved = open_model(args.model, args.label_map)
    if odd := [row for row in rows if row["label"] not in saved.task.labels]:
        raise InputError(f"{odd[0].where}: for {args.model}, {unknown_label(odd[0]['label'], saved.task.labels)}")
    scorer = load_scorer(saved, task, args.device, args.precision)
    plain, *probed = ([list(predict_rows(scorer, some, saved.task.labels))] for some in (rows, *probes.values()))
    return plain, dict(zip(probes, probed, strict=True))


def write_probes(args: Namespace, task: Task, train: list[Row], rows: list[Row], probes: dict[str, list[Row]]) -> None:
    files = {"test": rows} | ({} if args.test else {"train": train})
    for name, copies in probes.items():  # without labels, which may no longer be true
        files[name] = [Row({key: row[key] for key in ("id", *task.fields)}) for row in copies]
    for name, lines in files.items():
        write_jsonl(args.out / "probes" / f"{name}.jsonl", lines)


def write_edit_sheet(args: Namespace, task: Task, test: list[Row], answers: list[list[str]]) -> bool:
    """Says whether there is a sheet."""
    path, directions = args.out / "edit_sheet.csv", len(task.labels) * (len(task.labels) - 1)
    solvers = [[row.but({"prediction": x}) for row, x in zip(test, model, strict=True)] for model in answers]
    if path.exists():
        note(f"kept {path}, which you may have filled in; delete it to get a new one")
    elif picks := edits.pick(test, solvers, max(1, 120 // directions), args.seed):
        write_sheet(path, picks, task.fields, task.context[-1])
    return path.exists()


def describe(args: Namespace, task: Task, train: int, test: int, seen: int, unseen: int, scored: int) -> str:
    test_name = args.test or f"the rest, split by context with seed {args.seed} (see probes/)"
    text = f"Training: {train:,} rows of {args.train}. Test: {test:,} rows of {test_name}. "
    text += f"Context: {', '.join(task.context)}. Target: {', '.join(task.target)}."
    if seen + unseen < train + test:
        text += f" With each shared context given to one side, the cues rest on {seen:,} and {unseen:,}."
    if args.model or args.predictions:
        text += f" Model: {args.model or ', '.join(map(str, args.predictions))}, on {scored:,} test rows."
    return text


def main() -> None:
    args = parse_args()
    check_folder(args)
    task, train, test = read_data(args)
    seen, unseen = shortcuts.separate(train, test, task)
    if not (seen and unseen):
        raise InputError(f"{args.train} and {args.test} have too few different contexts; check --context")
    rows = sample(test, args.eval_limit)
    probes = probe_rows(sample(rows, args.probe_size), task, args.seed)
    models, probed = model_predictions(args, task, rows, probes)

    def fit(some: list[Row], fields: tuple[str, ...]) -> Scorer:
        return partial(ngram_logits, train_ngrams(some, fields, task.labels, seed=args.seed), fields=fields)

    def answers(scorer: Scorer, some: list[Row]) -> list[str]:
        return [task.labels[n] for n in scorer(some).argmax(1)]

    # Does the data contain shortcuts? The answer rests only on test contexts that training never saw.
    inputs = {"target alone": task.target, "context alone": task.context, "both": task.fields}
    bags = {name: fit(train, fields) for name, fields in inputs.items()}
    predicted = {name: answers(bag, test) for name, bag in bags.items()}
    blind = {name: bags[name] if len(seen) == len(train) else fit(seen, inputs[name]) for name in list(inputs)[:2]}
    cues, tests, threshold = find_cues(seen, unseen, task)
    answer = shortcuts.data_answer(cues, {name: answers(bag, unseen) for name, bag in blind.items()}, unseen, task)
    baselines = shortcuts.baselines(predicted, test, task)
    data = report.Finding(answer, charts=report.data_charts(baselines, cues))
    data.tables += [report.baselines_table(baselines, len(test)), *report.cue_tables(cues, tests, threshold)]
    data.tables.append(shortcuts.hygiene_table(train, test, task))

    # Does the model rely on them?
    model = report.Finding(reliance.answer_of("untested", [], task))
    if models:
        named = cue_directions(cues, seen, rows, task)
        model = reliance.model_finding(models, rows, named, blind["target alone"](rows), task, answer)
    if probed:
        model.tables.append(survival_table(models, probed))

    if not (args.out / "audit.json").exists():
        write_json(args.out / "audit.json", {"format": 1})  # marks the folder as ours, should the rest be interrupted
    write_probes(args, task, train, rows, probes)
    next_steps = [report.BRING_BACK] if not args.model and len(probed) < len(probes) else []
    if write_edit_sheet(args, task, test, [predicted["target alone"], predicted["both"]]):
        next_steps.append(report.SHEET)
    about = describe(args, task, *map(len, (train, test, seen, unseen, rows)))
    report.write_report(args.out, about, [data, model], next_steps)
    checksums = {str(path): sha256(path) for path in (args.train, args.test) if path}
    report.write_numbers(args.out, [data, model], cues, {"labels": task.labels, "data": checksums})
    for question, finding in zip(report.QUESTIONS.values(), (data, model), strict=True):
        print(f"{question} {finding.answer.summary}", *finding.answer.evidence, sep="\n  ")
    note(f"wrote {args.out / 'report.md'}")


if __name__ == "__main__":
    cli.run(main)
