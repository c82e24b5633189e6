"""A tiny random RoBERTa with a tokenizer of its own, for the tests and the smoke scale. It needs no network.

python -m running.tiny runs/tiny      # writes runs/tiny/mlm and runs/tiny/classifier
"""

import tempfile
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from data import cli
from data.generate import hans_style
from model.roberta import Classifier, Config, MaskedLM, random_weights
from running.weights import save_model


def write_tokenizer(path: Path) -> int:
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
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
    parser = cli.Parser(__doc__, prog="python -m running.tiny")
    parser.add_argument("folder", type=Path, help="existing models are kept")
    write_tiny(parser.parse_args().folder)


if __name__ == "__main__":
    cli.run(main)
