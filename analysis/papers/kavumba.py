"""The tables and figures of Kavumba et al. 2022, and three results that the paper lacks.

Each function yields one table of the paper, our controls for it, and the claims that rest on it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from analysis import figures, gaps, hans, stats
from analysis.join import is_correct, join
from analysis.papers import splits
from analysis.papers.pages import Claim, Section
from analysis.papers.results import PAPERS, Missing, Results, mean_of, or_missing, printed, record, stored_accuracy
from analysis.papers.splits import NLI_SETS, CueSplit
from analysis.tables import Cell, Table
from data.predictions import Predictions, majority

OPENING = """# Kavumba, Takahashi and Oda 2022

*Are Prompt-based Models Clueless?* [Summary](README.md); [what was run](runs.md). `make k-table-1` makes Table 1, and
so on. Figures are percentages. ± is the standard deviation over seeds, and brackets hold a 95% interval.

The paper fine-tunes RoBERTa through a prompt on a few dozen examples, and asks whether it relies on *cues*: surface
features that predict the label. A *context* cue needs both texts, as shared words do. A *contextless* cue lies in the
hypothesis or the choices alone. Each test set is split in two: the examples where a cue gives the right answer, and the
rest. The *gap* is the accuracy on the first group, minus that on the second.

- In HANS, every hypothesis reuses its premise's words. That cue is right on the *entailed* half, and wrong on the
  *non-entailed* half.
- A *partial-input* model sees only the hypothesis. In COPA it sees everything but the order of each choice's words. The
  groups are the examples that it gets right and wrong.
- COPA also has *easy* and *hard* subsets, from Kavumba et al. 2019. The easy ones can be solved from the choices alone.

The *AUC* is how often a model ranks an entailed pair above a non-entailed one; 50 is chance. A *zero-shot* model has
the prompt, but no fine-tuning. The controls are ours, not the paper's.

The paper has three seeds, and whole training and test sets. [Our runs](runs.md) are smaller. That page counts each COPA
example twice, since it is also seen with its choices exchanged.
"""
THRESHOLD_MOVED = (
    "Threshold moved: the zero-shot model, made to say entailment as often as the tuned one. If their gaps are "
    "equal, tuning may only have moved the threshold."
)
TASKS = {"MNLI": "mnli", "SNLI": "snli"}


def beside_papers(sides: list[str]) -> list[str]:
    """The columns for a split's two sides and for the whole set: ours, and then the paper's."""
    ours = [*sides, "overall"]
    return [*ours, *(f"paper: {name}" for name in ours)]


def has_papers_template(results: Results) -> bool:
    """The paper scale trains with the NLI template that the paper prints. The others have only LM-BFF's."""
    return results.includes("printed-*")


def nli_prompts(results: Results, task: str) -> str:
    return f"printed-{task}" if has_papers_template(results) else f"prompt-{task}"


def nli_zero_shot(results: Results) -> str:
    return "zero-shot-printed" if has_papers_template(results) else "zero-shot-nli"


def accuracy(results: Results, kind: str, file: str) -> Cell:
    return or_missing(1, lambda: [stats.accuracy_with_sd(results.hits(kind, file))])[0]


def _gap_claim(text: str, split: CueSplit, kind: str, own_file: str, paper: Any, **threshold: Any) -> Claim:
    """It can be tested only if both the models that split and the models that are scored have learnt."""
    is_testable = split.is_sound and split.results.have_learnt(own_file, kind)
    papers_gap = mean_of(paper[0]) - mean_of(paper[1])
    return Claim(f"{text} (gap, in points)", papers_gap, split.gap(kind), is_testable=is_testable, **threshold)


