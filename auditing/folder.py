"""An audit's folder: its reports, the probes for an outside model, the bias scores, and the sheet."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis import edits, figures
from analysis.tables import Table, escape, render, table_json
from auditing import web_page
from auditing.answers import as_shown
from auditing.baselines import BOTH, TARGET
from auditing.cues import Cue
from auditing.finding import Finding
from auditing.probes import CUES, PROBES
from auditing.tables import charts, data_tables, model_tables
from auditing.verdict import QUESTIONS
from data.cli import InputError, note
from data.files import sha256, write_json, write_jsonl, write_text
from data.formats.sheet import write_sheet
from data.tasks import Row
from running.folder import locked

BRING_BACK = (
    "To test a model that this audit can't load, run it on the files in `probes/`. For each, write a JSON line such "
    'as `{"id": "...", "prediction": "LABEL"}` for every row, keeping the ids. Then repeat this command with '
    "`--predictions` and those files. Only `test.jsonl` is required."
)
SHEET = (
    "`edit_sheet.csv` lists test rows that a shortcut solves. Rewrite each context in the last column so that the "
    "row's `label` becomes true; then run `predict.py` on the sheet, and `probe_partial.py edits` on its predictions."
    " That is the direct test of whether a model reads the context."
)
_PROBE_FILES = [f"probes/{name}.jsonl" for name in ("train", "test", *PROBES, "reordered", CUES)]
_REPORTS = ["report.md", "report.html", "bias.jsonl"]


def check_folder(out: Path, inputs: Sequence[Path | None]) -> None:
    """An earlier audit may be replaced, but nothing else."""
    is_an_audit = (out / "audit.json").exists()
    if out.is_file() or (not is_an_audit and any((out / name).exists() for name in (*_REPORTS, "probes", "figures"))):
        raise InputError(f"--out {out} holds files that are not an audit's; choose another folder")
    written = {(out / name).resolve() for name in (*_PROBE_FILES, *_REPORTS, "audit.json")}
    for path in inputs:
        if path and path.resolve() in written:
            raise InputError(f"{path} would be written again by this audit; move it, or choose another --out")


def _write_probes(found: Finding, out: Path) -> None:
    task, sources = found.data.task, found.sources

    def whole(row: Row) -> dict[str, Any]:
        return {key: value for key, value in row.items() if key not in task.target} | as_shown(row, task)

    files: dict[str, list[dict[str, Any]]] = {}
    for name, rows in found.plan.asked.items():  # a changed row goes without its label, which may no longer be true
        files[name] = [whole(row) if name == "test" else as_shown(row, task) for row in rows]
    if sources.split or not sources.train:
        files["train"] = list(
            map(whole, sources.split[0] if sources.split else found.data.rows_of(found.data.train.rows))
        )
    for name in _PROBE_FILES:
        if Path(name).stem in files:
            write_jsonl(out / name, files[Path(name).stem], default=str)
        elif name != "probes/train.jsonl":  # a model may have been trained on that
            (out / name).unlink(missing_ok=True)


def _bias_lines(found: Finding) -> Iterator[dict[str, Any]]:
    labels, logits = found.data.task.labels, found.of_data.out_of_fold
    if logits is not None:
        answers = logits.argmax(1).tolist()
        for row, answer, scores in zip(found.data.rows, answers, logits.astype(float).round(4).tolist(), strict=False):
            by_label = dict(zip(labels, scores, strict=True))
            yield {"id": row["id"], "label": row["label"], "prediction": labels[answer], "logits": by_label}


def _write_sheet(found: Finding, path: Path) -> None:
    data, logits = found.data, found.of_data.logits
    if path.exists():
        note(f"kept {path}, which you may have filled in; delete it to get a new one")
    if path.exists() or TARGET not in logits:
        return
    test, labels = data.rows_of(data.test.rows), data.task.labels
    solvers = []
    for name in (TARGET, BOTH):
        answers = logits[name].argmax(1).tolist()
        solvers.append(
            [Row({"label": row["label"], "prediction": labels[n]}) for row, n in zip(test, answers, strict=True)]
        )
    picks = edits.pick(test, solvers, max(1, 120 // (len(labels) * (len(labels) - 1))), found.sources.seed)
    if picks:
        write_sheet(path, picks, data.task.fields, data.task.context[-1])


def _markdown(found: Finding, out: Path, tables: Sequence[Sequence[Table]]) -> str:
    page = ["# Shortcut audit\n"]
    for question, summary, details in found.sections():
        page.append(f"**{question}** {escape(summary)}\n")
        lines = [
            f"- {escape(sentence)}" + (f" Example: {escape(example)}" if example else "")
            for sentence, example in details
        ]
        page += ["\n".join(lines) + "\n"] if lines else []
    page.append(f"**Next:** {found.next_step()}\n")
    page.append(f"{escape(found.about())} Figures are percentages; brackets hold 95% intervals.\n")
    for name in ("baselines", "cues", "model"):
        (out / "figures" / f"{name}.png").unlink(missing_ok=True)
    answers = found.of_data.answer, found.of_model.answer
    for heading, answer, drawn, some in zip(("The data", "The model"), answers, charts(found), tables, strict=True):
        page += [f"## {heading}\n", f"Answer: `{answer.verdict}`. {answer.rule}\n"]
        for name, chart in drawn.items():
            if figures.save(out / "figures" / f"{name}.png", *chart):
                page.append(f"![{name}](figures/{name}.png)\n")
        page += [render(table, markdown=True) for table in some]
    steps = []
    if found.commands(out):
        lines = "\n".join(found.commands(out)).splitlines()
        steps += ["To retrain and compare:\n", "".join(f"    {line}\n" for line in lines)]
    if len(found.of_model.answers) < len(found.plan.asked):
        steps.append(f"{BRING_BACK} `{CUES}.jsonl` tells most.\n" if CUES in found.plan.asked else f"{BRING_BACK}\n")
    if (out / "edit_sheet.csv").exists():
        steps.append(f"{SHEET}\n")
    return "\n".join(page + (["## What to do next\n", *steps] if steps else []))


def _cue_json(found: Finding, cue: Cue) -> dict[str, Any]:
    reliance = found.reliance_on(cue)
    return {
        "name": cue.name,
        "field": cue.feature.field,
        "text": cue.feature.text,
        "label": cue.label,
        "rows": cue.train.rows,
        "coverage": cue.coverage,
        "share": cue.train.share,
        "base_rate": cue.train.base_rate,
        "z": cue.train.z,
        "test_rows": cue.test.rows,
        "test_share": cue.test.share if cue.test.rows else None,
        "holds": cue.in_test == "holds",
        "in_test": cue.in_test,
        "confirmed": cue.confirmed,
        "reliance": reliance.verdict if reliance else "untested",
        "example": found.example(cue, 300),
    }


def _numbers(found: Finding, tables: Sequence[Table]) -> dict[str, Any]:
    answers = dict(zip(QUESTIONS, (found.of_data.answer, found.of_model.answer), strict=True))
    return {
        "format": 1,
        **{key: answer.verdict for key, answer in answers.items()},
        "relied_on": found.relied_on,
        "partial_input_accuracy": found.partial_input_accuracy,
        "answers": {key: asdict(answer) for key, answer in answers.items()},
        "labels": found.data.task.labels,
        "data": {str(path): sha256(path) for path in (found.sources.train, found.sources.test) if path},
        "tables": [table_json(table) for table in tables],
        "cues": [_cue_json(found, cue) for cue in found.cues],
    }


def save(found: Finding, out: Path) -> None:
    check_folder(out, [found.sources.train, found.sources.test, *found.sources.predictions])
    of_data, of_model = data_tables(found), model_tables(found)
    with locked(out):
        if not (out / "audit.json").exists():
            write_json(out / "audit.json", {"format": 1})  # marks the folder as ours, should the rest be interrupted
        _write_probes(found, out)
        (out / "bias.jsonl").unlink(missing_ok=True)
        if found.of_data.out_of_fold is not None:
            write_jsonl(out / "bias.jsonl", _bias_lines(found))
        _write_sheet(found, out / "edit_sheet.csv")
        write_text(out / "report.md", _markdown(found, out, [of_data, of_model]))
        write_text(out / "report.html", web_page.page(found, out, of_data + of_model))
        write_json(out / "audit.json", _numbers(found, of_data + of_model))
