"""Score models on HANS, where every pair has a cue for entailment and only half are entailed.
A model that relies on shared words does well on the entailed half only: Kavumba et al.'s Figure 2a, Tables 4 and 5.

    python eval_hans.py --model runs/mnli-prompt --data corpora/hans/test.jsonl --eval-limit 600 --shuffle-words
    python eval_hans.py --predictions their-predictions.csv --data corpora/hans/test.jsonl
"""

from argparse import Namespace
from pathlib import Path

from analysis import hans
from analysis.join import join, load, model_names
from analysis.scorecard import Entry, scorecard
from analysis.seeds import check_seeds
from analysis.tables import add_json_flag, show
from data import cli
from data.cli import InputError
from data.files import check_apart, check_output, write_jsonl, write_text
from data.formats.sheet import csv_text
from data.prediction_files import beside
from data.predictions import Predictions, predict_rows
from data.reader import read_examples
from data.sampling import sample, shuffle_words
from data.tasks import HANS, NLI, Row
from running.predictor import load_scorer
from running.saved import check_numbering, open_model, unnamed_labels
from running.trained_on import note_trained_on


def parse_args() -> Namespace:
    parser = cli.Parser(__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", help="run folders or published classifiers; several are seeds", **cli.MANY)
    source.add_argument("--predictions", help="JSONL, or the official CSV", **cli.FILES)
    add = parser.add_argument
    add("--data", help="HANS; our own prediction files need it only for --mistakes", **cli.FILE)
    add("--shuffle-words", action="store_true", help="also without word order; --predictions needs NAME-shuffled.EXT")
    add("--seed", type=cli.seed, default=0, help="for --shuffle-words")
    add("--mistakes", type=cli.count, default=7, metavar="N", help="list N pairs wrongly called entailment")
    add("--brief", action="store_true", help="only scorecard.py's table, with a row for each model")
    add("--csv", help="write one model's predictions as the official CSV", **cli.FILE)
    add("--write-shuffled", help="write the shuffled pairs, for an outside model", **cli.FILE)
    cli.add_flags(parser, "--overwrite --eval-limit --label-map --prediction-map --device --precision")
    add_json_flag(parser)
    args = parser.parse_flags()
    if not args.data and (args.model or args.eval_limit or args.write_shuffled):
        parser.error("--model, --eval-limit and --write-shuffled need --data, such as corpora/hans/test.jsonl")
    if args.csv and len(args.model or args.predictions) > 1:
        parser.error("--csv holds one model's predictions; give one model")
    if args.predictions:
        cli.note_unused(args, "--device --precision", "with --predictions")
    if not (args.write_shuffled or (args.shuffle_words and args.model)):
        cli.note_unused(args, "--seed", "unless this command shuffles the words")
    if args.brief or not args.data:
        cli.note_unused(args, "--mistakes", "with --brief, or without --data")
    if not (args.csv or args.write_shuffled):
        cli.note_unused(args, "--overwrite", "without --csv or --write-shuffled")
    return args


def run_models(args: Namespace, versions: list[list[Row]]) -> list[list[Predictions]]:
    """For each version of the data, each model's predictions."""
    models = [open_model(name, args.label_map, args.prediction_map) for name in args.model]
    for saved in models:
        if "entailment" not in saved.labels:
            other_task = f"{saved.source.name} predicts {', '.join(saved.labels)}; HANS needs an NLI model"
            raise InputError(unnamed_labels(saved, NLI) or other_task)
        if saved.kind == "ngrams":
            cli.note_unused(args, "--device --precision", "with the n-grams")
    results: list[list[Predictions]] = [[] for _ in versions]
    for saved in models:
        note_trained_on(saved.source, versions[0], HANS)
        scorer = load_scorer(saved, HANS, args.device, args.precision)
        for rows, result in zip(versions, results, strict=True):
            result.append(predict_rows(scorer, rows, saved.labels))
        check_numbering(saved, results[0][-1])
    return [join(result, args.model, versions[0]) for result in results]


def check_one_model(args: Namespace) -> None:
    """Several models are averaged as seeds. Published classifiers have no run.json to show that they are."""
    remedy = "compare different models with --brief or scorecard.py"
    check_seeds(args.predictions or [Path(name) for name in args.model], remedy)
    if len(set(args.model or ())) > 1 and not all(Path(name).is_dir() for name in args.model):
        raise InputError(f"--model names different models of the hub, which are not seeds; {remedy}")


def shuffled_file(path: Path) -> Path:
    plain = Path(path.name.removesuffix(".gz"))
    return beside(path, f"{plain.stem}-shuffled{plain.suffix}")


def main() -> None:
    args = parse_args()
    for path in (args.csv, args.write_shuffled):
        check_output(path, args.overwrite, [args.data, *(args.predictions or ())])
    check_apart(args.csv, args.write_shuffled, args.json)
    if not args.brief:
        check_one_model(args)
    rows = sample(read_examples(args.data, HANS, args.label_map), args.eval_limit) if args.data else []
    mixed = [shuffle_words(row, HANS.fields, args.seed) for row in rows if args.shuffle_words or args.write_shuffled]
    if args.model:
        models, *shuffled = run_models(args, [rows, mixed] if args.shuffle_words else [rows])
    else:
        models = load(args.predictions, args.label_map, rows, args.prediction_map)
        others = list(map(shuffled_file, args.predictions))
        for path in others:
            if args.shuffle_words and not path.exists():
                raise InputError(f"{path} is missing; make it with --eval-shuffled, or from --write-shuffled's pairs")
        shuffled = [load(others, args.label_map, rows or models[0], args.prediction_map)] if args.shuffle_words else []

    names = model_names(args.model or args.predictions)
    if args.brief:
        entries = []
        for n, name in enumerate(names):
            sets = {"hans-test": [models[n]]}
            if shuffled:
                sets["hans-test-shuffled"] = [shuffled[0][n]]
            entries.append(Entry(name, sets))
        hans.entailed(models[0])  # refuses the labels of another test set
        tables = [scorecard(entries)[0]]
    else:
        tables = [hans.summary_table(models, names)]
        tables += [hans.table_by(models, key) for key in ("heuristic", "subcase") if key in models[0][0]]
        tables += [hans.mistakes(models, rows, args.mistakes)] if rows and args.mistakes else []
        tables += [hans.shuffle_table(models, other) for other in shuffled]
    if args.csv:
        answers = zip((line["id"] for line in models[0]), hans.two_way(models[0]), strict=True)
        write_text(args.csv, csv_text([("pairID", "gold_label"), *answers]))
    if args.write_shuffled:
        write_jsonl(args.write_shuffled, mixed)
    show(tables, args.json)


if __name__ == "__main__":
    cli.run(main)
