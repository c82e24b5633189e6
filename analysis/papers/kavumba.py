"""The tables and figures of Kavumba et al. 2022 (K), and three results that it lacks."""

from dataclasses import replace
from typing import Any

import numpy as np

from analysis import figures, gaps, hans, stats
from analysis.join import Lines, join, right
from analysis.papers.results import MISSING, PAPERS, TRIMMED, Results, Section, printed
from analysis.tables import Cell, Number, Table
from data.predictions import majority

NLI_SETS = {"MNLI": ("mnli", "mnli-matched"), "MNLI-mm": ("mnli", "mnli-mismatched"), "SNLI": ("snli", "snli-test")}
PROMPTS = {"MNLI": "prompt-mnli", "SNLI": "prompt-snli", "zero-shot": "zero-shot-nli"}
SPLITTERS = {"hypothesis-only head": "hypothesis-{}", "hypothesis-only n-grams": "ngrams-partial-{}"}
ACCURACY = ["seeds", "n", "accuracy", "majority"]
GAP = ["seeds", "n with", "n without", "with cues", "without cues", "overall", "gap"]
PAPER_GAP = ["paper: with", "paper: without", "paper: overall"]
MOVED = "zero-shot, threshold moved"
THRESHOLD = (
    "Always saying entailment scores 100 and 0, with an AUC of 50. With its threshold moved, the zero-shot model says "
    "entailment as often as the MNLI prompts, and has learnt nothing: only the AUC shows what tuning taught."
)
ZERO_SHOT = "A zero-shot row shows what tuning added; it is not a model free of cues."


def stand_in_notes(results: Results) -> list[str]:
    if not results.has_stand_in:
        return []
    return ["On SNLI, S's hypothesis-only head (partial-snli) stands in for K's larger one, which has not run."]


def accuracy_cells(models: list[Lines]) -> list[Cell]:
    if not models:
        return [MISSING] * 4
    return [len(models), len(models[0]), stats.proportion(right(models)), majority(models[0])]


def threshold_control(results: Results, tuned_kind: str, untuned_kind: str) -> list[Lines]:
    tuned = results.get(tuned_kind, "hans-test")
    untuned = results.get(untuned_kind, "hans-test", tuned)
    return hans.moved_threshold(untuned[0], tuned) if tuned and untuned else []


def hans_table(results: Results, kinds: dict[str, str], paper: dict[str, list[float]]) -> Table:
    """The first of `kinds` is the one that the zero-shot model's threshold is moved to match."""
    models = {name: results.get(kind, "hans-test") for name, kind in kinds.items()}
    if "zero-shot" in kinds:
        models[MOVED] = threshold_control(results, next(iter(kinds.values())), kinds["zero-shot"])
    rows = []
    for name, seeds in models.items():
        cells = [len(seeds), len(seeds[0]), *hans.summary(seeds)] if seeds else [MISSING] * 6
        rows.append([name, *cells, *paper.get(kinds.get(name, ""), [None, None])])
    columns = ["model", "seeds", "n", *hans.HALVES, "overall", "AUC", *PAPER_GAP[:2]]
    return Table("Accuracy on HANS", columns, rows, [THRESHOLD])


def _paper_by_heuristic(name: str, label: str, shuffled: bool = False) -> dict[str, float]:
    cells = PAPERS["k-table-5"].get(name.lower(), {})
    return {heuristic: labels[label][shuffled][0] for heuristic, labels in cells.items()}


def by_heuristic(models: list[Lines], label: str) -> dict[str, Number | None]:
    hits = right(models)
    return {name: stats.share(hits[:, m]) for name, gold, m in hans.groups(models[0], "heuristic") if gold == label}


def _two_templates(results: Results) -> Section:
    """Do K's printed template and LM-BFF's differ by more than a threshold? Then their curves would differ."""
    printed_ones = results.get("prompt-mnli", "hans-test")
    templates = {
        "as K prints it": printed_ones,
        "LM-BFF's": results.get(f"{TRIMMED}prompt-mnli", "hans-test", printed_ones),
    }
    if not all(templates.values()):
        return Section()
    rows = [[name, len(seeds), *hans.summary(seeds)] for name, seeds in templates.items()]
    moved = [hans.moved_threshold(lines, printed_ones)[0] for lines in templates["LM-BFF's"]]
    rows.append(["LM-BFF's, threshold moved to match", len(moved), *hans.summary(moved)])
    text = (
        "If the templates differ only by a threshold, their curves and AUCs are alike. Like accuracies in the first "
        "and last rows show little near 100 and 0, where all curves meet. Four prompts were tried untuned on HANS "
        "before the printed one was chosen, with the label words Yes, Maybe and No."
    )
    table = Table("The MNLI prompts, by template", ["template", "seeds", *hans.HALVES, "overall", "AUC"], rows, [text])
    curves = {
        name: [(hans.trade_off(lines), hans.summary([lines])[:2]) for lines in seeds]
        for name, seeds in templates.items()
    }
    return Section([table], [(figures.trade_offs, curves, PAPERS["k-figure-2a"]["mnli"])])


