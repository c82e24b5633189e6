"""The tables of `make remedies`: each remedy beside the plain model, with its control and its verdict."""

from collections import Counter

import numpy as np

from analysis import hans, stats
from analysis.papers.kavumba import accuracy
from analysis.papers.pages import Section
from analysis.papers.results import Results, or_missing, stored_accuracy
from analysis.tables import Cell, Table
from data.tasks import Row
from extras.remedies.compare import compare, hans_sides
from extras.remedies.shifts import Side

OPENING = """# Results of the remedies

[What was run](runs.md). Figures are percentages. ± is the spread over seeds, and brackets hold a 95% interval.

The curve is what the plain model reaches when its logits are only shifted. `docs/remedies.md` explains the verdicts.
The revised premises were made and labelled by crowd workers for Kaushik, Hovy and Lipton 2020. The edited premises
are by Srikanth and Rudinger 2022. The machine's edits are model-written and model-labelled.
"""
_HEADS = {
    "plain": "plain",
    "drop": "drop the easiest quarter",
    "reweight": "reweight",
    "poe": "product of experts",
    "revised": "add revised premises",
}
_PROMPTS = {
    "prompt": "LM-BFF's shots and prompt",
    "shots": "half of the shots go against overlap",
    "question": '"PREMISE Is it true that HYPOTHESIS? MASK."',
    "reversed": '"HYPOTHESIS? MASK, PREMISE"',
    "shown": "with its shots as demonstrations",
    "shown-against": "with demonstrations that go against overlap",
}
_SCORERS = {"partial": "hypothesis only", "ngrams": "n-grams", "weak": "weaker head", "strong": "stronger head"}
_CHALLENGES = {"snli-edited": "edited premises", "snli-revised-test": "revised premises"}
_JUDGED = ["above the curve", "verdict"]


def _side(results: Results, file: str, *kinds: str) -> Side:
    """The `kinds` are those before the remedy, after it, and of any bias model."""
    like = results.get(f"remedy-{kinds[0]}", file)[0]
    return Side(file, *(results.get(f"remedy-{kind}", file, like) for kind in kinds))


def _judged(sides: list[Side]) -> list[Cell]:
    if sides[0].before == sides[0].after:
        return [None, None]
    comparison = compare(sides)
    return [comparison.ahead, comparison.verdict]


def heads(results: Results) -> Section:
    """Srikanth and Rudinger: remove, reweight or edit?"""

    def cells(kind: str, challenge: str) -> list[Cell]:
        files = "snli-test", challenge
        weakest = min(stored_accuracy(folder, "dev") for folder in results.runs(f"remedy-{kind}"))
        sides = [_side(results, file, "plain", kind, "bias") for file in files]
        return [weakest, *(accuracy(results, f"remedy-{kind}", file) for file in files), *_judged(sides)]

    for file, challenge in _CHALLENGES.items():
        rows = [[name, *or_missing(5, cells, kind, file)] for kind, name in _HEADS.items()]
        yield Table(f"On {challenge}", ["head", "weakest seed on dev", "SNLI", challenge, *_JUDGED], rows)


def prompts(results: Results) -> Section:
    """Kavumba et al.: do other shots, another prompt or demonstrations stop it?"""

    def cells(kind: str) -> list[Cell]:
        side = _side(results, "hans-test", "prompt", kind)
        entailed, non_entailed, _, auc = hans.summary(side.after)
        mnli = accuracy(results, f"remedy-{kind}", "mnli-matched")
        return [mnli, entailed, non_entailed, auc, *_judged(hans_sides(side))]

    rows = [[name, *or_missing(6, cells, kind)] for kind, name in _PROMPTS.items()]
    yield Table("On HANS", ["prompt", "MNLI", *hans.HALVES, "AUC", *_JUDGED], rows)


def _aim(line: Row) -> tuple[str, str, str]:
    """An edit's example, its old label and its new one."""
    return line["original"]["id"], line["original"]["label"], line["label"]


def machine_edits(results: Results) -> Section:
    """Srikanth and Rudinger: can a machine make the edits?"""
    by_hand, by_machine = (results.get("remedy-scorer-ngrams", file)[0] for file in ("snli-edited", "proposed"))
    tried, kept = (Counter(_aim(line)[1:] for line in lines) for lines in (by_hand, by_machine))
    yields: list[list[Cell]] = [[*direction, count, kept[direction]] for direction, count in sorted(tried.items())]
    yield Table("Yield", ["old label", "new label", "rows", "edits"], yields)

    machine_aims = set(map(_aim, by_machine))
    has_both = np.array([_aim(line) in machine_aims for line in by_hand])

    def cells(kind: str) -> list[Cell]:
        hits = results.hits(kind, "snli-edited", by_hand)
        on_edits = hits, hits[:, has_both], results.hits(kind, "proposed")
        return [accuracy(results, kind, "snli-test"), *map(stats.accuracy_with_ci, on_edits)]

    rows = [[name, *or_missing(4, cells, f"remedy-scorer-{kind}")] for kind, name in _SCORERS.items()]
    columns = ["model", "SNLI", "the paper's edits", "the paper's edits of the machine's rows", "the machine's edits"]
    yield Table("Accuracy", columns, rows)


SECTIONS = {"heads": heads, "prompts": prompts, "machine-edits": machine_edits}
