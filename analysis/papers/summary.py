"""The report's first page: our headline figures beside the papers', and the claims that the tables have yielded."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from analysis import figures, gaps, hans, scorecard
from analysis.papers import kavumba, srikanth
from analysis.papers.pages import Claim, Part, Section, claims_table, write_page
from analysis.papers.results import PAPERS, Missing, Results, mean_of
from analysis.papers.splits import CueSplit
from analysis.tables import Table

OPENING = """# Results

- [Kavumba, Takahashi and Oda 2022](kavumba.md): every table and figure, with our controls
- [Srikanth and Rudinger 2022](srikanth.md): the same
- [What was run](runs.md): each run's model, size, precision and command

Figures are percentages. ± is the standard deviation over seeds, and brackets hold a 95% interval.

Each claim is judged by its paper's own measure. It is "reproduced" or "not reproduced" only if the whole interval says
so, and is otherwise "inconclusive". It is "not tested" if a model that it rests on does not beat the majority baseline.
A claim that there is a gap is reproduced if ours is above 0, even if it is smaller than the paper's. A reproduced
figure may still have another explanation, so read the controls under its table.

Kavumba et al. split each test set in two: HANS into its entailed and non-entailed halves, and the others into the
examples that a partial-input model gets right and wrong. A shortcut gives the right answer on the first group. The
*gap* is the accuracy there, minus that on the second.
"""


def _prompt_bars(
    results: Results, group: str, kind: str, file: str, by: str, paper: Sequence[Any]
) -> list[figures.Bar]:
    split = CueSplit(results, kind, file, by)
    is_right = dict(zip((line["id"] for line in split.rows), split.cue.tolist(), strict=True))
    columns = scorecard.scores(file, results.get(kind, file, split.rows), is_right)
    bars = []
    for half, theirs in zip(hans.HALVES if by == "label" else gaps.BY_PARTIAL_INPUT, paper, strict=False):
        ours = next((score.number for name, score in columns.items() if name.endswith(f": {half}")), None)
        chance = 100 / 3 if group == "SNLI" else 50
        bars.append(figures.Bar("Kavumba et al.: few-shot prompts", group, half, ours, mean_of(theirs), chance))
    return bars


def headlines(results: Results) -> Section:
    """Ours beside the papers'"""
    prompt_cases = {
        "HANS": (kavumba.nli_prompts(results, "mnli"), "hans-test", "label", PAPERS["k-figure-2a"]["MNLI"]),
        "COPA": ("copa-32-*", "copa-test", "shuffled-copa", PAPERS["k-table-2"]["32"]),
        "SNLI": (kavumba.nli_prompts(results, "snli"), "snli-test", "hypothesis-snli", PAPERS["k-table-6"]["SNLI"]),
    }
    bars: list[figures.Bar] = []
    for group, case in prompt_cases.items():
        with suppress(Missing):
            bars += _prompt_bars(results, group, *case)
    for task, name in srikanth.SETS.items():
        chance = 100 / 3 if task == "snli" else 50
        head_cases = {
            "partial input": ("partial", "test", PAPERS["s-table-1"]["partial"]),
            "full input": ("full", "test", PAPERS["s-table-1"]["full"]),
            "edited contexts": ("full", "edited", PAPERS["s-edits-mean"]),
        }
        for series, (mode, file, paper) in head_cases.items():
            with suppress(Missing):
                ours = scorecard.scores(name, results.get(f"{mode}-{task}", f"{task}-{file}"))[name].number
                bars.append(figures.Bar("Srikanth and Rudinger: classifiers", name, series, ours, paper[task], chance))
    yield Table("Accuracy", ["models", "test set", "rows", "ours", "paper"], [bar[:5] for bar in bars])
    yield figures.bars, bars


def write_pages(out: Path, results: Results) -> dict[str, list[Part]]:
    """Write each paper's page, and then the summary. Returns the parts of every section."""
    papers = {
        "Kavumba et al.": write_page(out / "kavumba.md", kavumba.OPENING, kavumba.SECTIONS, results),
        "Srikanth and Rudinger": write_page(out / "srikanth.md", srikanth.OPENING, srikanth.SECTIONS, results),
    }

    def claims(results: Results) -> Section:
        """The claims"""
        unmade = set(results.facts["expected"]) - results.folders.keys()
        notes = []
        if unmade and not results.is_published:
            notes.append(
                f"Still to be run by make all: {len(unmade)} runs. A claim whose models are missing has no row."
            )
        for paper, sections in papers.items():
            its_claims = [part for part in chain(*sections.values()) if isinstance(part, Claim)]
            yield replace(
                claims_table(paper, sorted(its_claims, key=lambda claim: claim.text.split(":")[0])), notes=notes
            )

    built = write_page(out / "README.md", OPENING, {"headlines": headlines, "claims": claims}, results)
    for sections in papers.values():
        built |= sections
    return built
