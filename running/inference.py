"""Logits for many examples: sorted by length, in batches of a token budget."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from data.cli import progress_bar
from model.device import Device
from model.losses import Example, Objective

CHUNK = 4096  # examples held as tokens at one time, so that memory does not grow with the file


def _tokens_in(example: Example) -> int:
    return sum(len(x.ids) for x in example.inputs)


def by_length(examples: list[Example], budget: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches of about `budget` tokens."""
    sizes = [_tokens_in(example) for example in examples]
    batch: list[int] = []
    for n in sorted(range(len(examples)), key=lambda n: -sizes[n]):
        if batch and sizes[batch[0]] * (len(batch) + 1) > budget:
            yield batch
            batch = []
        batch.append(n)
    yield batch


def _in_order(scored: list[tuple[list[int], np.ndarray]], device: Device) -> np.ndarray:
    """Join each batch's (indices, logits), from every process, in the order of the indices."""
    if device.processes > 1:
        shares = [scored] * device.processes
        dist.all_gather_object(shares, scored)
        scored = sum(shares, [])
    indices = np.concatenate([batch for batch, _ in scored])
    logits = np.concatenate([scores for _, scores in scored])
    return logits[indices.argsort()]


@torch.no_grad()
def predict(model: nn.Module, logits: Objective, examples: Iterable[Example], total: int, device: Device) -> np.ndarray:
    """(examples, labels), in the order given. Several processes take the batches in turn."""
    model.eval()
    budget = (
        1024 if device.torch_device.type == "cpu" else 16384
    )  # a CPU is fastest while the activations fit in its cache
    stream = iter(examples)
    results: list[np.ndarray] = []
    # One autocast for all batches, so that it casts each weight once.
    with progress_bar(None, "predicting", total, "row") as bar, device.autocast():
        while True:
            chunk = list(islice(stream, CHUNK))
            if not chunk:
                return np.concatenate(results)
            scored = []
            for batch in islice(by_length(chunk, budget), device.rank, None, device.processes):
                scored.append((batch, logits(model, [chunk[n] for n in batch])))
                bar.update(len(batch) * device.processes)
            on_host = [(batch, scores.cpu().numpy()) for batch, scores in scored]  # only now, so that a GPU runs ahead
            results.append(_in_order(on_host, device))
