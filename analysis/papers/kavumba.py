"""The tables and figures of Kavumba et al. 2022 (K), and three results that it lacks. A docstring is a heading."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from analysis import figures, gaps, hans, stats
from analysis.join import join, right
from analysis.papers import splits
from analysis.papers.results import PAPERS, Missing, Results, Section, or_missing, printed, record
from analysis.papers.splits import NLI_SETS, Split
from analysis.tables import Cell, Table
from data.files import read_json
from data.predictions import majority

PROMPTS = {"MNLI": "prompt-mnli", "SNLI": "prompt-snli"}
SIDES = [*hans.HALVES, "overall"]
PAPER_SIDES = ["paper: with", "paper: without", "paper: overall"]


def accuracy(results: Results, kind: str, file: str) -> Cell:
    return or_missing(1, lambda: [stats.share(results.hits(kind, file))])[0]


def _hans_section(results: Results, tuned: dict[str, str], untuned: str, others: dict[str, str]) -> list[Table]:
    """The threshold of `untuned` is moved to match the first of `tuned`."""

    def summary(kind: str) -> list[Cell]:
        return hans.summary(results.get(kind, "hans-test"))

    def moved() -> list[Cell]:
        models = results.get(tuned["MNLI"], "hans-test")
        return hans.summary(hans.moved_threshold(results.get(untuned, "hans-test", models[0])[0], models))

    rows = [[name, *or_missing(4, summary, kind), *PAPERS["k-figure-2a"][name]] for name, kind in tuned.items()]
    controls = [[name, *or_missing(4, summary, kind)] for name, kind in (others | {"untuned": untuned}).items()]
    controls.append(["untuned, with its threshold moved to match MNLI's", *or_missing(4, moved)])
    return [
        Table("Accuracy on HANS", ["trained on", *SIDES, "AUC", *PAPER_SIDES[:2]], rows),
        Table("Controls", ["model", *SIDES, "AUC"], controls),
    ]


def _by_heuristic(results: Results, name: str, shuffled: bool) -> list[figures.Bar]:
    models = results.get(PROMPTS[name], "hans-test-shuffled" if shuffled else "hans-test")
    panel = f"{name} prompts on HANS" + (", words shuffled" if shuffled else "")
    hits = right(models)
    bars = []
    for heuristic, label, m in hans.groups(models[0], "heuristic"):
        paper = PAPERS["k-table-5"][name][heuristic][label][shuffled][0]
        half = hans.HALVES[label != "entailment"]
        bars.append(figures.Bar(panel, heuristic.replace("_", " "), half, stats.share(hits[:, m]), paper, 50))
    return bars


def figure_2a(results: Results) -> Section:
    """K Figure 2a: context cues. Prompts of 16 examples a label, on HANS"""
    others = (
        {"MNLI, with LM-BFF's template": "lm-bff-mnli"} if "lm-bff-mnli" in results.facts.get("aliases", ()) else {}
    )
    bars = []
    for name in PROMPTS:
        with suppress(Missing):
            bars += _by_heuristic(results, name, False)
    return Section(_hans_section(results, PROMPTS, "zero-shot-nli", others), [(figures.bars, bars)])


def table_4(results: Results) -> Section:
    """K Table 4: HANS pairs that the MNLI prompts wrongly call entailment"""
    results.runs("prompt-mnli")
    credit = "Rows of HANS (McCoy, Pavlick and Linzen 2019; MIT licence)."
    return Section([Table("Not entailed", ["id", "subcase", *hans.HANS.fields], results.fact("mistakes"), [credit])])


def table_5(results: Results) -> Section:
    """K Table 5: HANS with each sentence's words shuffled"""
    rows, controls = [], []
    for name, kind in PROMPTS.items():
        models = results.get(kind, "hans-test")
        shuffled = results.get(kind, "hans-test-shuffled", models[0])
        *cells, whole = hans.shuffle_table(models, shuffled).rows
        ours = {(heuristic, label): accuracies[:2] for heuristic, label, _, *accuracies in cells}
        for heuristic, paper in PAPERS["k-table-5"][name].items():
            theirs = map(printed, paper["entailment"] + paper["non-entailment"])
            rows.append([name, heuristic, *ours[heuristic, "entailment"], *ours[heuristic, "non-entailment"], *theirs])
        controls.append([name, *whole[-2:], hans.hans_auc(models), hans.hans_auc(shuffled)])
    columns = ["with cues", "with, shuffled", "without cues", "without, shuffled"]
    control_columns = ["trained on", "same prediction", "by chance", "AUC", "AUC, shuffled"]
    table = Table("Accuracy", ["trained on", "heuristic", *columns, *(f"paper: {x}" for x in columns)], rows)
    return Section([table, Table("Controls", control_columns, controls)])


