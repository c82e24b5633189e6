"""What each release wrote still opens. tests/stored/VERSION holds its own output for generated rows, less the weights.

The RoBERTa runs changed no weight, so the tiny model's are put back. The n-grams' are trained again from the same rows.
"""

import csv
import json
import shlex
import shutil

import pytest
from conftest import ROOT, first, jsonl, ok, put, refused
from safetensors.numpy import load_file, save_file

from audit import audit
from benchmarks.audit_rates import cue_in, make_rows
from data.files import WEIGHTS, sha256
from data.reader import read_examples
from data.tasks import Task

STORED = ROOT / "tests/stored"
VERSIONS = ["0.1", "0.2", "0.3", "0.4"]
NGRAM_KEYS = {"0.1": 3, "0.2": 4, "0.3": 5, "0.4": 5}  # how many of these each version saved
NGRAM_ARRAYS = ["features", "weights", "bias", "keeps_marks", "splits_unspaced"]


def restore(version, name, tiny, folder):
    """The run as its release left it in `folder`, and the command that repeats it."""
    shutil.copytree(STORED / "corpora", folder / "corpora")
    shutil.copytree(tiny, folder / "tiny")
    run = shutil.copytree(STORED / version / name, folder / "run")
    record = json.loads((run / "run.json").read_text())
    command = shlex.split(record["command"])[1:-1]  # less python, and the value of --out
    if name == "ngrams":
        ok(*command, "again")
        arrays = load_file(folder / "again" / WEIGHTS)
        save_file({key: arrays[key] for key in NGRAM_ARRAYS[: NGRAM_KEYS[version]]}, run / WEIGHTS)
        return run, command
    source = folder / record["base_model"]["name"]
    shutil.copy(source / "tokenizer.json", run)
    weights = load_file(source / WEIGHTS)
    for key in weights:
        if key.startswith("classifier.out_proj"):  # a run has the task's order of labels, and the tiny model another
            weights[key] = weights[key][::-1].copy()
    save_file(weights, run / WEIGHTS)
    record["base_model"]["revision"] = f"sha256:{sha256(source / WEIGHTS)}"  # processors round random weights apart
    (run / "run.json").write_text(json.dumps(record))
    return run, command


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", ["copa-prompt", "nli-prompt", "head", "ngrams"])
def test_a_run_predicts_as_it_did_and_is_kept_with_any_code(tiny, tmp_path, monkeypatch, version, name):
    monkeypatch.chdir(tmp_path)
    run, command = restore(version, name, tiny, tmp_path)
    assert "ANY_CODE=1" in refused(*command, run, "--same-code", "--set-aside")  # as make repeats it
    assert "already holds this run" in ok(*command, run, "--any-code")
    task = "copa" if "copa" in name else "snli"
    data = put(tmp_path / "d.jsonl", jsonl(f"corpora/{task}/train.jsonl") + jsonl(f"corpora/{task}/dev.jsonl"))
    ok("predict.py", "--model", run, "--data", data, "--out", "p.jsonl")
    now = {line["id"]: line["logits"] for line in jsonl("p.jsonl")}
    for line in jsonl(run / "predictions/dev.jsonl"):
        assert now[line["id"]] == pytest.approx(line["logits"], abs=1e-3)


def rows(seed, kind):
    made = make_rows(seed, "ab", 400, reliability=0.9)
    if kind == "choices":
        for row in made:
            row |= {name: row["context"] + f" {name} zork" * (cue_in(row) == name) + f" {name}" for name in "ab"}
    return made


@pytest.mark.parametrize(
    ("version", "kind"), [(x, "pairs") for x in VERSIONS[:3]] + [(x, "choices") for x in VERSIONS[1:3]]
)
@pytest.mark.parametrize("model", ["guilty", "innocent"])
def test_answers_to_probe_files_are_all_read(capsys, version, kind, model):
    fields = {"choices": ["a", "b"]} if kind == "choices" else {"target": "target"}
    answers = STORED / version / f"{kind}-{model}.jsonl.gz"
    result = audit(rows(0, kind), rows(1, kind), "context", **fields, predictions=answers)
    assert result.unanswered == 0 and (result.accuracy == 100) == (model == "innocent")
    assert "the others are not" not in capsys.readouterr().err
    if version != "0.1":  # which had no rows with a word put in
        zork = next(one for one in first(result).cues if one.cue.feature.text == "zork")
        assert (zork.cue in first(result).flipping_cues, zork.effect.flipped.below(20)) == (
            model == "guilty",
            model == "innocent",
        )


def test_a_cache_answers_for_its_model(tmp_path):
    stored = {line["row"]["target"]: line["answer"] for line in jsonl(STORED / "0.3/cache.jsonl")[:20]}
    batches = []

    def guess(rows):
        batches.append([row["id"] for row in rows])
        return [stored.get(row["target"], "a") for row in rows]

    cache = shutil.copy(STORED / "0.3/cache.jsonl", tmp_path)
    result = audit(make_rows(0, "ab", 100), make_rows(1, "ab", 20), "context", "target", model=guess, cache=cache)
    assert result.accuracy > 50 and len(batches[0]) == len(stored)  # the check, after which they are not asked again
    assert not set(batches[0]) & {row_id for batch in batches[1:] for row_id in batch}


@pytest.mark.parametrize("version", VERSIONS[:3])
def test_an_edit_sheet_reads_back_once_it_is_filled_in(tmp_path, version):
    header, *lines = (STORED / version / "edit_sheet.csv").read_text(encoding="utf-8").splitlines()
    (sheet := tmp_path / "sheet.csv").write_text("\n".join([header, *(line + "new" for line in lines)]), "utf-8")
    edits = read_examples(sheet, Task("mine", ("context",), ("target",)))
    for edit, (_, old_id, old_label, label, context, _, _) in zip(edits, csv.reader(lines), strict=True):
        assert (edit["context"], edit["label"]) == ("new", label)
        assert edit["original"] == {"id": old_id, "label": old_label, "context": context}
