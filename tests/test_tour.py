"""minimal.py against train_prompt.py, and every exercise of docs/tour.md as the page has it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT, jsonl, ok, refused, spawn
from safetensors.torch import load_file

import minimal
from data.files import WEIGHTS
from data.reader import read_examples
from data.tasks import TASKS
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.tokenizer import Tokenizer
from running.hub import locate
from running.weights import load_model, their_name

EXERCISES = re.split(r"\n\*\*\d+\. ", (ROOT / "docs/tour.md").read_text(encoding="utf-8"))[1:]


@pytest.mark.parametrize("steps", [1, 8])
def test_minimal_has_the_tokens_logits_and_updates_of_train_prompt(no_dropout, corpora, tmp_path, steps):
    tokenizer, model = Tokenizer(no_dropout / "tokenizer.json"), load_model(locate(str(no_dropout)))
    rows = read_examples(corpora / "mnli/16-42/train.jsonl", TASKS["mnli"])
    method = make_prompt(tokenizer, TASKS["mnli"], NLI_TEMPLATE, NLI_VERBALIZER)
    examples = [method.encode(row) for row in rows]
    assert [minimal.fill_prompt(tokenizer, row) for row in rows] == [example.inputs[0] for example in examples]
    torch.testing.assert_close(minimal.label_logits(model, tokenizer, rows), method.logits(model, examples))

    ok(
        "train_prompt.py",
        "--task",
        "mnli",
        "--model",
        no_dropout,
        "--data-dir",
        corpora,
        "--steps",
        steps,
        "--lr",
        minimal.LEARNING_RATE,
        "--out",
        tmp_path,
        "--device",
        "cpu",
    )
    before, theirs = load_file(no_dropout / WEIGHTS), load_file(tmp_path / WEIGHTS)
    minimal.train(model, tokenizer, rows, steps)
    changes = [
        (x - before[their_name(n)], theirs[their_name(n)] - before[their_name(n)])
        for n, x in model.state_dict().items()
    ]
    ours, expected = (torch.cat([x.flatten() for x in side]) for side in zip(*changes, strict=True))
    assert expected.abs().max() > 5e-6 and (ours - expected).norm() < 0.01 * expected.norm()


def test_minimal_runs_and_names_what_is_missing(tiny, corpora, tmp_path):
    said = ok("minimal.py", "--model", tiny / "mlm", "--data-dir", corpora, "--steps", 2)
    assert len(re.findall(r"entailed +[\d.]+, non-entailed +[\d.]+", said)) == 2
    assert "data.prepare" in refused("minimal.py", "--data-dir", tmp_path)


def follow(exercise, clone):
    """Do what an exercise says: add its code to the files that it names, and run its commands. Returns their output."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "MAKEFLAGS": "PYTHON=python"}
    said = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", exercise, re.DOTALL):
        if language == "sh":
            done = subprocess.run(["bash", "-ec", block], cwd=clone, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-2000:]
            said += done.stdout
        else:
            with (clone / block.split()[1]).open("a", encoding="utf-8") as file:
                file.write(block)
    return said


def logits(path):
    return np.array([list(line["logits"].values()) for line in jsonl(path)])


def test_every_exercise_in_order_in_one_checkout(clone):
    (clone / "reviews.csv").write_text("product,text,label\n" + "pen,It writes.,good\ncup,It leaks.,bad\n" * 20)
    said = [follow(exercise, clone) for exercise in EXERCISES]
    models_scored = [len(re.findall(r"(?:\| +\d+\.\d \[[^|]*){3}\|", text)) for text in said[:8]]
    assert models_scored == [5, 2, 2, 1, 1, 1, 1, 1]
    assert re.search(
        r"\| +60 \| +\d+\.\d \|", (clone / "results/local/cpu/kavumba.md").read_text().split("Revised")[-1]
    )
    assert re.search(r"\| dev +\| +16 \| +\d+\.\d \| +50\.0 \|", said[9])

    plain = logits(clone / "runs/watch/predictions/dev.jsonl")
    for run in ("smoothed", "weighted", "no-order", "lora"):
        assert np.abs(logits(clone / f"runs/{run}/predictions/dev.jsonl") - plain).max() > 1e-4, run
    for run in ("watch", "twice", "no-order", "lora"):
        data = "corpora/mnli/16-42/dev.jsonl"
        spawn("predict.py", "--model", f"runs/{run}", "--data", data, "--out", f"{run}.jsonl", cwd=clone)
        own = logits(clone / f"runs/{run}/predictions/dev.jsonl")
        np.testing.assert_allclose(logits(clone / f"{run}.jsonl"), own, atol=1e-5)
    before, after = (load_file(clone / name / WEIGHTS) for name in ("FacebookAI/roberta-base", "runs/lora"))
    assert all(torch.equal(x, after[name]) for name, x in before.items() if "embeddings" in name or "output" in name)
    assert all(x.any() for name, x in after.items() if "widen" in name)
