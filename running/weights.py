"""Loading and saving weights, strictly, under the names that `transformers` uses."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from data.cli import InputError, note
from data.files import WEIGHTS, atomic, read_json, write_json
from data.labels import plain_name
from model.changes import change_named
from model.checkpoint import save_tensors
from model.kernels import tune_memory
from model.roberta import Classifier, Config, MaskedLM, random_weights
from running.hub import Source

RENAMED = {  # a part of our name -> the same part of theirs
    "encoder.words": "roberta.embeddings.word_embeddings.weight",
    "encoder.positions": "roberta.embeddings.position_embeddings.weight",
    "encoder.types": "roberta.embeddings.token_type_embeddings.weight",
    "encoder.norm": "roberta.embeddings.LayerNorm",
    "encoder.layers": "roberta.encoder.layer",
    ".query": ".attention.self.query",
    ".key": ".attention.self.key",
    ".value": ".attention.self.value",
    ".mix": ".attention.output.dense",
    ".attention_norm": ".attention.output.LayerNorm",
    ".up": ".intermediate.dense",
    ".down": ".output.dense",
    ".output_norm": ".output.LayerNorm",
    "lm_dense": "lm_head.dense",
    "lm_norm": "lm_head.layer_norm",
    "lm_bias": "lm_head.bias",
    "head_dense": "classifier.dense",
    "head_out": "classifier.out_proj",
}
UNUSED = ("roberta.embeddings.position_ids", "roberta.pooler.")  # in the published files, and never read
_TIED = {"lm_head.decoder.weight": RENAMED["encoder.words"], "lm_head.decoder.bias": RENAMED["lm_bias"]}


def their_name(name: str) -> str:
    for ours, theirs in RENAMED.items():
        name = name.replace(ours, theirs)
    return name


def _read_weights(source: Source) -> dict[str, Tensor]:
    """A checkpoint's weights, each once, under the names that a model with a head has."""
    try:
        in_file = load_file(source.file(WEIGHTS))
    except SafetensorError as error:
        raise InputError(f"{source.name}: {WEIGHTS} is damaged ({error}); fetch or train it again") from None
    is_bare = not any(key.startswith("roberta.") for key in in_file)  # as AutoModel saves it
    stored = {}
    for key, x in in_file.items():
        key = f"roberta.{key}" if is_bare else key
        if not key.startswith(UNUSED):
            stored[key] = x
    for copy, original in _TIED.items():
        if copy in stored and torch.equal(stored.setdefault(original, stored[copy]), stored[copy]):
            del stored[copy]  # one that differs is not tied, and is refused as unexpected
    return stored


def _check_fit(stored: dict[str, Tensor], model: MaskedLM | Classifier, source: Source) -> None:
    """Every weight must be there, and none left over: a part that stayed random would only show as poor accuracy."""
    shapes = {their_name(name): x.shape for name, x in model.state_dict().items()}
    for key in sorted(shapes.keys() | stored.keys()):
        if key not in stored:
            fault = "is missing"
        elif key not in shapes:
            fault = "is unexpected"
        elif stored[key].shape != shapes[key]:
            fault = "has the wrong shape"
        else:
            continue
        remedy = "restore the code that trained it" if source.run else "use another checkpoint"
        raise InputError(f"{source.name}: {key} {fault} for a {type(model).__name__}; {remedy}")


def load_model(source: Source, labels: Sequence[str] | None = None) -> MaskedLM | Classifier:
    """A masked LM, or a classifier for `labels`. That keeps the checkpoint's head if it has the same labels."""
    tune_memory()
    given = [field.name for field in fields(Config) if source.config.get(field.name) is not None]
    config = Config(**{name: source.config[name] for name in given})
    with torch.device("meta"):  # shapes only: the file has the values
        model = MaskedLM(config) if labels is None else Classifier(config, len(labels))
    if source.change:  # the function may read a weight, so it gets real memory; the file's values come after
        model = change_named(source.change)(model.to_empty(device="cpu"))
    stored = _read_weights(source)
    order = None if labels is None else output_order(source, labels)
    if labels is not None and order is None:
        note(f"{source.name} has no head for these labels; starting one at random")
        stored = {key: x for key, x in stored.items() if not key.startswith(("lm_head.", "classifier."))}
        stored |= {their_name(name): x for name, x in random_weights(model, "head_").items()}
    _check_fit(stored, model, source)
    weights = {name: stored[their_name(name)].to(x.dtype) for name, x in model.state_dict().items()}
    if order is not None:
        for name in ("head_out.weight", "head_out.bias"):
            weights[name] = weights[name][order]
    model.load_state_dict(weights, assign=True)
    return model.eval()


def output_order(source: Source, labels: Sequence[str]) -> list[int] | None:
    """Which of the checkpoint's outputs gives each label: by name, never by number. None if it has other labels."""
    theirs, ours = list(source.labels), list(labels)
    if sorted(theirs) != sorted(ours):
        theirs, ours = list(map(plain_name, theirs)), list(map(plain_name, ours))
    return [theirs.index(label) for label in ours] if sorted(theirs) == sorted(ours) else None


def save_model(model: MaskedLM | Classifier, tokenizer_file: Path, folder: Path, labels: Sequence[str] = ()) -> None:
    family = "XLMRoberta" if model.config.model_type == "xlm-roberta" else "Roberta"
    config: dict[str, Any] = {"architectures": [f"{family}ForMaskedLM"], "hidden_act": "gelu", **asdict(model.config)}
    if isinstance(model, Classifier):
        config["architectures"] = [f"{family}ForSequenceClassification"]
        config["id2label"] = dict(enumerate(labels))
        config["label2id"] = {label: n for n, label in enumerate(labels)}
    weights = {their_name(name): x for name, x in model.state_dict().items()}
    save_tensors(weights, folder / WEIGHTS, {"format": "pt"})  # first, since it is the one that may not fit on the disk
    write_json(folder / "config.json", config)
    with atomic(folder / "tokenizer.json") as temporary:
        shutil.copyfile(tokenizer_file, temporary)
    options_file = tokenizer_file.with_name("tokenizer_config.json")
    options = read_json(options_file) if options_file.exists() else {}
    # For `transformers` alone: without a length, its pipelines never truncate.
    options["model_max_length"] = model.config.max_position_embeddings - model.encoder.first_position
    write_json(folder / "tokenizer_config.json", options)
