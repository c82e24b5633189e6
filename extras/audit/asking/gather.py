"""Getting each model's answers to the plan, wherever they come from."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from data.labels import is_numbered
from data.prediction_files import model_map
from data.tasks import NUMBER_OF
from extras.audit.asking.asker import Asker
from extras.audit.asking.cache import Cache
from extras.audit.asking.files import from_column, from_files
from extras.audit.asking.plan import Plan
from extras.audit.asking.probes import TEST
from extras.audit.asking.reading import Answers, Options, pooled
from extras.audit.asking.saved import as_function, unseen_by, version_of
from extras.audit.asking.sources import Model
from extras.audit.rows import Data
from model.ngrams import CHUNK
from running.saved import open_model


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
    askers: dict[Model, Asker] = field(default_factory=dict)  # for each model that can be called

    @cached_property
    def class_numbers(self) -> dict[str, str]:
        """Where a table gave its classes' names, a model may still answer with their numbers."""
        key = NUMBER_OF.format(self.data.task.label)
        numbers = {str(row[key]): row["label"] for row in self.data.rows if key in row}
        return {} if self.data.task.choices or any(map(is_numbered, numbers.values())) else numbers

    @property
    def options(self) -> Options:
        names = model_map(self.label_map, self.prediction_map)
        return Options(model_map(self.class_numbers, names), self.labels, self.pattern)

    def _cache(self, model: Model, version: str | None) -> Cache | None:
        name = model.name if model.is_named else f"(unnamed) {model.name}"
        return Cache(Path(self.cache), name, version) if self.cache else None

    def open(
        self, models: Sequence[Model], places: np.ndarray, files: Sequence[Path], device: str, precision: str
    ) -> np.ndarray:
        """Open every model and cache before any is asked. Returns those test rows that none was trained on."""
        for model in models:
            if model.function:
                cache = self._cache(model, None)
                self.askers[model] = Asker(self.data, model.name, model.function, self.batch_size, self.options, cache)
            elif model.saved:  # it renames its own labels, and makes its own batches
                saved = open_model(model.saved, self.label_map, self.prediction_map)
                places = unseen_by(saved, self.data, places, files)
                cache = self._cache(model, version_of(saved, precision)) if self.cache else None
                function = as_function(saved, self.data, device, precision)
                options = Options(self.class_numbers)
                self.askers[model] = Asker(self.data, model.name, function, CHUNK, options, cache)
        return places

    def answers(self, model: Model, plan: Plan) -> list[dict[str, Answers]]:
        """For each of the model's seeds, its answers by kind of probe."""
        if model in self.askers:
            return [self.askers[model].answers_to(plan.asked)]
        if model.column:
            return [from_column(model.column, self.data, plan, self.options)]
        return from_files(model.files, model.name, self.data, plan, self.options, self.seed)

    def partial_input_answers(self, model: Model, plan: Plan) -> Answers:
        """A baseline that is a function gets the test rows with an empty context."""
        no_context = dict.fromkeys(self.data.task.context, "")
        rows = [row.replaced(no_context) for row in plan.asked[TEST]]
        return pooled(self.answers(model, Plan(plan.places, {TEST: rows})))[TEST]
