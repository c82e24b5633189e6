"""A batch without padding: its real tokens lie end to end, and are spread into a grid only for attention.

    flat   a a a b b        grid   a a a        cells = 0 1 2 3 4
                                   b b .

Every index is worked out here, on the CPU, so a GPU never has to report back in the middle of a step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Input:
    ids: tuple[int, ...]
    read: tuple[int, ...] = (0,)  # the positions whose output is wanted: the first token, or the masks


@dataclass(frozen=True)
class Grid:
    sequences: int
    length: int
    cells: Tensor  # (tokens,) where each flat row lies in the flattened grid


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,) from 0 in each sequence
    visible: Tensor  # (sequences, 1, 1, length) true for the keys that are not padding
    tokens: Grid
    read: Grid  # the grid of the positions that are read
    read_rows: Tensor  # and their flat rows


def send(values: Any, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that it has queued."""
    tensor = torch.from_numpy(np.asarray(values))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def pack(inputs: Sequence[Input], device: torch.device) -> Batch:
    def occupied(counts: np.ndarray) -> np.ndarray:
        return np.arange(counts.max()) < counts[:, None]

    def grid(mask: np.ndarray) -> Grid:
        return Grid(mask.shape[0], mask.shape[1], send(np.flatnonzero(mask), device))

    lengths = np.array([len(x.ids) for x in inputs])
    real, starts = occupied(lengths), lengths.cumsum() - lengths
    return Batch(
        ids=send([token for x in inputs for token in x.ids], device),
        positions=send(real.nonzero()[1].copy(), device),
        visible=send(real[:, None, None, :], device),
        tokens=grid(real),
        read=grid(occupied(np.array([len(x.read) for x in inputs]))),
        read_rows=send([start + at for start, x in zip(starts, inputs, strict=True) for at in x.read], device),
    )


def pad(x: Tensor, grid: Grid, heads: int) -> Tensor:
    """(tokens, width) -> (sequences, heads, length, width / heads)"""
    if len(x) < grid.sequences * grid.length:
        x = x.new_zeros(grid.sequences * grid.length, x.shape[1]).index_copy_(0, grid.cells, x)
    return x.view(grid.sequences, grid.length, heads, -1).transpose(1, 2)


def unpad(x: Tensor, grid: Grid) -> Tensor:
    """(sequences, heads, length, width / heads) -> (tokens, width)"""
    x = x.transpose(1, 2).reshape(grid.sequences * grid.length, -1)
    return x.index_select(0, grid.cells) if len(grid.cells) < len(x) else x
