"""The Makefile's decisions, with a stand-in for Python that only records its calls; and the report."""

import os
import shlex
import shutil
import subprocess

import pytest
from conftest import ROOT, ok, refused, spawn

from report import SECTIONS

FAKE = """#!/bin/sh
echo "$*" >> "$(dirname "$0")/calls"
for word in "$@"; do
  case "$1 $previous" in
    "train_"*" --out") mkdir -p "$word" && touch "$word/run.json";;
    "plot_"*" --json") mkdir -p "$(dirname "$word")" && touch "$word";;
    "report.py --out") mkdir -p "$word" && touch "$word/README.md";;
  esac
  previous=$word
done
"""


@pytest.fixture
def make(tmp_path, corpora):
    (tmp_path / "python").write_text(FAKE)
    (tmp_path / "python").chmod(0o755)
    shutil.copytree(corpora, tmp_path / "data")
    folders = [f"{name}={tmp_path / name.lower()}" for name in ("PYTHON", "DATA", "RUNS", "RESULTS")]

    def run(*args):
        """The commands that make ran."""
        (tmp_path / "calls").write_text("")
        env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
        subprocess.run(["make", "SCALE=cpu", *folders, *args], cwd=ROOT, env=env, check=True, capture_output=True)
        return (tmp_path / "calls").read_text().splitlines()

    return run


def test_make_repeats_only_what_changed(make, tmp_path):
    first = make("-j4", "all")
    assert len(first) == len(set(first)) == 37 and first[-1].startswith("report.py")
    assert [call.split()[0] for call in first if "/curve.42 " in call] == ["train_prompt.py", "plot_attention.py"]
    for path in (tmp_path / "runs").rglob("*"):
        os.utime(path, (0, 0))
    assert make("all") == []
    (tmp_path / "runs/full-snli.13/run.json").unlink()
    assert ["full-snli.13 --set-aside" in call for call in make("all")] == [True, False]
    assert len(make("all", "COPA_HEAD=--epochs 1")) == 4  # three seeds, and the report
    with (tmp_path / "data/dsnli/edited.jsonl").open("a") as file:
        file.write("\n")
    assert len(make("all", "COPA_HEAD=--epochs 1")) == 5
    (report,) = make("s-table-2")  # the COPA heads were made with other settings
    assert "full-snli.13" in report and "shuffled-copa" not in report


def test_fewshot_fetches_only_the_data_that_it_lacks(make, tmp_path):
    for name in ("hans", "copa"):
        shutil.rmtree(tmp_path / "data" / name)
    calls = make("fewshot")
    assert [call.split()[2] for call in calls if "data.prepare" in call] == ["hans"]
    assert sum(call.startswith("train_prompt.py") for call in calls) == 7 == len(calls) - 2


def test_each_kind_of_paper_scale_command_runs(make, tiny, tmp_path):
    models = [f"BASE={tiny}/mlm", f"LARGE={tiny}/mlm", f"LARGE_MNLI={tiny}/classifier"]
    calls = [shlex.split(call) for call in make("all", "SCALE=paper", *models) if call.startswith("train_")]
    kinds = {call[-2].split("/")[-1].split(".")[0]: call for call in calls}
    assert (len(calls), len(kinds)) == (83, 33)
    for kind in ("prompt-mnli", "copa-100-quoted", "shuffled-copa", "hypothesis-mnli", "full-dsnli", "large-mnli"):
        shorter = ["--steps", "2"] * (kind != "large-mnli")
        assert "accuracy" in ok(*kinds[kind], *shorter, "--eval-limit", 8, "--out", tmp_path / kind)


def test_every_section_of_the_report_is_a_target():
    listed = subprocess.check_output(["make", "help"], cwd=ROOT, text=True).split()
    assert set(SECTIONS) == {word for word in listed if word.startswith(("k-", "s-", "large-", "hans-"))}


def test_the_committed_report_is_what_the_committed_predictions_give(tmp_path):
    committed = ROOT / "results/cpu"
    assert "torch" not in spawn("-X", "importtime", "report.py", "--runs", committed / "runs", "--out", tmp_path).stderr
    made = {path.relative_to(tmp_path) for path in tmp_path.rglob("*.*")}
    assert made == {
        path.relative_to(committed)
        for path in committed.rglob("*.*")
        if "runs" not in path.relative_to(committed).parts
    }
    for path in made:
        assert path.suffix == ".png" or (tmp_path / path).read_bytes() == (committed / path).read_bytes(), path
    assert "missing" not in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_missing_runs_are_shown_as_missing(tmp_path):
    said = ok("report.py", "--runs", ROOT / "results/cpu/runs", "--use", "full-snli.13", "--out", tmp_path)
    assert "supported" not in said.split("A claim is")[0] and "missing" in said
    rows = (tmp_path / "tables/s-table-1.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert ["missing" in row for row in rows] == [True, True, False, *[True] * 5]
    (tmp_path / "README.md").write_text("mine")
    assert "not an earlier report" in refused("report.py", "--runs", tmp_path, "--out", tmp_path)
