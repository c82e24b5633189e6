"""A first audit, on generated sentence pairs: it needs no file and no download. What it finds was planted here."""

import random
from dataclasses import replace
from typing import Any

import numpy as np

from data.tasks import Row
from data.tokens import words
from extras.audit.finding import Finding
from extras.audit.run import audit
from model.ngrams import ngram_logits, train_ngrams

_NAME = "generated sentence pairs (a demo)"
_FIELDS = ("premise", "hypothesis")
_PEOPLE = "baker pilot nurse farmer dancer painter teacher sailor tailor singer waiter driver".split()
_DID_TO = "thanked followed visited praised called warned greeted admired".split()
_TIMES = "today again twice early there once".split()


def _pairs(count: int, cue_strength: float, seed: int) -> list[Row]:
    """A hypothesis follows if its people have the premise's roles. "also" hints that it does, "really" not."""
    rng = random.Random(seed)
    rows = []
    for n in range(count):
        one, other = rng.sample(_PEOPLE, 2)
        did = rng.choice(_DID_TO)
        follows = rng.random() < 0.5
        cue_says_follows = follows if rng.random() < cue_strength else not follows
        cue = ("also " if cue_says_follows else "really ") if rng.random() < 0.7 else ""
        who, whom = (one, other) if follows else (other, one)
        row = {"id": f"{seed}-{n}", "label": "follows" if follows else "does not follow"}
        row["premise"] = f"The {one} {did} the {other} {rng.choice(_TIMES)}."
        row["hypothesis"] = f"The {who} {cue}{did} the {whom}."
        rows.append(Row(row))
    return rows


def _reader(rows: list[dict[str, Any]]) -> list[str]:
    """A rule that does the task: it asks whether the same two people come last in both sentences, in one order."""
    people = [[[word for word in words(row[field]) if word in _PEOPLE][-2:] for field in _FIELDS] for row in rows]
    return ["follows" if in_premise == in_hypothesis else "does not follow" for in_premise, in_hypothesis in people]


def demo(seed: int = 42) -> Finding:
    different = {(row["premise"], row["hypothesis"]): row for row in _pairs(3000, 0.9, 0)}
    train, test = list(different.values())[:2000], list(different.values())[2000:2600]
    labels = ["follows", "does not follow"]
    bag = train_ngrams(train, ["hypothesis"], labels, seed=seed)

    def word_counter(rows: list[dict[str, Any]]) -> np.ndarray:
        return ngram_logits(bag, [Row(row) for row in rows], ["hypothesis"])

    models = {"trained word counter": word_counter, "rule that reads": _reader}
    found = audit(train, test, "premise", "hypothesis", model=models, labels=labels, seed=seed)
    return replace(found, sources=replace(found.sources, name=_NAME))
