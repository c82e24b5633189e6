"""Your own changes to the method and to the model. Add a function at the end, and name it to a training script.

    --change-method NAME    it takes a Method (model/losses.py), and returns one with another encode, logits or loss
    --change-model NAME     it takes a MaskedLM or a Classifier (model/roberta.py), and returns it with other parts

A run remembers the names. So predict.py makes the same changes again, and your other runs stay as they were.
docs/tour.md has examples.
"""

from collections.abc import Callable
from typing import Any

from data.cli import InputError


def change_named(name: str | None) -> Callable[[Any], Any]:
    """The function of this file that has this name. Without a name, one that changes nothing."""
    if name is None:
        return lambda unchanged: unchanged
    if name not in globals():
        raise InputError(f"{__file__} has no function {name!r}; write it there, or restore it")
    return globals()[name]