def _on_hans(results: Results, tuned: dict[str, str], zero_shot: str, others: dict[str, str]) -> Section:
    """`tuned` and `others` are kinds of run, by the name of their row."""

    def summary(kind: str) -> list[Cell]:
        return hans.summary(results.get(kind, "hans-test"))

    def zero_shot_rows(kind: str) -> Predictions:
        return results.get(results.control(zero_shot, kind), "hans-test", results.get(kind, "hans-test")[0])[0]

    def before_tuning() -> list[Cell]:
        return hans.summary([zero_shot_rows(tuned["MNLI"])])

    def threshold_moved() -> list[Cell]:
        models = results.get(tuned["MNLI"], "hans-test")
        return hans.summary(hans.moved_threshold(zero_shot_rows(tuned["MNLI"]), models))

    def changes(kind: str) -> list[Cell]:
        models, before = results.get(kind, "hans-test"), [zero_shot_rows(kind)]
        entailed = hans.entailed(models[0])
        in_auc = stats.mean_placement(hans.placements(models) - hans.placements(before), entailed)
        return [stats.change_in_gap(is_correct(models).astype(float) - is_correct(before), entailed), in_auc]

    columns = [*hans.HALVES, "overall", "AUC"]
    rows = [[name, *or_missing(4, summary, kind), *PAPERS["k-figure-2a"][name]] for name, kind in tuned.items()]
    yield Table("Accuracy on HANS", ["trained on", *columns, *(f"paper: {half}" for half in hans.HALVES)], rows)
    controls = [[name, *or_missing(4, summary, kind)] for name, kind in others.items()]
    controls.append(["zero-shot", *or_missing(4, before_tuning)])
    controls.append(["zero-shot, with its threshold moved to match MNLI's", *or_missing(4, threshold_moved)])
    yield Table("Controls", ["model", *columns], controls, [THRESHOLD_MOVED])
    rows = [[name, *or_missing(2, changes, kind)] for name, kind in tuned.items()]
    yield Table("Controls: tuned minus zero-shot", ["trained on", "change in the gap", "change in the AUC"], rows)


def _by_heuristic(results: Results, name: str, shuffled: bool) -> Iterator[figures.Bar]:
    models = results.get(nli_prompts(results, TASKS[name]), "hans-test-shuffled" if shuffled else "hans-test")
    panel = f"{name} prompts on HANS" + (", words shuffled" if shuffled else "")
    for heuristic, label, _, ours in hans.table_by(models, "heuristic").rows:
        in_order, after_shuffling = PAPERS["k-table-5"][name][heuristic][label]
        paper = mean_of(after_shuffling if shuffled else in_order)
        half = hans.HALVES[label != "entailment"]
        yield figures.Bar(panel, str(heuristic).replace("_", " "), half, ours, paper, 50)


def figure_2a(results: Results) -> Section:
    """Figure 2a: context cues. Prompts of 16 examples a label, on HANS

    The paper: "the model exploits context superficial cues".
    """
    tuned = {name: nli_prompts(results, task) for name, task in TASKS.items()}
    others = {"MNLI, with LM-BFF's template": "prompt-mnli"} if has_papers_template(results) else {}
    yield from _on_hans(results, tuned, nli_zero_shot(results), others)
    bars: list[figures.Bar] = []
    for name, kind in tuned.items():
        with suppress(Missing):
            bars += _by_heuristic(results, name, False)
            text = f"Figure 2a: {name} prompts score higher on HANS's entailed half than on the other"
            split = CueSplit(results, kind, "hans-test", "label")
            yield _gap_claim(text, split, kind, NLI_SETS[name][1], PAPERS["k-figure-2a"][name], low=0)
    yield figures.bars, bars


def table_4(results: Results) -> Section:
    """Table 4: HANS pairs that the MNLI prompts wrongly call entailment"""
    results.runs(nli_prompts(results, "mnli"))  # so that the page names them
    credit = "Rows of HANS (McCoy, Pavlick and Linzen 2019; MIT licence)."
    yield Table("Not entailed", ["id", "subcase", *hans.HANS.fields], results.fact("mistakes"), [credit])


def table_5(results: Results) -> Section:
    """Table 5: HANS with each sentence's words shuffled

    The paper: "when meaning is removed from the instances, the model barely changes its predictions".
    """
    rows, controls = [], []
    for name, task in TASKS.items():
        kind = nli_prompts(results, task)
        with suppress(Missing):
            models = results.get(kind, "hans-test")
            shuffled = results.get(kind, "hans-test-shuffled", models[0])
            papers = PAPERS["k-table-5"][name]
            *cells, whole = hans.shuffle_table(models, shuffled).rows
            ours = {(heuristic, label): accuracies[:2] for heuristic, label, _, *accuracies in cells}
            for heuristic, paper in papers.items():
                halves = *ours[heuristic, "entailment"], *ours[heuristic, "non-entailment"]
                rows.append([name, heuristic, *halves, *map(printed, paper["entailment"] + paper["non-entailment"])])
            aucs = hans.hans_auc(models), hans.hans_auc(shuffled), hans.auc_above_halfway(models, shuffled)
            controls.append([name, *whole[-2:], *aucs])
            yield Claim(
                f"Table 5: with words shuffled, {name} prompts still score above 50 on HANS's entailed half",
                paper=sum(mean_of(paper["entailment"][-1]) for paper in papers.values()) / len(papers),
                ours=stats.accuracy_with_ci(is_correct(shuffled)[:, hans.entailed(models[0])]),
                low=50,
                is_testable=results.have_learnt(NLI_SETS[name][1], kind),
            )
    columns = ["entailed", "entailed, shuffled", "non-entailed", "non-entailed, shuffled"]
    yield Table("Accuracy", ["trained on", "heuristic", *columns, *(f"paper: {x}" for x in columns)], rows)
    columns = ["same prediction", "by chance", "AUC", "AUC, shuffled", "shuffled AUC minus midpoint"]
    text = (
        "The midpoint is halfway between 50 and the unshuffled AUC. A negative value means that shuffling removes "
        "over half of the AUC's margin over chance, so the model uses word order."
    )
    yield Table("Controls", ["trained on", *columns], controls, [text])


