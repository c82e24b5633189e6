"""The papers' claims, and the rule that gives each its verdict."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from analysis import confidence, gaps, hans, stats
from analysis.join import Lines, right
from analysis.papers import kavumba, srikanth
from analysis.papers.results import MISSING, Results
from analysis.tables import Cell, Number, Table
from data.predictions import majority

RULE = (
    "A claim is supported or contradicted only when its 95% interval, in brackets, says so. It is not tested at this "
    "scale when a model that it rests on does not beat the majority baseline on its own test set. Intervals cover the "
    "sampling of examples, and with several seeds theirs too, by Student's t; ± is the spread over seeds."
)
NOT_TESTED = "not tested at this scale"
EXPLOITS = "K: prompts exploit cues"
DO_WORSE = "K: prompts do worse without cues"
WORD_ORDER = "K: prompts hardly use word order"
SHORTCUTS = "S: the data has shortcuts"
CONFIDENCE = "S: context raises confidence"
USE_CONTEXT = "S: full-input models use context"


def verdict(margins: Sequence[Number | None], rests_on: Sequence[list[Lines]] = ()) -> str:
    """The claim is that every margin is above zero."""
    if not all(map(gaps.beats_majority, rests_on)):
        return NOT_TESTED
    if any(margin and margin.below(0) for margin in margins):
        return "contradicted"
    return "supported" if all(margin and margin.above(0) for margin in margins) else "inconclusive"


def minus(number: Number, threshold: float) -> Number:
    return Number(number.value - threshold, number.sd, (number.low or 0) - threshold, (number.high or 0) - threshold)


def widening(tuned: np.ndarray, zero_shot: np.ndarray, cue: np.ndarray) -> str:
    """Whether tuning widened the gap: the change on each example is paired, and the two sides are independent."""
    change = tuned - zero_shot.mean(0)
    sides = change[:, cue], change[:, ~cue]
    if min(side.shape[1] for side in sides) < 2:
        return ""
    half = stats.Z * math.sqrt(sum(side.mean(0).var(ddof=1) / side.shape[1] for side in sides))
    wider = stats.widened(sides[0].mean(1) - sides[1].mean(1), half, half)
    wider = stats.clipped(wider, -200, 200)  # a gap lies between -100 and 100
    word = {"supported": "widened", "contradicted": "narrowed", "inconclusive": "did not clearly change"}
    return f"; tuning {word[verdict([wider])]} it: {wider}"


def cue_claim(
    results: Results, kind: str, file: str, own: str, like: list[Lines], cue: np.ndarray | None, voted: bool
) -> list[Cell]:
    """`own` is the model's own test set. If `voted`, the split rests on the models in `like`."""
    hits = results.hits(kind, file, like)
    if cue is None or not hits.size:
        return [MISSING, None]
    gap = stats.difference(hits[:, cue], hits[:, ~cue])
    zero_shot = results.hits("zero-shot-copa-*" if "copa" in kind else "zero-shot-nli", file, like)
    change = widening(hits, zero_shot, cue) if zero_shot.size else ""
    rests_on = [results.get(kind, own), like] if voted else [results.get(kind, own)]
    return [verdict([gap], rests_on), f"gap {gap or 'undefined'}{change}"]


def word_order_claim(models: list[Lines], shuffled: list[Lines], rests_on: Sequence[list[Lines]] = ()) -> list[Cell]:
    """Does shuffling leave more than half of the AUC's margin over 50?

    Agreement can't tell: a model that nearly always says entailment agrees with itself by chance.
    """
    entailed = hans.entailed(models[0])
    before = hans.placements(models) - 0.5
    after = hans.placements(shuffled) - 0.5
    beyond_half = stats.mean_placement(after - before / 2, entailed)
    evidence = f"AUC {hans.hans_auc(models)}, shuffled {hans.hans_auc(shuffled)}; over half its margin by {beyond_half}"
    if not stats.each_or_mean_above(lambda seeds: stats.mean_placement(seeds, entailed), before, 0):
        return [NOT_TESTED, f"{evidence}; in order it is not clearly above 50"]
    return [verdict([beyond_half], rests_on), evidence]


def _hans_claim(results: Results, task: str, own: str) -> list[Cell]:
    tuned = results.get(f"prompt-{task}", "hans-test")
    if not tuned:
        return [MISSING, None]
    entailed = hans.entailed(tuned[0])
    word, evidence = cue_claim(results, f"prompt-{task}", "hans-test", own, tuned, entailed, False)
    moved = kavumba.threshold_control(results, f"prompt-{task}", "zero-shot-nli")
    if moved:
        hits = right(moved)
        control = 100 * (hits[:, entailed].mean() - hits[:, ~entailed].mean())
        change = stats.mean_placement(hans.placements(tuned) - hans.placements(moved), entailed)
        evidence = f"{evidence}; a moved threshold alone gives a gap of {control:.1f}; the AUC changed by {change}"
    return [word, evidence]


