"""The tables and figures of Kavumba et al. 2022 (K), and three results that it lacks. A docstring is a heading."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from analysis import figures, gaps, hans, stats
from analysis.join import join, right
from analysis.papers import splits
from analysis.papers.results import (
    PAPERS,
    Missing,
    Results,
    Section,
    mean_of,
    or_missing,
    printed,
    record,
    stored_accuracy,
)
from analysis.papers.splits import NLI_SETS, Split
from analysis.tables import Cell, Table
from data.files import read_json
from data.predictions import majority

PROMPTS = {"MNLI": "prompt-mnli", "SNLI": "prompt-snli"}
SIDES = [*hans.HALVES, "overall"]
PAPER_SIDES = ["paper: with", "paper: without", "paper: overall"]


def accuracy(results: Results, kind: str, file: str) -> Cell:
    return or_missing(1, lambda: [stats.share(results.hits(kind, file))])[0]


def _on_hans(results: Results, tuned: dict[str, str], untuned: str, others: dict[str, str]) -> Section:
    """The threshold of `untuned` is moved to match that of the MNLI prompts."""

    def summary(kind: str) -> list[Cell]:
        return hans.summary(results.get(kind, "hans-test"))

    def moved() -> list[Cell]:
        models = results.get(tuned["MNLI"], "hans-test")
        return hans.summary(hans.moved_threshold(results.get(untuned, "hans-test", models[0])[0], models))

    rows = [[name, *or_missing(4, summary, kind), *PAPERS["k-figure-2a"][name]] for name, kind in tuned.items()]
    yield Table("Accuracy on HANS", ["trained on", *SIDES, "AUC", *PAPER_SIDES[:2]], rows)
    controls = [[name, *or_missing(4, summary, kind)] for name, kind in (others | {"untuned": untuned}).items()]
    controls.append(["untuned, with its threshold moved to match MNLI's", *or_missing(4, moved)])
    yield Table("Controls", ["model", *SIDES, "AUC"], controls)


def _by_heuristic(results: Results, name: str, shuffled: bool) -> Iterator[figures.Bar]:
    models = results.get(PROMPTS[name], "hans-test-shuffled" if shuffled else "hans-test")
    panel = f"{name} prompts on HANS" + (", words shuffled" if shuffled else "")
    for heuristic, label, _, ours in hans.table_by(models, "heuristic").rows:
        paper = PAPERS["k-table-5"][name][heuristic][label][shuffled][0]
        half = hans.HALVES[label != "entailment"]
        yield figures.Bar(panel, str(heuristic).replace("_", " "), half, ours, paper, 50)


def figure_2a(results: Results) -> Section:
    """K Figure 2a: context cues. Prompts of 16 examples a label, on HANS"""
    others = {}
    if "lm-bff-mnli" in results.facts.get("aliases", ()):
        others["MNLI, with LM-BFF's template"] = "lm-bff-mnli"
    yield from _on_hans(results, PROMPTS, "zero-shot-nli", others)
    bars: list[figures.Bar] = []
    for name in PROMPTS:
        with suppress(Missing):
            bars += _by_heuristic(results, name, False)
    yield figures.bars, bars


def table_4(results: Results) -> Section:
    """K Table 4: HANS pairs that the MNLI prompts wrongly call entailment"""
    results.runs("prompt-mnli")  # so that the page names them
    credit = "Rows of HANS (McCoy, Pavlick and Linzen 2019; MIT licence)."
    yield Table("Not entailed", ["id", "subcase", *hans.HANS.fields], results.fact("mistakes"), [credit])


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
    yield Table("Accuracy", ["trained on", "heuristic", *columns, *(f"paper: {x}" for x in columns)], rows)
    yield Table("Controls", ["trained on", "same prediction", "by chance", "AUC", "AUC, shuffled"], controls)


def figure_4(results: Results) -> Section:
    """K Figure 4: the same, drawn"""
    for name in PROMPTS:
        yield figures.bars, [*_by_heuristic(results, name, False), *_by_heuristic(results, name, True)]


def table_1(results: Results) -> Section:
    """K Table 1: a head that sees the hypothesis alone"""
    rows = []
    controls: list[list[Cell]] = []
    for name, (task, file) in NLI_SETS.items():
        rows.append([name, accuracy(results, f"hypothesis-{task}", file), printed(PAPERS["k-table-1"][name])])
        ngrams = results.get(f"ngrams-partial-{task}", file)
        controls.append([name, majority(ngrams[0]), stats.share(right(ngrams)), PAPERS["k-fasttext"][name]])
    yield Table("Accuracy", ["test set", "ours", "paper"], rows)
    yield Table("Controls", ["test set", "majority", "n-grams", "fastText (Gururangan et al. 2018)"], controls)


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


def table_6(results: Results) -> Section:
    """K Table 6: contextless cues. Prompts on the examples that Table 1's head gets right, and on the rest"""
    rows, cases = [], []
    for name, (task, file) in NLI_SETS.items():
        case = f"prompt-{task}", file, f"hypothesis-{task}"
        rows.append([name, *splits.accuracies(results, *case), *map(printed, PAPERS["k-table-6"][name])])
        cases += [case, (f"prompt-{task}", file, f"ngrams-partial-{task}")]
    yield Table("Accuracy", ["test set", *SIDES, *PAPER_SIDES], rows)
    yield _controls(results, "the same prompts, by each split", cases, "zero-shot-nli")
    for task, file in NLI_SETS.values():
        with suppress(Missing):
            split = Split(results, file, f"hypothesis-{task}")
            table = gaps.gap_by_label(results.get(f"prompt-{task}", file, split.rows), split.cue)
            yield replace(table, title=f"The gap by label, on {file}", notes=())