def figure_2a(results: Results) -> Section:
    """K Figure 2a: 16-shot prompts on HANS"""
    charts, marks, rows = {}, {}, []
    for name, kind in PROMPTS.items():
        if models := results.get(kind, "hans-test"):
            sides = [by_heuristic(models, label) for label in hans.HANS.labels]
            charts[name] = dict(zip(hans.HALVES, sides, strict=True))
            marks[name] = {half: _paper_by_heuristic(name, label) for half, label in hans.LABEL_OF.items()}
            for heuristic in sides[0]:
                paper = PAPERS["k-table-5"].get(name.lower(), {}).get(heuristic)
                theirs = [printed(paper[label][0]) if paper else None for label in hans.HANS.labels]
                n = sum(line["heuristic"] == heuristic for line in models[0])
                rows.append([name, heuristic, n, *(side.get(heuristic) for side in sides), *theirs])
    overall = hans_table(results, PROMPTS, {f"prompt-{task}": x for task, x in PAPERS["k-figure-2a"].items()})
    detail = Table("By heuristic", ["model", "heuristic", "n", *hans.HALVES, *PAPER_GAP[:2]], rows, [ZERO_SHOT])
    drawn: list[tuple[Any, ...]] = [(figures.bars, charts, "heuristic", "accuracy (%)", marks)] if charts else []
    both = _two_templates(results) if results.has_printed else Section()
    return Section([overall, detail, *both.tables], [*drawn, *both.figures])


def table_4(results: Results) -> Section:
    """K Table 4: HANS pairs that the MNLI prompts wrongly call entailment"""
    rows = results.facts.get("mistakes", [[MISSING] * 4])
    text = "Rows of HANS (McCoy, Pavlick and Linzen 2019; MIT licence). The paper's seven all swap subject and object."
    table = Table("Not entailed", ["id", "subcase", *hans.HANS.fields], rows, [text])
    return Section([table], also_from=["prompt-mnli"])


def shuffled_pair(results: Results, kind: str) -> tuple[list[Lines], list[Lines]]:
    models = results.get(kind, "hans-test")
    return models, results.get(kind, "hans-test-shuffled", models)


def table_5(results: Results) -> Section:
    """K Table 5: HANS with each sentence's words shuffled"""
    tables = []
    for name, kind in PROMPTS.items():
        models, shuffled = shuffled_pair(results, kind)
        if not shuffled:
            tables.append(Table(name, ["in order", "shuffled"], [[MISSING] * 2]))
            continue
        ours, paper = hans.shuffle_table(models, shuffled), PAPERS["k-table-5"].get(name.lower(), {})
        rows = [[*row, *map(printed, paper.get(row[0], {}).get(row[1], [None, None]))] for row in ours.rows]
        tables.append(Table(name, [*ours.columns, "paper: in order", "paper: shuffled"], rows, ours.notes))
    return Section(tables)


def figure_4(results: Results) -> Section:
    """K Figure 4: the same, drawn"""
    drawn: list[tuple[Any, ...]] = []
    for name in ("MNLI", "SNLI"):
        models, shuffled = shuffled_pair(results, PROMPTS[name])
        if not shuffled:
            continue
        charts, marks = {}, {}
        for title, seeds in ((f"{name}, in order", models), (f"{name}, shuffled", shuffled)):
            charts[title] = {half: by_heuristic(seeds, label) for half, label in hans.LABEL_OF.items()}
            marks[title] = {
                h: _paper_by_heuristic(name, label, seeds is shuffled) for h, label in hans.LABEL_OF.items()
            }
        drawn.append((figures.bars, charts, "heuristic", "accuracy (%)", marks))
    return Section(figures=drawn)


def table_1(results: Results) -> Section:
    """K Table 1: the hypothesis alone"""
    rows = []
    for name, (task, file) in NLI_SETS.items():
        for (model, kind), paper in zip(SPLITTERS.items(), ("k-table-1", "k-fasttext"), strict=True):
            models = results.get(kind.format(task), file)
            rows.append([name, model, *accuracy_cells(models), printed(PAPERS[paper][name])])
    text = "The paper's n-gram figures are fastText's, from Gururangan et al. 2018. For its 90.1, see large-split."
    notes = [text, *stand_in_notes(results)]
    return Section([Table("Accuracy", ["test set", "model", *ACCURACY, "paper"], rows, notes)])


