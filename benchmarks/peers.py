"""The other side of the benchmark. Every peer is given the same token ids as we are.

usual: the model class that the `transformers` docs suggest, padded per batch, with fused AdamW.
tuned: the same encoder, with the head only where it is read, and prediction sorted by length.
onnx: the tuned model, exported to ONNX Runtime.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from benchmarks.workloads import Side, wait
from model.device import Device
from model.losses import Example
from model.packing import Input

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def padded(inputs: list[Input], at: torch.device) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Ids, attention mask, and the rows and columns of the masks."""
    width = max(len(x.ids) for x in inputs)
    ids = torch.tensor([[*x.ids, *[1] * (width - len(x.ids))] for x in inputs], device=at)
    rows, columns = torch.tensor([(n, p) for n, x in enumerate(inputs) for p in x.read], device=at).T
    return ids, (ids != 1).long(), rows, columns


class AtMasks(torch.nn.Module):
    def __init__(self, model: Any, tuned: bool) -> None:
        super().__init__()
        self.model, self.tuned = model, tuned

    def forward(self, ids: Tensor, mask: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        if self.tuned:
            return self.model.lm_head(self.model.roberta(ids, attention_mask=mask).last_hidden_state[rows, columns])
        return self.model(ids, attention_mask=mask).logits[rows, columns]


def through_onnx(reader: AtMasks, path: Path) -> Any:
    import onnxruntime

    names = ["ids", "mask", "rows", "columns"]
    axes = {name: {0: "batch", 1: "length"} if name in names[:2] else {0: "masks"} for name in names}
    example = padded([Input((0, 9, 9, 2), (1,)), Input((0, 9, 2), (1,))], torch.device("cpu"))
    torch.onnx.export(reader.eval(), example, path, input_names=names, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(path, options)
    return lambda *x: torch.from_numpy(session.run(None, {n: t.numpy() for n, t in zip(names, x, strict=True)})[0])


def peer(folder: Path, kind: str, side: str, device: Device) -> Side:
    auto = transformers.AutoModelForSequenceClassification if kind == "head" else transformers.AutoModelForMaskedLM
    model = auto.from_pretrained(folder, use_kernels=False).to(device.torch_device)
    reader = AtMasks(model, tuned=side != "usual")
    read = through_onnx(reader, folder / "model.onnx") if side == "onnx" else reader
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, weight_decay=0, fused=True)
    scaler = torch.amp.GradScaler(device.torch_device.type, enabled=device.precision == "fp16")

    def answer_scores(inputs: list[Input], answers: list[list[tuple[int, ...]]]) -> list[Tensor]:
        """For each input, the log-probabilities of the tokens of each of its answers."""
        parts = read(*padded(inputs, device.torch_device)).float().log_softmax(-1).split([len(x.read) for x in inputs])
        return [part[range(len(a)), list(a)] for part, wanted in zip(parts, answers, strict=True) for a in wanted]

    def logits(batch: list[Example]) -> Tensor:
        if kind == "cloze":
            scores = answer_scores([x for e in batch for x in e.inputs], [[a] for e in batch for a in e.answers])
            return torch.stack([score.sum() for score in scores]).view(-1, 2)
        tensors = padded([example.inputs[0] for example in batch], device.torch_device)
        if kind == "head":
            return model(tensors[0], attention_mask=tensors[1]).logits
        return read(*tensors)[:, [word for (word,) in batch[0].answers]]

    def loss(batch: list[Example]) -> Tensor:
        labels = torch.tensor([example.label for example in batch], device=device.torch_device)
        if kind != "cloze":
            return F.cross_entropy(logits(batch), labels)
        longest = [max(e.inputs, key=lambda x: len(x.read)) for e in batch]
        scores = answer_scores(longest, [list(e.answers) for e in batch])
        first, second = -torch.stack([score.mean() for score in scores]).view(-1, 2).T
        return (1 + (first - second) * (1 - 2 * labels)).clamp(min=0).mean()

    def step(batch: list[Example], lr: float) -> None:
        optimizer.param_groups[0]["lr"] = lr
        model.train()
        with device.autocast():
            value = loss(batch)
        scaler.scale(value).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    @torch.no_grad()
    def predict(examples: list[Example]) -> np.ndarray:
        model.eval()
        order = np.argsort([0 if side == "usual" else len(e.inputs[0].ids) for e in examples], kind="stable")
        size = 32 if device.torch_device.type == "cpu" else 256
        with device.autocast():
            parts = [logits([examples[n] for n in order[at : at + size]]) for at in range(0, len(order), size)]
        return torch.cat(parts).float().cpu().numpy()[order.argsort()]

    def train_on(batches: list[list[Example]]) -> float:
        step(batches[0], 1e-5)
        started = wait(device)
        for n in range(1, len(batches)):
            step(batches[n], 1e-5 * (1 - n / len(batches)))
        return wait(device) - started

    return predict, train_on
