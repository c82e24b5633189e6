"""rows.csv: a line for each test row, the most guessable first. It is what a benchmark's author opens to mend rows."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data.formats.sheet import guard
from extras.audit.asking.probes import TEST
from extras.audit.cues import pointing
from extras.audit.facts import Facts
from extras.audit.inputs import MIXED, ORDERED, name_in_file

_MOST_CUES = 100  # that are looked for in the rows


def _lines(facts: Facts) -> Iterator[list[str]]:
    data, places = facts.data, facts.data.test.rows
    probs = facts.shortcut.probs if facts.shortcut and not data.is_one_text else np.exp(facts.fits.inputs[..., 0])
    weights = [f"{x:.3f}" for x in facts.weights.tolist()] if facts.weights is not None else [""] * len(places)
    cues_in = defaultdict(list)
    for cue in facts.cues[:_MOST_CUES]:
        name = cue.feature.short_name
        for place in pointing(data, data.test, cue.feature, cue.label)[0].tolist():
            cues_in[place].append(name)
    said = np.full((len(data.rows), 2 + len(facts.of_models)), -1)  # the gold label, the guess, and each model's answer
    said[places, 0], said[places, 1] = data.test.gold[places], probs.argmax(1)
    for n, model in enumerate(facts.of_models.values(), 2):
        test = model.answers[TEST]
        said[facts.plan.places[test.answered], n] = test.votes[test.answered].argmax(1)

    classes, confidence = [*data.test.classes, ""], probs.max(1).tolist()
    yield ["id", "label", "baseline", "baseline confidence", "cues", "weight", *facts.of_models, *data.task.fields]
    for n in np.lexsort([data.rank[places], -probs[np.arange(len(places)), said[places, 0]]]).tolist():
        row = data.rows[places[n]]
        label, guess, *answers = (name_in_file(row, classes[x]) for x in said[places[n]].tolist())
        texts = {name_in_file(row, field): row[field] for field in data.task.fields}
        cues = "; ".join(dict.fromkeys(cues_in[places[n]]))
        own_id = row["id"].removesuffix(MIXED).removesuffix(ORDERED)
        own_texts = [texts[field] for field in data.task.fields]
        yield [own_id, label, guess, f"{confidence[n]:.3f}", cues, weights[n], *answers, *own_texts]


def write_rows(facts: Facts, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells Excel that it is UTF-8
        csv.writer(file).writerows(map(guard, line) for line in _lines(facts))
