"""The tables and figures of Srikanth and Rudinger 2022, and one result that the paper lacks.

Each function yields one table of the paper, our controls for it, and the claims that rest on it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from analysis import confidence, edits, figures, stats
from analysis.join import is_correct
from analysis.papers.kavumba import accuracy
from analysis.papers.pages import Claim, Section
from analysis.papers.results import PAPERS, Missing, Results, or_missing
from analysis.tables import Cell, Number, Table
from data.predictions import Predictions, majority
from data.tasks import TASKS

OPENING = """# Srikanth and Rudinger 2022

*Partial-input baselines show that NLI models can ignore context, but they don't.* [Summary](README.md);
[what was run](runs.md). `make s-table-1` makes Table 1, and so on. Figures are percentages. ± is the standard
deviation over seeds, and brackets hold a 95% interval.

A *partial-input* model sees only the hypothesis (in δ-SNLI, only the update), and a *full-input* model sees the context
too. The paper shows that the first beats chance, so the data has shortcuts. It then edits contexts so that the label
changes, and finds that the second follows the edits. The controls are ours, not the paper's.

The paper has five seeds, and whole training and test sets. [Ours](runs.md) are smaller.
"""
SETS = {"snli": "SNLI", "dsnli": "δ-SNLI"}


def table_1(results: Results) -> Section:
    """Table 1: partial and full input

    The paper: artifacts enable partial-input baselines "to perform well above a majority-class baseline".
    """

    def baselines(task: str) -> list[Cell]:
        partial, full = (results.get(f"ngrams-{mode}-{task}", f"{task}-test") for mode in ("partial", "full"))
        return [
            majority(partial[0]),
            stats.accuracy_with_ci(is_correct(partial)),
            stats.accuracy_with_ci(is_correct(full)),
        ]

    rows = []
    for mode, paper in PAPERS["s-table-1"].items():
        rows.append([mode, *(accuracy(results, f"{mode}-{task}", f"{task}-test") for task in SETS), *paper.values()])
    yield Table("Accuracy", ["input", *SETS.values(), "paper: SNLI", "paper: δ-SNLI"], rows)
    controls = [[name, *or_missing(3, baselines, task)] for task, name in SETS.items()]
    yield Table("Controls", ["test set", "majority", "n-grams, partial input", "n-grams, full input"], controls)
    for task, name in SETS.items():
        with suppress(Missing):
            models = results.get(f"partial-{task}", f"{task}-test")
            floor = majority(models[0])
            text = f"Table 1: on {name}, a partial-input model beats the majority baseline of {floor:.1f}"
            yield Claim(
                text, PAPERS["s-table-1"]["partial"][task], stats.accuracy_with_ci(is_correct(models)), low=floor
            )


def temperatures(results: Results, kind: str, file: str, like: Predictions | None = None) -> list[float]:
    """For each of the models that `results.get` gives, from its own development rows."""
    return [confidence.temperature(results.read(folder, "dev")) for folder in results.scored(kind, file, like)]


def calibrated(results: Results, task: str) -> tuple[list[Predictions], list[Predictions], np.ndarray, np.ndarray]:
    """The partial and the full models, paired in order, and the confidence of each in the gold label."""
    partial = results.get(f"partial-{task}", f"{task}-test")
    full = results.get(f"full-{task}", f"{task}-test", partial[0])
    x = confidence.gold_confidence(partial, temperatures(results, f"partial-{task}", f"{task}-test"))
    y = confidence.gold_confidence(full, temperatures(results, f"full-{task}", f"{task}-test", partial[0]))
    pairs = min(len(partial), len(full))
    return partial[:pairs], full[:pairs], x[:pairs], y[:pairs]


def figure_2(results: Results) -> Section:
    """Figure 2: temperature-scaled confidence in the gold label, partial against full input

    The paper: full-input models "are more confident in the correct label than partial-input models".
    """
    charts = {}
    for task, name in SETS.items():
        with suppress(Missing):
            partial, full, x, y = calibrated(results, task)
            yield replace(confidence.shift_table(partial, full, x, y), title=name)
            charts[name] = x[0], y[0]
            text = f"Figure 2: on {name}, the context raises the confidence in the gold label (rise, in points)"
            is_testable = results.have_learnt(f"{task}-test", f"partial-{task}", f"full-{task}")
            yield Claim(text, None, stats.paired(y - x), low=0, is_testable=is_testable)
    yield figures.shift, charts


def section_4(results: Results) -> Section:
    """Section 4: choosing examples to edit, agreement on the edits, and the n-grams on them"""
    chosen: list[list[Cell]] = []
    agreed: list[list[Cell]] = []
    lexical: list[list[Cell]] = []
    for task, name in SETS.items():
        with suppress(Missing):
            partial = results.get(f"partial-{task}", f"{task}-test")[0]
            hits = is_correct([partial, results.get(f"ngrams-full-{task}", f"{task}-test", partial)[0]])
            chosen.append([name, len(partial), *hits.sum(1).tolist(), int(hits.any(0).sum())])
        with suppress(Missing):
            labels = zip(*map(str.split, results.fact("validated")[task]), strict=True)
            agreed.append([name, *edits.agreement_cells(*labels), Number(PAPERS["s-kappa"][task], digits=2)])
        lexical.append([name, accuracy(results, f"ngrams-full-{task}", f"{task}-edited"), PAPERS["s-ngrams"][task]])
    yield Table("Candidates for an edit", ["test set", "n", "partial-input right", "n-grams right", "either"], chosen)
    yield Table("The paper's two annotators", ["edits", "n", "agreement", "by chance", "kappa", "paper"], agreed)
    yield Table("Full-input n-grams on the paper's edits", ["edits", "ours", "paper"], lexical)


def edited(results: Results, kind: str, task: str) -> tuple[list[Predictions], list[Predictions]]:
    """Each seed's predictions before the edits, and after them."""
    after = results.get(kind, f"{task}-edited")
    return [edits.originals(lines) for lines in after], after


