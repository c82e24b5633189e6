"""How a choice stands among the others: all that can be told of it without reading it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from extras.audit.evidence import FEWEST_ROWS
from extras.audit.rows import Data
from extras.audit.words import row_by_row

LENGTH, POSITION = "length", "position"
_FORMATS = {
    "a list": r"^\s*(?:[-*•+]|\d+[.)])\s",
    "a heading": r"^#{1,6}\s",
    "bold text": r"\*\*\S.*?\*\*",
    "a capital first": r"\A\s*[A-Z]",
    "a full stop": r"\.\s*\Z",
    "a leading space": r"\A\s",
    "a trailing space": r"\s\Z",
}
_NUMBER = re.compile(r"\D{0,3}?(-?\d{1,15}(?:\.\d+)?)\D{0,20}")  # it may have a currency or a unit


@dataclass(frozen=True)
class Measure:
    name: str
    values: np.ndarray  # (rows, choices)
    most: str  # what the choice with the highest value is called
    least: str = ""  # and the one with the lowest; a measure that is only true or false has no such name


def _likeness(data: Data) -> np.ndarray:
    """(2, rows, choices): the words that each choice shares with the others, and those in the same place too."""
    choices = row_by_row([data.words[field] for field in data.task.choices])
    texts = [text.tolist() for text in np.split(choices.values, choices.counts.cumsum()[:-1])]
    width = len(data.task.choices)
    shared, in_place = np.zeros((2, len(texts)))
    for n, text in enumerate(texts):
        own = set(text)
        first = n - n % width
        for other in texts[first:n] + texts[n + 1 : first + width]:
            shared[n] += len(own.intersection(other)) / max(1, len(own.union(other)))
            in_place[n] += sum(map(int.__eq__, text, other)) / max(1, len(text), len(other))
    return np.stack([shared, in_place]).reshape(2, -1, width).round(9)


def _number_in(text: str) -> float:
    match = _NUMBER.fullmatch(text.replace(",", ""))
    return float(match[1]) if match else np.nan


def measures(data: Data) -> list[Measure]:
    texts = np.array([[row[field] for field in data.task.choices] for row in data.rows], object)
    shared, in_place = _likeness(data)
    result = [
        Measure(LENGTH, np.vectorize(len)(texts), "the longest choice", "the shortest choice"),
        Measure("likeness", shared, "the choice most like the others", "the choice least like the others"),
        Measure("likeness", in_place, "the choice worded most like the others", "the choice worded most unlike them"),
    ]

    numbers = np.vectorize(_number_in)(texts)
    all_numbers = (np.isnan(numbers) != data.offered).all(1, keepdims=True)
    if all_numbers.sum() >= FEWEST_ROWS:
        ranks = np.nansum(np.sign(numbers[:, :, None] - numbers[:, None]), 2) * all_numbers  # the middle one has 0
        result.append(Measure("number", ranks, "the largest number", "the smallest number"))
        result.append(Measure("number", abs(ranks), "an outer number", "the middle number"))

    times = Counter(text.strip().lower() for text in texts[data.offered])
    is_stock = np.vectorize(lambda text: times[text.strip().lower()] >= FEWEST_ROWS)(texts) & data.offered
    is_stock &= np.isnan(numbers)  # a small number recurs by chance
    if (is_stock.any(1) & (is_stock != data.offered).any(1)).sum() >= FEWEST_ROWS:
        result.append(Measure("stock", is_stock.astype(int), "a stock answer", "any choice but a stock answer"))

    for name, pattern in _FORMATS.items():
        has_it = np.vectorize(re.compile(pattern, re.MULTILINE).search, [bool])(texts)
        if (has_it.any(1) & (has_it != data.offered).any(1)).sum() >= FEWEST_ROWS:
            result.append(Measure(name, has_it, f"the choice with {name}"))
    for n, field in enumerate(data.task.choices):
        is_here = np.broadcast_to(np.arange(texts.shape[1]) == n, texts.shape)
        result.append(Measure(POSITION, is_here, f"position {n + 1}" + ("" if data.is_layout else f" ({field})")))
    return result


def highest(data: Data, values: np.ndarray) -> np.ndarray:
    """(rows, choices): those that tie for the highest value in their row."""
    values = np.where(data.offered, values, -np.inf)
    return values == values.max(1, keepdims=True)


def shape_inputs(data: Data, all_measures: list[Measure]) -> np.ndarray:
    """(rows, choices, inputs): each measure scaled within its row, and who has the most and least."""
    inputs = []
    for measure in all_measures:
        if measure.least:
            values = np.where(data.offered, measure.values, np.nan)
            scaled = (values - np.nanmean(values, 1, keepdims=True)) / (np.nanstd(values, 1, keepdims=True) + 1e-6)
            inputs += [np.nan_to_num(scaled), highest(data, values), highest(data, -values)]
        elif not (measure.name == POSITION and data.is_layout):
            inputs.append(measure.values)
    return np.stack(inputs, 2, dtype=np.float32)
