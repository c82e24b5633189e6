"""The audit's findings in plain words, for the console, the page and report.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from auditing.asking.trials import CUES, SAME
from auditing.cues import RIGHT, WRONG, Cue, leading, short_name
from auditing.data_verdict import describe_cue
from auditing.facts import Facts
from auditing.judging import context
from auditing.judging.context import ContextUse
from auditing.judging.each_cue import Reliance
from auditing.judging.judge import ModelFinding
from auditing.judging.same import Likeness
from auditing.judging.stakes import shortcut_of
from auditing.verdict import QUESTIONS

Line = tuple[str, str]  # a sentence, and an example or nothing
_MOST_WORDS = 190  # on the console, which adds the page's path
_WHAT_A_CHOICE_GETS = {RIGHT: "picks that choice", WRONG: "avoids that choice"}


@dataclass(frozen=True)
class Question:
    text: str
    verdicts: list[tuple[str, str, str]]  # for each model: its name, the verdict, and a sentence
    alarming: str = "yes"  # the verdict that is bad news


def context_name(found: Facts) -> str:
    return " and ".join(found.data.task.context)


def describe_context(found: Facts, use: ContextUse) -> str:
    if use.verdict == "untested":
        return "Not tested: that needs its answers to the changed rows in probes/other-context.jsonl."
    if not use.other:
        return "Unclear: too few of the rows were answered."
    accuracy = f"its accuracy goes from {use.own:.0f}% to {use.other.value:.0f}%"
    changes = f"{use.changed:.0f}% of its answers change"
    if use.noise:
        changes += f" ({use.noise:.0f}% do when merely asked again)"
    return f"{use.verdict.capitalize()}: with another row's {context_name(found)}, {accuracy} and {changes}."


def _what_it_does(found: Facts, label: str) -> str:
    return _WHAT_A_CHOICE_GETS[label] if found.data.task.choices else f"says {label}"


def describe_likeness(found: Facts, same: Likeness) -> str:
    if same.verdict == "untested":
        return f"Not tested: that needs its answers on probes/{SAME}.jsonl."
    if same.difference is None:
        return "Unclear: too few of the rows were answered."
    if same.verdict == "yes":
        return "Yes: it answers alike, whichever of them is put in."
    leaning = f'it {_what_it_does(found, same.label)} more readily with "{same.higher}" than with "{same.lower}"'
    return f"No: {leaning}." if same.verdict == "no" else f"Unclear: {leaning}, but that may be slight."


def describe_accuracy(model: ModelFinding) -> str:
    if not model.accuracy:
        return ""
    answered = model.answers["test"].shape[1] - model.unanswered
    text = f"Accuracy: {model.accuracy.value:.1f}% of {answered:,} answered rows"
    if model.reweighted:
        text += f", and {model.reweighted.value:.1f}% if they are reweighted so that the shortcut is of no use"
    return text + "."


def describe_reliance(found: Reliance) -> str:
    errors, effect, picks = found.errors, found.effect, found.picks
    if effect and found.by == "intervention":
        control = "without it" if found.cue.feature.impose else "with a neutral word"
        does = _WHAT_A_CHOICE_GETS[effect.label] if found.cue.is_of_a_choice else f"says {effect.label}"
        shares = f"{effect.with_cue:.0f}% of the probed rows, against {effect.without:.0f}% {control}"
        text = f"With it put in, the model {does} on {shares}."
        return text + (f" Its log-odds move by {effect.log_odds}." if effect.log_odds else "")
    if picks and found.by != "errors":
        rows = (
            f"{picks.rows // 2:,} questions, each asked in two orders"
            if picks.is_reordered
            else f"{picks.rows:,} questions"
        )
        return f"In {rows}, the model picks it in {picks.picked:.0f}%, and it is right in {picks.right:.0f}%."
    if not errors.misled:
        return "It misleads on no test row."
    innocent = "like rows without it" if errors.has_controls else "chance"
    explained = f"{innocent} and wrong gold labels would explain {min(errors.expected, 100):.0f}%"
    rows = f"{errors.misled:,} rows where it misleads"
    return f"On {rows}, the model follows it {errors.followed:.0f}% of the time; {explained}."


def describe_harm(cue: Cue) -> str:
    """Being swayed is not being wrong: a model that understands "bad" is swayed by it."""
    if cue.fails:
        return f"It is harmful: it {cue.in_test} in the test rows."
    if cue.is_named:
        return "You named it as a word that should not count."
    return "It may be fair evidence; judge by the example." if cue.feature.is_lexical else ""


def _reliance_sentence(model: ModelFinding) -> str:
    harmful = [short_name(one.cue) for one in model.relied_on if one.cue.fails]
    if harmful and len(model.relied_on) == 1:
        return model.answer.summary.removesuffix(".") + ", which fails in the test rows."
    if harmful:
        verb = "fail" if len(harmful) > 1 else "fails"
        return f"{model.answer.summary} Of these, {' and '.join(harmful[:2])} {verb} in the test rows."
    if model.relied_on and all(one.cue.feature.is_lexical and not one.cue.is_named for one in model.relied_on):
        return model.answer.summary.removesuffix(".") + ", which may be fair evidence."
    return model.answer.summary


def questions(found: Facts) -> list[Question]:
    of_data, models = found.of_data.answer, found.of_models
    about_data, about_reliance = QUESTIONS.values()
    asked = [Question(about_data, [("", of_data.verdict, of_data.summary)])]
    relies = [(name, x.answer.verdict, _reliance_sentence(x)) for name, x in (models or {"": found.of_model}).items()]
    asked.append(Question(about_reliance, relies))
    if models and found.data.task.context:
        uses = [(name, x.context.verdict, describe_context(found, x.context)) for name, x in models.items()]
        asked.append(Question(f"Does the model use the {context_name(found)}?", uses, "no"))
    if models and SAME in found.plan.asked:
        alike = [(name, x.same.verdict, describe_likeness(found, x.same)) for name, x in models.items()]
        asked.append(Question("Does it treat your words alike?", alike, "no"))
    return asked


def sections(found: Facts) -> list[tuple[str, str, list[Line]]]:
    confirmed = [cue for cue in found.cues if cue.confirmed]
    of_data = [(describe_cue(cue), found.example(cue)) for cue in leading(confirmed, 5)]
    of_model = [(f"{x.cue.name}. {describe_reliance(x)}", found.example(x.cue)) for x in found.of_model.relied_on[:4]]
    verdicts = found.of_data.answer, found.of_model.answer
    return [
        (question, verdict.summary, lines + [(line, "") for line in verdict.evidence])
        for question, verdict, lines in zip(QUESTIONS.values(), verdicts, (of_data, of_model), strict=True)
    ]


def data_name(found: Facts) -> str:
    return found.sources.name or str(found.sources.train or "your rows")


def about(found: Facts) -> str:
    task, sources, data = found.data.task, found.sources, found.data
    text = f"Training: {len(data.train.rows):,} rows of {data_name(found)}. "
    if data.in_folds:
        text += "Each is tested once, in folds that keep equal contexts together. "
    else:
        rest = "a fifth that was set aside by context" if sources.split else "the test set"
        text += f"Test: {len(data.test.rows):,} rows of {files_name(sources.test_files) or sources.test or rest}. "
    text += f"Context: {', '.join(task.context) or 'none'}. "
    text += f"{'Choices' if task.choices else 'Target'}: {task.choice_list or ', '.join(task.target)}."
    for name, model in found.of_models.items():
        text += f" Model: {name}, on {model.answers['test'].shape[1]:,} test rows."
    return text


def files_name(paths: Sequence[Path]) -> str:
    """Short enough for a title: a file with its folder, or the folder of several."""
    if not paths:
        return ""
    folder = paths[0].absolute().parent.name
    return f"{folder}/{paths[0].name}" if len(paths) == 1 else f"{len(paths)} files in {folder}"


def next_step(found: Facts) -> str:
    model = found.of_model
    if not found.of_models:
        return "Test a model: give --model, or run it on the files in probes/ and give --predictions."
    if model.lacks_answers:
        return "Find out why so many answers are missing, and run the audit again."
    if model.answer.verdict == "yes":
        if any(one.by in ("picks", "reordering") for one in model.relied_on):
            return "Balance the choices' order, length and format, and score the model again."
        return "Read the cues' examples. If a cue is unfair, retrain without it: the report has the commands."
    if model.answer.verdict == "unclear" and CUES in found.plan.asked and CUES not in model.answers:
        return f"Run the model on probes/{CUES}.jsonl, and add its answers to --predictions."
    if model.answer.verdict == "unclear" and CUES in model.answers:
        return "Allow more rows with --max-rows, and give the model's probabilities if it has any."
    if found.data_has_shortcuts == "yes":
        return "Mend the most guessable rows, which come first in rows.csv."
    return "Try a harder test set, or name a word that you suspect with --cue."


def explain_accuracy(found: Facts) -> list[str]:
    """The terms of the first chart."""
    is_partial = found.data.task.context or found.data.task.choices
    texts = ["The baseline only counts words."]
    if is_partial:
        texts = ["The baseline only counts words and never sees the rest, so a clear lead over chance is a shortcut."]
    shortcut = shortcut_of(found.data, found.cues, found.of_data)
    if any(model.reweighted for model in found.of_models.values()) and shortcut:
        texts.append(f"Reweighted: rows count for more or for less, until {shortcut.name} is of no use.")
        texts.append("Hard rows lower that score too, so it is a cautious one.")
    elif found.of_models and shortcut:
        texts.append(f"There is no reweighted accuracy, since too few rows pair {shortcut.name} with some label.")
    elif found.of_models:
        texts.append("There is no reweighted accuracy, since no cue fails in the test rows and none was named.")
    if any(model.context.other for model in found.of_models.values()):
        texts.append(f"Another row's {context_name(found)} was tried on a sample of the rows.")
    return texts


def explain_cues(found: Facts) -> list[str]:
    texts = ["A cue is strong if its dot is far from the bar for chance."]
    if not found.data.in_folds:
        texts.append("It holds in the test rows if its cross is near its dot.")
    if found.of_models:
        texts.append("It moves a model if that model's line is clear of zero.")
    if any(model.sway for model in found.of_models.values()):
        texts.append("The cues were put into short rows that are easy to move, so other rows move less.")
    if any(one.effect and one.effect.log_odds for model in found.of_models.values() for one in model.cues):
        texts.append("A move of 1 in log-odds takes a model from 50% sure to 73%.")
    return texts


def methods(found: Facts) -> list[str]:
    """A paragraph for each question: its rule, and the evidence."""
    looked_for = (
        "The cues that were looked for are words, word pairs, letter case, final punctuation, length and overlap with "
        "the context; in multiple choice also position, format and stock answers. Word order, parts of words and "
        "topics were not."
    )
    about_data, about_reliance = QUESTIONS.values()
    of_data = found.of_data.answer
    texts = [f"{about(found)} Figures are percentages; brackets hold 95% intervals."]
    texts.append(" ".join([about_data, of_data.rule, looked_for, *of_data.evidence]))
    texts.append(f"{about_reliance} {found.of_model.answer.rule} A yes means swayed, and not wrong.")
    for name, model in found.of_models.items():
        texts.append(" ".join([f"{name}: {len(model.cues)} cues were tested.", *model.answer.evidence]))
    if found.of_models and found.data.task.context:
        texts.append(f"Does the model use the context? {context.RULE}")
    return texts


def _side_by_side(found: Facts) -> list[str]:
    lines = []
    for name, model in found.of_models.items():
        cues = ", ".join(short_name(one.cue) for one in model.relied_on[:2])
        parts = [f"relies on them: {model.answer.verdict.replace('_', ' ')}" + (f" ({cues})" if cues else "")]
        for what, verdict in (("uses the context", model.context.verdict), ("treats alike", model.same.verdict)):
            parts += [f"{what}: {verdict}"] if verdict != "untested" else []
        parts += [f"accuracy {model.accuracy.value:.1f}%"] if model.accuracy else []
        parts += [f"reweighted {model.reweighted.value:.1f}%"] if model.reweighted else []
        lines.append(f"{name}: {'; '.join(parts)}.")
    return lines


def summary(found: Facts) -> str:
    """For the console: the verdicts, the accuracy and the top three cues."""
    first, *others = [f"{question.text} {question.verdicts[0][2]}" for question in questions(found)]
    cues = [f"  {describe_cue(cue)}" for cue in leading([cue for cue in found.cues if cue.confirmed], 3)]
    if len(found.of_models) > 1:
        others = _side_by_side(found)
    elif found.of_model.accuracy:
        others.append(describe_accuracy(found.of_model))
    title, last = f"Audit of {data_name(found)}", f"Next: {next_step(found)}"

    def is_too_long() -> bool:
        return len(" ".join([title, first, *cues, *others, last]).split()) > _MOST_WORDS

    if is_too_long():
        cues = ["  The top cues: " + ", ".join(short_name(cue) for cue in leading(found.cues, 3)) + "."] * bool(cues)
    while is_too_long() and others:
        others.pop()
        last = "The report has more."
    return "\n".join(
        "".join(c if c.isprintable() else " " for c in line) for line in [title, first, *cues, *others, last]
    )
