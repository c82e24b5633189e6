"""Colab, a T4, a Mac, Windows and a cluster, each by making its condition here."""

import errno
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from conftest import ROOT, ok, put, spawn

from benchmarks.audit_rates import make_rows
from data.cli import InputError
from model.device import cuda_precisions
from model.packing import Input, pack, pad
from running.folder import locked


def test_the_notebooks_cells_run_at_the_smoke_scale(tiny, corpora, tmp_path):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "results", "runs", "corpora")
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=left_out)
    shutil.copytree(corpora, clone / "corpora")
    cells = json.loads((ROOT / "class.ipynb").read_text(encoding="utf-8"))["cells"]
    program = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    program = re.sub(r"(?m)^( *)%.*", r"\1pass", program)  # it would install, and this environment is complete
    program = re.sub(r"(?m)^( *)!(.*)", r"\1subprocess.run(f'\2', shell=True, check=True)", program)
    program, _, shown = program.rpartition("\n")
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    env |= {"CUELESS_MODEL": str(tiny / "mlm"), "CUELESS_STEPS": "2"}
    said = spawn("-c", f"import subprocess\n{program}\nprint({shown}._repr_html_())", cwd=clone, env=env).stdout
    assert all(re.search(rf"\| {name} +\| +\d+\.\d", said) for name in ("tuned", "paper-prompt", "my-prompt"))
    assert "my-prompt, as it is" in said and "<svg" in said


def test_an_environment_is_made_without_ensurepip_and_borrows_the_torch_that_is_there(tmp_path, monkeypatch):
    from tools import environment

    installs = []
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    monkeypatch.setattr(environment, "_version_of", lambda package, python: [2, 11] if package == "torch" else [24, 1])
    monkeypatch.setattr(subprocess, "call", lambda command: installs.extend(command) or 0)
    monkeypatch.setattr(sys, "argv", ["environment.py", str(tmp_path / "env")])
    with pytest.raises(SystemExit, match="0"):
        environment.main()
    assert "include-system-site-packages = true" in (tmp_path / "env/pyvenv.cfg").read_text()
    assert "chardet==7.7.0" in installs and not any(str(word).startswith("torch") for word in installs)


@pytest.mark.parametrize(("has_bf16", "best"), [(False, "fp16"), (True, "bf16")])
def test_a_card_is_checked_only_in_the_precisions_that_it_has(monkeypatch, has_bf16, best):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bf16 or including_emulation)
    assert cuda_precisions()[-1] == best and ("bf16" in cuda_precisions()) == has_bf16


def test_padding_uses_no_index_copy_which_mps_lacked():
    batch, x = pack([Input((5, 6)), Input((7,))], torch.device("cpu")), torch.ones(3, 1, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        padded = pad(x, batch.tokens, heads=1)
        padded.sum().backward()
    assert padded.flatten().tolist() == [1, 1, 1, 0] and not any("index_copy" in x.name for x in profile.events())


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_run_and_an_audit_finish_on_a_disk_without_locks(tmp_path, monkeypatch, no_figures, number):
    def flock(*args):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    flags = ["--train", put(tmp_path / "d.jsonl", make_rows(0, "ab", 100)), "--target", "target", "--out"]
    assert "has no locks" in ok("train_head.py", *flags, tmp_path / "run", "--model", "ngrams")
    assert "has no locks" in ok("audit.py", *flags, tmp_path / "audit")
    assert (tmp_path / "run/run.json").exists() and (tmp_path / "audit/report.html").exists()


def test_on_windows_the_locked_byte_lies_beyond_the_holders_name(tmp_path, monkeypatch):
    held = []

    def locking(descriptor, mode, size):
        """As Windows does, it locks from the file's position on."""
        start = os.lseek(descriptor, 0, os.SEEK_CUR)
        if start in held:
            raise PermissionError(errno.EACCES, "Permission denied")
        held.append(start)

    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    monkeypatch.setattr("running.folder.sys", SimpleNamespace(platform="win32", argv=["first.py"]))
    with locked(tmp_path), pytest.raises(InputError, match=r"in use by process \d+ .*first.py"), locked(tmp_path):
        pass
    assert held[0] > 100_000  # there, reading a locked byte fails, and a read takes a buffer's worth


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("lab/roberta-lrage", "did you mean lab/roberta-large, which is cached?"),
        ("lab/roberta-base", "run `hf download lab/roberta-base config.json tokenizer.json model.safetensors`"),
    ],
)
def test_offline_a_typing_error_and_a_model_that_is_not_cached_each_have_their_line(tmp_path, name, cause):
    (tmp_path / "models--lab--roberta-large").mkdir()
    command = [sys.executable, "predict.py", "--model", name, "--example", "premise=a", "hypothesis=b"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and cause in done.stderr
