"""Colab, a T4, a Mac and an offline node, each by making its condition here."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch
from conftest import ROOT, spawn

from model.device import cuda_precisions
from model.packing import Input, pack, pad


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


def test_offline_a_model_that_is_not_cached_gets_the_command_that_fetches_it(tmp_path):
    name = "lab/roberta-base"
    cause = f"run `hf download {name} config.json tokenizer.json model.safetensors`"
    command = [sys.executable, "predict.py", "--model", name, "--example", "premise=a", "hypothesis=b"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and cause in done.stderr