def figure_4(results: Results) -> Section:
    """Figure 4: Table 5, drawn"""
    for name in TASKS:
        yield figures.bars, [*_by_heuristic(results, name, False), *_by_heuristic(results, name, True)]


def table_1(results: Results) -> Section:
    """Table 1: a head that sees the hypothesis alone

    The paper: "90.1% of MNLI matched instances contain contextless superficial cues in the hypothesis, while 71.9%
    SNLI contains contextless superficial cues".
    """

    def baselines(task: str, file: str) -> list[Cell]:
        ngrams = results.get(f"ngrams-partial-{task}", file)
        return [majority(ngrams[0]), stats.accuracy_with_sd(is_correct(ngrams))]

    rows, controls = [], []
    for name, (task, file) in NLI_SETS.items():
        paper = PAPERS["k-table-1"][name]
        rows.append([name, accuracy(results, f"hypothesis-{task}", file), printed(paper)])
        controls.append([name, *or_missing(2, baselines, task, file), PAPERS["k-fasttext"][name]])
        if name in TASKS:
            with suppress(Missing):
                text = f"Table 1: a hypothesis-only model scores {paper[0]} on {name} (we accept 5 points less)"
                ours = stats.accuracy_with_ci(results.hits(f"hypothesis-{task}", file))
                yield Claim(text, paper[0], ours, low=paper[0] - 5)
    yield Table("Accuracy", ["test set", "ours", "paper"], rows)
    yield Table("Controls", ["test set", "majority", "n-grams", "fastText (Gururangan et al. 2018)"], controls)


def _controls(results: Results, title: str, cases: list[tuple[str, str, str]], zero_shot: str | None) -> Table:
    """The gap of each (tuned kind, test file, kind that splits it), beside two gaps that no tuning made."""

    def before_tuning(split: CueSplit, kind: str, zero_shot: str) -> list[Cell]:
        change = split.hits(kind) - split.hits(results.control(zero_shot, kind)).mean(0)
        return [split.gap(zero_shot), stats.change_in_gap(change, split.cue)]

    def cells(kind: str, file: str, by: str) -> list[Cell]:
        split = CueSplit(results, kind, file, results.control(by, kind) if by == zero_shot else by)
        controls: list[Cell] = [None, None]
        if zero_shot and zero_shot != by:
            controls = or_missing(2, before_tuning, split, kind, zero_shot)
        from_noise = None if by == "subset" else split.label_noise_gap()
        return [100 * float(split.cue.mean()), *split.accuracies(kind)[:2], split.gap(kind), *controls, from_noise]

    rows = [
        [
            kind.rstrip("-*"),
            file,
            by.rstrip("-*").replace("subset", "easy subset"),
            *or_missing(7, cells, kind, file, by),
        ]
        for kind, file, by in cases
    ]
    columns = [
        "% it gets right",
        "accuracy on those",
        "accuracy on the rest",
        "gap",
        "zero-shot gap",
        "tuned minus zero-shot",
        "gap from label noise",
    ]
    text = (
        "Models go by their names in runs.md. The gap from label noise is what a model that is always right would "
        "show, if 5% of the gold labels were wrong."
    )
    if cases[0][2] == "subset":
        text += " Here the two groups are COPA's easy and hard items."
    return Table(f"Controls: {title}", ["model", "test set", "splitting model", *columns], rows, [text])


