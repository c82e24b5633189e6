"""Plant a shortcut in real SNLI, to try the audit and the remedies where the truth is known.

    python -m data.plant --out runs/planted

Four hypotheses in five get a tag word. In train.jsonl and test.jsonl it names the label nine times in ten. In
challenge.jsonl, which has the rows of test.jsonl, it is random.
"""

import random

from data import cli
from data.files import check_output, write_jsonl
from data.reader import read_examples
from data.sampling import sample
from data.tasks import TASKS, Row

TAGS = {"entailment": "indeed", "neutral": "apparently", "contradiction": "frankly"}


def plant(rows: list[Row], reliability: float, seed: int) -> list[Row]:
    rng = random.Random(seed)
    planted = []
    for row in rows:
        others = [label for label in TAGS if label != row["label"]]
        named = row["label"] if rng.random() < reliability else rng.choice(others)
        tag = f"{TAGS[named].title()}, " if rng.random() < 0.8 else ""
        planted.append(row.replaced({"hypothesis": tag + row["hypothesis"]}))
    return planted


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m data.plant")
    add = parser.add_argument
    cli.add_flags(parser, "--data-dir --overwrite")
    add("--out", required=True, help="the folder for the three files", **cli.DIR)
    add("--train-size", default=6400, help="training rows", **cli.COUNT)
    add("--test-size", default=700, help="test rows", **cli.COUNT)
    args = parser.parse_args()
    sources = args.data_dir / "snli/train.jsonl", args.data_dir / "snli/test.jsonl"
    train = sample(read_examples(sources[0], TASKS["snli"]), args.train_size)
    test = sample(read_examples(sources[1], TASKS["snli"]), args.test_size)
    files = {"train": plant(train, 0.9, 0), "test": plant(test, 0.9, 1), "challenge": plant(test, 1 / 3, 2)}
    for name in files:
        check_output(args.out / f"{name}.jsonl", args.overwrite, sources)
    for name, rows in files.items():
        write_jsonl(args.out / f"{name}.jsonl", rows)


if __name__ == "__main__":
    cli.run(main)
