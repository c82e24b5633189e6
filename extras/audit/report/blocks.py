"""The report as one list of blocks. The console shows the first screen; the Markdown and the page show them all."""

from collections.abc import Sequence
from pathlib import Path

from extras.audit.asking.probes import SAME
from extras.audit.cues import Cue, without_mirrors
from extras.audit.facts import Facts
from extras.audit.judging.context import ContextUse
from extras.audit.judging.judge import ModelFinding
from extras.audit.judging.same import Likeness
from extras.audit.report import advice, tables
from extras.audit.report.block import Block
from extras.audit.report.examples import cue_blocks, describe_cue

_TERMS = "A shortcut is a way to guess the label without doing the task. A cue is one such hint, such as a word."
_ACCURACY = (
    "For the accuracy where the shortcut is useless, rows count for more or for less, until our guess from the "
    "shortcut is at chance. Wrong labels and hard rows cost a little too, so a small loss blames no one."
)
_CUES = (
    "A cue is strong if its dot is far from the bar for chance, and holds if the cross is near the dot. "
    "Words were put into short rows that are easy to move, so other rows move less."
)
_LOOKED_FOR = (
    "We looked for words and word pairs, letter case, final punctuation, white space, length and overlap with the "
    "context; in multiple choice also for position, format, stock answers, and likeness to the other choices. We did "
    "not look for topics, or for a leak that needs both texts at once. Parts of words show only through a "
    "partial-input model. "
    "Figures are percentages, and brackets hold 95% intervals."
)


def _verdict(verdict: str, sentence: str, alarming: str = "yes", brief: str = "") -> Block:
    kind = "bad" if verdict == alarming else "open" if verdict in ("unclear", "untested") else "good"
    return Block(kind, sentence, brief=brief)


def _describe_accuracy(model: ModelFinding) -> str:
    if not model.accuracy:
        return ""
    text = f" Accuracy: {model.accuracy.value:.1f}%"
    if model.loss.reweighted:
        text += f", and {model.loss.reweighted.value:.1f}% where the shortcut is useless"
    if model.loss.lead_lost:
        lost = model.loss.lead_lost.shown()
        text += f". That costs {lost.value:z.0f}% [{lost.low:z.0f}, {lost.high:z.0f}] of its lead over chance"
    return text + "."


def _describe_context(use: ContextUse) -> str:
    if use.verdict == "untested":
        return "Not tested: that needs its answers on probes/other-context.jsonl."
    if not use.other:
        return "Unclear: too few of the rows were answered."
    accuracy = f"its accuracy goes from {use.own:.0f}% to {use.other.value:.0f}%"
    return f"{use.verdict.capitalize()}: with another row's, {accuracy}, and {use.changed:.0f}% of its answers change."


def _describe_likeness(same: Likeness) -> str:
    if same.verdict == "untested":
        return f"Not tested: that needs its answers on probes/{SAME}.jsonl."
    if not same.turned:
        return "Unclear: too few of the rows were answered."
    if same.verdict == "yes":
        return "Yes: exchanging them turns under 5% of its answers."
    change = f'"{same.higher}" in place of "{same.lower}" turns {same.turned.shown()}% of its answers to {same.label}'
    return f"{same.verdict.capitalize()}: {change}."


def leading_cues(facts: Facts, count: int) -> list[Cue]:
    """The user's; then those that a model relies on, that fail in the test rows, and that are most important."""
    relied = [cue for model in facts.of_models.values() for cue in model.relied_on(facts.data)[:3]]
    named = [cue for cue in facts.cues if cue.is_named]
    failing = [cue for cue in facts.cues if cue.fails][:3]
    return without_mirrors([*(x for x in relied if x.is_named), *named, *relied, *failing, *facts.cues])[:count]


def first_screen(facts: Facts) -> list[Block]:
    data, models = facts.data, facts.of_models
    blocks = [Block("title", f"Shortcut audit of {facts.sources.name}")]
    blocks += [Block("question", "Does the data contain shortcuts?"), _verdict(**vars(facts.of_data))]
    confirmed = sorted((cue for cue in facts.cues if cue.is_confirmed), key=lambda cue: not cue.fails)
    blocks += [Block("item", describe_cue(data, cue)) for cue in without_mirrors(confirmed)[:3]]
    repeated = int(data.in_training(data.texts).sum())
    if repeated:
        blocks.append(Block("item", f"{repeated:,} test rows are training rows too, and are no evidence here."))

    def ask(question: str, alarming: str, answers: Sequence[tuple[str, str, str]]) -> None:
        """Each model's answer is a verdict, a sentence, and figures."""
        blocks.append(Block("question", question))
        for name, (verdict, sentence, figures) in zip(models or [""], answers, strict=True):
            who = f"{name}. " if len(models) > 1 else ""
            brief = f"{who}{sentence.partition(':')[0]}.{figures}"
            blocks.append(_verdict(verdict, who + sentence + figures, alarming, brief))

    each = list(models.values()) or [ModelFinding()]
    relies = [(x.answer.verdict, x.answer.sentence, _describe_accuracy(x)) for x in each]
    ask("Does the model rely on them?", "yes", relies)
    if any(x.context.verdict != "untested" for x in each):
        uses = [(x.context.verdict, _describe_context(x.context), "") for x in each]
        ask(f"Does it use the {' and '.join(data.task.context)}?", "no", uses)
    if models and SAME in facts.plan.asked:
        alike = [(x.same.verdict, _describe_likeness(x.same), "") for x in each]
        ask("Does it treat your words alike?", "no", alike)
    return [*blocks, Block("text", f"Next: {advice.next_step(facts)}")]


def _about(facts: Facts) -> str:
    data = facts.data
    size = f"{len(data.train.rows):,} training rows and {len(data.test.rows):,} test rows."
    if data.in_folds:
        size = f"{len(data.rows):,} rows, each tested once, in folds."
    if facts.of_models:
        size += f" Scored on {len(facts.plan.places):,} of them: {', '.join(facts.of_models)}."
    return f"{size} {_TERMS}"


def blocks_of(facts: Facts, out: Path | None = None, about_the_sheet: str = "") -> list[Block]:
    """`out` is the audit's folder, if it has one."""
    title, *answers = first_screen(facts)
    blocks = [title, Block("small", _about(facts)), *answers]
    blocks += [Block("warning", warning) for warning in facts.warnings]
    blocks.append(Block("accuracy", _ACCURACY if facts.guesser else "", tables.accuracy_table(facts)))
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
