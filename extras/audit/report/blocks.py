"""The report as one list of blocks. The console shows the first screen; the Markdown and the page show them all."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

from extras.audit.asking.probes import SAME
from extras.audit.cues import Cue, one_per_feature
from extras.audit.facts import Facts
from extras.audit.judging.same import Likeness
from extras.audit.report import advice, tables
from extras.audit.report.block import Block
from extras.audit.report.examples import cue_blocks, describe_cue

_TERMS = "A shortcut is a way to guess the label without doing the task. A cue is one such hint, such as a word."
_COLUMNS = (
    "An unanswered row counts as wrong. To make the shortcut useless, rows are weighted until the shortcut baseline "
    "is at chance. The loss is a lower bound, since it covers only the shortcuts that we found. Following cues is how "
    "many points more often a model gives a misleading word's answer than on comparable rows."
)
_INFERRED = "A language model may infer the question from the choices, so its score may overstate the leak."
_CUES = (
    "A cue is strong if its dot is far from the bar for chance, and holds if the cross is near the dot. "
    "Words were inserted into short rows whose predictions flip easily, so other rows flip less often."
)
_LOOKED_FOR = (
    "We looked for words and word pairs, letter case, final punctuation, white space, length and overlap with the "
    "context; in multiple choice also for position, format, stock answers, and likeness to the other choices. We did "
    "not look for topics, or for a leak that needs both texts at once. Parts of words show only through a "
    "partial-input model. "
    "Figures are percentages, and brackets hold 95% intervals."
)


def _verdict(verdict: str, sentence: str, alarming: str = "yes") -> Block:
    return Block("bad" if verdict == alarming else "open" if verdict in ("unclear", "untested") else "good", sentence)


def _ranking(facts: Facts) -> list[Block]:
    """Whether making the shortcut useless changes the order of the models."""
    scores = {name: x.reweighted.of_all_rows for name, x in tables.ranked(facts).items() if x.reweighted.of_all_rows}
    if len(scores) < 2:
        return []
    swaps = [
        f"{lower} passes {higher}"
        for higher, lower in combinations(scores, 2)
        if scores[lower].value > scores[higher].value
    ]
    if not swaps:
        return [Block("text", "Removing the shortcut does not change the ranking.")]
    more = f", and {len(swaps) - 3} more pairs swap" if len(swaps) > 3 else ""
    return [Block("text", f"Removing the shortcut changes the ranking: {'; '.join(swaps[:3])}{more}.")]


def _context_use(facts: Facts) -> list[Block]:
    by_verdict = defaultdict(list)
    for name, model in facts.of_models.items():
        by_verdict[model.uses_context].append(name)
    if by_verdict.keys() <= {"untested"}:
        return []
    blocks = [Block("question", f"Does the model use the {' and '.join(facts.data.task.context)}?")]
    return blocks + [
        _verdict(verdict, f"{verdict.capitalize()}: {', '.join(names)}.", "no") for verdict, names in by_verdict.items()
    ]


def _describe_likeness(same: Likeness) -> str:
    if same.verdict == "untested":
        return f"Not tested: that needs its answers on probes/{SAME}.jsonl."
    if not same.flipped:
        return "Unclear: too few of the rows were answered."
    if same.verdict == "yes":
        return "Yes: exchanging them flips under 5% of its predictions."
    change = (
        f'"{same.higher}" in place of "{same.lower}" flips {same.flipped.shown()}% of its predictions to {same.label}'
    )
    return f"{same.verdict.capitalize()}: {change}."


def leading_cues(facts: Facts, count: int) -> list[Cue]:
    """The user's; then those that a model relies on, that fail in the test rows, and that are most important."""
    relied = [cue for model in facts.of_models.values() for cue in model.relied_on(facts.data)[:3]]
    named = [cue for cue in facts.cues if cue.is_named]
    failing = [cue for cue in facts.cues if cue.fails][:3]
    return one_per_feature([*(x for x in relied if x.is_named), *named, *relied, *failing, *facts.cues])[:count]


def first_screen(facts: Facts) -> list[Block]:
    data, models = facts.data, facts.of_models
    blocks = [Block("title", f"Shortcut audit of {facts.sources.name}")]
    if models:
        blocks += [Block("models", table=tables.models_table(facts)), *_ranking(facts), Block("small", _COLUMNS)]
    blocks += [
        Block("question", "Does the data contain shortcuts?"),
        _verdict(facts.of_data.verdict, facts.of_data.sentence),
    ]
    if facts.shortcut and facts.shortcut.partial_models and data.task.choices:
        blocks.append(Block("item", _INFERRED))
    confirmed = sorted((cue for cue in facts.cues if cue.is_confirmed), key=lambda cue: not cue.fails)
    blocks += [Block("item", describe_cue(data, cue)) for cue in one_per_feature(confirmed)[:3]]
    repeated = int(data.in_training(data.texts).sum())
    if repeated:
        blocks.append(Block("item", f"{repeated:,} test rows are training rows too, and are no evidence here."))
    blocks += _context_use(facts)
    if models and SAME in facts.plan.asked:
        blocks.append(Block("question", "Does the model treat your words alike?"))
        blocks += [
            _verdict(x.same.verdict, f"{name}. {_describe_likeness(x.same)}", "no") for name, x in models.items()
        ]
    return [*blocks, Block("text", f"Next: {advice.next_step(facts)}")]


def _about(facts: Facts) -> str:
    data = facts.data
    size = f"{len(data.train.rows):,} training rows and {len(data.test.rows):,} test rows."
    if data.in_folds:
        size = f"{len(data.rows):,} rows, each tested once, in folds."
    if facts.of_models and len(facts.plan.places) < len(data.test.rows):
        size += f" The models are scored on {len(facts.plan.places):,} of them."
    return f"{size} {_TERMS}"


def blocks_of(facts: Facts, out: Path | None = None, about_the_sheet: str = "") -> list[Block]:
    """`out` is the audit's folder, if it has one."""
    title, *answers = first_screen(facts)
    blocks = [title, Block("small", _about(facts)), *answers]
    blocks += [Block("warning", warning) for warning in facts.warnings]
    blocks.append(Block("accuracy", "", tables.accuracy_table(facts)))
    if facts.fits.subsets:
        blocks += [Block("heading", "Where it leaks most"), Block("table", table=tables.subsets_table(facts))]

    cues = leading_cues(facts, 10)
    if cues:
        blocks += [Block("heading", "The cues that matter most"), Block("cues", _CUES, tables.cues_table(facts, cues))]
    for cue in cues[:6]:
        blocks += cue_blocks(facts, cue)
    if out:
        blocks += [Block("heading", "What to do next"), *advice.advice(facts, out), Block("text", about_the_sheet)]
    blocks += [Block("heading", "Methods and tables"), Block("text", _LOOKED_FOR)]
    return blocks + [Block("details", table=table) for table in tables.detail_tables(facts)]