def table_6(results: Results) -> Section:
    """Table 6: contextless cues. Prompts on the examples that Table 1's head gets right, and on the rest

    The paper: "The high difference in performance indicates that the models exploit contextless superficial cues".
    """
    rows, cases, by_label = [], [], []
    for name, (task, file) in NLI_SETS.items():
        kind, paper = nli_prompts(results, task), PAPERS["k-table-6"][name]
        rows.append([name, *splits.accuracies(results, kind, file, f"hypothesis-{task}"), *map(printed, paper)])
        cases += [(kind, file, f"hypothesis-{task}"), (kind, file, f"ngrams-partial-{task}")]
        with suppress(Missing):
            split = CueSplit(results, kind, file, f"hypothesis-{task}")
            table = gaps.gap_by_label(results.get(kind, file, split.rows), split.cue, gaps.BY_PARTIAL_INPUT)
            by_label.append(replace(table, title=f"The gap by label, on {file}", notes=()))
            text = f"Table 6: on {name}, prompts score higher where a hypothesis-only model is right"
            yield _gap_claim(text, split, kind, file, paper, low=0)
    yield Table("Accuracy", ["test set", *beside_papers(gaps.BY_PARTIAL_INPUT)], rows)
    yield _controls(results, "the same prompts, by each split", cases, nli_zero_shot(results))
    yield from by_label


def figure_2b(results: Results) -> Section:
    """Figure 2b: Table 6, drawn"""
    bars = []
    for name, (task, file) in NLI_SETS.items():
        kind = nli_prompts(results, task)
        with suppress(Missing):
            accuracies = CueSplit(results, kind, file, f"hypothesis-{task}").accuracies(kind)
            for half, ours, paper in zip(gaps.BY_PARTIAL_INPUT, accuracies, PAPERS["k-table-6"][name], strict=False):
                bars.append(
                    figures.Bar("Prompts, split by a hypothesis-only model", name, half, ours, mean_of(paper), 100 / 3)
                )
    yield figures.bars, bars


def section_3_1(results: Results) -> Section:
    """Section 3.1: COPA with the words of each choice shuffled"""
    yield Table("Accuracy", ["ours", "paper"], [[accuracy(results, "shuffled-copa", "copa-test"), PAPERS["k-3-1"]]])
    seeds: list[list[Cell]] = []
    for folder in results.runs("shuffled-copa"):
        dev, test = stored_accuracy(folder, "dev"), stored_accuracy(folder, "copa-test")
        seeds.append([folder.name, dev, test, "yes" if dev >= splits.LEARNT else "no"])
    yield Table("Each seed", ["run", "development", "test", f"votes on the split (dev ≥ {splits.LEARNT})"], seeds)


def _on_copa(results: Results, paper: str, by: str) -> Table:
    rows = []
    for shots, theirs in PAPERS[paper].items():
        ours = splits.accuracies(results, f"copa-{shots}-*", "copa-test", by)
        rows.append([shots, *ours, *map(printed, theirs)])
    sides = ["easy", "hard"] if by == "subset" else gaps.BY_PARTIAL_INPUT
    return Table("Accuracy", ["training examples", *beside_papers(sides)], rows)


def table_2(results: Results) -> Section:
    """Table 2: context cues. COPA prompts on the items that can be solved with shuffled choices, and on the rest

    The paper: "RoBERTa performs well on instances with superficial cues but barely exceeds random accuracy (50%) on
    instances without".
    """
    kind, file, paper = "copa-32-*", "copa-test", PAPERS["k-table-2"]["32"]
    yield _on_copa(results, "k-table-2", "shuffled-copa")
    cases = [(kind, file, "shuffled-copa"), (kind, file, "zero-shot-copa-*")]
    yield _controls(results, "32 examples", cases, "zero-shot-copa-*")
    split = CueSplit(results, kind, file, "shuffled-copa")
    text = "Table 2: on COPA, prompts score higher on the items that can be solved with shuffled choices"
    has_gap = _gap_claim(text, split, kind, file, paper, low=0)
    yield has_gap
    hits = split.hits(kind)[:, ~split.cue]
    text = "Table 2: on the other COPA items, prompts are at most a little above chance (under 60)"
    ours = stats.accuracy_with_ci(hits) if hits.size else None
    yield Claim(text, mean_of(paper[1]), ours, high=60, is_testable=has_gap.is_testable)


