"""What the report says of one cue: how strong it is, a row that has it, and what each model makes of it."""

import re

from extras.audit.asking.probes import CUES
from extras.audit.cues import RIGHT, WRONG, Cue, outcomes
from extras.audit.facts import Facts
from extras.audit.features import pattern_of
from extras.audit.inputs import name_in_file
from extras.audit.judging.figures import CueFigures
from extras.audit.report.block import Block
from extras.audit.rows import Data

_MOST_MODELS = 3
_MOODS = {"yes": "bad", "none_found": "good", "unclear": "open"}


def describe_cue(data: Data, cue: Cue) -> str:
    shares = [cue.train.share, cue.train.base_rate, cue.test.share]
    if not cue.train.rows:
        return f"{cue.feature.name} is in no training row."
    if data.task.choices:
        shares = [1 - share if cue.label == WRONG else share for share in shares]
        text = f"is right in {shares[0]:.0%} of the {cue.train.rows:,} questions that offer it"
    else:
        text = f"means {cue.label} in {shares[0]:.0%} of its {cue.train.rows:,} rows"
    in_test = f", but in {shares[2]:.0%} of its test rows" if cue.fails else ""
    return f"{cue.feature.name} {text} (chance: {shares[1]:.0%}){in_test}."


def _excerpt(text: str, pattern: re.Pattern[str] | None, most: int = 200) -> str:
    match = pattern.search(text) if pattern else None
    start = max(0, min(match.start() - most // 2, len(text) - most)) if match else 0
    return ("…" if start else "") + text[start : start + most] + ("…" if start + most < len(text) else "")


def _example(data: Data, cue: Cue, pattern: re.Pattern[str] | None) -> list[Block]:
    """A training row of modest length on which the cue is right."""
    rows, is_right, _ = outcomes(data, data.train, cue.feature, cue.label)
    rows = data.by_rank(rows[is_right])
    if not len(rows):
        return []
    row = data.rows[rows[abs(data.lengths[rows] - 20).argmin()]]
    texts = {name_in_file(row, field): _excerpt(row[field], pattern) for field in data.task.fields}
    lines = [(field, texts[field]) for field in data.task.fields if texts[field]]
    return [Block("example", lines=[*lines, ("label", name_in_file(row, row["label"]))], marked=pattern)]


def _describe_reliance(data: Data, result: CueFigures) -> str:
    errors, picks, effect, label = result.errors, result.picks, result.effect, result.cue.label
    sentences = []
    if picks:
        sentences.append(f"It picks this in {picks.picked:.0f}% of the questions, where {picks.right:.0f}% is right.")
    elif errors.misled:
        follows = f"it gives the cue's answer {errors.followed:.0f}% of the time"
        sentences.append(f"On the {errors.misled:,} rows where the cue misleads, {follows}.")
        sentences.append(f"A model that ignored the cue could reach {errors.expected:.0f}%.")
    if effect:
        does = f"says {label}"
        if data.task.choices:
            does = "picks that choice" if label == RIGHT else "avoids that choice"
        shares = f"{effect.without + effect.flipped.value:z.0f}% of the rows tried, against {effect.without:.0f}%"
        sentences.append(f"With the cue inserted, it {does} on {shares}.")
    return " ".join(sentences) or "The cue misleads on no test row."


def cue_blocks(facts: Facts, cue: Cue) -> list[Block]:
    data = facts.data
    pattern = None if cue.feature.measure else pattern_of(cue.feature.text)
    harm = "" if cue.can_flag(data) else " It may be fair evidence, so it flags no model."
    blocks = [
        Block("question", cue.feature.name),
        Block("text", "It" + describe_cue(data, cue).removeprefix(cue.feature.name) + harm),
    ]
    blocks += _example(data, cue, pattern)
    models = list(facts.of_models.items())
    if len(models) > _MOST_MODELS:  # audit.json has every cue for every model
        models = [(name, model) for name, model in models if cue in model.relied_on(data)][:_MOST_MODELS]
    for name, model in models:
        for result in [x for x in model.cues if x.cue is cue]:
            mood = "bad" if cue in model.relied_on(data) else _MOODS[model.verdict_on(result)]
            blocks.append(Block(mood, f"{name}. {_describe_reliance(data, result)}"))
            if not (result.effect and cue in model.flipping_cues):
                continue
            trials = model.answers[CUES]
            before, after = result.effect.example
            field = trials.rows[after].field
            if trials.rows[before][field] != trials.rows[after][field]:  # else only the trials' ids are known
                said = {n: data.test.classes[trials.votes[n].argmax()] for n in (before, after)}
                lines = [(f"it says {said[n]}", _excerpt(trials.rows[n][field], pattern)) for n in said]
                blocks.append(Block("example", lines=lines, marked=pattern))
    return blocks
