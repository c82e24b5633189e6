"""Faster routes to what `nn.Linear`, `F.gelu`, `F.embedding`, `F.dropout` and attention compute, mostly for a CPU."""

import os
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel


def cpu_features() -> dict[str, object]:
    return dict(getattr(torch.cpu, "get_capabilities", dict)())  # older versions of torch don't tell


# PyTorch gives fp32 products to MKL, which gains nothing from AVX-512 on AMD processors (only they have SSE4a). A 1x1
# convolution is the same product, and goes to oneDNN, which does. Elsewhere its backward pass runs at half speed.
AS_CONVOLUTION = torch.backends.mkldnn.is_available() and all(map(cpu_features().get, ("sse4a", "avx512_f")))

# cuDNN's attention is left out: it builds a plan for each new shape, and ours change at every step.
ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@cache
def tune_memory() -> None:
    """Two settings for the whole process, made when a model is first loaded."""
    # oneDNN keeps a kernel for each shape that it meets. Without padding, shapes seldom return, and only hold memory.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    # Once glibc has freed a block so large, it keeps each layer's memory for the next, instead of returning it.
    np.empty(30 * 2**20, np.uint8)


def fused_attention(q: Tensor, k: Tensor, v: Tensor, visible: Tensor, p: float) -> Tensor:
    with sdpa_kernel(ATTENTION_BACKENDS):
        return F.scaled_dot_product_attention(q, k, v, visible, p)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not (AS_CONVOLUTION and x.is_cpu and x.ndim == 2 and len(x) >= 32) or torch.is_autocast_enabled("cpu"):
            return F.linear(x, self.weight, self.bias)
        image = x[None, :, None, :].permute(0, 3, 1, 2)  # (1, width, tokens, 1), without a copy
        return F.conv2d(image, self.weight[:, :, None, None], self.bias).permute(0, 2, 3, 1).reshape(len(x), -1)


def gelu(x: Tensor) -> Tensor:
    """May overwrite `x`. Transposed, it bypasses oneDNN, whose kernels would fragment a long prediction's memory."""
    return torch.ops.aten.gelu_(x.T).T if x.is_cpu and not x.requires_grad else F.gelu(x)


def embed(ids: Tensor, table: Tensor) -> Tensor:
    """Once the table has a gradient, add a batch's few rows to it, instead of a fresh table of mostly zeros."""
    return F.embedding(ids, table, sparse=table.is_cpu and table.grad is not None)


def clear_gradients(model: nn.Module) -> None:
    """`model.zero_grad()`, except that on a CPU the word embeddings keep a gradient for `embed` to add to."""
    for name, p in model.named_parameters():
        if p.is_cpu and p.requires_grad and name.endswith("encoder.words"):
            p.grad = torch.zeros_like(p) if p.grad is None else p.grad.zero_()
        else:
            p.grad = None


def dropout(x: Tensor, p: float) -> Tensor:
    if not (x.is_cpu and 0 < p < 1):
        return F.dropout(x, p)
    # Drawing random numbers is the slow part, so cut each 64-bit draw into four of 16 bits.
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    keep = bits[: x.numel()].view(x.shape).ge_(round(p * 2**16) - 2**15).byte()  # a bool would multiply slowly
    return (x * keep).mul_(1 / (1 - p))


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x
