"""Finding a model's files: in a checkpoint folder, in a run folder, or on the Hugging Face hub."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from data.cli import InputError, is_disk_full
from data.files import MODEL_FILES, UNFINISHED, WEIGHTS, read_json, sha256
from data.runs import RunInfo, read_run
from data.tasks import Task
from model.changes import change_named
from model.tokenizer import Tokenizer
from running.code import change_checksum

_SUPPORTED: dict[str, list[Any]] = {
    "model_type": ["roberta", "xlm-roberta"],
    "hidden_act": ["gelu"],
    "position_embedding_type": ["absolute"],
    "is_decoder": [False, None],
}


class NotOnTheHub(InputError):
    """The repository is there, but lacks the file."""


@dataclass(frozen=True)
class Source:
    """A model that has been found. Its weights are not fetched or read until `file(WEIGHTS)`."""

    name: str
    config: dict[str, Any]
    run: RunInfo | None  # run.json, if it is one of our runs
    commit: str | None  # if it is on the hub

    def file(self, name: str) -> Path:
        if name == "tokenizer.json" and self.commit:  # Tokenizer looks for its options beside it
            with suppress(NotOnTheHub):
                fetch(self.name, "tokenizer_config.json", self.commit)
        return fetch(self.name, name, self.commit)

    def tokenizer(self, task: Task) -> Tokenizer:
        if task.old_text_rules:
            from model.old_tokenizer import OldTokenizer

            return OldTokenizer(fetch(self.name, "tokenizer.json", self.commit))
        return Tokenizer(self.file("tokenizer.json"))

    @cached_property
    def revision(self) -> str:
        return self.commit or f"sha256:{sha256(self.file(WEIGHTS))}"

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of its classification head, in the order of its outputs. A masked LM has none."""
        if not self._is("ForSequenceClassification"):
            return ()
        names = self.config.get("id2label") or {n: f"label_{n}" for n in range(self.config.get("num_labels", 2))}
        return tuple(str(names[key]).strip().lower() for key in sorted(names, key=int))

    @property
    def max_length(self) -> int:
        pad = self.config.get("pad_token_id")  # positions count from after it
        return self.config.get("max_position_embeddings", 514) - (1 if pad is None else pad) - 1

    @property
    def layers(self) -> int:
        return self.config.get("num_hidden_layers", 12)

    @property
    def change(self) -> str | None:
        """The --change-model that its weights were trained with."""
        return self.run["settings"].get("change_model") if self.run else None

    @property
    def is_bare_encoder(self) -> bool:
        return self._is("Model")

    def _is(self, kind: str) -> bool:
        return any(name in (f"Roberta{kind}", f"XLMRoberta{kind}") for name in self.config.get("architectures") or ())


def locate(name: str) -> Source:
    folder = Path(name)
    run = read_run(folder / "run.json") if (folder / "run.json").exists() else None
    if not run and (folder / UNFINISHED).exists():
        raise InputError(f"{name} is an unfinished run; repeat its training command to finish it")
    if run and not (folder / WEIGHTS).exists():
        cause = "has no weights (--no-save)" if run["settings"].get("no_save") else f"is missing {WEIGHTS}"
        raise InputError(f"{name} {cause}; use its predictions folder, or train it again")
    for change, checksum in run.get("changes", {}).items() if run else ():  # runs before version 0.5 have none
        change_named(change)  # refuses a function that is gone
        if change_checksum(change) != checksum:
            cause = f"{change} in model/changes.py has been edited since {name} was trained"
            raise InputError(f"{cause}; restore it and give your new version another name, or train again")
    if run and run["kind"] == "ngrams":
        return Source(name, {}, run, None)
    path = fetch(name, "config.json")
    config = read_json(path)
    for key, known in _SUPPORTED.items():
        if config.get(key, known[0]) not in known:
            raise InputError(
                f"{name} has {key} {config[key]!r}; use a RoBERTa, or score this model with python extras/any_model.py"
            )
    return Source(name, config, run, None if folder.is_dir() else path.parent.name)


def locate_roberta(name: str) -> Source:
    source = locate(name)
    if not source.config:
        raise InputError(f"{name} is a bag of n-grams; this needs a RoBERTa, such as FacebookAI/roberta-base")
    return source


def locate_masked_lm(name: str) -> Source:
    source = locate_roberta(name)
    if source.labels or source.is_bare_encoder:
        raise InputError(f"{name} has no MLM head; use a masked LM, such as FacebookAI/roberta-base")
    return source


def fetch(model: str, name: str, commit: str | None = None) -> Path:
    folder = Path(model)
    if folder.is_dir() and not commit:
        if not (folder / name).is_file():
            raise InputError(_lacks(model, name))
        return folder / name
    no_folder = InputError(f"--model {model}: no such folder; give a run folder, a checkpoint folder or a hub name")
    if folder.exists() or folder.is_absolute() or model.startswith(".") or len(folder.parts) > 2:
        raise no_folder
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    cached = None
    with suppress(ValueError):  # it is no repository's name
        cached = try_to_load_from_cache(model, name, revision=commit)  # a cached model needs no network
    if isinstance(cached, str):
        return Path(cached)
    if cached:  # the cache knows that the repository has no such file
        raise NotOnTheHub(_lacks(model, name))
    if len(folder.parts) == 2 and folder.parent.is_dir() and not commit:  # such as runs/mistyped
        raise no_folder
    try:
        return Path(hf_hub_download(model, name, revision=commit))
    except errors.GatedRepoError:
        remedy = f"accept its terms at https://huggingface.co/{model}, and run `hf auth login`"
        raise InputError(f"--model {model} is a gated repository; {remedy}") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        remedy = "check the name, or for a private repository run `hf auth login`"
        raise InputError(f"--model {model}: no such folder, and no such repository on the hub; {remedy}") from None
    except Exception as error:  # the hub's client raises many kinds, which differ by version
        if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, errors.LocalEntryNotFoundError):
            raise NotOnTheHub(_lacks(model, name)) from None
        remedy = f"where there is a network, run `hf download {model} --include '*.json' --include {WEIGHTS}`"
        if is_disk_full(error):
            remedy = "free some space, or set HF_HOME to a folder on another disk"
        raise InputError(
            f"--model {model}: {name} is not cached, and could not be fetched ({error}); {remedy}"
        ) from None


def _lacks(model: str, name: str) -> str:
    if name == "config.json":
        return f"{model} has no {name}; a model needs {', '.join(MODEL_FILES)}"
    cause = f"{model} has no {name}" + (", and .bin files and shards are not read" if name == WEIGHTS else "")
    return f"{cause}; load it with transformers, and write the model and its tokenizer to a folder with save_pretrained"
