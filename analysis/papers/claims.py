"""Each claim in its paper's words, and questions about it: by the paper's own measure, and by our controls.

docs/reproducing.md gives the rules, and what the answers mean.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from analysis import confidence, figures, gaps, hans, stats
from analysis.join import right
from analysis.papers import kavumba, srikanth
from analysis.papers.results import MISSING, PAPERS, Missing, Results, Section, mean_of
from analysis.papers.splits import NLI_SETS, Split
from analysis.tables import Cell, Number, Table
from data.files import read_json
from data.predictions import Lines, majority

NOT_TESTED = "not tested"


class Question(NamedTuple):
    """Is `ours` above the threshold? Or below it, if that is a ceiling."""

    text: str
    ours: Number | None
    threshold: float = 0
    paper: float | None = None
    is_testable: bool = True
    is_ceiling: bool = False


def answer(question: Question) -> str:
    if not (question.ours and question.is_testable):
        return NOT_TESTED
    if question.ours.above(question.threshold):
        return "no" if question.is_ceiling else "yes"
    if question.ours.below(question.threshold):
        return "yes" if question.is_ceiling else "no"
    return "can't tell"


def _learnt(results: Results, file: str, *kinds: str) -> bool:
    """Whether these models beat the majority baseline on their own test set."""
    return all(gaps.beats_majority(results.get(kind, file)) for kind in kinds)


def _can_test(split: Split, kind: str, own_file: str) -> bool:
    """Whether both the models that split and the models that are scored have learnt."""
    return split.is_sound and _learnt(split.results, own_file, kind)


def _gap(split: Split, kind: str, paper: list[Any], own_file: str) -> Iterator[Question]:
    is_testable = _can_test(split, kind, own_file)
    theirs = mean_of(paper[0]) - mean_of(paper[1])
    yield Question("paper: is there a gap?", split.gap(kind), 0, theirs, is_testable)
    untuned = split.hits("zero-shot-copa-*" if "copa" in kind else "zero-shot-nli").mean(0)
    wider = stats.change_in_gap(split.hits(kind) - untuned, split.cue)
    yield Question("control: did tuning widen it?", wider, is_testable=is_testable)


def _beyond_wrong_labels(split: Split, kind: str) -> Question:
    floor = split.perfect_readers_gap()
    text = f"control: is it above {floor:.1f}, a perfect reader's if 5% of the gold labels are wrong?"
    return Question(text, split.gap(kind), floor, None, split.is_sound)


def on_hans(results: Results, name: str) -> Iterator[Question]:
    kind = kavumba.PROMPTS[name]
    yield from _gap(Split(results, "hans-test", kind), kind, PAPERS["k-figure-2a"][name], NLI_SETS[name][1])
    tuned = results.get(kind, "hans-test")
    change = hans.placements(tuned) - hans.placements(results.get("zero-shot-nli", "hans-test", tuned[0]))
    yield Question("control: did tuning raise the AUC?", stats.mean_placement(change, hans.entailed(tuned[0])))


def on_shuffled_copa(results: Results, shots: str) -> Iterator[Question]:
    kind, file = f"copa-{shots}-*", "copa-test"
    split = Split(results, file, "shuffled-copa")
    paper = PAPERS["k-table-2"][shots]
    hits = split.hits(kind)[:, ~split.cue]
    without_cues = stats.proportion(hits) if hits.size else None
    text = "paper: without cues, is the accuracy under 60?"
    yield Question(text, without_cues, 60, mean_of(paper[1]), _can_test(split, kind, file), is_ceiling=True)
    yield from _gap(split, kind, paper, file)
    yield _beyond_wrong_labels(split, kind)
    text = "control: is there a gap if the untuned prompt splits, with no shuffling?"
    yield Question(text, Split(results, file, "zero-shot-copa-*").gap(kind))


def on_easy_copa(results: Results, shots: str) -> Iterator[Question]:
    return _gap(Split(results, "copa-test", "subset"), f"copa-{shots}-*", PAPERS["k-table-3"][shots], "copa-test")


def on_hypotheses(results: Results, name: str) -> Iterator[Question]:
    task, file = NLI_SETS[name]
    split = Split(results, file, f"hypothesis-{task}")
    yield from _gap(split, f"prompt-{task}", PAPERS["k-table-6"][name], file)
    yield _beyond_wrong_labels(split, f"prompt-{task}")


def hypothesis_alone(results: Results, name: str, kind: str) -> Iterator[Question]:
    paper = PAPERS["k-table-1"][name][0]
    whose = "control: with both sentences," if kind == "large-mnli" else "paper: with the hypothesis alone,"
    accuracy = stats.proportion(results.hits(kind, NLI_SETS[name][1]))
    yield Question(f"{whose} is the accuracy within 5 points of the paper's, or above?", accuracy, paper - 5, paper)


def word_order(models: list[Lines], shuffled: list[Lines], paper: float | None = None) -> Iterator[Question]:
    entailed = hans.entailed(models[0])
    text = "paper: does the shuffled half with cues stay above chance?"
    yield Question(text, stats.proportion(right(shuffled)[:, entailed]), 50, paper)
    # Accuracy can't tell more: a model that nearly always says entailment keeps its accuracies, whatever it reads.
    before, after = hans.placements(models) - 0.5, hans.placements(shuffled) - 0.5
    has_margin = stats.each_or_mean_above(lambda seeds: stats.mean_placement(seeds, entailed), before, 0)
    text = "control: is the shuffled AUC above the midpoint of 50 and the AUC in order? By how much?"
    yield Question(text, stats.mean_placement(after - before / 2, entailed), is_testable=has_margin)


def on_shuffled_hans(results: Results, name: str) -> Iterator[Question]:
    kind = kavumba.PROMPTS[name]
    models = results.get(kind, "hans-test")
    shuffled = results.get(kind, "hans-test-shuffled", models[0])
    paper = sum(cells["entailment"][1][0] for cells in PAPERS["k-table-5"][name].values()) / 3
    for question in word_order(models, shuffled, paper):
        yield question if _learnt(results, NLI_SETS[name][1], kind) else question._replace(is_testable=False)


def shortcuts(results: Results, task: str) -> Iterator[Question]:
    models = results.get(f"partial-{task}", f"{task}-test")
    floor = majority(models[0])
    text = f"paper: does a partial-input RoBERTa beat the majority's {floor:.1f}?"
    yield Question(text, stats.proportion(right(models)), floor, PAPERS["s-table-1"]["partial"][task])
    ngrams = results.hits(f"ngrams-partial-{task}", f"{task}-test", models[0])
    yield Question("control: do the n-grams too?", stats.proportion(ngrams), floor)


def surer(results: Results, task: str) -> Iterator[Question]:
    partial, _, x, y = srikanth.calibrated(results, task)
    is_testable = _learnt(results, f"{task}-test", f"partial-{task}", f"full-{task}")
    yield Question("paper: is the confidence higher?", stats.paired(y - x), is_testable=is_testable)
    text = "control: even where the partial-input model is right?"
    yield Question(text, confidence.context_gain(partial, x, y), is_testable=is_testable)


def on_edits(results: Results, task: str) -> Iterator[Question]:
    after = results.get(f"full-{task}", f"{task}-edited")
    hits = right(after)
    is_testable = _learnt(results, f"{task}-test", f"partial-{task}", f"full-{task}", f"ngrams-full-{task}")
    chance = 100 / len(confidence.labels_of(after[0]))
    accuracy = stats.proportion(hits)
    yield Question("paper: is the accuracy above 70?", accuracy, 70, PAPERS["s-edits-mean"][task], is_testable)
    yield Question("control: is it above chance?", accuracy, chance, None, is_testable)
    for name, models in srikanth.controls(results, task, after[0]).items():
        lead = stats.paired(hits - right(models).mean(0))
        yield Question(f"control: is it ahead of the {name} baseline?", lead, is_testable=is_testable)


_S_SETS = {name: [task] for task, name in srikanth.SETS.items()}
_PROMPTS = {f"{name} prompts": [name] for name in kavumba.PROMPTS}
CLAIMS: dict[str, tuple[Any, dict[str, list[str]]]] = {  # the questions, and their arguments for each case
    'K, context cues on HANS: "the model exploits context superficial cues"': (on_hans, _PROMPTS),
    'K, context cues in COPA: "RoBERTa performs well on instances with superficial cues but barely exceeds random '
    'accuracy (50%) on instances without"': (on_shuffled_copa, {"32 examples": ["32"]}),
    'K, contextless cues in NLI: "90.1% of MNLI matched instances contain contextless superficial cues in the '
    'hypothesis, while 71.9% SNLI contains contextless superficial cues"': (
        hypothesis_alone,
        {
            "MNLI": ["MNLI", "hypothesis-mnli"],
            "MNLI, roberta-large-mnli": ["MNLI", "large-mnli"],
            "SNLI": ["SNLI", "hypothesis-snli"],
        },
    ),
    'K, contextless cues in NLI: "The high difference in performance indicates that the models exploit contextless '
    'superficial cues"': (
        on_hypotheses,
        {name: [name] for name in NLI_SETS},
    ),
    'K, contextless cues in COPA: "does not exploit superficial cues at a small enough training set (less or equal to '
    '32 instances). However, increasing the size further increases the gap"': (
        on_easy_copa,
        {"32 examples": ["32"], "100 examples": ["100"]},
    ),
    'K, word order: "when meaning is removed from the instances, the model barely changes its predictions"': (
        on_shuffled_hans,
        _PROMPTS,
    ),
    'S: artifacts enable partial-input baselines "to perform well above a majority-class baseline"': (
        shortcuts,
        _S_SETS,
    ),
    'S: full-input models "are more confident in the correct label than partial-input models"': (surer, _S_SETS),
    'S: full-input models are "sensitive to context modifications", "consistently achieving above 70% accuracy on '
    'edited examples"': (on_edits, _S_SETS),
}


def claims(results: Results) -> Section:
    """The claims"""
    for claim, (questions, cases) in CLAIMS.items():
        rows: list[list[Cell]] = []
        for case, arguments in cases.items():
            try:
                for question in questions(results, *arguments):
                    rows.append([case, question.text, answer(question), question.ours, question.paper])
            except Missing:
                rows.append([case, None, MISSING, None, None])
        yield Table(claim, ["on", "question", "answer", "ours", "paper"], rows)


def audits(results: Results) -> Section:
    """The audit: do the NLI prompts rely on the shortcuts of their own test sets?"""
    rows = []
    for name, (task, file) in NLI_SETS.items():
        audit = read_json(results.runs(f"audit-{file}")[0] / "audit.json")
        if abs(audit["accuracy"] - 100 * results.hits(f"prompt-{task}", file).mean()) > 1e-6:
            raise Missing  # it is about other runs
        rows.append([name, audit["model_relies_on_them"], ", ".join(audit["relied_on"][:3]) or None])
    yield Table("Reliance", ["test set", "answer", "cues"], rows)


def headlines(results: Results) -> Section:
    """Ours beside the papers'"""
    k_cases = {
        "HANS": (("prompt-mnli", "hans-test", "prompt-mnli"), PAPERS["k-figure-2a"]["MNLI"]),
        "COPA": (("copa-32-*", "copa-test", "shuffled-copa"), PAPERS["k-table-2"]["32"]),
        "SNLI": (("prompt-snli", "snli-test", "hypothesis-snli"), PAPERS["k-table-6"]["SNLI"]),
    }
    bars: list[figures.Bar] = []
    for group, (case, paper) in k_cases.items():
        bars += kavumba.split_bars(results, "Kavumba et al.: few-shot prompts", group, case, paper)
    for task, name in srikanth.SETS.items():
        chance = 100 / 3 if task == "snli" else 50
        s_cases = {
            "partial input": ("partial", "test", PAPERS["s-table-1"]["partial"]),
            "full input": ("full", "test", PAPERS["s-table-1"]["full"]),
            "edited contexts": ("full", "edited", PAPERS["s-edits-mean"]),
        }
        for series, (mode, file, paper) in s_cases.items():
            with suppress(Missing):
                ours = stats.share(results.hits(f"{mode}-{task}", f"{task}-{file}"))
                bars.append(figures.Bar("Srikanth and Rudinger: heads", name, series, ours, paper[task], chance))
    yield Table("Accuracy", ["models", "test set", "rows", "ours", "paper"], [bar[:5] for bar in bars])
    yield figures.bars, bars


SECTIONS = {"headlines": headlines, "claims": claims, "audits": audits}
