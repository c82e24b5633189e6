"""Logits for many examples: sorted by length, in batches of a token budget."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from model.bar import progress_bar
from model.device import Device
from model.method import Example, Objective

CHUNK = 4096  # examples held as tokens at one time, so that memory does not grow with the file


def by_length(examples: list[Example], budget: int) -> Iterator[list[int]]:
    """Indices, longest first, in batches of about `budget` tokens."""
    sizes = [sum(len(x.ids) for x in example.inputs) for example in examples]
    batch: list[int] = []
    for n in sorted(range(len(examples)), key=lambda n: -sizes[n]):
        if batch and sizes[batch[0]] * (len(batch) + 1) > budget:
            yield batch
            batch = []
        batch.append(n)
    yield batch


@torch.no_grad()
def predict(model: nn.Module, logits: Objective, examples: Iterable[Example], total: int, device: Device) -> np.ndarray:
    """(examples, labels), in the order given. Several processes take the batches in turn."""
    model.eval()
    budget = 1024 if device.at.type == "cpu" else 16384  # a CPU is fastest while the activations fit in its cache
    stream, results = iter(examples), []
    # One autocast for all batches, so that it casts each weight once.
    with progress_bar(None, "predicting", total, "row") as bar, device.autocast():
        while chunk := list(islice(stream, CHUNK)):
            found = []
            for batch in list(by_length(chunk, budget))[device.rank :: device.processes]:
                found.append((batch, logits(model, [chunk[n] for n in batch])))
                bar.update(len(batch) * device.processes)
            shares = [[(batch, scores.cpu().numpy()) for batch, scores in found]] * device.processes
            if device.processes > 1:
                dist.all_gather_object(shares, shares[0])
            batches, scores = zip(*(pair for share in shares for pair in share), strict=True)
            results.append(np.concatenate(scores)[np.concatenate(batches).argsort()])
    return np.concatenate(results)
