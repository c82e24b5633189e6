"""report.html: one file that needs nothing else. All text passes through `_tag`, which escapes it."""

import html
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from analysis.tables import Table, cell_text
from auditing.asking.reading import Answers
from auditing.asking.trials import CUES
from auditing.cues import Cue
from auditing.data_verdict import describe_cue
from auditing.facts import Facts, excerpt
from auditing.features import pattern_of
from auditing.judging.each_cue import Reliance
from auditing.judging.judge import ModelFinding
from auditing.report import sentences
from auditing.report.charts import as_svg, chart_tables, leading_cues
from auditing.report.commands import retrain_and_compare
from auditing.report.sentences import describe_harm, describe_reliance
from auditing.report.tables import data_tables, model_tables, subsets_table
from data.tasks import Row

_STYLE = """
.cueless { font: 16px/1.4 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 70rem; margin: auto;
  padding: .5rem 1rem; overflow-wrap: anywhere }
.cueless h1 { font-size: 1.5rem; margin: .5rem 0 .2rem } .cueless h2 { font-size: 1.25rem; margin: 1.8rem 0 .4rem }
.cueless h3 { font-size: 1rem; margin: .9rem 0 .2rem } .cueless p { margin: .35rem 0 }
.cueless small { color: #555 } .cueless mark { background: #F0E442; print-color-adjust: exact }
.cueless .columns { display: grid; gap: 0 2.5rem;
  grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) }
.cueless .columns > * { min-width: 0 }
.cueless .verdict { border-left: 5px solid #999; padding-left: .6rem }
.cueless .bad { border-color: #D55E00 } .cueless .good { border-color: #009E73 }
.cueless .warning { background: #fff4d6; padding: .2rem .6rem } .cueless .next { margin-top: 1rem }
.cueless figure { margin: .8rem 0 0 } .cueless svg { width: 100%; max-width: 33rem; height: auto; display: block }
.cueless blockquote { margin: .4rem 0; padding: .3rem .7rem; background: #f4f4f4 }
.cueless .wide { overflow-x: auto } .cueless pre { background: #f4f4f4; padding: .6rem; white-space: pre-wrap }
.cueless table { border-collapse: collapse; font-size: .85rem; overflow-wrap: normal }
.cueless td, .cueless th { border-bottom: 1px solid #ddd; padding: .25rem .5rem; text-align: left }
.cueless td.number { text-align: right; white-space: nowrap } .cueless td.long { min-width: 12rem }
.cueless summary { cursor: pointer; margin: .4rem 0 }
.cueless figure, .cueless section { break-inside: avoid } .cueless h2, .cueless h3 { break-after: avoid }
@media print { .cueless { font-size: 12px } .cueless svg { max-width: 25rem } }
"""
_MOST_EXAMPLES = 6
_MOST_SUBSETS = 15


class _Html(str):
    """Markup of ours, which is not escaped again."""


def _tag(name: str, *children: str, kind: str = "") -> _Html:
    inner = "".join(child if isinstance(child, _Html) else html.escape(child) for child in children)
    return _Html(f'<{name} class="{kind}">{inner}</{name}>' if kind else f"<{name}>{inner}</{name}>")


def _table(table: Table) -> _Html:
    lines = [_tag("tr", *(_tag("th", column) for column in table.columns))]
    for row in table.rows:
        kinds = ["number" if not isinstance(cell, str) else "long" if len(cell) > 24 else "" for cell in row]
        lines.append(_tag("tr", *(_tag("td", cell_text(cell), kind=k) for cell, k in zip(row, kinds, strict=True))))
    notes = [_tag("p", _tag("small", note)) for note in table.notes]
    return _tag("div", _tag("div", _tag("table", *lines), kind="wide"), *notes)


def _folded(title: str, *children: str) -> _Html:
    return _tag("details", _tag("summary", title), *children)


def _chart(name: str, table: Table, *captions: str) -> _Html:
    drawn = as_svg(name, table)  # matplotlib escapes its text
    caption = _tag("figcaption", _tag("small", " ".join(captions)))
    return _tag("figure", _Html(drawn) if drawn else _table(table), caption)


def _verdicts(found: Facts) -> list[_Html]:
    parts = []
    for question in sentences.questions(found):
        parts.append(_tag("h3", question.text))
        for name, verdict, sentence in question.verdicts:
            mood = "bad" if verdict == question.alarming else "" if verdict in ("unclear", "untested") else "good"
            who = [_tag("b", f"{name}. ")] if len(question.verdicts) > 1 else []
            parts.append(_tag("p", *who, sentence, kind=f"verdict {mood}"))
    if len(found.of_models) == 1:
        parts.append(_tag("p", sentences.describe_accuracy(found.of_model), kind="next"))
    parts.append(_tag("p", _tag("b", "What to do next: "), sentences.next_step(found), kind="next"))
    return parts + [_tag("p", warning, kind="warning") for warning in found.warnings]


def _first_screen(found: Facts, accuracy: Table) -> list[_Html]:
    data, names = found.data, list(found.of_models)
    size = f"{len(data.train.rows):,} rows."
    if not data.in_folds:
        test = sentences.files_name(found.sources.test_files)
        size = f"{len(data.train.rows):,} training rows, and {len(data.test.rows):,} test rows"
        size += f" of {test}." if test else "."
    models = f" Model{'s' * (len(names) > 1)}: {', '.join(names)}." if names else ""
    terms = "A shortcut is a way to guess the label without doing the task. A cue is one such hint, such as a word."
    chart = _chart("accuracy", accuracy, *sentences.explain_accuracy(found))
    return [
        _tag("h1", f"Shortcut audit of {sentences.data_name(found)}"),
        _tag("p", size + models),
        _tag("p", _tag("small", terms)),
        _tag("div", _tag("div", *_verdicts(found)), chart, kind="columns"),
    ]