def gap_cells(results: Results, kind: str, file: str, like: list[Lines], cue: np.ndarray | None) -> list[Cell]:
    hits = results.hits(kind, file, like)
    if cue is None or not hits.size:
        return [MISSING] * len(GAP)
    return [len(hits), int(cue.sum()), int((~cue).sum()), *gaps.gap_cells(hits, cue)]


def vote(results: Results, kind: str, file: str) -> tuple[list[Lines], np.ndarray | None]:
    voters = results.get(kind, file)
    return voters, gaps.with_cues(voters) if voters else None


def nli_gaps(results: Results, splitters: dict[str, str], sets: list[str]) -> Table:
    rows, notes = [], [ZERO_SHOT, "A gap is not reliance: the examples without cues are also the harder ones."]
    if "SNLI" in sets:
        notes += stand_in_notes(results)
    for name in sets:
        task, file = NLI_SETS[name]
        for splitter, kind in splitters.items():
            voters, cue = vote(results, kind.format(task), file)
            for model, prompt in (("16-shot", f"prompt-{task}"), ("zero-shot", "zero-shot-nli")):
                paper = PAPERS["k-table-6"][name] if model == "16-shot" else [None] * 3
                cells = gap_cells(results, prompt, file, voters, cue)
                rows.append([name, splitter, model, *cells, *map(printed, paper)])
            if voters and not gaps.beats_majority(voters):
                notes.append(f"Warning: on {name} the {splitter} is at chance, so its split says nothing about cues.")
    return Table("Accuracy of the prompts", ["test set", "split by", "prompt", *GAP, *PAPER_GAP], rows, notes)


def table_6(results: Results) -> Section:
    """K Table 6: prompts on the examples that a hypothesis-only model gets right, and on the rest"""
    tables = [nli_gaps(results, SPLITTERS, list(NLI_SETS))]
    for name, (task, file) in NLI_SETS.items():
        voters, cue = vote(results, f"hypothesis-{task}", file)
        if cue is not None and (models := results.get(f"prompt-{task}", file, voters)):
            tables.append(replace(gaps.gap_by_label(models, cue), title=f"{name}, split by the head: the gap by label"))
    return Section(tables)


def figure_2b(results: Results) -> Section:
    """K Figure 2b: the same, drawn"""
    charts: dict[str, dict[str, dict[str, Cell]]] = {}
    for name, (task, file) in NLI_SETS.items():
        for splitter, kind in SPLITTERS.items():
            voters, cue = vote(results, kind.format(task), file)
            hits = results.hits(f"prompt-{task}", file, voters)
            if hits.size and cue is not None:
                chart = charts.setdefault(f"split by the {splitter}", {})
                for half, side in zip(hans.HALVES, (cue, ~cue), strict=True):
                    chart.setdefault(half, {})[name] = stats.share(hits[:, side])
    theirs = {}
    for n, half in enumerate(hans.HALVES):
        theirs[half] = {name: cells[n][0] for name, cells in PAPERS["k-table-6"].items()}
    marks = {"split by the hypothesis-only head": theirs}
    return Section(figures=[(figures.bars, charts, "test set", "accuracy (%)", marks)] if charts else [])


def section_3_1(results: Results) -> Section:
    """K Section 3.1: a COPA head with the choices' words shuffled"""
    models = results.get("shuffled-copa", "copa-test")
    row = [*accuracy_cells(models), PAPERS["k-section-3-1"]]
    notes = gaps.vote_notes(models)[1:] if models else []
    return Section([Table("Accuracy", [*ACCURACY, "paper"], [row], notes)])


def copa_gaps(results: Results, paper: str, like: list[Lines], cue: np.ndarray | None, notes: list[str]) -> Section:
    rows = [["0", *gap_cells(results, "zero-shot-copa-*", "copa-test", like, cue), None, None, None]]
    for shots, theirs in PAPERS[paper].items():
        rows.append([shots, *gap_cells(results, f"copa-{shots}-*", "copa-test", like, cue), *map(printed, theirs)])
    tables = [Table("Accuracy of the prompts", ["examples", *GAP, *PAPER_GAP], rows, [*notes, ZERO_SHOT])]
    if cue is not None and (models := results.get("copa-32-*", "copa-test", like)):
        tables.append(replace(gaps.gap_by_label(models, cue), title="32 examples: the gap by label"))
    return Section(tables)


def table_2(results: Results) -> Section:
    """K Table 2: COPA prompts on the items that the shuffled heads get right, and on the rest"""
    voters, cue = vote(results, "shuffled-copa", "copa-test")
    return copa_gaps(results, "k-table-2", voters, cue, gaps.vote_notes(voters) if voters else [])


