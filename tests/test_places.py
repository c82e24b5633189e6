"""Colab, a T4, a Mac and an offline node, each by making its condition here."""

import json
import os
import re
import subprocess
import sys

import pytest
import torch
from conftest import ROOT, spawn

from data.cli import InputError
from model.device import choose_device, cuda_precisions
from model.losses import Method
from model.packing import Input, pack, pad
from running.witness import witness


def test_the_notebooks_cells_run_on_the_tiny_model(clone):
    cells = json.loads((ROOT / "class.ipynb").read_text(encoding="utf-8"))["cells"]
    program = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    program = re.sub(r"(?m)^( *)%.*", r"\1pass", program)  # it would install, and this environment is complete
    program = re.sub(r"(?m)^( *)!(.*)", r"\1subprocess.run(f'\2', shell=True, check=True)", program)
    program, _, shown = program.rpartition("\n")
    program = f"import subprocess\n{program}\nprint({shown}._repr_html_(), len(plt.get_fignums()), 'figures')"
    said = spawn("-c", program, cwd=clone, env=os.environ | {"MPLBACKEND": "agg"}).stdout
    assert "'<mask>' <- read here" in said and "Overlap of attention" in said and "3 figures" in said
    assert all(re.search(rf"\| {name} +\| +1 \| +\d+\.\d", said) for name in ("class-prompt", "my-prompt"))
    assert "<td>my-prompt</td>" in said and "<svg" in said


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
    cause = f"run `hf download {name} --include '*.json' --include model.safetensors`"
    command = [sys.executable, "predict.py", "--model", name, "--example", "premise=a", "hypothesis=b"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and cause in done.stderr


def test_a_mac_uses_its_cpu_unless_it_is_asked_for_mps(monkeypatch, auto):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert (choose_device().torch_device.type, choose_device("mps").torch_device.type) == ("cpu", "mps")


def test_the_audit_needs_no_torch(tmp_path):
    program = "import sys, runpy; sys.modules['torch'] = None; runpy.run_path('audit.py', run_name='__main__')"
    spawn("-c", program, "--demo", "--out", tmp_path)
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize(("is_installed", "python"), [(True, "python3"), (False, ".venv/bin/python")])
def test_make_builds_no_second_environment_where_cueless_is_installed(tmp_path, is_installed, python):
    for name in ["cueless", "matplotlib", *["torch"] * is_installed]:
        (tmp_path / f"{name}-1.dist-info").mkdir()
        (tmp_path / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (tmp_path / "python3").write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} -S "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    demo, test = (
        subprocess.check_output(["make", "-nB", "SCALE=cpu", target], cwd=ROOT, env=env, text=True)
        for target in ("demo", "test")
    )
    assert f"\n{python} train_prompt.py" in demo and ("venv" in demo) != is_installed
    assert "\n.venv/bin/python -m pytest" in test and "--requirement" in test


def test_a_card_that_torch_cannot_run_is_passed_over_with_the_reason(monkeypatch, capsys, auto):
    def no_kernel(*args, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device().torch_device.type == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(InputError, match="no kernel image.*--device cpu"):
        choose_device("cuda")


def test_a_runs_stored_logits_are_computed_at_the_highest_precision():
    seen = []
    method = Method(str, lambda *_: seen.append(torch.get_float32_matmul_precision()) or torch.zeros(1), None)
    torch.set_float32_matmul_precision("high")  # as choosing a GPU sets it
    try:
        witness(torch.nn.Identity(), method, [])
        assert (seen, torch.get_float32_matmul_precision()) == (["highest"], "high")
    finally:
        torch.set_float32_matmul_precision("highest")


def test_sigterm_frees_the_folder(tmp_path):
    hold = "import sys, pathlib, data.files as f\nwith f.locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, tmp_path], cwd=ROOT, **pipes) as holder:
        holder.stdout.readline()
        assert (tmp_path / ".in-use").exists()
        holder.terminate()
        assert holder.wait() == 143 and not (tmp_path / ".in-use").exists()
