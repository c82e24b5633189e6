"""The page of `make remedies`: each remedy beside the plain model, with its control and its verdict."""

from pathlib import Path

from analysis import hans, stats
from analysis.compare import MEANINGS, compare, hans_sides
from analysis.join import Lines, right
from analysis.papers.pages import TITLE, write_runs_page, write_section
from analysis.papers.results import MISSING, Results, Section
from analysis.shifts import Side
from analysis.tables import Cell, Table
from data.files import write_text

_HEADS = {
    "drop": "drop the easiest quarter",
    "reweight": "reweight",
    "poe": "product of experts",
    "revised": "add revised premises",
}
_PROMPTS = {
    "shots": "half of the shots go against overlap",
    "question": '"PREMISE Is it true that HYPOTHESIS? MASK."',
    "reversed": '"HYPOTHESIS? MASK, PREMISE"',
}
_CHALLENGES = {"snli-edited": "S's edits", "snli-revised-test": "revised premises"}


def _accuracy(models: list[Lines]) -> Cell:
    return stats.share(right(models)) if models else MISSING


def _side(results: Results, kind: str, file: str) -> Side | None:
    before = results.get("remedy-plain", file)
    after = results.get(f"remedy-{kind}", file, before)
    bias = results.get("remedy-bias", file, before)
    return Side(file, before, after, bias[0]) if before and after and bias else None


def _weak_heads(results: Results) -> list[str]:
    """A note on each head that did worse on the development set than the n-grams do without the premise."""
    bias_runs = results.runs("remedy-bias")
    if not bias_runs:
        return []
    floor = results.record(bias_runs[0])["metrics"]["dev"]["accuracy"]
    notes = []
    for kind in ("plain", *_HEADS):
        for folder in results.runs(f"remedy-{kind}"):
            accuracy = results.record(folder)["metrics"]["dev"]["accuracy"]
            if accuracy < floor:
                notes.append(
                    f"{folder.name} hardly learnt, and is in the mean all the same: it scores {accuracy:.1f} on the "
                    f"development set, where the hypothesis's n-grams score {floor:.1f}."
                )
    return notes


def _heads_table(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for file, challenge in _CHALLENGES.items():
        for kind, name in {"plain": "plain", **_HEADS}.items():
            ordinary, hard = results.get(f"remedy-{kind}", "snli-test"), results.get(f"remedy-{kind}", file)
            sides = [side for side in (_side(results, kind, "snli-test"), _side(results, kind, file)) if side]
            found = compare(sides) if len(sides) == 2 and kind != "plain" else None
            judged: list[Cell] = [found.ahead, found.verdict] if found else [None, None]
            rows.append([challenge, name, len(ordinary), _accuracy(ordinary), _accuracy(hard), *judged])
    columns = ["challenge set", "head", "seeds", "SNLI", "challenge", "above the curve", "verdict"]
    text = "The revised premises were made and labelled by crowd workers for Kaushik, Hovy and Lipton 2020."
    return Table("S: remove, reweight or edit?", columns, rows, [text, *_weak_heads(results)])


def _prompts_table(results: Results) -> Table:
    plain = results.get("remedy-prompt", "hans-test")
    rows: list[list[Cell]] = []
    for kind, name in {"prompt": "LM-BFF's shots and prompt", **_PROMPTS}.items():
        models = results.get(f"remedy-{kind}", "hans-test", plain)
        with_cues, without, _, area = hans.summary(models) if models else [MISSING] * 4
        found = compare(hans_sides(Side("HANS", plain, models))) if plain and models and kind != "prompt" else None
        judged: list[Cell] = [found.ahead, found.verdict] if found else [None, None]
        on_mnli = _accuracy(results.get(f"remedy-{kind}", "mnli-matched"))
        rows.append([name, len(models), on_mnli, with_cues, without, area, *judged])
    columns = [
        "prompt",
        "seeds",
        "MNLI",
        *(f"HANS {half}" for half in hans.HALVES),
        "AUC",
        "above the curve",
        "verdict",
    ]
    return Table("K: do other shots or another prompt stop it?", columns, rows)


def write_remedies(results: Results, expected: list[str], out: Path, warning: str) -> list[Table]:
    tables = [_heads_table(results), _prompts_table(results)]
    verdicts = [row[-1] for row in [*tables[0].rows, *tables[1].rows] if row[-1]]
    page = [f"{TITLE} of the remedies\n", *([f"**{warning}**\n"] if warning else [])]
    if verdicts:
        page.append(
            f"Comparisons that only move a threshold: {verdicts.count('shift_only')} of {len(verdicts)}. "
            f"A gain beyond that: {verdicts.count('better')}. A loss: {verdicts.count('worse')}. "
            f"No clear change: {verdicts.count('no_clear_change')}, which rules out only what the intervals exclude.\n"
        )
    absent = [name for name in expected if name not in results.folders]
    if absent:
        page.append(f"**{len(absent)} of {len(expected)} runs are missing:** `{'`, `'.join(absent)}`.\n")
    for key, table in zip(("heads", "prompts"), tables, strict=True):
        page += write_section(Section([table]), key, out, warning)
    page.append(
        "The curve is what the plain model reaches when its logits are only shifted. Figures are percentages; ± is the "
        "spread over seeds, and brackets hold 95% intervals. [What was run](runs.md).\n"
    )
    page += [f"- `{verdict}`: {meaning}" for verdict, meaning in MEANINGS.items()]
    write_runs_page(results, out, warning)
    write_text(out / "README.md", "\n".join(page) + "\n")
    return tables
