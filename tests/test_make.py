"""The Makefile's decisions, with a stand-in for Python that only records its calls."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, ok

from report import SECTIONS

FAKE = """#!/bin/sh
test "$2" = running.outdated && exit
echo "$*" >> "$(dirname "$0")/calls"
for word in "$@"; do
  case "$*" in *--archive-only) break;; esac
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

    def run(*args, archiving=False):
        """The commands that make ran."""
        (tmp_path / "calls").write_text("")
        env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
        subprocess.run(["make", "SCALE=cpu", *folders, *args], cwd=ROOT, env=env, check=True, capture_output=True)
        calls = (tmp_path / "calls").read_text().splitlines()
        return [call for call in calls if archiving or "--archive-only" not in call]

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
    used = report.partition("--expect")[0]
    assert "full-snli.13" in used and "shuffled-copa" not in used


def test_a_single_run_is_a_target_and_is_archived_at_once(make):
    trained, archived = make("prompt-mnli.13", archiving=True)
    assert "--seed 13" in trained and archived.endswith("--use prompt-mnli.13 --archive-only")
    assert make("prompt-mnli.13") == []
    assert len(make("attention-tuned.42")) == 2  # it draws the model of another run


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
    assert (len(calls), len(kinds)) == (87, 35)
    for kind in ("prompt-mnli", "copa-100-quoted", "shuffled-copa", "hypothesis-mnli", "full-dsnli", "large-mnli"):
        shorter = ["--steps", "2"] * (kind != "large-mnli")
        assert "accuracy" in ok(*kinds[kind], *shorter, "--eval-limit", 8, "--out", tmp_path / kind)


def test_every_section_of_the_report_is_a_target():
    listed = subprocess.check_output(["make", "help"], cwd=ROOT, text=True).split()
    assert set(SECTIONS) == {word for word in listed if word.startswith(("k-", "s-", "large-", "hans-"))}


def test_again_repeats_a_finished_run(make):
    make("full-snli.13")
    (call,) = make("full-snli.13", "AGAIN=1")
    assert call.endswith("--again")


@pytest.mark.parametrize("name", ["DATA", "RUNS", "RESULTS"])
def test_a_space_in_a_folder_is_refused_before_anything_runs(make, tmp_path, name):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        make("all", f"{name}={tmp_path}/my {tmp_path}/folder")
    assert b"holds a space" in failure.value.stderr and failure.value.stderr.count(b"\n") == 1
    assert not (tmp_path / "calls").read_text()


@pytest.mark.parametrize(("torch_says", "scale"), [("echo yes", "paper"), ("exit 1", "cpu")])
def test_torch_decides_whether_a_listed_card_counts(tmp_path, torch_says, scale):
    for name, body in {"nvidia-smi": "echo GPU 0: a card", "asked": torch_says}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert f"SCALE={scale} " in subprocess.check_output(
        ["make", f"PYTHON={tmp_path}/asked"], cwd=ROOT, env=env, text=True
    )


def test_the_remedies_are_no_part_of_all_and_have_equal_steps_and_rows(make, tmp_path):
    assert not any("remedy-" in call for call in make("all"))
    calls = make("remedies", f"REMEDIES={tmp_path}/remedies")
    heads = [shlex.split(call) for call in calls if call.startswith("train_head") and "ngrams" not in call]
    assert len(heads) == 15 and sum(call.startswith("train_prompt") for call in calls) == 12
    for head in heads:
        value = dict(zip(head, head[1:], strict=False))
        kept = round(int(value["--train-size"]) * (1 - float(value.get("--drop-share", 0))))
        added = int(Path(value["--add"]).stem) if "--add" in head else 0
        assert (value["--steps"], kept + added) == ("200", 3200)
        assert head.count("--eval-limit") == 1  # the scale's own limit would replace theirs
    added = (tmp_path / "runs/revised/1600.jsonl").read_text().splitlines()
    assert added == (tmp_path / "data/snli/revised-train.jsonl").read_text().splitlines()[:1600]
    larger = make("remedy-revised.13", "REMEDY_ROWS=9600", f"REMEDIES={tmp_path}/remedies")[0]
    assert "--steps 600" in larger and "--train-size 6268" in larger and "3332.jsonl" in larger
    make("remedy-revised.13", f"REMEDIES={tmp_path}/remedies")
    assert "--remedies" in calls[-1]
    assert not any(call.startswith("train_") for call in make("remedies", f"REMEDIES={tmp_path}/remedies"))
