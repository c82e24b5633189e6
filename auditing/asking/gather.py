"""Getting each model's answers to the plan, wherever they come from."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from auditing.asking.asker import Asker
from auditing.asking.cache import Cache
from auditing.asking.files import from_column, from_files
from auditing.asking.plan import Plan
from auditing.asking.probes import OTHER_CONTEXT, TEST
from auditing.asking.reading import Answers, Options, pooled
from auditing.asking.saved import as_function, unseen_by, version_of
from auditing.asking.sources import Model
from auditing.judging.context import context_use, pairs
from auditing.rows import Data
from data.labels import is_numbered
from data.predictions import model_map
from data.tasks import NUMBER_OF
from model.ngrams import CHUNK
from running.saved import open_model

Seeds = list[dict[str, Answers]]  # for each of a model's seeds, its answers by kind of probe


@dataclass
class Gatherer:
    data: Data
    label_map: Mapping[str, str]
    prediction_map: Mapping[str, str]
    labels: Sequence[str]
    pattern: re.Pattern[str] | None
    cache: str | os.PathLike[str] | None
    batch_size: int
    seed: int
    askers: dict[int, Asker] = field(default_factory=dict)  # by the id() of each model that can be called

    def _options(self, names: Mapping[str, str]) -> Options:
        """Where a table gave its classes' names, a model may still answer with their numbers."""
        key = NUMBER_OF.format(self.data.task.label)
        numbers = {str(row[key]): row["label"] for row in self.data.rows if key in row}
        if self.data.task.choices or any(map(is_numbered, numbers.values())):
            numbers = {}
        return Options(model_map(numbers, names), self.labels, self.pattern)

    def _cache(self, model: Model, version: str | None) -> Cache | None:
        name = model.name if model.is_named else f"(unnamed) {model.name}"
        return Cache(Path(self.cache), name, version) if self.cache else None

    def open(
        self, models: Sequence[Model], places: np.ndarray, train_files: Sequence[Path], device: str, precision: str
    ) -> np.ndarray:
        """Open every model and cache before any is asked. Returns those test rows that none was trained on."""
        for model in models:
            if model.function:
                options = self._options(model_map(self.label_map, self.prediction_map))
                asker = Asker(self.data, model.name, model.function, self.batch_size, options, self._cache(model, None))
                self.askers[id(model)] = asker
            elif model.saved:  # it renames its own labels, and makes its own batches
                saved = open_model(model.saved, self.label_map, self.prediction_map)
                places = unseen_by(saved, self.data, places, train_files)
                cache = self._cache(model, version_of(saved, precision)) if self.cache else None
                function = as_function(saved, self.data, device, precision)
                options = replace(self._options({}), pattern=None)
                self.askers[id(model)] = Asker(self.data, model.name, function, CHUNK, options, cache)
        return places

    def answers(self, model: Model, plan: Plan) -> Seeds:
        if id(model) in self.askers:
            return [self.askers[id(model)].answers_to(plan.asked)]
        options = self._options(model_map(self.label_map, self.prediction_map))
        if model.column:
            return [from_column(model.column, self.data, plan, options)]
        return from_files(model.files, model.name, self.data, plan, options, self.seed)

    def blind_answers(self, model: Model, plan: Plan) -> Answers:
        """A baseline that is a function gets the test rows with an empty context."""
        no_context = dict.fromkeys(self.data.task.context, "")
        rows = [row.replaced(no_context) for row in plan.asked[TEST]]
        return pooled(self.answers(model, Plan(plan.places, {TEST: rows})))[TEST]


def blind_scores(
    data: Data, plan: Plan, baselines: Mapping[str, Answers], models: Mapping[str, Seeds]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Blind models' (test rows, classes) scores for `guess_from_part`: those on every row, and those on a sample.

    An audited model is blind when it has another row's context. One that ignores the context is blind on every row.
    """

    def on_test_rows(answers: Answers, test_rows: np.ndarray | slice, its_rows: np.ndarray | slice) -> np.ndarray:
        scores = np.full((len(data.test.rows), len(data.test.classes)), np.nan, np.float32)
        known = answers.log_probs if answers.has_probabilities else answers.votes
        scores[plan.places[test_rows] - data.test.rows[0]] = known[its_rows]
        return scores

    every = slice(None)
    given = {name: on_test_rows(answers, every, every) for name, answers in baselines.items()}
    sampled = {}
    for name, seeds in models.items():
        answers = pooled(seeds)
        if context_use(data, answers).verdict == "no":
            given[name] = on_test_rows(answers[TEST], every, every)
        elif OTHER_CONTEXT in answers:
            sampled[name] = on_test_rows(answers[OTHER_CONTEXT], *pairs(answers[TEST], answers[OTHER_CONTEXT]))
    return given, sampled
