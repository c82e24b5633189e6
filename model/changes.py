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
        try:
            new = globals()[name](old) if name else old
        except (AttributeError, TypeError) as error:
            is_for_the_other = getattr(error, "obj", None) is old or "called on dataclass instances" in str(error)
            if not is_for_the_other:
                raise
            other = "--change-model" if hasattr(old, "loss") else "--change-method"
            cause = f"{name} can't change a {type(old).__name__} ({error})"
            raise InputError(f"{cause}; correct it, or give it to {other} instead") from None
        if new is None:
            raise InputError(f"{name} in {__file__} returns nothing; end it with a return")
        if hasattr(old, "loss") and new.loss is old.loss and new.logits is not old.logits:
            raise InputError(f"{name} would train on the old logits; also set loss=averaged(cross_entropy, LOGITS)")
        return new

    return change