def controls(results: Results, task: str, like: Predictions) -> dict[str, list[Predictions]]:
    kinds = {"partial input": f"partial-{task}", "n-grams": f"ngrams-full-{task}"}
    return {name: results.get(kind, f"{task}-edited", like) for name, kind in kinds.items()}


def _on_edits(results: Results, kind: str, task: str) -> Section:
    before, after = edited(results, kind, task)
    hits = is_correct(after)
    ours = {(old, new): stats.accuracy_with_sd(hits[:, m]) for old, new, m in edits.directions(before[0], after[0])}
    labels = TASKS[task].labels
    rows = []
    for old in labels:
        rows.append([old, *(ours.get((old, new)) for new in labels), *map(PAPERS["s-edits"][old].get, labels)])
    columns = ["old label", *(f"to {new}" for new in labels), *(f"paper: to {new}" for new in labels)]
    yield Table("Accuracy", columns, rows, ["The paper gives the best of five seeds."])
    baselines = controls(results, task, after[0])
    yield replace(edits.edits_table(before, after, baselines), title="Controls")
    margins = [stats.paired(hits - is_correct(models).mean(0)) for models in baselines.values()]
    yield Table("Controls: the model's accuracy minus each baseline's", list(baselines), [margins])


def _edits_claim(results: Results, table: str, task: str) -> Claim:
    text = f"{table}: on {SETS[task]} with edited contexts, a full-input model scores above 70"
    ours = stats.accuracy_with_ci(results.hits(f"full-{task}", f"{task}-edited"))
    is_testable = results.have_learnt(f"{task}-test", f"partial-{task}", f"full-{task}", f"ngrams-full-{task}")
    return Claim(text, PAPERS["s-edits-mean"][task], ours, low=70, is_testable=is_testable)


def table_2(results: Results) -> Section:
    """Table 2: the full-input head on edited SNLI

    The paper: full-input models are "sensitive to context modifications", "consistently achieving above 70% accuracy
    on edited examples". The paper's figure in the claim below is the mean of its table's cells.
    """
    yield from _on_edits(results, "full-snli", "snli")
    yield _edits_claim(results, "Table 2", "snli")


def table_3(results: Results) -> Section:
    """Table 3: the full-input head on edited δ-SNLI"""
    yield from _on_edits(results, "full-dsnli", "dsnli")
    yield _edits_claim(results, "Table 3", "dsnli")


def large_edits(results: Results) -> Section:
    """Not in the paper: roberta-large-mnli, a fully trained model, on edited SNLI"""
    return _on_edits(results, "large-mnli", "snli")


def figure_3(results: Results) -> Section:
    """Figure 3: confidence in δ-SNLI's old label, before and after the edit"""
    x, y = edits.old_label_confidence(
        *edited(results, "full-dsnli", "dsnli"), temperatures(results, "full-dsnli", "dsnli-edited")
    )
    yield edits.old_label_table(x, y)
    yield figures.old_label, {SETS["dsnli"]: (x[0], y[0])}


def figures_5_7(results: Results) -> Section:
    """Figures 5 to 7: confidence in the three SNLI labels, before and after the edit"""
    before, after = edited(results, "full-snli", "snli")
    points = edits.simplex_points(before[0], after[0], temperatures(results, "full-snli", "snli-edited")[0])
    labels = confidence.labels_of(after[0])
    rows = [[title, *(100 * probs.mean(0)).tolist()] for title, probs in points.items()]
    yield Table("Mean confidence", ["edits", *labels], rows)
    yield figures.ternary, points, labels


def table_4(results: Results) -> Section:
    """Table 4: the sizes of the splits"""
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
