"""Which edits make a run another run, and what a repeated command then does."""

import json
import shutil
import subprocess
import sys

import pytest
from conftest import jsonl, ok, refused, spawn

from running import code

NGRAMS = ["train_head.py", "--task", "snli", "--model", "ngrams", "--out", "runs/mine"]
PROGRAM = """
import sys
sys.path.append(".")
import train_head
def never_called():
    from helpers import loss
sys.argv = "mine --task snli --model ngrams --out runs/mine".split()
train_head.main()
"""


def append(path, text):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def test_comments_and_files_that_are_not_imported_change_nothing(clone):
    spawn(*NGRAMS, cwd=clone)
    source = (clone / "model/ngrams.py").read_text()
    (clone / "model/ngrams.py").write_text(
        source.replace('"""A bag', '# Mine.\n\n"""Some bag').replace(" = 4\n", "=4\n")
    )
    for name in ("scratch.py", "model/.ipynb_checkpoints/ngrams.py", "analysis/tables.py", "model/changes.py"):
        append(clone / name, "X = 1\n")
    assert "already holds this run, finished\n" in spawn(*NGRAMS, cwd=clone).stderr


@pytest.mark.parametrize("state", ["run.json", "unfinished.json"])
def test_after_an_edit_a_command_typed_by_hand_trains_anew_and_loses_nothing(clone, state):
    spawn(*NGRAMS, cwd=clone)
    old = jsonl(clone / "runs/mine/predictions/dev.jsonl")
    append(clone / "model/ngrams.py", "LONGEST = 1\n")
    assert "code has changed" in spawn(*NGRAMS, "--any-code", cwd=clone).stderr
    assert jsonl(clone / "runs/mine/predictions/dev.jsonl") == old

    (clone / "runs/mine/run.json").rename(clone / "runs/mine" / state)
    said = spawn(*NGRAMS, cwd=clone).stderr
    size = sum(path.stat().st_size for path in (clone / "runs/set-aside").rglob("*"))
    assert "from other code" in said and float(said.split("(")[-1].split("kB")[0]) == pytest.approx(size / 1e3, abs=9)
    assert jsonl(clone / "runs/mine/predictions/dev.jsonl") != old
    assert jsonl(clone / "runs/set-aside/mine-1/predictions/dev.jsonl") == old


def test_the_users_own_modules_count_and_so_does_any_notebook(clone):
    append(clone.parent / "mine.py", PROGRAM)
    append(clone.parent / "helpers/loss.py", "from . import rates\n")
    append(clone.parent / "helpers/rates.py", "RATE = 1\n")
    spawn("../mine.py", cwd=clone)
    assert "already holds" in spawn("../mine.py", cwd=clone).stderr
    for name in ("helpers/rates.py", "mine.py"):
        append(clone.parent / name, "RATE = 2\n")
        assert "from other code" in spawn("../mine.py", cwd=clone).stderr
    assert all("from other code" in spawn("-c", PROGRAM, cwd=clone).stderr for _ in range(2))


def test_a_library_does_not_count(clone):
    append(clone.parent / "mine.py", PROGRAM.replace('append(".")', 'extend([".", "../site"])'))
    append(clone.parent / "site/helpers.py", "loss = 1\n")
    (clone.parent / "site/helpers-1.0.dist-info").mkdir()
    spawn("../mine.py", cwd=clone)
    append(clone.parent / "site/helpers.py", "loss = 2\n")
    assert "already holds" in spawn("../mine.py", cwd=clone).stderr


