"""rows.csv: a line for each test row, the most guessable first. It is what a benchmark's author opens to mend rows."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from analysis import stats
from auditing.cues import pointing, short_name
from auditing.facts import Facts
from auditing.judging.judge import ModelFinding
from auditing.judging.stakes import shortcut_of, weights_against
from auditing.rows import ORDERED, moves
from data.formats.sheet import guard

_MOST_CUES = 100  # that are looked for in the rows


def _cues_in(found: Facts) -> dict[int, list[str]]:
    """By place among all rows."""
    data = found.data
    names: dict[int, list[str]] = defaultdict(list)
    for cue in dict.fromkeys([*(cue for cue in found.cues if cue.is_named), *found.cues[:_MOST_CUES]]):
        name = short_name(cue)
        for place in pointing(data, data.test, cue.feature, cue.label)[0].tolist():
            names[place].append(name)
    return names


def _answers_of(found: Facts, model: ModelFinding) -> dict[str, str]:
    """By id. Of several seeds, the commonest answer."""
    test = model.asked.get("test")
    answers = {}
    for row, said in zip(test.rows, test.classes.T.tolist(), strict=True) if test else ():
        said = [x for x in said if x >= 0]
        answers[row["id"]] = found.data.test.classes[max(said, key=said.count)] if said else ""
    return answers


def lines(found: Facts) -> Iterator[list[str]]:
    data, task, places = found.data, found.data.task, found.data.test.rows
    probs = stats.softmax(next(iter(found.of_data.logits.values())))
    classes = np.array([data.test.class_of(label) for label in task.labels])
    for_the_label = np.where(classes == data.test.gold[places, None], probs, 0).sum(1)
    weights = weights_against(data, shortcut_of(data, found.cues, found.of_data), places)
    cues = _cues_in(found)
    answers = [_answers_of(found, model) for model in found.of_models.values()]
    baseline, confidence = probs.argmax(1).tolist(), probs.max(1).tolist()

    yield list(
        map(guard, ["id", "label", "baseline", "baseline confidence", "cues", "weight", *found.of_models, *task.fields])
    )
    for n in np.argsort(-for_the_label, kind="stable").tolist():
        row = data.rows[places[n]]
        moved_to = moves(row, task) if data.is_ordered else {}  # choices go by their names in the user's file
        own_name = {new: old for old, new in moved_to.items()}
        said = [row["label"], task.labels[baseline[n]], *(by_id.get(row["id"], "") for by_id in answers)]
        label, guess, *of_models = (guard(own_name.get(name, name)) for name in said)
        figures = [
            f"{confidence[n]:.3f}",
            guard("; ".join(cues.get(places[n], ()))),
            "" if weights is None else f"{weights[n]:.3f}",
        ]
        texts = [guard(row[moved_to.get(field, field)]) for field in task.fields]
        yield [guard(row["id"].removesuffix(ORDERED)), label, guess, *figures, *of_models, *texts]


def write_rows(found: Facts, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells Excel that it is UTF-8
        csv.writer(file).writerows(lines(found))
