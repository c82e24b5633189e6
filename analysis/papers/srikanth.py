"""The tables and figures of Srikanth and Rudinger 2022 (S), and one result that it lacks."""

from dataclasses import replace

import numpy as np

from analysis import confidence, edits, figures, stats
from analysis.join import Lines, right
from analysis.papers.kavumba import ACCURACY, accuracy_cells
from analysis.papers.results import MISSING, PAPERS, Results, Section
from analysis.tables import Cell, Number, Table
from data.tasks import TASKS

SETS = {"snli": "SNLI", "dsnli": "δ-SNLI"}


def absent(title: str) -> Table:
    return Table(title, ["result"], [[MISSING]])


def table_1(results: Results) -> Section:
    """S Table 1: partial and full input"""
    rows = []
    for task, name in SETS.items():
        for mode in ("partial", "full"):
            theirs = PAPERS["s-table-1"][task][mode]
            for model, kind, paper in (("RoBERTa", mode, theirs), ("n-grams", f"ngrams-{mode}", None)):
                rows.append([name, mode, model, *accuracy_cells(results.get(f"{kind}-{task}", f"{task}-test")), paper])
    columns = ["test set", "input", "model", *ACCURACY, "paper"]
    return Section([Table("Accuracy", columns, rows)])


def temperatures(results: Results, kind: str) -> list[float]:
    return [confidence.temperature(dev) for dev in results.get(kind, "dev")]


def calibrated(results: Results, task: str) -> tuple[list[Lines], list[Lines], np.ndarray, np.ndarray] | None:
    """The partial and the full models, paired in order, and the confidence of each in the gold label."""
    partial = results.get(f"partial-{task}", f"{task}-test")
    full = results.get(f"full-{task}", f"{task}-test", partial)
    if not (pairs := min(len(partial), len(full))):
        return None
    x = confidence.gold_confidence(partial, temperatures(results, f"partial-{task}"))
    y = confidence.gold_confidence(full, temperatures(results, f"full-{task}"))
    return partial[:pairs], full[:pairs], x[:pairs], y[:pairs]


def figure_2(results: Results) -> Section:
    """S Figure 2: temperature-scaled confidence in the gold label, partial against full input"""
    tables, charts = [], {}
    for task, name in SETS.items():
        found = calibrated(results, task)
        tables.append(replace(confidence.shift_table(*found), title=name) if found else absent(name))
        if found:
            charts[name] = found[2][0], found[3][0]
    return Section(tables, [(figures.shift, charts)] if charts else [])


def section_4(results: Results) -> Section:
    """S Section 4: choosing examples to edit, agreement on the edits, and the n-grams on them"""
    chosen, agreed, lexical = [], [], []
    for task, name in SETS.items():
        partial = results.get(f"partial-{task}", f"{task}-test")[:1]
        ngrams = results.get(f"ngrams-full-{task}", f"{task}-test", partial)[:1]
        cells: list[Cell] = [MISSING] * 4
        if partial and ngrams:
            hits = right(partial + ngrams)
            cells = [hits.shape[1], *hits.sum(1).tolist(), int(hits.any(0).sum())]
        chosen.append([name, *cells])
        labels = results.facts.get("validated", {}).get(task)
        cells = edits.agreement_cells(*zip(*map(str.split, labels), strict=True)) if labels else [MISSING] * 4
        agreed.append([name, *cells, Number(PAPERS["s-kappa"][task], digits=2)])
        cells = accuracy_cells(results.get(f"ngrams-full-{task}", f"{task}-edited"))[1:3]
        lexical.append([name, *cells, PAPERS["s-ngrams-on-edits"][task]])
    text = "The edits scored below are the paper's own, chosen with its models."
    return Section([
        Table("Candidates", ["test set", "n", "partial input right", "n-grams right", "either"], chosen, [text]),
        Table("The paper's two annotators", ["edits", "n", "agreement", "by chance", "kappa", "paper"], agreed),
        Table("Full-input n-grams on the edits", ["edits", "n", "accuracy", "paper"], lexical),
    ])  # fmt: skip


def edited(results: Results, kind: str, task: str) -> tuple[list[Lines], list[Lines]]:
    after = results.get(kind, f"{task}-edited")
    return [edits.originals(lines) for lines in after], after


def controls(results: Results, task: str, like: list[Lines]) -> dict[str, list[Lines]]:
    kinds = {"partial input": f"partial-{task}", "n-grams": f"ngrams-full-{task}"}
    return {name: results.get(kind, f"{task}-edited", like) for name, kind in kinds.items()}


def paper_on_edits(task: str) -> float:
    """The mean of the paper's table. Its directions have equally many edits."""
    cells: list[float] = []
    for old_label in TASKS[task].labels:
        cells += PAPERS["s-edits"][old_label].values()
    return float(np.mean(cells))


def edits_section(results: Results, kind: str, task: str) -> Section:
    before, after = edited(results, kind, task)
    if not after:
        return Section([absent("Accuracy on edited contexts")])
    ours = edits.edits_table(before, after, controls(results, task, after))
    rows = [[*row, PAPERS["s-edits"].get(row[0], {}).get(row[1])] for row in ours.rows]
    rows[-1][-1] = paper_on_edits(task)
    return Section([replace(ours, columns=[*ours.columns, "paper, best of 5"], rows=rows)])


def table_2(results: Results) -> Section:
    """S Table 2: the full-input head on edited SNLI"""
    return edits_section(results, "full-snli", "snli")


def table_3(results: Results) -> Section:
    """S Table 3: the full-input head on edited δ-SNLI"""
    return edits_section(results, "full-dsnli", "dsnli")


def large_edits(results: Results) -> Section:
    """Not in the papers: roberta-large-mnli, a fully trained model, on edited SNLI"""
    return edits_section(results, "large-mnli", "snli")


def figure_3(results: Results) -> Section:
    """S Figure 3: confidence in the old label, before and after the edit"""
    before, after = edited(results, "full-dsnli", "dsnli")
    if not after:
        return Section([absent("Confidence in the old label")])
    x, y = edits.old_label_confidence(before, after, temperatures(results, "full-dsnli"))
    return Section([edits.old_label_table(x, y)], [(figures.old_label, {SETS["dsnli"]: (x[0], y[0])})])


def figures_5_7(results: Results) -> Section:
    """S Figures 5 to 7: confidence in the three SNLI labels, before and after the edit"""
    before, after = edited(results, "full-snli", "snli")
    if not after:
        return Section()
    points = edits.simplex_points(before[0], after[0], temperatures(results, "full-snli")[0])
    labels = confidence.labels_of(after[0])
    rows = [[*pair, *(stats.share(side[None, :, n]) for side in sides for n in map(labels.index, pair))]
            for pair, sides in points.items()]  # fmt: skip
    columns = ["old label", "new label", "old, before", "new, before", "old, after", "new, after"]
    return Section([Table("Mean confidence", columns, rows)], [(figures.ternary, points, labels)])


def table_4(results: Results) -> Section:
    """S Table 4: the sizes of the splits"""
    sizes, rows = results.facts.get("sizes", {}), []
    for task, splits in PAPERS["s-table-4"].items():
        rows += [[task, split, sizes.get(f"{task}/{split}", MISSING), n] for split, n in splits.items()]
    text = "The paper counts SNLI's unlabelled rows too. A training file far smaller than the paper's is a sample."
    return Section([Table("Rows", ["data set", "split", "in our files", "paper"], rows, [text])])