def figure_4(results: Results) -> Section:
    """K Figure 4: the same, drawn"""
    pairs = [_by_heuristic(results, name, False) + _by_heuristic(results, name, True) for name in PROMPTS]
    return Section(figures=[(figures.bars, bars) for bars in pairs])


def table_1(results: Results) -> Section:
    """K Table 1: a head that sees the hypothesis alone"""
    rows = []
    controls: list[list[Cell]] = []
    for name, (task, file) in NLI_SETS.items():
        rows.append([name, accuracy(results, f"hypothesis-{task}", file), printed(PAPERS["k-table-1"][name])])
        ngrams = results.get(f"ngrams-partial-{task}", file)
        controls.append([name, majority(ngrams[0]), stats.share(right(ngrams)), PAPERS["k-fasttext"][name]])
    columns = ["test set", "majority", "n-grams", "fastText (Gururangan et al. 2018)"]
    return Section([Table("Accuracy", ["test set", "ours", "paper"], rows), Table("Controls", columns, controls)])


def _controls(results: Results, title: str, cases: list[tuple[str, str, str]], untuned: str) -> Table:
    """The gap of each (tuned kind, test file, kind that splits it), beside two gaps that no tuning made."""

    def cells(kind: str, file: str, by: str) -> list[Cell]:
        split = Split(results, file, by)
        untuned_gap = None if by == untuned else split.gap(untuned)
        readers_gap = None if by == "subset" else split.perfect_readers_gap()
        return [100 * float(split.cue.mean()), *split.accuracies(kind)[:2], split.gap(kind), untuned_gap, readers_gap]

    rows = [[file, by.rstrip("-*"), *or_missing(6, cells, kind, file, by)] for kind, file, by in cases]
    columns = ["test set", "split by", "share with cues", *hans.HALVES, "gap", "untuned gap", "perfect reader's gap"]
    text = "The perfect reader is always right, but 5% of the gold labels are taken to be wrong."
    return Table(f"Controls: {title}", columns, rows, [text])


def _by_label(results: Results, kind: str, file: str, by: str) -> list[Table]:
    with suppress(Missing):
        split = Split(results, file, by)
        table = gaps.gap_by_label(results.get(kind, file, split.rows), split.cue)
        return [replace(table, title=f"The gap by label, on {file}", notes=())]
    return []


def table_6(results: Results) -> Section:
    """K Table 6: contextless cues. Prompts on the examples that Table 1's head gets right, and on the rest"""
    rows, cases, by_label = [], [], []
    for name, (task, file) in NLI_SETS.items():
        case = f"prompt-{task}", file, f"hypothesis-{task}"
        rows.append([name, *splits.accuracies(results, *case), *map(printed, PAPERS["k-table-6"][name])])
        cases += [case, (f"prompt-{task}", file, f"ngrams-partial-{task}")]
        by_label += _by_label(results, *case)
    table = Table("Accuracy", ["test set", *SIDES, *PAPER_SIDES], rows)
    return Section([table, _controls(results, "the same prompts, by each split", cases, "zero-shot-nli"), *by_label])


def split_bars(results: Results, panel: str, group: str, case: tuple[str, str, str], paper: Any) -> list[figures.Bar]:
    """The two bars of one (kind, test file, kind that splits it), or none if a run is missing."""
    with suppress(Missing):
        ours = Split(results, *case[1:]).accuracies(case[0])
        chance = 100 / 3 if "nli-" in case[1] else 50
        return [figures.Bar(panel, group, *bar, chance) for bar in zip(hans.HALVES, ours, paper, strict=False)]
    return []


def figure_2b(results: Results) -> Section:
    """K Figure 2b: the same, drawn"""
    bars = []
    for name, (task, file) in NLI_SETS.items():
        paper = [mean for mean, _ in PAPERS["k-table-6"][name]]
        case = f"prompt-{task}", file, f"hypothesis-{task}"
        bars += split_bars(results, "Prompts, split by a hypothesis-only head", name, case, paper)
    return Section(figures=[(figures.bars, bars)])


def section_3_1(results: Results) -> Section:
    """K Section 3.1: COPA with the words of each choice shuffled"""
    seeds = []
    for folder in results.runs("shuffled-copa"):
        dev, test = (record(folder)["metrics"][name]["accuracy"] for name in ("dev", "copa-test"))
        seeds.append([folder.name, dev, test, "yes" if dev >= splits.LEARNT else "no"])
    table = Table("Accuracy", ["ours", "paper"], [[accuracy(results, "shuffled-copa", "copa-test"), PAPERS["k-3-1"]]])
    return Section([table, Table("Each seed", ["run", "development", "test", f"reaches {splits.LEARNT}"], seeds)])


