"""What a student's edits do to runs: reloading a model, freezing, and new settings."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from conftest import jsonl, ok, put, refused, spawn
from safetensors.torch import load_file

from data.cli import InputError
from data.files import WEIGHTS
from data.runs import differences, read_run
from data.splits import load_splits
from data.tasks import TASKS
from model import changes
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from model.training import Recipe
from running.finetune import run_roberta
from running.folder import Output
from running.hub import locate

NGRAMS = ["train_head.py", "--task", "snli", "--model", "ngrams", "--out", "runs/mine"]
EXAMPLE = ["--example", "premise=A man sleeps.", "hypothesis=He is awake."]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_new_recipe_field_needs_no_flag_and_makes_no_other_run(clone):
    head = ["train_head.py", "--task", "snli", "--steps", 1, "--any-code", "--out", "runs/head"]
    spawn(*head, cwd=clone)
    edit(clone / "model/training.py", "    seed: int = 42\n", "    seed: int = 42\n    beta: float = 0.9\n")
    assert "already holds this run" in spawn(*head, cwd=clone).stderr
    spawn(*head, "--again", cwd=clone)
    assert json.loads((clone / "runs/head/run.json").read_text())["settings"]["beta"] == 0.9


def test_a_run_is_refused_by_its_logits_and_not_by_an_edit_that_changes_none(clone):
    # Without --precision, a processor that has bf16 adds a line that says so.
    predict = ["predict.py", "--model", "runs/mine", "--precision", "fp32", *EXAMPLE]
    spawn("train_prompt.py", "--task", "mnli", "--steps", 0, "--out", "runs/mine", cwd=clone)
    edit(clone / "model/roberta.py", "# padding gets no weight", "# a comment")
    spawn(*predict, cwd=clone)
    edit(clone / "model/roberta.py", "batch.positions + self.first_position", "batch.positions")
    done = subprocess.run([sys.executable, *predict], cwd=clone, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and "no longer gives" in done.stderr


def test_an_encode_that_predict_cannot_know_is_refused(tiny, corpora, tmp_path):
    task, splits = load_splits(TASKS["mnli"], data_dir=corpora, shots=16)
    source = locate(str(tiny / "mlm"))
    plain = make_prompt(Tokenizer(source.file("tokenizer.json")), task, NLI_TEMPLATE, NLI_VERBALIZER)
    mine = replace(plain, encode=lambda row: plain.encode(row.replaced({"premise": row["premise"].lower()})))
    run_roberta(source, task, splits, mine, Recipe(1), Output(tmp_path))
    assert "model/changes.py" in refused("predict.py", "--model", tmp_path, *EXAMPLE)
    assert not any(row["premise"] in (tmp_path / "run.json").read_text() for row in splits.train)


def wider(model):
    model.encoder.norm = torch.nn.Sequential(model.encoder.norm, torch.nn.Linear(32, 32))
    return model


def test_a_changed_head_reloads_trains_on_and_is_refused_without_its_function(base, corpora, tmp_path, monkeypatch):
    head, run = ["train_head.py", "--task", "snli", *base, "--steps", 2], tmp_path / "run"
    assert "has no function 'wider'" in refused(*head, "--change-model", "wider", "--out", run) and not run.exists()
    monkeypatch.setattr(changes, "wider", wider, raising=False)
    ok(*head, "--change-model", "wider", "--out", run)
    ok("predict.py", "--model", run, "--data", corpora / "snli/dev.jsonl", "--out", tmp_path / "p.jsonl")
    assert jsonl(tmp_path / "p.jsonl") == jsonl(run / "predictions/dev.jsonl")

    further = [*head, "--model", run, "--out", tmp_path / "further"]
    assert "add --change-model wider" in refused(*further)
    ok(*further, "--change-model", "wider")
    assert load_file(tmp_path / "further" / WEIGHTS).keys() == load_file(run / WEIGHTS).keys()
    monkeypatch.undo()
    assert "has no function 'wider'" in refused("predict.py", "--model", run, *EXAMPLE)


def unusual(model):
    """A scalar, a tied weight, a buffer of whole numbers, one that is not stored, and a weight that is read."""
    model.gate = torch.nn.Parameter(torch.ones(()) + 0 * model.lm_bias.isnan().sum().item())
    model.encoder.layers[0].key.weight = model.encoder.layers[0].query.weight
    model.register_buffer("order", torch.arange(32).flip(0))
    model.register_buffer("two", torch.tensor(2.0), persistent=False)
    model.encoder.register_forward_hook(lambda _, inputs, x: x[:, model.order] * model.gate + model.two)
    return model


def test_unusual_parts_train_and_reload(base, corpora, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "unusual", unusual, raising=False)
    flags = ["--steps", 2, "--lr", 0.01, "--change-model", "unusual", "--checkpoint-every", 0]
    ok("train_prompt.py", "--task", "mnli", *base, *flags, "--out", tmp_path)
    ok("predict.py", "--model", tmp_path, "--data", corpora / "mnli/16-42/dev.jsonl", "--out", tmp_path / "p.jsonl")
    assert jsonl(tmp_path / "p.jsonl") == jsonl(tmp_path / "predictions/dev.jsonl")
    assert load_file(tmp_path / WEIGHTS)["gate"] != 1


def test_a_change_that_could_not_work_is_refused(base, tmp_path, monkeypatch):
    train = ["train_prompt.py", "--task", "mnli", *base, "--out", tmp_path, "--change-method", "mine"]
    monkeypatch.setattr(changes, "mine", lambda method: None, raising=False)
    assert "returns nothing" in refused(*train)
    monkeypatch.setattr(changes, "mine", lambda method: replace(method, logits=lambda *x: 2 * method.logits(*x)))
    assert "would train on the old logits" in refused(*train)


def test_an_encode_may_read_another_column_and_only_that_is_stored(base, corpora, tmp_path, monkeypatch):
    def by_genre(method):
        return replace(method, encode=lambda row: replace(method.encode(row), weight={"news": 2.0}[row["genre"]]))

    monkeypatch.setattr(changes, "by_genre", by_genre, raising=False)
    rows = [row | {"genre": "news", "author": "Private Name"} for row in jsonl(corpora / "snli/dev.jsonl")]
    flags = ["--train", put(tmp_path / "rows.jsonl", rows), "--steps", 1, "--change-method", "by_genre"]
    ok("train_prompt.py", "--task", "snli", *base, *flags, "--out", tmp_path / "run")
    ok("predict.py", "--model", tmp_path / "run", *EXAMPLE, "genre=news")
    assert "Private Name" not in (tmp_path / "run/run.json").read_text()


def test_from_python_another_seed_is_another_run(tiny, corpora, tmp_path):
    task, splits = load_splits(TASKS["mnli"], data_dir=corpora, shots=16)
    source = locate(str(tiny / "mlm"))
    method = make_prompt(Tokenizer(source.file("tokenizer.json")), task, NLI_TEMPLATE, NLI_VERBALIZER)
    run_roberta(source, task, splits, method, Recipe(1, seed=13), Output(tmp_path))
    with pytest.raises(InputError, match="with other --training-seed"):
        run_roberta(source, task, splits, method, Recipe(1, seed=21), Output(tmp_path))


def test_a_new_seed_is_like_an_old_one_that_lacks_newer_flags(prompt_run):
    new = read_run(prompt_run / "run.json")
    old = {key: value for key, value in new.items() if key != "defaults"}
    old["settings"] = {name: x for name, x in new["settings"].items() if name not in ("cue", "drop_share")}
    assert differences(new, old) == differences(old, new) == []
    new["settings"]["drop_share"] = 0.5
    assert differences(new, old) == ["--drop-share"]


@pytest.mark.parametrize("script", ["train_prompt.py", "train_head.py"])
@pytest.mark.parametrize("layers", [0, 2])
def test_frozen_weights_stay_as_they_are_even_under_weight_decay(tiny, base, tmp_path, script, layers):
    flags = ["--task", "snli", *base, "--steps", 3, "--lr", 1e-2, "--weight-decay", 0.5, "--out", tmp_path]
    assert "has 3 layers" in refused(script, *flags, "--freeze", 4).splitlines()[-1]
    ok(script, *flags, "--freeze", layers)
    before, after = load_file(tiny / "mlm" / WEIGHTS), load_file(tmp_path / WEIGHTS)
    frozen = ("roberta.embeddings.", *(f"roberta.encoder.layer.{n}." for n in range(layers)))
    for name in before.keys() & after.keys():
        assert torch.equal(before[name], after[name]) == name.startswith(frozen), name


def test_a_change_that_is_given_to_the_wrong_flag_is_told_the_right_one(base, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "wider", wider, raising=False)
    monkeypatch.setattr(changes, "same", lambda method: replace(method), raising=False)
    train = ["train_head.py", "--task", "snli", *base, "--out", tmp_path]
    assert "give it to --change-model" in refused(*train, "--change-method", "wider")
    assert "give it to --change-method" in refused(*train, "--change-model", "same")
