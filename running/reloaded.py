"""A saved RoBERTa with the prompt or head that it was trained with."""

from functools import cached_property
from pathlib import Path

import numpy as np

from data.files import DEMONSTRATIONS
from data.formats.records import read_rows
from data.runs import task_of
from data.tasks import Row, Task
from model.changes import change_named
from model.demonstrations import with_demonstrations
from model.device import choose_device
from model.head import make_head
from model.losses import Method, encode_all
from model.prompt import make_prompt
from model.roberta import Classifier, MaskedLM
from running.inference import predict
from running.saved import Saved
from running.weights import load_model
from running.witness import check_witness


class Reloaded:
    def __init__(self, saved: Saved, device: str, precision: str) -> None:
        self.saved = saved
        self.device = choose_device(device, precision)
        self.tokenizer = saved.source.tokenizer(saved.task)
        self.method = self._method(saved.task)

    def _method(self, task: Task) -> Method:
        settings = self.saved.settings
        if self.saved.kind == "head":
            method = make_head(self.tokenizer, task, settings["input"], settings["max_length"], settings["seed"])
        else:
            names = "template", "verbalizer", "max_length", "decoding", "input", "seed"
            method = make_prompt(self.tokenizer, task, *(settings[name] for name in names))
        method = change_named(settings.get("change_method"))(method)
        if settings.get("demonstrations"):
            solved = read_rows(Path(self.saved.source.name, DEMONSTRATIONS))
            method = with_demonstrations(method, self.tokenizer, task, solved)
        return method

    @cached_property
    def model(self) -> MaskedLM | Classifier:
        source = self.saved.source
        model = load_model(source, source.labels or None)
        if source.run and "witness" in source.run:  # earlier versions stored none
            check_witness(model, self._method(task_of(source.run)), source.run["witness"], source.name)
        return model.to(self.device.torch_device)

    def logits(self, rows: list[Row]) -> np.ndarray:
        # A choice can be too long, or a row can lack a demonstration. Find that out before the weights load.
        if self.saved.task.multiple_choice or self.saved.settings.get("demonstrations"):
            for row in rows:
                self.method.encode(row)
        return predict(self.model, self.method.logits, encode_all(self.method, rows), len(rows), self.device)
