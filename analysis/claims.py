"""The papers' claims, and the rule that gives each its verdict."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from analysis import confidence, gaps, hans, kavumba, srikanth, stats
from analysis.join import Lines, right
from analysis.results import MISSING, Results
from analysis.tables import Cell, Number, Table
from data.predictions import majority

RULE = (
    "A claim is supported or contradicted only when its 95% interval, in brackets, says so. It is not tested at this "
    "scale when a model that it rests on does not beat the majority baseline on its own test set. "
    "Intervals cover the sampling of examples, and the seeds where there are several; ± is the spread over seeds."
)


def verdict(margins: Sequence[Number | None], rests_on: Sequence[list[Lines]] = ()) -> str:
    """The claim is that every margin is above zero."""
    if not all(map(gaps.beats_majority, rests_on)):
        return "not tested at this scale"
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
    word = {"supported": "widened", "contradicted": "narrowed", "inconclusive": "did not clearly change"}
    return f"; tuning {word[verdict([wider])]} it: {wider}"


def cue_claim(
    results: Results, kind: str, file: str, own: str, like: list[Lines], cue: np.ndarray | None, voted: bool
) -> list[Cell]:
    """`own` is the model's own test set. If `voted`, the split rests on the models in `like`."""
    if cue is None or not results.runs(kind):
        return [MISSING, None]
    hits, zero = results.hits(kind, file, like), "zero-shot-copa-*" if "copa" in kind else "zero-shot-nli"
    gap = stats.difference(hits[:, cue], hits[:, ~cue])
    change = widening(hits, results.hits(zero, file, like), cue) if results.runs(zero) else ""
    rests_on = [results.get(kind, own), like] if voted else [results.get(kind, own)]
    return [verdict([gap], rests_on), f"gap {gap or 'undefined'}{change}"]


def kavumba_claims(results: Results) -> Iterator[list[Cell]]:
    claim = "K: prompts exploit cues"
    for name in ("MNLI", "SNLI"):
        task, own = kavumba.NLI_SETS[name]
        like = results.get(f"prompt-{task}", "hans-test")
        cue = hans.entailed(like[0]) if like else None
        cells = cue_claim(results, f"prompt-{task}", "hans-test", own, like, cue, False)
        yield [claim, f"HANS, {name} prompts", *cells]
    for name, (task, file) in kavumba.NLI_SETS.items():
        for splitter, kind in kavumba.SPLITTERS.items():
            split = kavumba.vote(results, kind.format(task), file)
            yield [claim, f"{name}, {splitter}", *cue_claim(results, f"prompt-{task}", file, file, *split, True)]
    file, split = "copa-test", kavumba.vote(results, "shuffled-copa", "copa-test")
    yield [claim, "COPA, 32 examples, shuffled heads", *cue_claim(results, "copa-32-*", file, file, *split, True)]
    for shots, paper in (("32", " (the paper finds no gap)"), ("100", "")):
        cells = cue_claim(results, f"copa-{shots}-*", file, file, *kavumba.easy_items(results), False)
        yield [claim, f"COPA, {shots} examples, easy and hard{paper}", *cells]
    for name in ("MNLI", "SNLI"):
        task, own = kavumba.NLI_SETS[name]
        models, shuffled = kavumba.shuffled_pair(results, f"prompt-{task}")
        cells = [MISSING, None]
        if models:
            same, chance = hans.unchanged(models, shuffled, np.ones(len(models[0]), bool))
            evidence = f"{same} of predictions survive shuffling, where the claim needs 80; by chance {chance}"
            cells = [verdict([minus(same, 80)], [results.get(f"prompt-{task}", own)]), evidence]
        yield ["K: prompts hardly use word order", f"HANS, {name} prompts", *cells]


def srikanth_claims(results: Results) -> Iterator[list[Cell]]:
    for task, name in srikanth.SETS.items():
        kinds = "partial", "full", "ngrams-full"
        partial, full, ngrams = (results.get(f"{kind}-{task}", f"{task}-test") for kind in kinds)
        cells: list[Cell] = [MISSING, None]
        if partial:
            accuracy, baseline = stats.proportion(right(partial)), majority(partial[0])
            cells = [verdict([minus(accuracy, baseline)]), f"partial input {accuracy}; majority {baseline:.1f}"]
        yield ["S: the data has shortcuts", name, *cells]

        cells = [MISSING, None]
        if found := srikanth.calibrated(results, task):
            gain = confidence.context_gain(found[0], *found[2:])
            cells = [verdict([gain], [partial, full]), f"confidence changes by {gain} where partial input is right"]
        yield ["S: context raises confidence", name, *cells]

        cells = [MISSING, None]
        if partial and full and ngrams:
            after = results.get(f"full-{task}", f"{task}-edited")
            hits, chance = right(after), 100 / len(confidence.labels_of(after[0]))
            margins: dict[str, Number | None] = {"chance": minus(stats.proportion(hits), chance)}
            for control, models in srikanth.controls(results, task, after).items():
                margins[control] = stats.paired(hits - right(models).mean(0))
            evidence = f"{stats.share(hits)} on the edits; " + ", ".join(f"over {x} by {m}" for x, m in margins.items())
            cells = [verdict(list(margins.values()), [partial, full, ngrams]), evidence]
        yield ["S: full-input models use context", name, *cells]


def claims_table(results: Results) -> Table:
    rows = [*kavumba_claims(results), *srikanth_claims(results)]
    return Table("Claims and verdicts", ["claim", "on", "verdict", "evidence"], rows, [RULE])
