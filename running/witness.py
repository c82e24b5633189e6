"""A few logits that a saved run keeps, so that a reloaded model is known to be the one that was trained.

They are for made-up rows, so that no text of the user's goes into run.json. They are worked out in fp32 on the CPU,
where any two machines agree closely.
"""

import numpy as np
import torch
from torch import nn

from data.cli import InputError
from data.runs import Record
from data.tasks import Row, Task
from model.losses import Method

_TEXTS = ["Two women don't sleep in the park.", "No, the dog is NOT very good!", "A man and his 3 sons were awake"]
_CHOICES = ["No.", "a man", "Two"]  # short, since a choice is never cut to fit
_ROUNDING = 0.002


def witness_rows(task: Task, like: Row) -> list[Row]:
    """Rows with the keys of `like`, any of which a changed `encode` may read."""
    rows = []
    for n in range(len(_TEXTS)):
        row = Row({key: _TEXTS[(n + k) % 3] for k, key in enumerate(like)})
        row.update({choice: _CHOICES[(n + k) % 3] for k, choice in enumerate(task.choices)})
        row.update({"id": f"witness-{n}", "label": task.labels[0]})
        rows.append(row.replaced({"question": "cause"}) if task.is_copa else row)
    return rows


@torch.no_grad()
def witness(model: nn.Module, method: Method, rows: list[Row]) -> Record:
    """It leaves the model on the CPU."""
    examples = [method.encode(Row(row)) for row in rows]
    return {"rows": rows, "logits": method.logits(model.cpu().eval(), examples).tolist()}


def check_witness(model: nn.Module, method: Method, stored: Record, name: str) -> None:
    logits = witness(model, method, stored["rows"])["logits"]
    if not np.allclose(logits, stored["logits"], rtol=0, atol=_ROUNDING):
        cause = f"{name} no longer gives the logits that it gave when it was trained"
        raise InputError(f"{cause}; restore the code of that time, or put your change in model/changes.py and retrain")
