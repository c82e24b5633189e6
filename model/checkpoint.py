"""The checkpoint that training resumes from: one safetensors file, with no pickles.

The order of the batches and the dropout masks follow from the seed and the step, so no random state is stored.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.amp import GradScaler
from torch.optim import Optimizer

from data.cli import InputError, note
from data.files import atomic


@dataclass
class Log:
    """What training has done so far."""

    step: int = 0
    kept_step: int = 0  # the step whose weights are kept
    history: list[dict[str, float]] = field(default_factory=list)  # the accuracies at each evaluation
    seconds: float = 0.0


def save_checkpoint(
    path: Path, model: nn.Module, optimizer: Optimizer, scaler: GradScaler, log: Log, best_weights: dict[str, Tensor]
) -> None:
    # The optimizer's state adds a group for each parameter, under its number.
    groups = {"model": model.state_dict(), "best": best_weights, **optimizer.state_dict()["state"]}
    tensors = {}
    for group, named in groups.items():
        for name, x in named.items():
            tensors[f"{group}/{name}"] = x
    save_tensors(tensors, path, {"progress": json.dumps(asdict(log)), "scaler": json.dumps(scaler.state_dict())})


def load_checkpoint(
    path: Path, model: nn.Module, optimizer: Optimizer, scaler: GradScaler
) -> tuple[Log, dict[str, Tensor]]:
    """Restore the model, the optimizer and the scaler. Returns the log, and the best weights so far."""
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            for key in list(file.keys()):
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except SafetensorError:
        raise InputError(f"{path} is damaged; delete it to train from the start") from None
    best_weights = groups.pop("best", {})
    model.load_state_dict(groups.pop("model"))
    moments = {int(n): state for n, state in groups.items()}  # the groups that are left, by parameter number
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    scaler.load_state_dict(json.loads(metadata["scaler"]))
    log = Log(**json.loads(metadata["progress"]))
    note(f"resuming after step {log.step}")
    return log, best_weights


def save_tensors(tensors: dict[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    """safetensors refuses two names for one piece of memory, so a tied weight is copied."""
    on_host: dict[str, Tensor] = {}
    seen: set[int] = set()
    for name, x in tensors.items():
        on_host[name] = x.to("cpu", copy=x.data_ptr() in seen).contiguous()
        seen.add(x.data_ptr())
    with atomic(path) as temporary:
        save_file(on_host, temporary, metadata)