def split_bars(
    results: Results, panel: str, group: str, case: tuple[str, str, str], paper: Any
) -> Iterator[figures.Bar]:
    """The two bars of one (kind, test file, kind that splits it), or none if a run is missing."""
    kind, file, by = case
    chance = 100 / 3 if "nli-" in file else 50
    with suppress(Missing):
        for half, ours, theirs in zip(hans.HALVES, Split(results, file, by).accuracies(kind), paper, strict=False):
            yield figures.Bar(panel, group, half, ours, mean_of(theirs), chance)


def figure_2b(results: Results) -> Section:
    """K Figure 2b: the same, drawn"""
    bars: list[figures.Bar] = []
    for name, (task, file) in NLI_SETS.items():
        case = f"prompt-{task}", file, f"hypothesis-{task}"
        bars += split_bars(results, "Prompts, split by a hypothesis-only head", name, case, PAPERS["k-table-6"][name])
    yield figures.bars, bars


def section_3_1(results: Results) -> Section:
    """K Section 3.1: COPA with the words of each choice shuffled"""
    yield Table("Accuracy", ["ours", "paper"], [[accuracy(results, "shuffled-copa", "copa-test"), PAPERS["k-3-1"]]])
    seeds: list[list[Cell]] = []
    for folder in results.runs("shuffled-copa"):
        dev, test = stored_accuracy(folder, "dev"), stored_accuracy(folder, "copa-test")
        seeds.append([folder.name, dev, test, "yes" if dev >= splits.LEARNT else "no"])
    yield Table("Each seed", ["run", "development", "test", f"reaches {splits.LEARNT}"], seeds)


def _on_copa(results: Results, paper: str, by: str, *other_splits: str) -> Section:
    rows = []
    for shots, theirs in PAPERS[paper].items():
        ours = splits.accuracies(results, f"copa-{shots}-*", "copa-test", by)
        rows.append([shots, *ours, *map(printed, theirs)])
    yield Table("Accuracy", ["examples", *SIDES, *PAPER_SIDES], rows)
    cases = [("copa-32-*", "copa-test", split) for split in (by, *other_splits)]
    yield _controls(results, "32 examples", cases, "zero-shot-copa-*")


def table_2(results: Results) -> Section:
    """K Table 2: context cues. COPA prompts on the items that most shuffled models get right, and on the rest"""
    return _on_copa(results, "k-table-2", "shuffled-copa", "zero-shot-copa-*")


def table_3(results: Results) -> Section:
    """K Table 3: contextless cues. COPA prompts on the easy items of Kavumba et al. 2019, and on the hard ones"""
    return _on_copa(results, "k-table-3", "subset")


def figure_3(results: Results) -> Section:
    """K Figure 3 and Appendix E: attention for two pairs with like words. Only the first is entailed"""
    tuned, untuned = (read_json(results.runs(f"attention-{x}")[0] / "attention.json") for x in ("tuned", "untuned"))
    rows = []
    for name, saved in {"tuned": tuned, "untuned": untuned}.items():
        layers = saved["tables"][0]["rows"]  # the last is their mean
        rows += [[name, *row.values(), " / ".join(saved["predictions"])] for row in layers[:2] + layers[2:][-2:]]
    yield Table("Overlap of attention (100 is identical)", ["model", *layers[0], "predictions"], rows)
    depth = len(tuned["maps"][0])
    yield figures.attention, tuned["maps"], tuned["tokens"], [1, 2, depth]
    yield figures.attention, tuned["maps"], tuned["tokens"], range(1, depth + 1)


def hans_curve(results: Results) -> Section:
    """Not in the papers: HANS during the training of one MNLI prompt"""
    folder = results.runs("curve")[0]
    steps = [0, *(entry["step"] for entry in record(folder)["history"])]
    paths = [folder / "watch" / f"hans-test-{step}.jsonl" for step in steps]
    models = join(list(map(results.read, paths)), paths)
    rows: list[list[Any]] = []
    for step, lines in zip(steps, models, strict=True):
        with_cues, without, _, auc = hans.summary([lines])
        rows.append([step, with_cues, without, auc, *hans.summary(hans.moved_threshold(models[0], [lines]))[:2]])
    names = [*hans.HALVES, "AUC", *(f"{half}, threshold moved" for half in hans.HALVES)]
    text = "Threshold moved: the model of step 0, made to say entailment as often as the model of that step."
    yield Table(f"On {len(models[0])} pairs", ["step", *names], rows, [text])
    series = {name: [row[n].value for row in rows] for n, name in enumerate(names, 1)}
    yield figures.curves, steps, series


def large_prompt(results: Results) -> Section:
    """Not in the papers: roberta-large with LM-BFF's template, beside a fully trained classifier"""
    others = {"roberta-large-mnli": "large-mnli"}
    return _on_hans(results, {"MNLI": "large-prompt-mnli"}, "large-zero-shot", others)


def large_split(results: Results) -> Section:
    """Not in the papers: K's Tables 1 and 6 on MNLI, with a model of both sentences in place of the hypothesis's"""
    rows, cases = [], []
    for name in ("MNLI", "MNLI-mm"):
        file = NLI_SETS[name][1]
        ours = accuracy(results, "large-mnli", file), *splits.accuracies(results, "prompt-mnli", file, "large-mnli")
        rows.append([name, *ours, *map(printed, [PAPERS["k-table-1"][name], *PAPERS["k-table-6"][name]])])
        cases.append(("large-mnli", file, "hypothesis-mnli"))
    yield Table("Accuracy", ["test set", "roberta-large-mnli", *SIDES, "paper: hypothesis-only", *PAPER_SIDES], rows)
    yield _controls(results, "the gap of roberta-large-mnli itself", cases, "zero-shot-nli")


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
