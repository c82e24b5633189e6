"""Your own changes to the method and to the model. Add a function at the end, and name it to a training script.

    --change-method NAME    it takes a Method (model/losses.py), and returns one with another encode, logits or loss
    --change-model NAME     it takes a MaskedLM or a Classifier (model/roberta.py), and returns it with other parts

A run remembers the names, so predict.py makes the same changes again, and makes none to your other runs. A row is
encoded only once, and `encode` must not draw at random. docs/tour.md has examples.
"""

from collections.abc import Callable
from typing import Any

from data.cli import InputError


def change_named(name: str | None) -> Callable[[Any], Any]:
    """The function of this file that has this name. Without a name, one that changes nothing."""
    if name and name not in globals():
        raise InputError(f"{__file__} has no function {name!r}; write it there, or restore it")

    def change(old: Any) -> Any:
        new = globals()[name](old) if name else old
        if new is None:
            raise InputError(f"{name} in {__file__} returns nothing; end it with a return")
        if hasattr(old, "loss") and new.loss is old.loss and new.logits is not old.logits:
            raise InputError(f"{name} would train on the old logits; also set loss=averaged(cross_entropy, LOGITS)")
        return new

    return change
