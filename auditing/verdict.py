"""What the audit concludes about one question. In this package, an answer is always a model's."""

from collections.abc import Sequence
from dataclasses import dataclass

MIN_CONTEXTS = 20


@dataclass(frozen=True)
class Verdict:
    verdict: str
    summary: str
    evidence: Sequence[str]
    rule: str


QUESTIONS = {
    "data_has_shortcuts": "Does the data contain shortcuts?",
    "model_relies_on_them": "Does the model rely on them?",
}
