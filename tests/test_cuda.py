"""The CUDA path against the CPU's. `make gpu-check` runs these; without a GPU they are skipped."""

import json

import numpy as np
import pytest
import torch
from conftest import ok
from test_training import CPU, setup

from model.device import choose_device
from model.inference import predict
from model.training import Recipe, make_optimizer, train, train_step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
METHODS = pytest.mark.parametrize(("task", "head"), [("snli", False), ("snli", True), ("copa", False), ("copa", True)])
PRECISIONS = pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])


@METHODS
@PRECISIONS
def test_logits_and_gradients_match_the_cpus(tiny, corpora, task, head, precision):
    results = []
    for device in (CPU, choose_device("cuda", precision)):
        model, examples, method = setup(tiny / "mlm", corpora, task, head)
        logits = predict(model.to(device.at), method.logits, examples, len(examples), device)
        with device.autocast():
            loss = method.loss(model, examples)
        results.append((logits, torch.autograd.grad(loss * 1024, model.encoder.layers[0].up.weight)[0].cpu().flatten()))
    np.testing.assert_allclose(results[1][0], results[0][0], atol=0.1 if precision == "bf16" else 0.02)
    assert torch.cosine_similarity(results[0][1], results[1][1], dim=0) > 0.95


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
