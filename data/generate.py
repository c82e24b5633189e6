"""Generated data, for the demo and the tests: HANS-style pairs, and meaningless stand-ins for every data set.

python -m data.generate hans --data-dir runs/demo
"""

import random
from pathlib import Path
from typing import Any

from data import cli
from data.files import write_jsonl, write_text
from data.sampling import few_shot
from data.tasks import CHOICES, DEFEASIBLE, NLI, Row

MARKER = "GENERATED"  # a file in the data folder, which tells a report that its numbers mean nothing
PEOPLE = "baker pilot nurse farmer dancer painter teacher sailor tailor singer waiter driver".split()
DID_TO = "thanked followed visited praised called warned greeted admired".split()
DID = "laughed waited left smiled arrived slept".split()
PATTERNS = [  # after the three heuristics of McCoy et al. 2019: heuristic, subcase, premise, hypothesis
    ("lexical_overlap", "le_passive", "The {b} was {v} by the {a}", "The {a} {v} the {b}"),
    ("lexical_overlap", "le_conjunction", "The {a} {v} the {b} and the {c}", "The {a} {v} the {c}"),
    ("lexical_overlap", "ln_swap", "The {a} {v} the {b}", "The {b} {v} the {a}"),
    ("lexical_overlap", "ln_passive", "The {a} was {v} by the {b}", "The {a} {v} the {b}"),
    ("subsequence", "se_conjunction", "The {a} and the {b} {v} the {c}", "The {b} {v} the {c}"),
    ("subsequence", "se_object", "The {a} {v} the {b} near the {c}", "The {a} {v} the {b}"),
    ("subsequence", "sn_preposition", "The {a} behind the {b} {x}", "The {b} {x}"),
    ("subsequence", "sn_relative_clause", "The {a} who {v} the {b} {x}", "The {b} {x}"),
    ("constituent", "ce_because", "Because the {a} {x} , the {b} {y}", "The {a} {x}"),
    ("constituent", "ce_knew", "The {a} knew that the {b} {x}", "The {b} {x}"),
    ("constituent", "cn_if", "If the {a} {x} , the {b} {y}", "The {a} {x}"),
    ("constituent", "cn_hoped", "The {a} hoped that the {b} {x}", "The {b} {x}"),
]


def hans_style(each: int = 20) -> list[dict[str, Any]]:
    rng, rows = random.Random(0), list[dict[str, Any]]()
    for heuristic, subcase, premise, hypothesis in PATTERNS:
        for _ in range(each):
            words = dict(zip("abcvxy", [*rng.sample(PEOPLE, 3), rng.choice(DID_TO), *rng.sample(DID, 2)], strict=True))
            row = {"premise": premise.format(**words) + " .", "hypothesis": hypothesis.format(**words) + " ."}
            row["label"] = "entailment" if subcase[1] == "e" else "non-entailment"
            rows.append({"id": f"h{len(rows)}", **row, "heuristic": heuristic, "subcase": subcase})
    return rows


def sentence(rng: random.Random, *more: str) -> str:
    return " ".join(["The", rng.choice(PEOPLE), rng.choice(DID_TO), "the", rng.choice(PEOPLE), *more]) + "."


def stand_in(task: str, split: str, size: int) -> list[dict[str, Any]]:
    """Random sentences with a task's fields. Most targets end in a word that gives the label away."""
    rng, rows = random.Random(f"{task}/{split}"), []
    labels = {"copa": CHOICES, "dnli": DEFEASIBLE, "dsnli": DEFEASIBLE}.get(task, NLI)
    for n in range(size):
        label = n % len(labels)
        target = sentence(rng, ("today", "again", "twice")[label if rng.random() < 0.7 else rng.randrange(3)])
        row: dict[str, Any] = {"id": f"{split}-{n}", "premise": sentence(rng), "label": labels[label]}
        if task == "copa":
            row |= {"question": rng.choice(["cause", "effect"]), "choice1": target, "choice2": sentence(rng)}
            row["subset"] = rng.choice(["easy", "hard"])
        else:
            row |= {"hypothesis": target} if labels == NLI else {"hypothesis": sentence(rng), "update": target}
        if split in ("edited", "validated") or split.startswith("revised"):
            row["original"] = {"id": f"test-{n}", "premise": sentence(rng), "label": labels[label]}
            row["label"] = labels[label - 1 - n // len(labels) % (len(labels) - 1)]
        if split == "validated":
            row["second_label"] = row["label"] if rng.random() < 0.8 else rng.choice(labels)
        rows.append(row)
    return rows


def write_corpora(folder: Path, hans_only: bool = False) -> None:
    splits = {"mnli": "train matched mismatched", "copa": "train dev test", "dnli": "train dev test"}
    splits |= dict.fromkeys(["snli", "dsnli"], "train dev test edited validated")
    splits["snli"] += " revised-train revised-test"
    files: dict[str, list[Any]] = {"hans/test": hans_style()}
    for task, names in () if hans_only else splits.items():
        files |= {f"{task}/{name}": stand_in(task, name, 240 if name == "train" else 60) for name in names.split()}
    if not hans_only:  # the partition that minimal.py reads
        files["mnli/16-42/train"], files["mnli/16-42/dev"] = few_shot([Row(row) for row in files["mnli/train"]], 16, 42)
    if not (folder / MARKER).exists() and any(folder.glob("*/*.jsonl")):
        raise cli.InputError(f"{folder} holds data that was not generated; choose another --data-dir")
    write_text(folder / MARKER, "Made by python -m data.generate.\n")
    for name, rows in files.items():
        write_jsonl(folder / f"{name}.jsonl", rows)


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m data.generate")
    parser.add_argument("what", nargs="?", choices=["all", "hans"], default="all", help="which files to write")
    parser.add_argument("--data-dir", type=Path, required=True, metavar="DIR", help="a new folder")
    args = parser.parse_args()
    write_corpora(args.data_dir, args.what == "hans")


if __name__ == "__main__":
    cli.run(main)
