"""The installed package, beside a user's own data/ and model.py; and the examples of docs/audit.md."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pandas
import pytest
from conftest import ROOT, put, spawn
from smoke import stand_in

import audit
from benchmarks.audit_rates import make_rows

PIP = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
PROGRAM = """
import sys
path = list(sys.path)
import cueless.audit, cueless.model.ngrams, cueless.data.reader
from cueless.audit import audit
found = audit("data/rows.jsonl", context="context", target="target", model=lambda rows: ["a"] * len(rows))
found.save("from-python")
assert sys.path == path and not {"torch", "model", "data", "analysis"} & sys.modules.keys()
print(found.data_has_shortcuts)
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_command_and_the_function_work_once_installed(tmp_path, source):
    if source == "wheel":
        spawn("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path, ROOT)
        (address,) = tmp_path.glob("*.whl")
        assert {name.split("/")[0] for name in zipfile.ZipFile(address).namelist() if "dist-info" not in name} == {
            "cueless"
        }
    else:
        left_out = shutil.ignore_patterns(".*", "__pycache__", "results", "runs", "corpora")
        clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=left_out)
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m all"):
            subprocess.run(["git", *command.split()], cwd=clone, check=True, capture_output=True)
        address = f"git+{clone.as_uri()}"
    spawn(*PIP, "--target", tmp_path / "site", address)
    home = put(tmp_path / "home/data/rows.jsonl", make_rows(0, "ab")).parent.parent
    for decoy in ("model.py", "data/__init__.py", "audit.py"):
        (home / decoy).write_text("raise SystemExit('imported the wrong module')")
    options = {"cwd": home, "env": os.environ | {"PYTHONPATH": f"{home}{os.pathsep}{tmp_path / 'site'}"}}

    def cueless(*args):
        return subprocess.check_output([tmp_path / "site/bin/cueless", *args], text=True, **options)

    flags = ["--train", "data/rows.jsonl", "--context", "context", "--target", "target"]
    assert "zork" in cueless("audit", *flags, "--out", "out")
    assert "full input" in cueless("train_head", *flags, "--model", "ngrams", "--out", "run")
    assert all("usage" in cueless(name, "--help") for name in ("prepare", "report", "minimal"))
    failed = subprocess.run(
        [tmp_path / "site/bin/cueless", "train_head", "--task", "snli", "--out", "x"],
        **options,
        capture_output=True,
        text=True,
    )
    assert "run cueless prepare snli" in failed.stderr
    for name in ("audit", "train_prompt", "train_head", "predict", "probe_partial", "prepare", "minimal"):
        assert not re.search(r"python |(?<!changes)\.py", cueless(name, "--help")), name
    assert "usage" in spawn("-m", "cueless.data.plant", "--help", **options).stdout
    assert spawn("-c", PROGRAM, **options).stdout == "yes\n" and (home / "from-python/report.html").exists()


def test_an_editable_install_says_what_to_do_instead(tmp_path):
    done = subprocess.run([sys.executable, *PIP, "--target", tmp_path, "-e", ROOT], capture_output=True, text=True)
    assert done.returncode and "use `pip install .`" in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [0, 1])
def test_the_examples_in_the_manual(tiny, tmp_path, monkeypatch, no_figures, number):
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/audit.md").read_text(encoding="utf-8"), re.DOTALL)[
        number
    ]
    assert len([line for line in example.splitlines() if line]) < 10
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "cueless.audit", audit)
    for seed, name in enumerate(("train", "test")):
        pandas.DataFrame(make_rows(seed, "ab")).rename(columns={"target": "text"}).to_csv(f"{name}.csv")
        put(tmp_path / f"{name}.jsonl", stand_in("snli", name, 240))
    variables = {}
    exec(example.replace("FacebookAI/roberta-large-mnli", str(tiny / "classifier")), variables)
    found = variables["found"]
    assert found.data_has_shortcuts == ("unclear", "yes")[number] and found.unanswered == 0
    if number == 0:
        assert '"zork" in the text' in json.loads((tmp_path / "audit/audit.json").read_text())["swayed_by"]
