"""A few logits that a saved run keeps, so that a reloaded model is known to be the one that was trained.

They are for made-up rows, so that no text of the user's goes into run.json. They are worked out in fp32 on the CPU,
where any two machines agree closely.
"""

import numpy as np
import torch
from torch import nn

from data.cli import InputError
from data.runs import RunInfo
from data.tasks import Row, Task
from model.losses import Method

_TEXTS = ["Two women don't sleep in the park.", "No, the dog is NOT very good!", "A man and his 3 sons were awake"]
_CHOICES = ["No.", "a man", "Two"]  # short, since a choice is never cut to fit
_ROUNDING = 0.002


def witness_rows(method: Method, task: Task, like: Row) -> list[Row]:
    """Made-up rows, with the id and the label of the training row `like`."""
    rows = []
    for n in range(len(_TEXTS)):
        row = Row({"id": like["id"], "label": like["label"]})
        for k, field in enumerate(task.fields):
            row[field] = (_CHOICES if field in task.choices else _TEXTS)[(n + k) % 3]
        if task.is_copa:
            row["question"] = like["question"]
        for _ in like:  # a changed `encode` may read other keys too. Only those are copied.
            try:
                method.encode(row)
                break
            except KeyError as lacking:
                row[lacking.args[0]] = like[lacking.args[0]]
        rows.append(row)
    return rows


@torch.no_grad()
def witness(model: nn.Module, method: Method, rows: list[Row]) -> RunInfo:
    """It leaves the model on the CPU."""
    examples = [method.encode(Row(row)) for row in rows]
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")  # a GPU's TF32 setting also rounds on some processors
    try:
        return {"rows": rows, "logits": method.logits(model.cpu().eval(), examples).tolist()}
    finally:
        torch.set_float32_matmul_precision(before)


def check_witness(model: nn.Module, method: Method, stored: RunInfo, name: str) -> None:
    logits = witness(model, method, stored["rows"])["logits"]
    if not np.allclose(logits, stored["logits"], rtol=0, atol=_ROUNDING):
        cause = f"{name} no longer gives the logits that it gave when it was trained"
        raise InputError(f"{cause}; restore the code of that time, or put your change in model/changes.py and retrain")