def table_3(results: Results) -> Section:
    """Table 3: contextless cues. COPA prompts on the easy items of Kavumba et al. 2019, and on the hard ones

    The paper: the model "does not exploit superficial cues at a small enough training set (less or equal to 32
    instances). However, increasing the size further increases the gap".
    """
    yield _on_copa(results, "k-table-3", "subset")
    cases = [(kind, "copa-test", "subset") for kind in ("copa-32-*", "copa-100-*")]
    yield _controls(results, "32 and 100 examples", cases, "zero-shot-copa-*")
    paper = PAPERS["k-table-3"]
    at_100 = mean_of(paper["100"][0]) - mean_of(paper["100"][1])
    claims: dict[str, tuple[str, dict[str, float]]] = {
        "32": (
            f"the gap between COPA's easy and hard items is negligible (under {at_100:.1f})",
            {"high": at_100},
        ),
        "100": ("there is a gap between COPA's easy and hard items", {"low": 0}),
    }
    for shots, (text, threshold) in claims.items():
        with suppress(Missing):
            kind = f"copa-{shots}-*"
            split = CueSplit(results, kind, "copa-test", "subset")
            yield _gap_claim(
                f"Table 3: with {shots} examples, {text}", split, kind, "copa-test", paper[shots], **threshold
            )


def figure_3(results: Results) -> Section:
    """Figure 3 and Appendix E: attention for two pairs with similar words. Only the first is entailed"""
    tuned = record(results.runs("attention-tuned")[0])
    depth = len(tuned["maps"][0])
    yield figures.attention, tuned["maps"], tuned["tokens"], [1, 2, depth]
    yield figures.attention, tuned["maps"], tuned["tokens"], range(1, depth + 1)
    zero_shot = record(results.runs(results.control("attention-untuned", "attention-tuned"))[0])
    rows = []
    for name, saved in {"tuned": tuned, "zero-shot": zero_shot}.items():
        layers = saved["tables"][0]["rows"]  # the last is their mean
        rows += [[name, *row.values(), " / ".join(saved["predictions"])] for row in layers[:2] + layers[2:][-2:]]
    yield Table("Overlap of attention (100 is identical)", ["model", *layers[0], "predictions"], rows)


def hans_curve(results: Results) -> Section:
    """Not in the paper: HANS during the training of one MNLI prompt"""
    folder = results.runs("printed-mnli.42" if has_papers_template(results) else "curve")[0]
    steps = [0, *(entry["step"] for entry in record(folder)["history"])]
    files = [f"hans-test-{step}" for step in steps]
    models = join([results.read(folder, file, "watch") for file in files], files)
    rows: list[list[Any]] = []
    for step, lines in zip(steps, models, strict=True):
        entailed, non_entailed, _, auc = hans.summary([lines])
        rows.append([step, entailed, non_entailed, auc, *hans.summary(hans.moved_threshold(models[0], [lines]))[:2]])
    names = [*hans.HALVES, "AUC", *(f"{half}, threshold moved" for half in hans.HALVES)]
    yield Table(f"On {len(models[0])} pairs", ["step", *names], rows, [THRESHOLD_MOVED])
    series = {name: [row[n].value for row in rows] for n, name in enumerate(names, 1)}
    yield figures.curves, steps, series


def large_prompt(results: Results) -> Section:
    """Not in the paper: one seed of roberta-large with LM-BFF's template, beside a fully trained classifier"""
    others = {"roberta-large-mnli": "large-mnli"}
    if has_papers_template(results):  # every prompt of that scale is a roberta-large
        return _on_hans(results, {"MNLI": "prompt-mnli.42"}, "zero-shot-nli", others)
    return _on_hans(results, {"MNLI": "large-prompt-mnli"}, "large-zero-shot", others)


def large_split(results: Results) -> Section:
    """Not in the paper: Tables 1 and 6 on MNLI, with a model of both sentences in place of the hypothesis-only one

    The paper's hypothesis-only accuracy on MNLI is far above ours, and close to that of a model of both sentences. So
    here roberta-large-mnli, which reads both, splits the test set. Compare the prompts' accuracies with the paper's.
    """
    rows, cases = [], []
    for name in ("MNLI", "MNLI-mm"):
        file = NLI_SETS[name][1]
        own = stats.accuracy_with_ci(results.hits("large-mnli", file))
        ours = splits.accuracies(results, nli_prompts(results, "mnli"), file, "large-mnli")
        rows.append([name, own, *ours, *map(printed, [PAPERS["k-table-1"][name], *PAPERS["k-table-6"][name]])])
        cases.append(("large-mnli", file, "hypothesis-mnli"))
    columns = ["roberta-large-mnli", "prompts where it is right", "prompts where it is wrong", "prompts overall"]
    papers = [f"paper: {name}" for name in ("hypothesis-only", *gaps.BY_PARTIAL_INPUT, "overall")]
    yield Table("Accuracy", ["test set", *columns, *papers], rows)
    yield _controls(results, "the gap of roberta-large-mnli itself", cases, zero_shot=None)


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
