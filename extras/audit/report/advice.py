"""What to do after an audit; and after a yes, the commands that train a model which relies on the cues less."""

import shlex
from pathlib import Path
from typing import Any

from data.splits import file_name
from extras.audit.facts import Facts
from extras.audit.features import OVERLAP, written
from extras.audit.report.block import Block

_REWRITE = (
    "Rewrite the most guessable rows, which come first in rows.csv. Don't drop them: the rest would only look clean to "
    "our baseline, or would leak the other way."
)
_BRING_BACK = (
    "To test a model that this audit can't load, run it on the files in probes/. For each row, write a JSON line such "
    'as {"id": "...", "prediction": "LABEL"}, with "probs" if the model has them. Then repeat this command with '
    "--predictions and those files. Only test.jsonl is required."
)


def _repair_flags(facts: Facts, out: Path) -> list[Any]:
    """The flags of a second training run, which name only what can flag a model. Empty if training is no remedy."""
    data, model = facts.data, facts.least_favourable()
    if model.answer.verdict != "yes" or not model.can_be_retrained:
        return []
    relied = model.relied_on(data)
    failing = [x for x in facts.cues if x.fails and not x.feature.measure and x.feature.field not in data.task.context]
    if relied and relied[0].feature.measure == OVERLAP and not data.task.choices:
        return ["--debias", "poe", "--bias-model", "overlap"]
    if set(failing) & set(relied):
        return ["--debias", "poe", "--cue", *(written(cue.feature.text) for cue in failing[:30])]
    if data.is_one_text:  # on IMDb, a bias model of two named words helps nowhere, while counter-examples do
        return ["--add", "ROWS-THAT-GO-AGAINST-THE-CUES.jsonl"]
    return ["--debias", "poe", "--bias", out / "bias.jsonl"]


def next_step(facts: Facts) -> str:
    model = facts.least_favourable()
    if not facts.of_models and facts.of_data.verdict == "yes":
        return f"{_REWRITE} To test a model, give --model or --predictions."
    if not facts.of_models:
        return "Test a model: give --model, or run it on the files in probes/ and give --predictions."
    if "picks" in model.flagged_by.values():
        return "Balance the choices' order, length and format, and score the model again."
    if _repair_flags(facts, Path()):
        return "Train it again without the shortcut, and compare. The report has the commands."
    if facts.of_data.verdict == "yes":
        return _REWRITE
    return "Try a test set from elsewhere, or name a word that you suspect with --cue."


def needs_train_file(facts: Facts) -> bool:
    """Whether a model is to be trained on probes/train.jsonl. In folds there is none: it would hold the test rows."""
    sources = facts.sources
    is_one_plain_file = not (sources.layout_flags or facts.data.is_layout) and len(sources.train_files) == 1
    return bool(sources.train_rows) or not (is_one_plain_file or facts.data.in_folds)


def _commands(facts: Facts, out: Path, repair: list[Any]) -> list[list[Any]]:
    task, sources = facts.data.task, facts.sources
    train, test = [out / "probes/train.jsonl"], out / "probes/test.jsonl"
    flags: list[Any] = ["--context", *task.context] if task.context else []
    flags += ["--choices" if task.choices else "--target", *([task.choice_list] if task.choice_list else task.target)]
    if not needs_train_file(facts):
        train = list(sources.train_files) or [Path("YOUR-TRAINING-ROWS.jsonl")]
        test = sources.test_files[0] if len(sources.test_files) == 1 else test
        flags += ["--label", task.label] if task.label != "label" else []
        flags += sources.layout_flags
        if sources.label_map:
            flags.append("--label-map=" + ",".join(f"{old}={new}" for old, new in sources.label_map.items()))
        if facts.data.is_layout and "--bias" in repair:  # bias.jsonl is of the mixed choices, so a new model is fitted
            repair = repair[: repair.index("--bias")]
    if facts.data.in_folds and not sources.train_rows:
        test = Path("YOUR-TEST-ROWS.jsonl")
    common = ["python", "train_head.py", "--train", *train, *flags, "--eval", test]
    before, after = (out / run / "predictions" / f"{file_name(test)}.jsonl" for run in ("plain", "repaired"))
    return [
        [*common, "--out", out / "plain"],
        [*common, *repair, "--out", out / "repaired"],
        ["python", "probe_partial.py", "compare", "--before", before, "--after", after],
    ]


def advice(facts: Facts, out: Path) -> list[Block]:
    blocks = []
    repair = _repair_flags(facts, out)
    if repair:
        commands = "\n".join(shlex.join(map(str, words)) for words in _commands(facts, out, repair))
        caution = "Expect a gain only where the shortcut fails. Rows that go against it, given with --add, help most."
        blocks += [Block("text", f"To train again and compare. {caution}"), Block("code", commands)]
    if len(facts.least_favourable().answers) < len(facts.plan.asked) and not facts.sources.is_a_log:
        blocks.append(Block("text", _BRING_BACK))
    return blocks
