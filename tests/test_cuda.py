"""The CUDA path against the CPU's. `make gpu-check` runs these; without a GPU they are skipped."""

import json

import pytest
import torch
from conftest import ok
from test_parity import METHODS, assert_alike, outputs
from test_training import CPU, setup, train, train_step

from model.device import choose_device, cuda_precisions
from model.training import Recipe, make_optimizer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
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
        method.loss(model.to(device.at).train(), examples)
    names = " ".join(event.name for event in profile.events())
    assert "efficient_attention" in names and "cudnn_attention" not in names


@METHODS
@PRECISIONS
def test_a_step_never_waits_for_the_gpu(tiny, corpora, task, head, precision):
    model, examples, method = setup(tiny / "mlm", corpora, task, head)
    device, recipe = choose_device("cuda", precision), Recipe(2, accumulate=2)
    optimizer = make_optimizer(model.to(device.at).train(), recipe)
    step = (model, examples, method.loss, optimizer, torch.amp.GradScaler(enabled=precision == "fp16"), recipe, device)
    train_step(*step)  # the first step allocates
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = train_step(*step)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@PRECISIONS
def test_the_loop_learns(tiny, corpora, precision):
    model, examples, method = setup(tiny / "mlm", corpora, head=True)
    device, before = choose_device("cuda", precision), method.loss(model, examples).item()
    train(model.to(device.at), examples, method.loss, Recipe(60, batch_size=21, lr=5e-3), device)
    assert method.loss(model.eval(), examples).item() < 0.7 * before


def test_a_script_chooses_the_gpu_and_mixed_precision(tiny, corpora, tmp_path):
    flags = ["--task", "mnli", "--steps", 4, "--eval-every", 2, "--checkpoint-every", 0]
    ok("train_prompt.py", *flags, "--model", tiny / "mlm", "--data-dir", corpora, "--out", tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["device"] == torch.cuda.get_device_name() and run["precision"] in ("bf16", "fp16")
