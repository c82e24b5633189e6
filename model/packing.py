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


def _occupied(counts: np.ndarray) -> np.ndarray:
    """(sequences, longest): true in the first `count` cells of each row."""
    return np.arange(counts.max()) < counts[:, None]


def _grid(occupied: np.ndarray, device: torch.device) -> Grid:
    sequences, length = occupied.shape
    return Grid(sequences, length, cells=send(np.flatnonzero(occupied), device))


def pack(inputs: Sequence[Input], device: torch.device) -> Batch:
    ids: list[int] = []
    positions: list[int] = []
    read_rows: list[int] = []
    for x in inputs:
        start = len(ids)
        read_rows += [start + position for position in x.read]
        positions += range(len(x.ids))
        ids += x.ids
    is_token = _occupied(np.array([len(x.ids) for x in inputs]))
    is_read = _occupied(np.array([len(x.read) for x in inputs]))
    return Batch(
        ids=send(ids, device),
        positions=send(positions, device),
        visible=send(is_token[:, None, None, :], device),
        tokens=_grid(is_token, device),
        read=_grid(is_read, device),
        read_rows=send(read_rows, device),
    )


def still_needed(x: Tensor, batch: Batch, last: bool) -> tuple[Tensor, Grid]:
    """The rows of `x` whose output anything will read, and their grid: all of them, except in the last layer."""
    if last:
        return x.index_select(0, batch.read_rows), batch.read
    return x, batch.tokens


def pad(x: Tensor, grid: Grid, heads: int) -> Tensor:
    """(tokens, width) -> (sequences, heads, length, width / heads)"""
    if len(x) < grid.sequences * grid.length:
        padded = x.new_zeros(grid.sequences * grid.length, x.shape[1])
        padded[grid.cells] = x
        x = padded
    return x.view(grid.sequences, grid.length, heads, -1).transpose(1, 2)


def unpad(x: Tensor, grid: Grid) -> Tensor:
    """(sequences, heads, length, width / heads) -> (tokens, width)"""
    x = x.transpose(1, 2).reshape(grid.sequences * grid.length, -1)
    return x.index_select(0, grid.cells) if len(grid.cells) < len(x) else x
