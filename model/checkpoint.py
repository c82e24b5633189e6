"""Loading and saving weights, strictly, under the names that `transformers` uses."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from data.cli import InputError, note
from data.files import atomic, write_json
from model.hub import WEIGHTS, Source
from model.roberta import Classifier, Config, MaskedLM, random_weights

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


def their_name(name: str) -> str:
    for ours, theirs in RENAMED.items():
        name = name.replace(ours, theirs)
    return name


def load_model(source: Source, labels: Sequence[str] | None = None) -> MaskedLM | Classifier:
    """A masked LM, or a classifier for `labels`. That keeps the checkpoint's head if it has the same labels."""
    config = Config(**{f.name: source.config[f.name] for f in fields(Config) if f.name in source.config})
    with torch.device("meta"):  # shapes only: the file has the values
        model = MaskedLM(config) if labels is None else Classifier(config, len(labels))
    try:
        stored = {key: x for key, x in load_file(source.file(WEIGHTS)).items() if not key.startswith(UNUSED)}
    except SafetensorError as error:
        raise InputError(f"{source.name}: {WEIGHTS} is damaged ({error}); fetch or train it again") from None
    new_head = labels is not None and sorted(labels) != sorted(source.labels)
    if new_head:
        note(f"{source.name} has no head for these labels; starting one at random")
        stored = {key: x for key, x in stored.items() if not key.startswith(("lm_head.", "classifier."))}
        stored |= {their_name(name): x for name, x in random_weights(model, "head_").items()}
    shapes = {their_name(name): p.shape for name, p in model.named_parameters()}
    for key in sorted(shapes.keys() | stored.keys()):
        if key not in stored or stored[key].shape != shapes.get(key):
            fault = "is missing" if key not in stored else "has the wrong shape" if key in shapes else "is unexpected"
            raise InputError(f"{source.name}: {key} {fault} for a {type(model).__name__}; use another checkpoint")
    weights = {name: stored[their_name(name)].float() for name, _ in model.named_parameters()}
    if labels is not None and not new_head:  # match the outputs by name, never by number
        order = [source.labels.index(label) for label in labels]
        weights |= {name: weights[name][order] for name in ("head_out.weight", "head_out.bias")}
    model.load_state_dict(weights, assign=True)
    return model.eval()


def save_model(model: MaskedLM | Classifier, tokenizer_file: Path, folder: Path, labels: Sequence[str] = ()) -> None:
    config: dict[str, Any] = {"model_type": "roberta", "architectures": ["RobertaForMaskedLM"], **asdict(model.config)}
    config |= {"hidden_act": "gelu", "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    if isinstance(model, Classifier):
        config["architectures"] = ["RobertaForSequenceClassification"]
        config |= {"id2label": dict(enumerate(labels)), "label2id": {label: n for n, label in enumerate(labels)}}
    write_json(folder / "config.json", config)
    with atomic(folder / "tokenizer.json") as temporary:
        shutil.copyfile(tokenizer_file, temporary)
    with atomic(folder / WEIGHTS) as temporary:
        save_file({their_name(name): x.cpu() for name, x in model.state_dict().items()}, temporary, {"format": "pt"})