def test_a_checkpoint_of_other_code_stops_the_command_and_the_resumed_run_matches_neither(base, tmp_path, monkeypatch):
    def killed(*args):
        raise KeyboardInterrupt

    command = ["train_head.py", "--task", "snli", *base, "--steps", 2, "--checkpoint-every", 0, "--out", tmp_path]
    monkeypatch.setattr("running.run_info.code_checksum", lambda _: "old")
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="interrupted"):
        patch.setattr("running.finetune.finish", killed)
        ok(*command)
    monkeypatch.setattr("running.run_info.code_checksum", lambda _: "new")
    assert "ANY_CODE=1 (--any-code)" in refused(*command, "--set-aside")
    assert "resuming after step 2" in ok(*command, "--any-code")
    for version in ("old", "new"):
        monkeypatch.setattr("running.run_info.code_checksum", lambda _, version=version: version)
        assert "other code" in refused(*command, "--same-code")


def test_a_run_never_sets_aside_its_base_model_or_its_input(base, corpora, tmp_path):
    run = tmp_path / "run"
    command = ["train_head.py", "--task", "snli", *base, "--steps", 1, "--set-aside", "--out", run]
    ok(*command)
    shutil.copy(corpora / "snli/dev.jsonl", run / "mine.jsonl")
    (run / "link").symlink_to(corpora)
    for flags in (["--model", run], ["--eval", run / "mine.jsonl"], ["--add", run / "link/snli/dev.jsonl"]):
        assert "which this run reads" in refused(*command, *flags)
    assert (run / "run.json").exists() and not (tmp_path / "set-aside").exists()


CHANGE = """
from dataclasses import replace
LIMIT = 10
WORDS = set()
WORDS.add("not")

def is_short(text):
    return len(text.split()) < LIMIT and text not in WORDS

def twice(method):
    def encode(row):
        return method.encode(row.replaced({"premise": row["premise"] * (1 + is_short(row["premise"]))}))
    return replace(method, encode=encode)
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("1 + is_short", "2 + is_short", False),
        ("< LIMIT", "> LIMIT", False),
        ("= 10", "= 20", False),
        ('"not"', '"no"', False),
        ("def twice(method):", 'def twice(method):  # a comment\n    """A docstring."""', True),
        ("import replace", "import field, replace\nfrom dataclasses import replace", True),
        ("def twice", "def encode(row):\n    return LIMIT\n\nOTHER = 3\n\ndef twice", True),
    ],
)
def test_a_change_is_its_function_and_what_that_uses(tmp_path, monkeypatch, old, new, is_same):
    monkeypatch.setattr(code, "CHANGES", tmp_path / "changes.py")
    code.CHANGES.write_text(CHANGE)
    before = code.change_checksum("twice")
    code.CHANGES.write_text(CHANGE.replace(old, new))
    assert old in CHANGE and (code.change_checksum("twice") == before) == is_same


def test_a_saved_run_is_refused_once_its_change_is_edited(clone):
    append(clone / "model/changes.py", CHANGE.replace("LIMIT = 10", "from mine import LIMIT"))
    append(clone / "mine.py", "LIMIT = 10\n")
    train = ["train_prompt.py", "--task", "mnli", "--steps", 0, "--change-method", "twice", "--out", "run"]
    predict = ["predict.py", "--model", "run", "--example", "premise=A man sleeps.", "hypothesis=He is awake."]
    spawn(*train, cwd=clone)
    append(clone / "mine.py", "LIMIT = 20\n")  # the made-up rows are shorter than either, so their logits stay
    done = subprocess.run([sys.executable, *predict], cwd=clone, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "has been edited" in done.stderr
    run = json.loads((clone / "run/run.json").read_text())
    del run["changes"]  # as earlier releases stored it
    (clone / "run/run.json").write_text(json.dumps(run))
    spawn(*predict, cwd=clone)


def test_the_checksum_is_the_same_on_every_python(tmp_path, monkeypatch):
    """`make test-versions` runs this on others. These constructs have different trees in 3.11, 3.12 and 3.13."""
    monkeypatch.setattr(code, "CHANGES", tmp_path / "changes.py")
    code.CHANGES.write_text(
        "def f(x, *, y=None):\n    class A: pass\n    return [f'{x!r:>{y}} {z:.{y}f}' for z in x]\n"
    )
    assert code.change_checksum("f")[:16] == "8f8dd8c75bd7e8c2"
