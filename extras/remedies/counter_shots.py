"""Sixteen MNLI shots of each label, of which some go against overlap: entailment with little, the others with much.

python -m extras.remedies.counter_shots --seed 42 --out runs/shots/42.jsonl
"""

from data import cli
from data.files import check_output, write_jsonl
from data.reader import read_examples
from data.sampling import sample
from data.splits import load_splits
from data.tasks import NLI, TASKS, Row
from data.tokens import overlap


def counter_shots(ordinary: list[Row], pool: list[Row], seed: int, against: int) -> list[Row]:
    """Each label's `ordinary` shots, with `against` of them replaced from the 2% of `pool` that mislead most."""
    shots = []
    for label in NLI:
        own = [row for row in ordinary if row["label"] == label]
        own = own[: len(own) - against]
        texts = {(row["premise"], row["hypothesis"]) for row in own}
        others = [row for row in pool if row["label"] == label and (row["premise"], row["hypothesis"]) not in texts]
        sign = 1 if label == "entailment" else -1  # so that the rows that mislead most come first
        others.sort(key=lambda row: sign * overlap(row["premise"], row["hypothesis"], str.isalnum))
        shots += own + sample(others[: max(against, len(others) // 50)], against, seed)
    return shots


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m extras.remedies.counter_shots")
    add = parser.add_argument
    cli.add_flags(parser, "--data-dir --overwrite")
    add("--seed", type=cli.seed, default=42, help="decides the shots")
    add("--against", type=cli.number(int, 0, 16), default=8, metavar="N", help="how many go against overlap")
    add("--out", required=True, help="the file to write", **cli.FILE)
    args = parser.parse_args()
    _, splits = load_splits(TASKS["mnli"], data_dir=args.data_dir, shots=16, seed=args.seed)
    pool_file = args.data_dir / "mnli/train.jsonl"
    check_output(args.out, args.overwrite, [pool_file, *splits.files])
    pool = read_examples(pool_file, TASKS["mnli"])
    write_jsonl(args.out, counter_shots(splits.train, pool, args.seed, args.against))


if __name__ == "__main__":
    cli.run(main)
