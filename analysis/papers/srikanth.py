"""The tables and figures of Srikanth and Rudinger 2022 (S), and one result that it lacks. A docstring is a heading."""

from dataclasses import replace

import numpy as np

from analysis import confidence, edits, figures, stats
from analysis.join import right
from analysis.papers.kavumba import accuracy
from analysis.papers.results import PAPERS, Results, Section
from analysis.tables import Cell, Number, Table
from data.predictions import Lines, majority
from data.tasks import TASKS

SETS = {"snli": "SNLI", "dsnli": "δ-SNLI"}


def table_1(results: Results) -> Section:
    """S Table 1: partial and full input"""

    def on_both(kind: str) -> list[Cell]:
        return [accuracy(results, f"{kind}-{task}", f"{task}-test") for task in SETS]

    rows = [[mode, *on_both(mode), *paper.values()] for mode, paper in PAPERS["s-table-1"].items()]
    yield Table("Accuracy", ["input", *SETS.values(), "paper: SNLI", "paper: δ-SNLI"], rows)
    controls = [[f"n-grams, {mode} input", *on_both(f"ngrams-{mode}")] for mode in ("partial", "full")]
    controls.append(["majority", *(majority(results.get(f"full-{task}", f"{task}-test")[0]) for task in SETS)])
    yield Table("Controls", ["model", *SETS.values()], controls)


def temperatures(results: Results, kind: str) -> list[float]:
    return [confidence.temperature(dev) for dev in results.get(kind, "dev")]


def calibrated(results: Results, task: str) -> tuple[list[Lines], list[Lines], np.ndarray, np.ndarray]:
    """The partial and the full models, paired in order, and the confidence of each in the gold label."""
    partial = results.get(f"partial-{task}", f"{task}-test")
    full = results.get(f"full-{task}", f"{task}-test", partial[0])
    x = confidence.gold_confidence(partial, temperatures(results, f"partial-{task}"))
    y = confidence.gold_confidence(full, temperatures(results, f"full-{task}"))
    pairs = min(len(partial), len(full))
    return partial[:pairs], full[:pairs], x[:pairs], y[:pairs]


def figure_2(results: Results) -> Section:
    """S Figure 2: temperature-scaled confidence in the gold label, partial against full input"""
    charts = {}
    for task, name in SETS.items():
        partial, full, x, y = calibrated(results, task)
        yield replace(confidence.shift_table(partial, full, x, y), title=name)
        charts[name] = x[0], y[0]
    yield figures.shift, charts


def section_4(results: Results) -> Section:
    """S Section 4: choosing examples to edit, agreement on the edits, and the n-grams on them"""
    chosen: list[list[Cell]] = []
    agreed: list[list[Cell]] = []
    lexical: list[list[Cell]] = []
    for task, name in SETS.items():
        partial = results.get(f"partial-{task}", f"{task}-test")[0]
        hits = right([partial, results.get(f"ngrams-full-{task}", f"{task}-test", partial)[0]])
        chosen.append([name, len(partial), *hits.sum(1).tolist(), int(hits.any(0).sum())])
        labels = zip(*map(str.split, results.fact("validated")[task]), strict=True)
        agreed.append([name, *edits.agreement_cells(*labels), Number(PAPERS["s-kappa"][task], digits=2)])
        lexical.append([name, accuracy(results, f"ngrams-full-{task}", f"{task}-edited"), PAPERS["s-ngrams"][task]])
    yield Table("Candidates for an edit", ["test set", "n", "partial input right", "n-grams right", "either"], chosen)
    yield Table("The paper's two annotators", ["edits", "n", "agreement", "by chance", "kappa", "paper"], agreed)
    yield Table("Full-input n-grams on the paper's edits", ["edits", "ours", "paper"], lexical)


def edited(results: Results, kind: str, task: str) -> tuple[list[Lines], list[Lines]]:
    """Each seed's predictions before the edits, and after them."""
    after = results.get(kind, f"{task}-edited")
    return [edits.originals(lines) for lines in after], after


def controls(results: Results, task: str, like: Lines) -> dict[str, list[Lines]]:
    kinds = {"partial input": f"partial-{task}", "n-grams": f"ngrams-full-{task}"}
    return {name: results.get(kind, f"{task}-edited", like) for name, kind in kinds.items()}


def _on_edits(results: Results, kind: str, task: str) -> Section:
    before, after = edited(results, kind, task)
    hits = right(after)
    ours = {(old, new): stats.share(hits[:, m]) for old, new, m in edits.directions(before[0], after[0])}
    labels = TASKS[task].labels
    rows = []
    for old in labels:
        rows.append([old, *(ours.get((old, new)) for new in labels), *map(PAPERS["s-edits"][old].get, labels)])
    columns = ["old label", *(f"to {new}" for new in labels), *(f"paper: to {new}" for new in labels)]
    yield Table("Accuracy", columns, rows, ["The paper gives the best of five seeds."])
    yield replace(edits.edits_table(before, after, controls(results, task, after[0])), title="Controls")


def table_2(results: Results) -> Section:
    """S Table 2: the full-input head on edited SNLI"""
    return _on_edits(results, "full-snli", "snli")


def table_3(results: Results) -> Section:
    """S Table 3: the full-input head on edited δ-SNLI"""
    return _on_edits(results, "full-dsnli", "dsnli")


def large_edits(results: Results) -> Section:
    """Not in the papers: roberta-large-mnli, a fully trained model, on edited SNLI"""
    return _on_edits(results, "large-mnli", "snli")


def figure_3(results: Results) -> Section:
    """S Figure 3: confidence in the old label, before and after the edit"""
    x, y = edits.old_label_confidence(*edited(results, "full-dsnli", "dsnli"), temperatures(results, "full-dsnli"))
    yield edits.old_label_table(x, y)
    yield figures.old_label, {SETS["dsnli"]: (x[0], y[0])}


def figures_5_7(results: Results) -> Section:
    """S Figures 5 to 7: confidence in the three SNLI labels, before and after the edit"""
    before, after = edited(results, "full-snli", "snli")
    points = edits.simplex_points(before[0], after[0], temperatures(results, "full-snli")[0])
    labels = confidence.labels_of(after[0])
    rows = [[title, *(100 * probs.mean(0)).tolist()] for title, probs in points.items()]
    yield Table("Mean confidence", ["edits", *labels], rows)
    yield figures.ternary, points, labels


def table_4(results: Results) -> Section:
    """S Table 4: the sizes of the splits"""
    rows = [[*name.split("/"), results.fact("sizes").get(name), n] for name, n in PAPERS["s-table-4"].items()]
    text = "The paper counts SNLI's unlabelled rows too. A training file far smaller than the paper's is a sample."
    yield Table("Rows", ["data set", "split", "in our files", "paper"], rows, [text])


SECTIONS = {  # in the order of the page, and by make target
    "s-table-1": table_1,
    "s-figure-2": figure_2,
    "s-section-4": section_4,
    "s-table-2": table_2,
    "s-table-3": table_3,
    "s-figure-3": figure_3,
    "s-figures-5-7": figures_5_7,
    "s-table-4": table_4,
    "large-edits": large_edits,
}