def _copa_section(results: Results, paper: str, by: str, *other_splits: str) -> Section:
    rows = []
    for shots, theirs in PAPERS[paper].items():
        ours = splits.accuracies(results, f"copa-{shots}-*", "copa-test", by)
        rows.append([shots, *ours, *map(printed, theirs)])
    cases = list(product(["copa-32-*"], ["copa-test"], [by, *other_splits]))
    table = Table("Accuracy", ["examples", *SIDES, *PAPER_SIDES], rows)
    return Section([table, _controls(results, "32 examples", cases, "zero-shot-copa-*")])


def table_2(results: Results) -> Section:
    """K Table 2: context cues. COPA prompts on the items that most shuffled models get right, and on the rest"""
    return _copa_section(results, "k-table-2", "shuffled-copa", "zero-shot-copa-*")


def table_3(results: Results) -> Section:
    """K Table 3: contextless cues. COPA prompts on the easy items of Kavumba et al. 2019, and on the hard ones"""
    return _copa_section(results, "k-table-3", "subset")


def figure_3(results: Results) -> Section:
    """K Figure 3 and Appendix E: attention for two pairs with like words. Only the first is entailed"""
    tuned, untuned = (read_json(results.runs(f"attention-{x}")[0] / "attention.json") for x in ("tuned", "untuned"))
    rows = []
    for name, saved in {"tuned": tuned, "untuned": untuned}.items():
        layers = saved["tables"][0]["rows"]  # the last is their mean
        rows += [[name, *row.values(), " / ".join(saved["predictions"])] for row in layers[:2] + layers[2:][-2:]]
    depth = len(tuned["maps"][0])
    drawn = [(figures.attention, tuned["maps"], tuned["tokens"], x) for x in ([1, 2, depth], range(1, depth + 1))]
    return Section(
        [Table("Overlap of attention (100 is identical)", ["model", *layers[0], "predictions"], rows)], drawn
    )


def hans_curve(results: Results) -> Section:
    """Not in the papers: HANS during the training of one MNLI prompt"""
    folder = results.runs("curve")[0]
    steps = [0, *(entry["step"] for entry in record(folder)["history"])]
    paths = [folder / "watch" / f"hans-test-{step}.jsonl" for step in steps]
    models = join(list(map(results.read, paths)), list(map(str, paths)))
    rows: list[list[Any]] = []
    for step, lines in zip(steps, models, strict=True):
        with_cues, without, _, auc = hans.summary([lines])
        rows.append([step, with_cues, without, auc, *hans.summary(hans.moved_threshold(models[0], [lines]))[:2]])
    names = [*hans.HALVES, "AUC", *(f"{half}, threshold moved" for half in hans.HALVES)]
    series = {name: [row[n].value for row in rows] for n, name in enumerate(names, 1)}
    text = "Threshold moved: the model of step 0, made to say entailment as often as the model of that step."
    table = Table(f"On {len(models[0])} pairs", ["step", *names], rows, [text])
    return Section([table], [(figures.curves, steps, series)])


def large_prompt(results: Results) -> Section:
    """Not in the papers: roberta-large with LM-BFF's template, beside a fully trained classifier"""
    others = {"roberta-large-mnli": "large-mnli"}
    return Section(_hans_section(results, {"MNLI": "large-prompt-mnli"}, "large-zero-shot", others))


def large_split(results: Results) -> Section:
    """Not in the papers: K's Tables 1 and 6 on MNLI, with a model of both sentences in place of the hypothesis's"""
    rows, cases = [], []
    for name in ("MNLI", "MNLI-mm"):
        file = NLI_SETS[name][1]
        ours = accuracy(results, "large-mnli", file), *splits.accuracies(results, "prompt-mnli", file, "large-mnli")
        rows.append([name, *ours, *map(printed, [PAPERS["k-table-1"][name], *PAPERS["k-table-6"][name]])])
        cases.append(("large-mnli", file, "hypothesis-mnli"))
    table = Table("Accuracy", ["test set", "roberta-large-mnli", *SIDES, "paper: hypothesis-only", *PAPER_SIDES], rows)
    return Section([table, _controls(results, "the gap of roberta-large-mnli itself", cases, "zero-shot-nli")])


SECTIONS = {  # in the order of the page, and by make target
    "k-table-1": table_1,
    "k-section-3-1": section_3_1,
    "k-figure-2a": figure_2a,
    "k-table-2": table_2,
    "k-table-6": table_6,
    "k-figure-2b": figure_2b,
    "k-table-3": table_3,
    "k-table-4": table_4,
    "k-figure-3": figure_3,
    "k-table-5": table_5,
    "k-figure-4": figure_4,
    "large-split": large_split,
    "large-prompt": large_prompt,
    "hans-curve": hans_curve,
}
