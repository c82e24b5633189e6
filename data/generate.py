"""Generated pairs in the style of HANS, for the demo.

python -m data.generate runs/demo/hans/test.jsonl
"""

import random
from pathlib import Path
from typing import Any

from data import cli
from data.files import check_output, write_jsonl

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
    rng = random.Random(0)
    rows: list[dict[str, Any]] = []
    for heuristic, subcase, premise, hypothesis in PATTERNS:
        for _ in range(each):
            words = dict(zip("abcvxy", [*rng.sample(PEOPLE, 3), rng.choice(DID_TO), *rng.sample(DID, 2)], strict=True))
            row = {"premise": premise.format(**words) + " .", "hypothesis": hypothesis.format(**words) + " ."}
            row["label"] = "entailment" if subcase[1] == "e" else "non-entailment"
            rows.append({"id": f"h{len(rows)}", **row, "heuristic": heuristic, "subcase": subcase})
    return rows


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m data.generate")
    parser.add_argument("out", type=Path, help="a new file")
    out = parser.parse_args().out
    check_output(out, overwrite=False)
    write_jsonl(out, hans_style())


if __name__ == "__main__":
    cli.run(main)
