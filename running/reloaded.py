"""A saved RoBERTa with the prompt or head that it was trained with."""

from functools import cached_property

import numpy as np

from data.tasks import Row
from model.device import choose_device
from model.head import make_head
from model.losses import encode_all
from model.prompt import make_prompt
from model.roberta import Classifier, MaskedLM
from model.tokenizer import Tokenizer
from running.inference import predict
from running.saved import Saved
from running.weights import load_model


class Reloaded:
    def __init__(self, saved: Saved, device: str, precision: str) -> None:
        self.saved = saved
        self.device = choose_device(device, precision)
        self.tokenizer = Tokenizer(saved.source.file("tokenizer.json"))
        if saved.kind == "head":
            arguments = [saved.settings[name] for name in ("input", "max_length", "seed")]
            self.method = make_head(self.tokenizer, saved.task, *arguments)
        else:
            names = "template", "verbalizer", "max_length", "decoding", "input", "seed"
            self.method = make_prompt(self.tokenizer, saved.task, *(saved.settings[name] for name in names))

    @cached_property
    def model(self) -> MaskedLM | Classifier:
        return load_model(self.saved.source, self.saved.source.labels or None).to(self.device.at)

    def logits(self, rows: list[Row]) -> np.ndarray:
        if self.saved.task.multiple_choice:  # a choice can be too long: find that out before the weights load
            for row in rows:
                self.method.encode(row)
        return predict(self.model, self.method.logits, encode_all(self.method, rows), len(rows), self.device)
