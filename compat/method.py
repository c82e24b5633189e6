"""model.method, whose `cross_entropy` is not that of model/losses.py."""

from model import losses
from model.losses import Objective


def cross_entropy(logits: Objective) -> Objective:
    return losses.averaged(losses.cross_entropy, logits)
