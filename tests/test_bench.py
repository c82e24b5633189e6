"""The benchmark's peers must do the same work as we do. Nothing here looks at a time."""

from argparse import Namespace

import numpy as np
import pytest
import torch
from conftest import needs_the_reference

from benchmarks import workloads
from benchmarks.bench import CASES
from benchmarks.peers import peer
from data.files import read_json, write_json
from model.device import Device


@pytest.mark.parametrize("case", ["prompt-train", "head-train", "copa-train"])
def test_each_peer_gives_our_logits_before_and_after_a_step(tiny, corpora, tmp_path, case):
    needs_the_reference()
    (task, kind, *_, peers), cpu = CASES[case], Device(torch.device("cpu"))
    args = Namespace(model=str(tiny / "mlm"), random_weights=False, data_dir=corpora)
    workloads.write_weights(args, tmp_path)
    method, weights = workloads.method_for(task, kind, args, tmp_path), tmp_path / ("head" if kind == "head" else "mlm")
    config = read_json(weights / "config.json")
    write_json(weights / "config.json", config | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    batch, changes = [method.encode(row) for row in workloads.rows_of(task, args)[:6]], []
    sides = [workloads.ours(weights, method, cpu), *(peer(weights, kind, side, cpu) for side in peers)]
    first = sides[0][0](batch)
    for logits, train_on in sides:
        np.testing.assert_allclose(before := logits(batch), first, atol=1e-4)
        assert train_on([batch[:3], batch]) > 0
        changes.append(logits(batch) - before)
    size = np.abs(changes[0]).max()
    assert size > 1e-4 and all(np.abs(change - changes[0]).max() < size / 20 for change in changes[1:])
