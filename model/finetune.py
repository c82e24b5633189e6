"""A RoBERTa run from start to finish: tokenize, load, train, predict, and fill the run folder."""

import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from data.cli import IS_MAIN, InputError, note
from data.files import write_jsonl
from data.predictions import accuracy, predict_rows
from data.reader import Row
from data.runs import CHECKPOINT, claim, finish
from data.splits import Splits
from model.checkpoint import load_model, save_model
from model.device import choose_device
from model.hub import Source
from model.inference import predict
from model.method import Example, Method, encode_all
from model.training import Recipe, train


def finetune(
    args: Namespace, run: dict[str, Any], splits: Splits, source: Source, method: Method, head: Sequence[str] | None
) -> dict[str, Any]:
    """Returns run.json. `head` names the outputs of a classification head; None trains through the MLM head."""
    started, device = time.monotonic(), choose_device(args.device, args.precision)
    examples = list(encode_all(method, splits.train))
    tokens: dict[int, Example] = {}  # every file is tokenized once, and any fault found before the weights load
    for rows in [*splits.scored.values(), *splits.watched.values()]:
        tokens |= {id(row): example for example, row in zip(encode_all(method, rows), rows, strict=True)}
    run["base_model"]["revision"] = source.revision()
    with device.main_first():  # it may set an old run aside
        finished = claim(args.out, run, args.set_aside)
    if finished:
        return finished

    torch.manual_seed(args.seed)
    model = load_model(source, head).to(device.at)
    note(f"{source.name} on {device.describe()} in {device.precision}: {args.steps} steps, {len(examples)} examples")

    def scorer(rows: list[Row]) -> np.ndarray:
        encoded = (tokens.get(id(row)) or method.encode(row) for row in rows)
        return predict(model, method.logits, encoded, len(rows), device)

    def check(step: int) -> dict[str, float]:
        scores = {}
        # Step 0 is never selected, and the final model's development score comes with its predictions.
        if "dev" in splits.scored and step > 0 and (step < args.steps or args.keep == "best"):
            scores["dev"] = accuracy(list(predict_rows(scorer, splits.scored["dev"], run["labels"])))["accuracy"]
        for name, rows in splits.watched.items():
            lines = list(predict_rows(scorer, rows, run["labels"]))
            scores[name] = accuracy(lines)["accuracy"]
            for label in sorted({line["label"] for line in lines}):  # on HANS, that is with and without cues
                scores[f"{name} {label}"] = accuracy([line for line in lines if line["label"] == label])["accuracy"]
            if IS_MAIN:
                write_jsonl(args.out / "watch" / f"{name}-{step}.jsonl", lines)
        if scores and IS_MAIN:
            tqdm.write(f"step {step}: " + ", ".join(f"{name} {x:.1f}" for name, x in scores.items()), sys.stderr)
        return scores

    check(0)
    recipe = Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)})
    try:
        progress = train(model, examples, method.loss, recipe, device, check, args.out / CHECKPOINT)
    except torch.OutOfMemoryError:
        raise InputError("the GPU is out of memory; raise --accumulate, or lower --max-length") from None
    if IS_MAIN and not args.no_save:
        save_model(model, source.file("tokenizer.json"), args.out, head or ())
    run |= {"device": device.describe(), "precision": device.precision, "processes": device.processes}
    run |= {"kept_step": progress.kept_step, "history": progress.history, "seconds": progress.seconds}
    return finish(args.out, run, splits, scorer, started)
