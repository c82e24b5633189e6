import contextlib
import io
import json
import os
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from smoke import write_corpora, write_tiny

from analysis import figures

ROOT = Path(__file__).parent.parent
os.environ["OMP_NUM_THREADS"] = "1"  # the tiny model gains nothing from more
torch.set_num_threads(1)
# Exact numbers are the CPU's. This reaches fixtures of every scope, and the processes that tests start.
os.environ |= {"CUELESS_DEVICE": "cpu", "CUELESS_PRECISION": "fp32"}


def spawn(*args, **options):
    """Run Python as a process of its own, which must succeed."""
    done = subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, **{"cwd": ROOT} | options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def call(script, *args):
    """Run a script in this process, which spares importing torch again: (exit status or message, stdout, stderr)."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        patch.object(sys, "argv", [script, *map(str, args)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


def ok(script, *args):
    status, out, err = call(script, *args)
    assert not status, (status, err)
    return out + err


def refused(script, *args):
    """The one line with which a script refuses."""
    status, out, err = call(script, *args)
    message = status if isinstance(status, str) else err.strip()
    assert status and not out and message.startswith("error: ") and "\n" not in message, (status, out, err)
    return message


def jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def put(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def tables(script, folder, *args):
    """Each table's rows, from --json."""
    ok(script, *args, "--json", folder / "numbers.json")
    return [table["rows"] for table in json.loads((folder / "numbers.json").read_text(encoding="utf-8"))["tables"]]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    write_tiny(folder := tmp_path_factory.mktemp("tiny"))
    return folder


@pytest.fixture(scope="session")
def corpora(tmp_path_factory):
    write_corpora(folder := tmp_path_factory.mktemp("corpora"))
    return folder


@pytest.fixture(scope="session")
def base(tiny, corpora):
    return ["--model", tiny / "mlm", "--data-dir", corpora, "--device", "cpu"]


@pytest.fixture(scope="session")
def prompt_run(tmp_path_factory, base, corpora):
    out, hans = tmp_path_factory.mktemp("runs") / "prompt", corpora / "hans/test.jsonl"
    flags = ["--steps", 6, "--lr", 1e-3, "--eval-every", 2, "--eval", hans, "--eval-shuffled", hans, "--watch", hans]
    spawn("train_prompt.py", "--task", "mnli", *base, *flags, "--out", out)
    return out


@pytest.fixture
def clone(tiny, corpora, tmp_path):
    """A copy of the checkout, with data. The default model's name is a folder there, which holds the tiny one."""
    left_out = shutil.ignore_patterns(".*", "__pycache__", "results", "runs", "corpora", "tests")
    folder = shutil.copytree(ROOT, tmp_path / "clone", ignore=left_out)
    shutil.copytree(corpora, folder / "corpora")
    shutil.copytree(tiny / "mlm", folder / "FacebookAI/roberta-base")
    with (folder / "data/downloads/sources.py").open("a") as file:
        file.write("URLS.clear()\n")  # so that a missing file is an error, and never a download
    return folder


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "can_draw", lambda: False)  # drawing would be most of a test's time


def needs_the_reference():
    if version("transformers").startswith("4."):  # which drops RoBERTa's output bias, among other differences
        pytest.skip("the reference is transformers 5, which needs newer tokenizers than these")


def reference(auto_class, folder, **options):
    """The plain model of `transformers`: its hub kernels would be other code, and need a network."""
    needs_the_reference()
    return auto_class.from_pretrained(folder, use_kernels=False, **options).eval()


@pytest.fixture
def auto(monkeypatch):
    """Let `auto` choose the device and the precision, as it does for users."""
    monkeypatch.delenv("CUELESS_DEVICE")
    monkeypatch.delenv("CUELESS_PRECISION")


@pytest.fixture(scope="session")
def no_dropout(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny / "mlm", tmp_path_factory.mktemp("steady") / "mlm")
    config = json.loads((folder / "config.json").read_text())
    config |= {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def first(found):
    """An audit's first model."""
    return next(iter(found.of_models.values()))


def classes(found):
    """That model's class for each test row, and -1 for no answer."""
    test = first(found).answers["test"]
    return test.votes.argmax(1) * test.answered - ~test.answered
