"""What the audit concludes about one question."""

from collections.abc import Sequence
from dataclasses import dataclass

MIN_CONTEXTS = 20


@dataclass(frozen=True)
class Answer:
    verdict: str
    summary: str
    evidence: Sequence[str]
    rule: str


QUESTIONS = {
    "data_has_shortcuts": "Does the data contain shortcuts?",
    "model_relies_on_them": "Does the model rely on them?",
}
