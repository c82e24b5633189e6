"""The comparison that tests/test_cuda.py makes between devices, shown on the CPU to catch what it is there to catch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from test_training import CPU, setup

from model import packing
from running.inference import predict

METHODS = pytest.mark.parametrize(("task", "head"), [("snli", False), ("snli", True), ("copa", False), ("copa", True)])


def outputs(tiny, corpora, task, head, device):
    """Logits and one gradient, from weights that are scaled so that the input matters."""
    model, examples, method = setup(tiny / "mlm", corpora, task, head)
    torch.manual_seed(0)
    with torch.no_grad():
        for name, p in model.named_parameters():
            if p.ndim > 1:
                p.normal_(0, 1 if name in ("encoder.words", "encoder.positions") else p.shape[1] ** -0.5)
            else:
                p.fill_(name.endswith("norm.weight"))
    examples[0] = replace(examples[0], inputs=tuple(replace(x, ids=x.ids + (9,) * 30) for x in examples[0].inputs))
    logits = predict(model.to(device.torch_device), method.logits, examples, len(examples), device)
    with device.autocast():
        loss = method.loss(model, examples)
    return logits, torch.autograd.grad(loss * 64, model.encoder.layers[0].up.weight)[0].cpu().flatten()


def assert_alike(found, expected, precision):
    """The error is measured against how much the logits differ from example to example."""
    error = np.sqrt(np.mean((found[0] - expected[0]) ** 2)) / expected[0].std(0).mean()
    assert error < (0.15 if precision == "bf16" else 0.04)
    assert torch.cosine_similarity(found[1], expected[1], dim=0) > 0.95


@METHODS
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_rounding_passes(tiny, corpora, task, head, precision):
    rounded = outputs(tiny, corpora, task, head, replace(CPU, precision=precision))
    assert_alike(rounded, outputs(tiny, corpora, task, head, CPU), precision)


FAULTS = {
    "mask": lambda batch: replace(batch, visible=torch.ones_like(batch.visible)),
    "positions": lambda batch: replace(batch, positions=batch.positions + 1),
}


@METHODS
@pytest.mark.parametrize("fault", [*FAULTS, "order"])
def test_a_fault_fails_even_the_widest_tolerance(tiny, corpora, task, head, fault, monkeypatch):
    expected = outputs(tiny, corpora, task, head, CPU)
    if fault == "order":
        logits = np.roll(expected[0], 1, axis=0)
    else:
        monkeypatch.setattr("model.roberta.pack", lambda *args: FAULTS[fault](packing.pack(*args)))
        logits, _ = outputs(tiny, corpora, task, head, CPU)
    with pytest.raises(AssertionError):
        assert_alike((logits, expected[1]), expected, "bf16")
