"""report.md: the page's answers, charts and tables, for a repository or a terminal."""

from collections.abc import Collection, Sequence
from pathlib import Path

from analysis.tables import Table, escape, render
from auditing.asking.trials import CUES
from auditing.facts import Facts
from auditing.report import sentences
from auditing.report.charts import chart_tables
from auditing.report.commands import retrain_and_compare

BRING_BACK = (
    "To test a model that this audit can't load, run it on the files in `probes/`. For each, write a JSON line such "
    'as `{"id": "...", "prediction": "LABEL"}` for every row, keeping the ids. Then repeat this command with '
    "`--predictions` and those files. Only `test.jsonl` is required; add `probs` if the model has them."
)
SHEET = (
    "`edit_sheet.csv` lists test rows that a shortcut solves. Rewrite each context in the last column so that the "
    "row's `label` becomes true; then run `predict.py` on the sheet, and `probe_partial.py edits` on its predictions."
    " That is the direct test of whether a model reads the context."
)


def markdown(found: Facts, out: Path, tables: Sequence[Table], figures: Collection[str], sheet: str) -> str:
    """`figures` are the names of the charts that were drawn, and `sheet` says what became of the edit sheet."""
    page = [f"# Shortcut audit of {escape(sentences.data_name(found))}\n"]
    for question in sentences.questions(found):
        for name, _, sentence in question.verdicts:
            who = f"{name}: " if len(question.verdicts) > 1 else ""
            page.append(f"**{escape(question.text)}** {escape(who + sentence)}\n")
    for name, model in found.of_models.items():
        page.append(f"{escape(name)}. {sentences.describe_accuracy(model)}\n")
    page += [f"**Note:** {escape(warning)}\n" for warning in found.warnings]
    page.append(f"**Next:** {sentences.next_step(found)}\n")
    for _, _, details in sentences.sections(found):
        page.append("".join(f"- {escape(text)}{f' Example: {escape(row)}' * bool(row)}\n" for text, row in details))
    for name, table in chart_tables(found).items():
        page.append(f"![{name}](figures/{name}.svg)\n" if name in figures else render(table, markdown=True))

    page.append("## What to do next\n")
    commands = "\n".join(retrain_and_compare(found, out)).splitlines()
    if commands:
        page += ["To retrain and compare:\n", "".join(f"    {line}\n" for line in commands)]
    if len(found.of_model.answers) < len(found.plan.asked):
        page.append(f"{BRING_BACK} `{CUES}.jsonl` tells most.\n" if CUES in found.plan.asked else f"{BRING_BACK}\n")
    page += [f"{sheet}\n", "## Methods and tables\n"]
    page += [f"{escape(text)}\n" for text in sentences.methods(found)]
    return "\n".join(filter(None, page + [render(table, markdown=True) for table in tables]))
