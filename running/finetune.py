"""A RoBERTa run from start to finish: tokenize, load, train, predict, and fill the run folder."""

import sys
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from data.cli import IS_MAIN, InputError, note, progress_bar
from data.files import CHECKPOINT, DEMONSTRATIONS, write_jsonl
from data.predictions import Scorer, accuracy, predict_rows
from data.runs import Record
from data.splits import Splits
from data.tasks import Row, Task
from model.changes import change_named
from model.device import choose_device
from model.losses import Example, Method, encode_all, mean_loss
from model.training import Recipe, freeze, training_loop
from running.folder import Output, claimed, finish, finished_run, new_record
from running.hub import Source
from running.inference import predict
from running.progress import Progress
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
) -> Record:
    """Train `source` by `method`, which is from `make_prompt` or `make_head`. Returns what run.json holds."""
    is_prompt = "template" in method.settings
    head_labels = None if is_prompt else task.outputs
    base_model = {"name": source.name, "revision": source.revision()}
    settings = {**asdict(recipe), **method.settings}
    if recipe.seed != settings["seed"]:  # from Python, the method may have a seed of its own
        settings["training_seed"] = recipe.seed
    out = replace(out, defaults={**asdict(Recipe(0)), **out.defaults})  # for a field that is newer than an old run
    record = new_record("prompt" if is_prompt else "head", base_model, task, splits, settings, out)
    if is_prompt:
        record |= {"template": settings["template"], "label_words": settings["verbalizer"]}
    if finished := finished_run(out, record, splits):
        return finished

    # Any fault in the rows is found here, before the weights load or anything is written.
    hardware = choose_device(device, precision)
    if recipe.steps and (hardware.at.type, hardware.precision) == ("mps", "fp16"):
        raise InputError("on MPS, fused AdamW can't be trusted to skip a step that overflows; use --precision fp32")
    if (recipe.freeze or 0) > source.layers:
        raise InputError(f"--freeze {recipe.freeze}, but {source.name} has {source.layers} layers; freeze fewer")
    if source.change not in (None, recipe.change_model):
        raise InputError(f"{source.name} is a changed model; to train it further, add --change-model {source.change}")
    change = change_named(None if source.change else recipe.change_model)  # load_model makes the source's own
    examples = training_examples(method, splits)
    made_up = witness_rows(method, task, splits.train[0])
    test_rows = list(chain(*splits.scored.values(), *splits.watched.values()))
    encoded = dict(zip(map(id, test_rows), encode_all(method, test_rows), strict=True))  # a row's own id may repeat

    def scorer(rows: list[Row]) -> np.ndarray:
        tokenized = (encoded.get(id(row)) or method.encode(row) for row in rows)
        return predict(model, method.logits, tokenized, len(rows), hardware)

    with claimed(out, record):
        hardware.wait_for_all()  # the first process may have set an old run aside
        torch.manual_seed(recipe.seed)  # for a new head
        model = change(load_model(source, head_labels)).to(hardware.at)
        if recipe.freeze is not None:
            freeze(model.encoder, recipe.freeze)
        size = f"{recipe.steps} steps, {len(examples)} examples"
        note(f"{source.name} on {hardware.describe()} in {hardware.precision}: {size}")
        check(scorer, task, splits, recipe, out.folder, step=0)

        progress = Progress(model, recipe, hardware, out.folder / CHECKPOINT)
        steps = training_loop(
            model, examples, method.loss, recipe, hardware, progress.optimizer, progress.scaler, progress.step
        )
        with progress_bar(steps, "training", recipe.steps, "step", progress.step) as bar:
            for step, loss in bar:
                progress.count(step, loss)
                checking, saving = progress.is_time_to_check(), progress.is_time_to_save()
                if checking or saving or loss.is_cpu:
                    bar.set_postfix(loss=f"{progress.mean_loss():.3f}", refresh=False)
                if checking:
                    progress.record(check(scorer, task, splits, recipe, out.folder, step))
                if saving:
                    progress.save()
        progress.finish()

        if IS_MAIN and out.save:
            save_model(model, source.file("tokenizer.json"), out.folder, head_labels or ())
            if splits.demonstrations:
                keys = ("id", *task.fields, "label")
                write_jsonl(out.folder / DEMONSTRATIONS, ({k: row[k] for k in keys} for row in splits.demonstrations))
            record["witness"] = witness(model, method, made_up)
            model.to(hardware.at)
        record |= {"device": hardware.describe(), "precision": hardware.precision, "processes": hardware.processes}
        record |= {"kept_step": progress.kept_step, "history": progress.history}
        return finish(out.folder, record, splits, scorer, progress.started)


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


def check(scorer: Scorer, task: Task, splits: Splits, recipe: Recipe, folder: Path, step: int) -> dict[str, float]:
    """The accuracy on the development set and on the watched files."""
    scores = {}
    # Step 0 is never selected, and the final model's development score comes with its predictions.
    if "dev" in splits.scored and step > 0 and (step < recipe.steps or recipe.keep == "best"):
        scores["dev"] = accuracy(predict_rows(scorer, splits.scored["dev"], task.labels))["accuracy"]
    for name, rows in splits.watched.items():
        lines = predict_rows(scorer, rows, task.labels)
        write_jsonl(folder / "watch" / f"{name}-{step}.jsonl", lines)
        scores[name] = accuracy(lines)["accuracy"]
        for label in sorted({line["label"] for line in lines}):  # on HANS, that is with and without cues
            with_label = [line for line in lines if line["label"] == label]
            scores[f"{name} {label}"] = accuracy(with_label)["accuracy"] or 0.0
    if scores and IS_MAIN:
        tqdm.write(f"step {step}: " + ", ".join(f"{name} {x:.1f}" for name, x in scores.items()), sys.stderr)
    return scores
