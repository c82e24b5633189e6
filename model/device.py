"""Where and in what precision the model runs. Under torchrun, this also joins the other processes."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist

from data.cli import InputError, note

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Device:
    at: torch.device
    precision: str = "fp32"
    rank: int = 0
    processes: int = 1

    def autocast(self) -> torch.autocast:
        if self.precision == "fp32":
            return torch.autocast(self.at.type, enabled=False)
        return torch.autocast(self.at.type, DTYPES[self.precision])

    def describe(self) -> str:
        if self.at.type == "cuda":
            return torch.cuda.get_device_name(self.at)
        if self.at.type == "mps":
            return "mps"
        return f"{cpu_features().get('cpu_name', 'CPU')}, {torch.get_num_threads()} threads"

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """The other processes enter this block only when the first has left it."""
        if self.rank > 0:
            dist.barrier()
        yield
        if self.rank == 0 and self.processes > 1:
            dist.barrier()


def cpu_features() -> dict[str, object]:
    return dict(getattr(torch.cpu, "get_capabilities", dict)())  # older versions of torch don't tell


def choose_device(name: str = "auto", precision: str = "auto") -> Device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kind, _, index = (next(kind for kind in available if available[kind]) if name == "auto" else name).partition(":")
    index = index or os.environ.get("LOCAL_RANK", "0")
    if not (available.get(kind) and index.isdigit()) or (kind == "cuda" and int(index) >= torch.cuda.device_count()):
        raise InputError(f"--device {name} is not available; use {' or '.join(k for k in available if available[k])}")
    at = torch.device(kind, int(index)) if kind == "cuda" else torch.device(kind)
    if kind == "cuda":
        torch.cuda.set_device(at)
        torch.set_float32_matmul_precision("high")  # TF32
    if precision == "auto" and kind == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "auto":
        precision = "fp32"
        if kind == "cpu" and (cpu_features().get("avx512_bf16") or cpu_features().get("amx_bf16")):
            note("this processor has bf16 instructions: --precision bf16 is faster")
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return Device(at, precision)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if kind == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return Device(at, precision, dist.get_rank(), dist.get_world_size())