def easy_items(results: Results) -> tuple[list[Lines], np.ndarray | None]:
    like = results.get("copa-32-*", "copa-test") or results.get("zero-shot-copa-*", "copa-test")
    return like, np.array([line["subset"] == "easy" for line in like[0]]) if like else None


def table_3(results: Results) -> Section:
    """K Table 3: COPA prompts on the easy and the hard items"""
    return copa_gaps(results, "k-table-3", *easy_items(results), ["With cues: the easy items of Kavumba et al. 2019."])


def figure_3(results: Results) -> Section:
    """K Figure 3 and Appendix E: attention for two pairs with like words and opposite meanings"""
    rows, drawn = [], list[tuple[Any, ...]]()
    for name in ("tuned", "untuned"):
        saved = [results.record(folder) for folder in results.runs(f"attention-{name}")]
        layers = saved[0]["tables"][0]["rows"] if saved else []
        rows += [[name, *row.values(), " / ".join(saved[0]["predictions"])] for row in layers[:2] + layers[2:][-2:]]
        if not saved:
            rows.append([name, *[MISSING] * 4])
        elif name == "tuned":
            maps, tokens, depth = saved[0]["maps"], saved[0]["tokens"], len(layers) - 1
            drawn = [(figures.attention, maps, tokens, shown) for shown in ([1, 2, depth], range(1, depth + 1))]
    columns = ["model", "layer", "shared tokens", "without <s> and </s>", "predictions"]
    text = 'The paper sees "barely any change", and gives no number. The first input is entailed and the second is not.'
    return Section([Table("Overlap of attention (100 is identical)", columns, rows, [text])], drawn, ["curve"])


def hans_curve(results: Results) -> Section:
    """Not in the papers: HANS during the training of one MNLI prompt"""
    columns = ["step", "n", *hans.HALVES, "overall", "AUC", *(f"{half}, threshold moved" for half in hans.HALVES)]
    prompts = "printed-mnli." if results.has_printed else "prompt-mnli."
    candidates = [folder for name, folder in results.folders.items() if name.startswith("curve.")]
    candidates += [folder for name, folder in results.folders.items() if name.startswith(prompts)]
    watched = [folder for folder in candidates if results.record(folder)["settings"]["watch"]]
    if not watched:
        return Section([Table("Accuracy on HANS", columns, [[MISSING] * len(columns)])], also_from=["curve"])
    steps = [0, *(entry["step"] for entry in results.record(watched[0])["history"])]
    paths = [watched[0] / "watch" / f"hans-test-{step}.jsonl" for step in steps]
    models = join([results.read(path) for path in paths], list(map(str, paths)))
    rows: list[list[Any]] = []
    for step, lines in zip(steps, models, strict=True):
        control = hans.summary(hans.moved_threshold(models[0], [lines]))
        rows.append([step, len(lines), *hans.summary([lines]), *control[:2]])
    series = {name: [row[n].value for row in rows] for n, name in enumerate(columns) if n > 1 and name != "overall"}
    text = "Threshold moved: the model of step 0, made to say entailment as often as the model of that step."
    paper = dict(zip(hans.HALVES, PAPERS["k-figure-2a"]["mnli"], strict=True))
    return Section([Table("Accuracy on HANS", columns, rows, [text])], [(figures.curves, steps, series, paper)])


def large_prompt(results: Results) -> Section:
    """Not in the papers: K's own roberta-large, beside its zero-shot score and a fully trained classifier"""
    kinds = {"16-shot MNLI prompt": "large-prompt-mnli", "zero-shot": "large-zero-shot"}
    kinds["roberta-large-mnli"] = "large-mnli"
    return Section([hans_table(results, kinds, {"large-prompt-mnli": PAPERS["k-figure-2a"]["mnli"]})])


def large_split(results: Results) -> Section:
    """Not in the papers: is K's hypothesis-only 90.1 a full-input score?"""
    rows = []
    for name in ("MNLI", "MNLI-mm"):
        cells = accuracy_cells(results.get("large-mnli", NLI_SETS[name][1]))
        rows.append([name, *cells[1:], printed(PAPERS["k-table-1"][name])])
    columns = ["test set", "n", "accuracy", "majority", "paper, as hypothesis-only"]
    text = "If the paper's split came from a model that saw both sentences, its 'without cues' may only mean 'hard'."
    splitters = {"full-input roberta-large-mnli": "large-mnli", "hypothesis-only head": "hypothesis-{}"}
    both = Table("roberta-large-mnli with both sentences", columns, rows, [text])
    return Section([both, nli_gaps(results, splitters, ["MNLI", "MNLI-mm"])])