def _split_claim(results: Results, task: str, file: str, splitter: str) -> list[Cell]:
    voters, cue = kavumba.vote(results, splitter, file)
    word, evidence = cue_claim(results, f"prompt-{task}", file, file, voters, cue, True)
    if cue is None or word == MISSING:
        return [word, evidence]
    trained = results.hits("large-mnli", file, voters) if task == "mnli" else np.empty(0)
    if trained.size:
        evidence = f"{evidence}; roberta-large-mnli's is {stats.difference(trained[:, cue], trained[:, ~cue])}"
    audited = results.facts.get("audits", {}).get(file)
    if audited:
        cues = ", ".join(name.partition(" (")[0] for name in audited["relied_on"][:3])
        evidence = f"{evidence}; reliance, by the audit: {audited['answer']}" + (f" ({cues})" if cues else "")
    return [word, evidence]


def kavumba_claims(results: Results) -> Iterator[list[Cell]]:
    for name in ("MNLI", "SNLI"):
        yield [EXPLOITS, f"HANS, {name} prompts", *_hans_claim(results, *kavumba.NLI_SETS[name])]
    for name, (task, file) in kavumba.NLI_SETS.items():
        for splitter, kind in kavumba.SPLITTERS.items():
            yield [DO_WORSE, f"{name}, {splitter}", *_split_claim(results, task, file, kind.format(task))]
    file = "copa-test"
    split = kavumba.vote(results, "shuffled-copa", file)
    yield [DO_WORSE, "COPA, 32 examples, shuffled heads", *cue_claim(results, "copa-32-*", file, file, *split, True)]
    for shots, paper in (("32", " (the paper finds no gap)"), ("100", "")):
        cells = cue_claim(results, f"copa-{shots}-*", file, file, *kavumba.easy_items(results), False)
        yield [DO_WORSE, f"COPA, {shots} examples, easy and hard{paper}", *cells]
    for name in ("MNLI", "SNLI"):
        task, own = kavumba.NLI_SETS[name]
        models, shuffled = kavumba.shuffled_pair(results, f"prompt-{task}")
        cells = [MISSING, None]
        if shuffled and len(shuffled) == len(models):
            cells = word_order_claim(models, shuffled, [results.get(f"prompt-{task}", own)])
        yield [WORD_ORDER, f"HANS, {name} prompts", *cells]


def _edits_claim(results: Results, task: str, rests_on: Sequence[list[Lines]]) -> list[Cell]:
    after = results.get(f"full-{task}", f"{task}-edited")
    controls = srikanth.controls(results, task, after)
    if not (after and all(controls.values()) and all(rests_on)):
        return [MISSING, None]
    hits = right(after)
    chance = 100 / len(confidence.labels_of(after[0]))
    margins: dict[str, Number | None] = {"chance": minus(stats.proportion(hits), chance)}
    for control, models in controls.items():
        margins[control] = stats.paired(hits - right(models).mean(0))
    evidence = f"{stats.share(hits)} on the edits (the paper's mean is {srikanth.paper_on_edits(task):.1f}); "
    evidence += ", ".join(f"over {control} by {margin}" for control, margin in margins.items())
    return [verdict(list(margins.values()), rests_on), evidence]


def srikanth_claims(results: Results) -> Iterator[list[Cell]]:
    for task, name in srikanth.SETS.items():
        kinds = "partial", "full", "ngrams-full"
        partial, full, ngrams = (results.get(f"{kind}-{task}", f"{task}-test") for kind in kinds)
        cells: list[Cell] = [MISSING, None]
        if partial:
            accuracy, baseline = stats.proportion(right(partial)), majority(partial[0])
            cells = [verdict([minus(accuracy, baseline)]), f"partial input {accuracy}; majority {baseline:.1f}"]
        yield [SHORTCUTS, name, *cells]

        cells = [MISSING, None]
        if found := srikanth.calibrated(results, task):
            gain = confidence.context_gain(found[0], *found[2:])
            cells = [verdict([gain], [partial, full]), f"confidence changes by {gain} where partial input is right"]
        yield [CONFIDENCE, name, *cells]
        yield [USE_CONTEXT, name, *_edits_claim(results, task, [partial, full, ngrams])]


def claims_table(results: Results) -> Table:
    rows = [*kavumba_claims(results), *srikanth_claims(results)]
    return Table("Claims and verdicts", ["claim", "on", "verdict", "evidence"], rows, [RULE])
