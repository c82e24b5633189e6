"""The Makefile's commands. `make -n` lists them; .ci/run runs them all, at the smoke scale."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, jsonl, ok, put

from analysis.papers import kavumba, srikanth

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}


def make(*args):
    command = ["make", "SCALE=cpu", f"PYTHON={sys.executable}", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, check=True, capture_output=True, text=True)


def commands(*args, script="train_"):
    """The calls of a script that make would run, as lists of words."""
    lines = make("-n", *args).stdout.replace("\\\n", " ").replace("&&", "\n").splitlines()
    return [shlex.split(line)[1:] for line in lines if f" {script}" in line]


def value(command, flag):
    return command[command.index(flag) + 1]


def test_a_run_of_any_seed_is_made_once_and_made_again_only_if_it_changes(corpora, tmp_path):
    run = ["ngrams-partial-snli.87", f"DATA={corpora}", f"RUNS={tmp_path}/runs", f"RESULTS={tmp_path}/results"]
    make(*run)
    assert (tmp_path / "runs/ngrams-partial-snli.87/run.json").exists() and not (tmp_path / "results").exists()
    assert "already holds this run" in make(*run).stderr
    assert "had other --eval-limit" in make(*run, "LIMITS=--eval-limit 9 --dev-limit 510").stderr
    assert "had this run" in make(*run, "LIMITS=--eval-limit 9 --dev-limit 510", "AGAIN=1").stderr


def test_all_makes_each_run_once_and_the_report_last():
    runs = [value(command, "--out") for command in commands("all")]
    assert len(runs) == len(set(runs)) == 34 and not any("remedy-" in run for run in runs)
    assert "report.py" in make("-n", "all").stdout.splitlines()[-1] and not commands("all", script="audit.py")
    assert [value(command, "--out") for command in commands("attention-tuned.42")] == ["runs/cpu/curve.42"]


def test_after_an_edit_make_stops_until_it_is_told_what_to_do(clone):
    def make_there(*args):
        command = ["make", "SCALE=cpu", f"PYTHON={sys.executable}", "ngrams-partial-snli.42", *args]
        return subprocess.run(command, cwd=clone, env=ENVIRONMENT, capture_output=True, text=True)

    predictions = clone / "runs/cpu/ngrams-partial-snli.42/predictions/dev.jsonl"
    make_there()
    old = jsonl(predictions)
    (clone / "model/ngrams.py").write_text((clone / "model/ngrams.py").read_text() + "LONGEST = 1\n")
    stopped = make_there()
    assert stopped.returncode and "AGAIN=1" in stopped.stderr and "ANY_CODE=1" in stopped.stderr
    assert not make_there("ANY_CODE=1").returncode and jsonl(predictions) == old
    assert not make_there("AGAIN=1").returncode and jsonl(predictions) != old
    assert "already holds" in make_there("AGAIN=stale").stderr
    (clone / "model/ngrams.py").write_text((clone / "model/ngrams.py").read_text() + "LONGEST = 4\n")
    assert not make_there("AGAIN=stale").returncode and jsonl(predictions) == old


def test_the_report_is_of_your_runs_if_there_are_any_and_only_publish_copies_them(tmp_path):
    def reports(*targets):
        found = commands(*targets, f"RUNS={tmp_path}", script="report.py")
        return [(value(x, "--runs"), value(x, "--out"), "--publish" in x) for x in found]

    assert reports("report") == [("results/cpu/runs", "results/cpu", False)]
    put(tmp_path / "remedy-poe.13/run.json", [])
    assert reports("report") == [("results/cpu/runs", "results/cpu", False)]
    assert reports("remedies-report") == [(str(tmp_path), "results/local/cpu/remedies", False)]
    put(tmp_path / "curve.42/run.json", [])
    assert reports("report") == [(str(tmp_path), "results/local/cpu", False)]
    assert reports("publish") == [(str(tmp_path), "results/cpu", True), (str(tmp_path), "results/remedies", True)]


def test_fewshot_asks_only_for_its_own_data():
    assert sorted(command[2] for command in commands("fewshot", script="-m data.prepare")) == ["hans", "mnli", "snli"]


def test_each_kind_of_paper_scale_command_runs(tiny, corpora, tmp_path):
    models = [f"BASE={tiny}/mlm", f"LARGE={tiny}/mlm", f"LARGE_MNLI={tiny}/classifier", f"DATA={corpora}"]
    kinds = {Path(value(command, "--out")).stem: command for command in commands("all", "SCALE=paper", *models)}
    assert not {"curve", "large-prompt-mnli"} & kinds.keys()  # other runs serve for these
    for kind in ("printed-mnli", "copa-100-quoted", "shuffled-copa", "hypothesis-mnli", "full-dsnli", "large-mnli"):
        smaller = {"large-mnli": [], "shuffled-copa": ["--steps", 2, "--shots", 8]}.get(kind, ["--steps", 2])
        assert "accuracy" in ok(*kinds[kind], *smaller, "--eval-limit", 8, "--out", tmp_path / kind)


def test_every_section_of_the_report_is_a_target():
    listed = make("help").stdout.split()
    assert {*kavumba.SECTIONS, *srikanth.SECTIONS} == {
        word for word in listed if word.startswith(("k-", "s-", "large-", "hans-"))
    }


@pytest.mark.parametrize("name", ["DATA", "RUNS", "RESULTS"])
def test_a_space_in_a_folder_is_refused_before_anything_runs(name):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        make("-n", "all", f"{name}=my folder")
    assert "holds a space" in failure.value.stderr and not failure.value.stdout


@pytest.mark.parametrize(("torch_says", "scale"), [("echo yes", "paper"), ("exit 1", "cpu")])
def test_torch_decides_whether_a_listed_card_counts(tmp_path, torch_says, scale):
    for name, body in {"nvidia-smi": "echo GPU 0: a card", "asked": torch_says}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    said = subprocess.check_output(["make", f"PYTHON={tmp_path}/asked"], cwd=ROOT, env=env, text=True)
    assert f"SCALE={scale} " in said


@pytest.mark.parametrize("rows", [3200, 9600])
def test_the_remedies_heads_have_equal_steps_and_rows(rows):
    heads = [x for x in commands("remedies", f"REMEDY_ROWS={rows}", script="train_head") if "--steps" in x]
    assert len(heads) == 15
    for head in heads:
        dropped = float(value(head, "--drop-share")) if "drop" in head else 0
        added = int(Path(value(head, "--add")).stem) if "--add" in head else 0
        assert round(int(value(head, "--train-size")) * (1 - dropped)) + added == rows
        assert value(head, "--steps") == str(rows // 16)
        assert head.count("--eval-limit") == 1  # the scale's own limit would replace theirs


def test_the_shots_and_the_revised_rows_follow_the_data(corpora, tmp_path):
    data = shutil.copytree(corpora, tmp_path / "corpora")
    shots, revised = tmp_path / "shots/42-ordinary.jsonl", tmp_path / "revised/1600.jsonl"
    for source in ("mnli/16-42/train.jsonl", "snli/revised-train.jsonl"):
        make(shots, revised, f"DATA={data}", f"RUNS={tmp_path}")
        put(data / source, [row | {"premise": "New."} for row in jsonl(data / source)])
    make(shots, revised, f"DATA={data}", f"RUNS={tmp_path}")
    assert {row["premise"] for row in jsonl(shots) + jsonl(revised)} == {"New."}
