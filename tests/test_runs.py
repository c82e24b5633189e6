"""Run folders: sharing a disk, missing files, changed code, and making one from Python."""

import csv
import errno
import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import ROOT, jsonl, ok, put, refused, spawn

from data.cli import InputError
from data.splits import load_splits
from data.tasks import TASKS
from model.head import make_head
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from model.training import Recipe
from running.finetune import run_roberta
from running.folder import Output
from running.hub import locate


@pytest.fixture
def ngrams(corpora, tmp_path):
    flags = ["--task", "snli", "--model", "ngrams", "--data-dir", corpora, "--eval", corpora / "snli/test.jsonl"]
    return ["train_head.py", *flags, "--out", tmp_path / "run"]


def edit_record(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


@pytest.mark.parametrize("has_locks", [True, False])
def test_a_second_command_is_refused_and_a_kill_frees_the_folder(ngrams, tmp_path, monkeypatch, has_locks):
    def flock(*args):
        raise OSError(errno.ENOLCK, "No locks available")

    if not has_locks:
        monkeypatch.setattr("fcntl.flock", flock)
    hold = "import sys, pathlib, data.files as f\nwith f.locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path / "run"], cwd=ROOT, **pipes) as holder:
        holder.stdout.readline()
        assert "in use by another command" in refused(*ngrams)
        holder.kill()
    ok(*ngrams)
    assert {path.name for path in (tmp_path / "run").iterdir()} == {
        "run.json",
        "model.safetensors",
        "trained_on.txt",
        "predictions",
    }


def test_no_output_replaces_another_file(ngrams, corpora, tmp_path):
    run, data = tmp_path / "run", corpora / "snli/test.jsonl"
    for name in ("run.json", "predictions/dev.jsonl", "."):
        refused(*ngrams, "--json", run / name)
    assert not run.exists()
    ok(*ngrams, "--json", run / "tables.json")
    predict = ["predict.py", "--model", run, "--data", data, "--overwrite"]
    assert "another output" in refused(*predict, "--out", tmp_path / "p", "--json", tmp_path / "p")
    for name in ("run.json", "model.safetensors", "predictions/dev.jsonl"):
        assert "a file of the run" in refused(*predict, "--out", run / name)
    split = ["split", "--partial", run / "predictions/snli-test.jsonl", "--data", data, "--out", tmp_path]
    assert "another output" in refused("probe_partial.py", *split, "--json", tmp_path / "with_cues.jsonl")


@pytest.mark.parametrize("name", ["model.safetensors", "predictions/snli-test.jsonl"])
def test_a_run_that_has_lost_a_file_says_so_and_can_be_made_again(ngrams, tmp_path, name):
    ok(*ngrams)
    (tmp_path / "run" / name).unlink()
    assert f"is missing {name}" in refused(*ngrams)
    ok(*ngrams, "--again")
    assert (tmp_path / "run" / name).exists() and (tmp_path / "set-aside/run-1/run.json").exists()


def cut(path):
    """Drop the last line, so that a prediction file still parses."""
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b"\n", 0, -1) + 1] if "json" in path.suffix else content[:-8])


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "predictions/dev.jsonl"])
def test_a_finished_run_with_a_cut_file_is_not_kept(base, tmp_path, name):
    command = ["train_prompt.py", "--task", "mnli", *base, "--steps", 0, "--out", tmp_path]
    ok(*command)
    cut(tmp_path / name)
    assert f"is missing {name}, or its end" in refused(*command)


def test_a_resumed_run_writes_its_cut_files_again(ngrams, tmp_path):
    ok(*ngrams)
    run = tmp_path / "run"
    whole = {path: path.read_bytes() for path in (run / "predictions/snli-test.jsonl", run / "model.safetensors")}
    metrics = json.loads((run / "run.json").read_text())["metrics"]
    (run / "run.json").rename(run / "unfinished.json")
    for path in whole:
        cut(path)
    assert "unfinished" in ok(*ngrams)
    assert {path: path.read_bytes() for path in whole} == whole
    assert json.loads((run / "run.json").read_text())["metrics"] == metrics


def test_a_killed_runs_temporary_files_are_cleared(ngrams, tmp_path):
    leftover = put(tmp_path / "run/.tmp1234/model.safetensors", [])
    ok(*ngrams)
    assert not leftover.parent.exists()


def test_weights_that_do_not_fit_on_the_disk_end_in_one_line(ngrams, tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    options = {"cwd": ROOT, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, *map(str, ngrams)], preexec_fn=small_disk, **options)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "model.safetensors" in done.stderr
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["unfinished.json"]
    ok(*ngrams)


def test_running_out_of_memory_while_predicting_ends_in_one_line(prompt_run, corpora, tmp_path, monkeypatch):
    monkeypatch.setattr("model.roberta.gelu", lambda x: x.new_empty(2**60))
    flags = ["--model", prompt_run, "--data", corpora / "snli/test.jsonl", "--out", tmp_path / "p", "--device", "cpu"]
    assert "out of memory" in refused("predict.py", *flags) and not list(tmp_path.iterdir())


