"""`nn.Linear`, `F.embedding` and `F.dropout`, made faster on a CPU. Anywhere else they are PyTorch's own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if not (ONEDNN and x.is_cpu and x.ndim == 2 and len(x) >= 32) or torch.is_autocast_enabled("cpu"):
            return F.linear(x, self.weight, self.bias)
        # A 1x1 convolution is the same product, but PyTorch gives it to oneDNN instead of MKL,
        # which runs at half the speed on AMD processors.
        image = x[None, :, None, :].permute(0, 3, 1, 2)  # (1, width, tokens, 1), without a copy
        return F.conv2d(image, self.weight[:, :, None, None], self.bias).permute(0, 2, 3, 1).reshape(len(x), -1)


def embed(ids: Tensor, table: Tensor) -> Tensor:
    """Once the table has a gradient, add a batch's few rows to it, instead of a fresh table of mostly zeros."""
    return F.embedding(ids, table, sparse=table.is_cpu and table.grad is not None)


def dropout(x: Tensor, p: float) -> Tensor:
    if not (x.is_cpu and 0 < p < 1):
        return F.dropout(x, p)
    # Drawing random numbers is the slow part, so cut each 64-bit draw into four of 16 bits.
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    keep = bits[: x.numel()].view(x.shape) >= round(p * 2**16) - 2**15
    return x * keep * (1 / (1 - p))


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x
