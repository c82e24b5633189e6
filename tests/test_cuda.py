"""The CUDA path against the CPU's. `make gpu-check` runs these; without a GPU they are skipped."""

import json

import pytest
import torch
from conftest import ok
from test_parity import METHODS, assert_alike, outputs
from test_training import CPU, setup, train

from model.device import choose_device, cuda_precisions
from model.training import Recipe

pytestmark = [pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU"), pytest.mark.usefixtures("auto")]
PRECISIONS = pytest.mark.parametrize("precision", cuda_precisions() if torch.cuda.is_available() else ["none"])


@METHODS
@PRECISIONS
def test_logits_and_gradients_match_the_cpus(tiny, corpora, task, head, precision):
    on_the_gpu = outputs(tiny, corpora, task, head, choose_device("cuda", precision))
    assert_alike(on_the_gpu, outputs(tiny, corpora, task, head, CPU), precision)


@PRECISIONS
def test_attention_runs_in_a_fused_kernel_that_is_not_cudnns(tiny, corpora, precision):
    model, examples, method = setup(tiny / "mlm", corpora)
    device = choose_device("cuda", precision)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile, device.autocast():
        method.loss(model.to(device.torch_device).train(), examples)
    names = " ".join(event.name for event in profile.events())
    assert "efficient_attention" in names and "cudnn_attention" not in names


@METHODS
@PRECISIONS
def test_a_step_never_waits_for_the_gpu(tiny, corpora, task, head, precision):
    model, examples, method = setup(tiny / "mlm", corpora, task, head)
    device = choose_device("cuda", precision)
    modes = ["default", "error", "error", "default"]  # the first step allocates, and the last one's loss is read

    def loss_of(model, batch):
        torch.cuda.set_sync_debug_mode(modes.pop(0))
        return method.loss(model, batch)

    try:
        train(model.to(device.torch_device), examples, loss_of, Recipe(4), device)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not modes


@PRECISIONS
def test_the_loop_learns(tiny, corpora, precision):
    model, examples, method = setup(tiny / "mlm", corpora, head=True)
    device, before = choose_device("cuda", precision), method.loss(model, examples).item()
    train(model.to(device.torch_device), examples, method.loss, Recipe(60, batch_size=21, lr=5e-3), device)
    assert method.loss(model.eval(), examples).item() < 0.7 * before


def test_a_script_chooses_the_gpu_and_mixed_precision(tiny, corpora, tmp_path):
    flags = ["--task", "mnli", "--steps", 4, "--eval-every", 2, "--checkpoint-every", 0]
    ok("train_prompt.py", *flags, "--model", tiny / "mlm", "--data-dir", corpora, "--out", tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["device"] == torch.cuda.get_device_name() and run["precision"] in ("bf16", "fp16")
