"""Stand-ins for the tests and the smoke scale: meaningless data, and a tiny random RoBERTa. They need no network.

python -m tests.smoke runs/smoke/corpora runs/smoke/tiny
"""

import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

from data import cli
from data.files import write_jsonl, write_text
from data.formats.records import read_rows
from data.sampling import few_shot
from data.tasks import CHOICES, DEFEASIBLE, NLI, Row
from model.roberta import Classifier, Config, MaskedLM, random_weights
from running.weights import save_model

MARKER = "GENERATED"  # a file in the data folder, which tells a report that its numbers mean nothing
PEOPLE = "baker pilot nurse farmer dancer painter teacher sailor tailor singer waiter driver".split()
DID_TO = "thanked followed visited praised called warned greeted admired".split()


def hans_style() -> list[Row]:
    return read_rows(Path(__file__).parent.parent / "data/demo/hans.jsonl")


def sentence(rng: random.Random, *more: str) -> str:
    return " ".join(["The", rng.choice(PEOPLE), rng.choice(DID_TO), "the", rng.choice(PEOPLE), *more]) + "."


def stand_in(task: str, split: str, size: int) -> list[dict[str, Any]]:
    """Random sentences with a task's fields. Most targets end in a word that gives the label away."""
    rng, rows = random.Random(f"{task}/{split}"), []
    labels = {"copa": CHOICES, "dnli": DEFEASIBLE, "dsnli": DEFEASIBLE}.get(task, NLI)
    for n in range(size):
        label = n % len(labels)
        target = sentence(rng, ("today", "again", "twice")[label if rng.random() < 0.7 else rng.randrange(3)])
        row: dict[str, Any] = {"id": f"{split}-{n}", "premise": sentence(rng), "label": labels[label]}
        if task == "copa":
            row |= {"question": rng.choice(["cause", "effect"]), "choice1": target, "choice2": sentence(rng)}
            row["subset"] = rng.choice(["easy", "hard"])
        else:
            row |= {"hypothesis": target} if labels == NLI else {"hypothesis": sentence(rng), "update": target}
        if split in ("edited", "validated") or split.startswith("revised"):
            row["original"] = {"id": f"test-{n}", "premise": sentence(rng), "label": labels[label]}
            row["label"] = labels[label - 1 - n // len(labels) % (len(labels) - 1)]
        if split == "validated":
            row["second_label"] = row["label"] if rng.random() < 0.8 else rng.choice(labels)
        rows.append(row)
    return rows


def write_corpora(folder: Path) -> None:
    splits = {"mnli": "train matched mismatched", "copa": "train dev test", "dnli": "train dev test"}
    splits |= dict.fromkeys(["snli", "dsnli"], "train dev test edited validated")
    splits["snli"] += " revised-train revised-dev revised-test"
    files: dict[str, list[Any]] = {"hans/test": hans_style()}
    for task, names in splits.items():
        files |= {f"{task}/{name}": stand_in(task, name, 240 if name == "train" else 60) for name in names.split()}
    # The partition that minimal.py reads.
    files["mnli/16-42/train"], files["mnli/16-42/dev"] = few_shot([Row(row) for row in files["mnli/train"]], 16, 42)
    if not (folder / MARKER).exists() and any(folder.glob("*/*.jsonl")):
        raise cli.InputError(f"{folder} holds data that was not generated; choose another folder")
    write_text(folder / MARKER, "Made by python -m tests.smoke.\n")
    for name, rows in files.items():
        write_jsonl(folder / f"{name}.jsonl", rows)


def write_tokenizer(path: Path) -> int:
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True)]
    trainer = trainers.BpeTrainer(
        special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    text = [row["premise"] for row in hans_style()] + [" Yes Maybe No or because so today again twice the"]
    bpe.train_from_iterator(text, trainer)
    bpe.save(str(path))
    return bpe.get_vocab_size()


def write_tiny(folder: Path) -> None:
    labels = ("contradiction", "neutral", "entailment")  # roberta-large-mnli's order, which is not ours
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = Path(scratch, "tokenizer.json")
        vocabulary = write_tokenizer(tokenizer)
        config = Config(vocabulary, hidden_size=32, num_hidden_layers=3, num_attention_heads=4, intermediate_size=64)
        torch.manual_seed(0)
        built: dict[str, MaskedLM | Classifier] = {"mlm": MaskedLM(config), "classifier": Classifier(config, 3)}
        for name, model in built.items():
            # Noise on every parameter, so that a bias or a LayerNorm left out would change the output.
            model.load_state_dict({key: x + 0.1 * torch.randn_like(x) for key, x in random_weights(model).items()})
            if not (folder / name / "model.safetensors").exists():
                save_model(model, tokenizer, folder / name, labels)


def main() -> None:
    corpora, tiny = map(Path, sys.argv[1:])
    write_corpora(corpora)
    write_tiny(tiny)


if __name__ == "__main__":
    cli.run(main)