def test_a_flag_that_an_old_run_lacks_had_its_default(ngrams, tmp_path):
    ok(*ngrams)
    edit_record(tmp_path / "run", lambda run: run["settings"].pop("debias"))
    assert "already holds this run" in ok(*ngrams)
    assert "with other --debias" in refused(*ngrams, "--debias", "poe")


def test_a_run_from_python_is_the_scripts(tiny, base, corpora, tmp_path):
    ok("train_prompt.py", "--task", "mnli", *base, "--steps", 3, "--lr", 1e-3, "--out", tmp_path / "script")
    source, recipe = locate(str(tiny / "mlm")), Recipe(3, lr=1e-3)
    tokenizer = Tokenizer(source.file("tokenizer.json"))

    task, splits = load_splits(TASKS["mnli"], data_dir=corpora, shots=16)
    method = make_prompt(tokenizer, task, NLI_TEMPLATE, NLI_VERBALIZER)
    run_roberta(source, task, splits, method, recipe, Output(tmp_path / "new"), device="cpu")

    dev = corpora / "mnli/16-42/dev.jsonl"
    ok("predict.py", "--model", tmp_path / "new", "--data", dev, "--out", tmp_path / "p.jsonl", "--device", "cpu")
    assert jsonl(tmp_path / "p.jsonl") == jsonl(tmp_path / "script/predictions/dev.jsonl")


@pytest.mark.usefixtures("no_figures")
def test_the_report_lists_runs_that_were_made_from_python(tiny, corpora, tmp_path):
    source = locate(str(tiny / "mlm"))
    tokenizer = Tokenizer(source.file("tokenizer.json"))
    task, splits = load_splits(TASKS["mnli"], data_dir=corpora, shots=16)
    methods = {"prompt": make_prompt(tokenizer, task, NLI_TEMPLATE, NLI_VERBALIZER), "head": make_head(tokenizer, task)}
    for name, method in methods.items():
        run_roberta(source, task, splits, method, Recipe(1), Output(tmp_path / "runs" / name))
    ok("report.py", "--runs", tmp_path / "runs", "--out", tmp_path / "out")
    with (tmp_path / "out/tables/runs.csv").open(encoding="utf-8-sig") as file:
        assert [(row["run"], row["training rows"]) for row in csv.DictReader(file)] == [
            ("head", "48 of 392,702"),
            ("prompt", "48"),
        ]


def test_importing_the_model_changes_no_setting_but_loading_one_does(tiny, monkeypatch):
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(name, raising=False)  # an earlier test's model has set them, and they would be inherited
    program = f"""
import os, torch
old = dict(os.environ)
from running import finetune, hub, weights
print(os.environ == old)
weights.load_model(hub.locate({str(tiny / "mlm")!r}))
print(os.environ == old)
"""
    assert spawn("-c", program).stdout.split() == ["True", "False"]


@pytest.mark.parametrize("change", ["training rows", "test rows", "--smoothing", "bias model"])
def test_from_python_a_changed_run_is_never_taken_for_the_old(tiny, corpora, tmp_path, change):
    task, splits = load_splits(TASKS["snli"], data_dir=corpora, size=8)
    source = locate(str(tiny / "mlm"))
    method = make_prompt(Tokenizer(source.file("tokenizer.json")), task, NLI_TEMPLATE, NLI_VERBALIZER)

    def run(splits=splits, settings={}, bias=0.0):  # noqa: B006
        splits = replace(splits, bias=np.eye(8, 3) * bias)
        return run_roberta(source, task, splits, method, Recipe(1), Output(tmp_path, settings))

    assert run()["metrics"] == run()["metrics"]
    changes = {
        "training rows": {"splits": replace(splits, train=[row.replaced({"premise": "No."}) for row in splits.train])},
        "test rows": {"splits": replace(splits, scored={"dev": splits.scored["dev"][:5]})},
        "--smoothing": {"settings": {"smoothing": 0.1}},
        "bias model": {"bias": 1.0},
    }
    with pytest.raises(InputError, match=f"with other {change}"):
        run(**changes[change])


def test_a_repeated_list_flag_keeps_every_value(corpora, tmp_path):
    more = [corpora / "snli/dev.jsonl", corpora / "snli/test.jsonl"]
    flags = ["--debias", "poe", "--cue", "the", "--cue", "today", "--add", more[0], "--add", more[1]]
    ok("train_head.py", "--task", "snli", "--data-dir", corpora, "--model", "ngrams", *flags, "--out", tmp_path)
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (settings["cue"], settings["add"]) == (["the", "today"], list(map(str, more)))


def test_a_full_disk_is_named_with_its_remedy(ngrams, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("data.files.SoftFileLock", full)
    assert "is full; free some space" in refused(*ngrams)
