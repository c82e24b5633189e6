"""Where and in what precision the model runs. Under torchrun, this also joins the other processes."""

import atexit
import gc
import os
from dataclasses import dataclass

import torch
import torch.distributed as dist

from data.cli import InputError, note
from model.kernels import cpu_features, tune_memory

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Device:
    torch_device: torch.device
    precision: str = "fp32"
    rank: int = 0
    processes: int = 1

    def autocast(self) -> torch.autocast:
        if self.precision == "fp32":
            return torch.autocast(self.torch_device.type, enabled=False)
        return torch.autocast(self.torch_device.type, DTYPES[self.precision])

    def describe(self) -> str:
        if self.torch_device.type == "cuda":
            return torch.cuda.get_device_name(self.torch_device)
        if self.torch_device.type == "mps":
            return "mps"
        return f"{cpu_features().get('cpu_name', 'CPU')}, {torch.get_num_threads()} threads"

    def wait_for_all(self) -> None:
        """Return when every process has come here."""
        if self.processes > 1:
            dist.barrier()


def _find_device(name: str, processes: int) -> torch.device:
    # The best comes last. MPS is never chosen unasked: it keeps a compiled graph for each shape that it meets, and
    # without padding every step has new shapes, so its memory would grow without end.
    usable = ["cpu"]
    if torch.backends.mps.is_available() and processes == 1:  # processes can't share gradients on MPS
        usable = ["mps", "cpu"]
    if torch.cuda.is_available():
        usable.append("cuda")
    kind, _, index = (usable[-1] if name == "auto" else name).partition(":")
    index = index or os.environ.get("LOCAL_RANK", "0")
    if kind not in usable or not index.isdigit() or (kind == "cuda" and int(index) >= torch.cuda.device_count()):
        to_whom = " to several processes" if processes > 1 else ""
        raise InputError(f"--device {name} is not available{to_whom}; use {' or '.join(usable)}")
    if kind != "cuda":
        return torch.device(kind)
    try:  # torch lists a card even if this build has no kernels for it
        torch.ones(1, device=f"cuda:{index}").add(1).item()
    except RuntimeError as error:
        cause = f"torch {torch.__version__} can't run on the GPU ({str(error).strip().splitlines()[0]})"
        remedy = "for the GPU, free it or install a build of torch that supports it"
        if name != "auto" or processes > 1:  # processes that chose differently would wait for each other
            raise InputError(f"{cause}; use --device cpu, or {remedy}") from None
        note(f"{cause}, so the CPU is used; {remedy}")
        return torch.device("cpu")
    return torch.device(kind, int(index))


def cuda_precisions() -> list[str]:
    """Those that the card has, the best last. A T4 has no bf16, which torch would only emulate."""
    return ["fp32", "fp16", "bf16"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["fp32", "fp16"]


def _best_precision(torch_device: torch.device) -> str:
    if torch_device.type == "cuda":
        return cuda_precisions()[-1]
    if torch_device.type == "cpu" and (cpu_features().get("avx512_bf16") or cpu_features().get("amx_bf16")):
        note("this processor has bf16 instructions: --precision bf16 is faster")
    return "fp32"


def _leave_the_group() -> None:
    gc.collect()  # a DistributedDataParallel that is still about keeps the group's threads, which then abort the exit
    dist.destroy_process_group()


def choose_device(name: str = "auto", precision: str = "auto") -> Device:
    tune_memory()
    if name == "auto":  # the tests set these two, so that their numbers are the same on every machine
        name = os.environ.get("CUELESS_DEVICE", name)
    if precision == "auto":
        precision = os.environ.get("CUELESS_PRECISION", precision)
    processes = int(os.environ.get("WORLD_SIZE", "1"))  # torchrun sets it
    torch_device = _find_device(name, processes)
    if torch_device.type == "cuda":
        torch.cuda.set_device(torch_device)
        torch.set_float32_matmul_precision("high")  # TF32
    if precision == "auto":
        precision = _best_precision(torch_device)
    elif torch_device.type == "cuda" and precision not in cuda_precisions():
        note(f"this card has no {precision}, so it is emulated, and slow; --precision fp16 is its own")
    if processes == 1:
        return Device(torch_device, precision)
    if not dist.is_initialized():
        dist.init_process_group("nccl" if torch_device.type == "cuda" else "gloo")
        atexit.register(_leave_the_group)
    return Device(torch_device, precision, dist.get_rank(), dist.get_world_size())