def _marked(text: str, cue: Cue, most: int = 220) -> list[str]:
    """An excerpt, with the cue's words marked."""
    if not cue.feature.is_lexical:
        return [excerpt(text, 0, most)]
    pattern = pattern_of(cue.feature)
    first = pattern.search(text)
    parts = pattern.split(excerpt(text, first.start() if first else 0, most))
    return [_tag("mark", part) if n % 2 else part for n, part in enumerate(parts)]


def _line(name: str, *text: str) -> _Html:
    return _tag("div", _tag("small", f"{name}: "), *text)


def _example(found: Facts, cue: Cue, row: Row) -> _Html:
    task, marked = found.data.task, found.example_fields(cue)
    lines = []
    for field in task.fields:
        name = f"{field} (right)" if field in task.choices and field == row["label"] else field
        if field in marked:
            text = _marked(row[field], cue)
            is_whole = field in task.choices and not cue.feature.is_lexical
            lines.append(_line(name, *([_tag("mark", *text)] if is_whole else text)))
        elif row[field]:
            lines.append(_line(name, excerpt(row[field], 0, 120)))
    return _tag("blockquote", *lines, *([] if task.choices else [_line("label", row["label"])]))


def _answer_to(found: Facts, answers: Answers, n: int, label: str) -> str:
    """What the first seed said of one trial."""
    classes, trial = found.data.test.classes, answers.rows[n]
    said = classes[answers.classes[0, n]] if answers.classes[0, n] >= 0 else "nothing"
    watched = found.data.test.class_of(getattr(trial, "field", "") if found.data.task.choices else label)
    if answers.log_probs is None or np.isnan(answers.log_probs[0, n, watched]):
        return f"→ {said}"
    return f"→ {said} ({classes[watched]}: {np.exp(answers.log_probs[0, n, watched]):.0%})"


def _before_and_after(found: Facts, model: ModelFinding, one: Reliance) -> list[_Html]:
    """The row on which putting the cue in moved the model most."""
    pair = model.sway.example(one.cue, one.effect.label) if model.sway and one.effect else None
    if not (pair and one.effect):
        return []
    answers = model.asked[CUES]
    after: Any = answers.rows[pair[1]]
    if not after.where:  # only its id is known
        return []
    lines = []
    for name, n in zip(("before", "after"), pair, strict=True):
        said = _tag("b", _answer_to(found, answers, n, one.effect.label))
        where = f"{after.field}, {name}"
        lines.append(_line(where, *_marked(answers.rows[n][after.field], one.cue), " ", said))
    return [_tag("blockquote", *lines)]


def _cue(found: Facts, cue: Cue) -> _Html:
    parts = [_tag("h3", cue.name), _tag("p", "It" + describe_cue(cue).removeprefix(cue.name), " ", describe_harm(cue))]
    if cue.example is not None:
        parts.append(_example(found, cue, found.data.rows[cue.example]))
    for name, model in found.of_models.items():
        for one in [one for one in model.cues if one.cue is cue]:
            mood = {"yes": "bad", "none_found": "good"}.get(one.verdict, "")
            says = {"yes": "relies on it", "none_found": "does not follow it"}.get(
                one.verdict, "may or may not follow it"
            )
            who = name if len(found.of_models) > 1 else "The model"
            parts.append(_tag("p", _tag("b", f"{who} {says}. "), describe_reliance(one), kind=f"verdict {mood}"))
            if one.verdict == "yes" or len(found.of_models) == 1:
                parts += _before_and_after(found, model, one)
    return _tag("section", *parts)


def _cues(found: Facts, table: Table) -> list[_Html]:
    first, *others = [_cue(found, cue) for cue in leading_cues(found)]
    chart = _chart("cues", table, *sentences.explain_cues(found))
    shown = [chart, _tag("div", first, *others[:1]), *others[1 : _MOST_EXAMPLES - 1]]
    parts = [_tag("h2", "The cues that matter most"), _tag("div", *shown, kind="columns")]
    if others[_MOST_EXAMPLES - 1 :]:
        parts.append(_folded("More examples", _tag("div", *others[_MOST_EXAMPLES - 1 :], kind="columns")))
    return parts


def body(found: Facts, out: Path | None, tables: list[Table] | None = None) -> str:
    charts = chart_tables(found)
    parts = [_tag("style", _Html(_STYLE)), *_first_screen(found, charts["accuracy"])]
    if found.of_data.by_subset:
        subsets = subsets_table(found)
        parts += [_tag("h2", subsets.title), _table(replace(subsets, rows=subsets.rows[:_MOST_SUBSETS]))]
    if "cues" in charts:
        parts += _cues(found, charts["cues"])
    if out and retrain_and_compare(found, out):
        parts += [_tag("h2", "Retrain and compare"), _tag("pre", "\n".join(retrain_and_compare(found, out)))]
    parts.append(_tag("h2", "Methods and tables"))
    parts.append(_folded("How each answer was reached", *(_tag("p", text) for text in sentences.methods(found))))
    parts += [_folded(table.title, _table(table)) for table in tables or data_tables(found) + model_tables(found)]
    return _tag("div", *parts, kind="cueless")


def page(found: Facts, out: Path, tables: list[Table]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += _tag("title", f"Shortcut audit of {sentences.data_name(found)}")
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{body(found, out, tables)}</body></html>\n'
