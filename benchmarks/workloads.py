"""What the benchmark times: the examples, the weights, and our side of each case."""

import random
import time
import zlib
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from data.files import write_json
from data.reader import read_examples
from data.tasks import TASKS, Row
from data.tokens import words
from model.device import Device
from model.head import make_head
from model.kernels import Linear
from model.losses import Example, Method
from model.prompt import NLI_TEMPLATE, NLI_VERBALIZER, make_prompt
from model.roberta import Config, MaskedLM, random_weights
from model.templates import COPA_TEMPLATES
from model.tokenizer import Tokenizer
from model.training import Recipe, train
from running.hub import locate
from running.inference import predict
from running.weights import load_model, save_model

# A side gives a batch's logits. It also trains on batches, and returns the seconds of all but the first, which
# allocates the optimizer's state.
Side = tuple[Callable[[list[Example]], np.ndarray], Callable[[list[list[Example]]], float]]
WORDS = "man woman dog street water red small is are the a in on with and of people two playing near old".split()
LENGTHS = {
    "mnli": ((20, 0.65), (11, 0.4)),
    "snli": ((13, 0.4), (7.5, 0.35)),
    "copa": ((6, 0.25), (1, 0), (5, 0.25), (5, 0.25)),
}


class WordTokenizer:
    """Stands in for the BPE when the weights are random. One token a word gives nearly the same lengths."""

    bos, eos, unknown, mask = 0, 2, 3, 4

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(5 + zlib.crc32(word.encode()) % 50000 for word in words(text))

    encode_joined = encode

    def special(self, text: str) -> str:
        return text

    def encode_pieces(self, texts: list[str]) -> list[tuple[int, ...]]:
        return list(map(self.encode, texts))


def rows_of(task: str, args: Namespace) -> list[Row]:
    """Real training rows, or else random words in sentences whose lengths are log-normal, like the real ones."""
    rng, spec = random.Random(0), TASKS[task]
    if (path := args.data_dir / task / "train.jsonl").exists():
        rows = read_examples(path, spec)
        return rng.sample(rows, min(len(rows), 40_000))
    rows = []
    for _ in range(36_000):
        lengths = [max(1, round(median * rng.lognormvariate(0, sigma))) for median, sigma in LENGTHS[task]]
        text = {field: " ".join(rng.choices(WORDS, k=n)) + "." for field, n in zip(spec.fields, lengths, strict=True)}
        rows.append(Row(text | {"question": "cause", "label": rng.choice(spec.labels)}))
    return rows


def write_weights(args: Namespace, folder: Path) -> None:
    """One masked LM and one classifier, which every side then loads."""
    torch.manual_seed(0)
    if args.random_weights:
        model = MaskedLM(Config())
        model.load_state_dict(random_weights(model))
        write_json(tokenizer := folder / "none.json", {})
        save_model(model, tokenizer, folder / "mlm")
    else:
        source = locate(args.model)
        save_model(load_model(source), tokenizer := source.file("tokenizer.json"), folder / "mlm")
    labels = TASKS["snli"].labels
    save_model(load_model(locate(str(folder / "mlm")), labels), tokenizer, folder / "head", labels)


def method_for(task: str, kind: str, args: Namespace, folder: Path) -> Method:
    tokenizer: Any = WordTokenizer() if args.random_weights else Tokenizer(folder / "mlm" / "tokenizer.json")
    template = COPA_TEMPLATES["plain"] if task == "copa" else NLI_TEMPLATE
    if kind == "head":
        return make_head(tokenizer, TASKS[task], max_length=256, seed=0)
    return make_prompt(tokenizer, TASKS[task], template, NLI_VERBALIZER, max_length=256)


def ours(folder: Path, method: Method, device: Device) -> Side:
    source = locate(str(folder))
    model = load_model(source, source.labels or None).to(device.torch_device)

    def train_on(batches: list[list[Example]]) -> float:
        remaining = iter(batches)
        times: list[float] = []

        def loss_of(model: torch.nn.Module, _: list[Example]) -> torch.Tensor:
            """On the peers' batches, in their order, instead of those that the loop draws."""
            if len(times) < 2:
                times.append(wait(device))
            return method.loss(model, next(remaining))

        def evaluate(step: int) -> dict[str, float]:
            if step:
                times.append(wait(device))
            return {}

        recipe = Recipe(len(batches), eval_every=0, checkpoint_every=np.inf)
        train(model, batches[0], loss_of, evaluate, recipe, device, folder / "no checkpoint")
        return times[-1] - times[1]

    return lambda batch: predict(model, method.logits, batch, len(batch), device), train_on


def useful_flops(batch: list[Example], config: dict[str, Any], training: bool) -> float:
    """The encoder's linear layers on real tokens; in the last layer, only its keys and values."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    weights = (config["num_hidden_layers"] - 1) * (4 * width + 2 * inner) * width + 2 * width**2
    lengths = [[len(x.ids) for x in set(example.inputs)] for example in batch]
    tokens = sum(map(max, lengths)) if training else sum(map(sum, lengths))  # training runs only the longest input
    return 2.0 * weights * tokens * (3 if training else 1)


def wait(device: Device) -> float:
    """The time, once the device has finished its work."""
    if device.torch_device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


@torch.no_grad()
def product_rate(device: Device) -> float:
    """FLOP/s of the best of many runs of one large linear layer, by PyTorch's route or ours."""
    tokens = 1024 if device.torch_device.type == "cpu" else 16384
    x, best = torch.randn(tokens, 768, device=device.torch_device), np.inf
    with device.autocast():
        for layer in [
            Linear(768, 3072, device=device.torch_device),
            torch.nn.Linear(768, 3072, device=device.torch_device),
        ] * 30:
            started = wait(device)
            layer(x)
            best = min(best, wait(device) - started)
    return 2 * tokens * 768 * 3072 / best
