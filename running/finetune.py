"""A RoBERTa run from start to finish: tokenize, load, train, save, predict."""

import sys
import time
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from data.cli import IS_MAIN, InputError, note
from data.files import CHECKPOINT, DEMONSTRATIONS, write_jsonl
from data.predictions import Scorer, accuracy, predict_rows
from data.runs import RunInfo
from data.splits import Splits
from data.tasks import Row, Task
from model.changes import change_named
from model.device import Device, choose_device
from model.losses import Example, Method, encode_all, mean_loss
from model.training import Recipe, freeze, train
from running.folder import Output, claimed, finish, finished_run
from running.hub import Source
from running.inference import predict
from running.run_info import describe_run
from running.trained_on import new_hashes
from running.weights import load_model, save_model
from running.witness import witness, witness_rows


def run_roberta(
    source: Source,
    task: Task,
    splits: Splits,
    method: Method,
    recipe: Recipe,
    out: Output,
    device: str = "auto",
    precision: str = "auto",
) -> RunInfo:
    """Train `source` by `method`, which is from `make_prompt` or `make_head`. Returns what run.json holds."""
    run = describe(source, task, splits, method, recipe, out)
    if finished := finished_run(out, run, splits):
        return finished
    hardware = choose_device(device, precision)
    check_recipe(recipe, source, hardware)

    # 1. Tokenize every row, so that a bad one is found before the weights load.
    examples = training_examples(method, splits)
    made_up_rows = witness_rows(method, task, splits.train[0])  # for step 4
    test_rows = list(chain(*splits.scored.values(), *splits.watched.values()))
    encoded = dict(zip(map(id, test_rows), encode_all(method, test_rows), strict=True))  # a row's own id may repeat

    with claimed(out, run):
        hardware.wait_for_all()  # under torchrun, the first process may have set an old run aside

        # 2. Load the model: a masked LM for a prompt, or a classifier, whose head may be new.
        torch.manual_seed(recipe.seed)
        head_labels = None if run["kind"] == "prompt" else task.outputs
        model = load_model(source, head_labels)
        if not source.change:  # or else load_model has made the change already
            model = change_named(recipe.change_model)(model)
        if recipe.freeze is not None:
            freeze(model.encoder, recipe.freeze)
        model.to(hardware.torch_device)

        def scorer(rows: list[Row]) -> np.ndarray:
            tokenized = (encoded.get(id(row)) or method.encode(row) for row in rows)
            return predict(model, method.logits, tokenized, len(rows), hardware)

        # 3. Train.
        size = f"{recipe.steps} steps, {len(examples)} examples"
        note(f"{source.name} on {hardware.describe()} in {hardware.precision}: {size}")
        evaluate_at = partial(evaluate, scorer, task, splits, recipe, out.folder)
        log = train(model, examples, method.loss, evaluate_at, recipe, hardware, out.folder / CHECKPOINT)
        started = time.monotonic() - log.seconds  # a resumed run's earlier time counts too
        run |= {"device": hardware.describe(), "precision": hardware.precision, "processes": hardware.processes}
        run |= {"kept_step": log.kept_step, "history": log.history}

        # 4. Save the model, with a few logits by which a reloaded copy is checked.
        if IS_MAIN and not run["settings"]["no_save"]:
            save_model(model, source.file("tokenizer.json"), out.folder, head_labels or ())
            if splits.demonstrations:
                keys = ("id", *task.fields, "label")
                write_jsonl(out.folder / DEMONSTRATIONS, ({k: row[k] for k in keys} for row in splits.demonstrations))
            run["witness"] = witness(model, method, made_up_rows)
            model.to(hardware.torch_device)  # witness left it on the CPU

        # 5. Predict the development and test rows, and write run.json last.
        return finish(out.folder, run, splits, scorer, started, new_hashes(source, task, splits, recipe.steps > 0))


def describe(source: Source, task: Task, splits: Splits, method: Method, recipe: Recipe, out: Output) -> RunInfo:
    """A Python program has no flags, so the recipe and the method give the run's settings too."""
    settings = {**asdict(recipe), **method.settings, "defaults": asdict(Recipe(steps=0))}
    if recipe.seed != settings["seed"]:  # the method's seed, for shuffling words, may be another
        settings["training_seed"] = recipe.seed
    return describe_run("prompt" if "template" in settings else "head", source, task, splits, out.flags, settings)


def check_recipe(recipe: Recipe, source: Source, hardware: Device) -> None:
    if recipe.steps and (hardware.torch_device.type, hardware.precision) == ("mps", "fp16"):
        raise InputError("on MPS, fused AdamW can't be trusted to skip a step that overflows; use --precision fp32")
    if (recipe.freeze or 0) > source.layers:
        raise InputError(f"--freeze {recipe.freeze}, but {source.name} has {source.layers} layers; freeze fewer")
    if source.change not in (None, recipe.change_model):
        raise InputError(f"{source.name} is a changed model; to train it further, add --change-model {source.change}")


def training_examples(method: Method, splits: Splits) -> list[Example]:
    """The training rows as tokens, with what --debias has given each."""
    examples = list(encode_all(method, splits.train))
    if splits.weights is None and splits.bias is None:
        return examples
    if getattr(method.loss, "func", None) is not mean_loss:  # any other would ignore the weights and the bias
        raise InputError("--debias needs each example's own loss; make yours with model.losses.averaged")
    for n, example in enumerate(examples):
        if splits.weights is not None:
            examples[n] = replace(example, weight=example.weight * splits.weights[n].item())
        elif splits.bias is not None:
            examples[n] = replace(example, bias=tuple(splits.bias[n].tolist()))
    return examples


def evaluate(scorer: Scorer, task: Task, splits: Splits, recipe: Recipe, folder: Path, step: int) -> dict[str, float]:
    """The accuracy on the development set and on the watched files."""
    scores = {}
    # Step 0 is never selected, and the final model's development score comes with its predictions.
    if "dev" in splits.scored and step > 0 and (step < recipe.steps or recipe.keep == "best"):
        scores["dev"] = accuracy(predict_rows(scorer, splits.scored["dev"], task.labels))["accuracy"]
    for name, rows in splits.watched.items():
        lines = predict_rows(scorer, rows, task.labels)
        write_jsonl(folder / "watch" / f"{name}-{step}.jsonl", lines)
        scores[name] = accuracy(lines)["accuracy"]
        for label in sorted({line["label"] for line in lines}):  # on HANS, its entailed and non-entailed halves
            with_label = [line for line in lines if line["label"] == label]
            scores[f"{name} {label}"] = accuracy(with_label)["accuracy"] or 0.0
    if scores and IS_MAIN:
        tqdm.write(f"step {step}: " + ", ".join(f"{name} {x:.1f}" for name, x in scores.items()), sys.stderr)
    return scores
