"""All that an audit found, as a value. auditing/report/ puts it into words, tables and charts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditing.asking.plan import Plan
from auditing.baselines import CHOICES, TARGET
from auditing.cues import Cue, short_name
from auditing.data_verdict import DataFinding
from auditing.features import CHOICE, written
from auditing.judging.each_cue import Reliance
from auditing.judging.judge import ModelFinding
from auditing.rows import Data
from data.tasks import Row

# For each verdict on a model, its values from the least favourable to the most.
_WORST_FIRST = {
    "model_relies_on_them": ("yes", "unclear", "untested", "none_found"),
    "model_uses_context": ("no", "unclear", "untested", "yes"),
    "treats_alike": ("no", "unclear", "untested", "yes"),
}


@dataclass(frozen=True)
class Sources:
    train: Path | None  # None unless the rows are one file that the training scripts read with no further flag
    test: Path | None
    predictions: list[Path]
    model: str
    split: tuple[list[Row], list[Row]] | None  # if the audit set rows aside for the model
    label_map: dict[str, str]
    seed: int
    train_files: Sequence[Path] = ()
    test_files: Sequence[Path] = ()
    name: str = ""  # of the data, for people

    @property
    def data_files(self) -> list[Path]:
        return list(dict.fromkeys([*self.train_files, *self.test_files]))


def keys_of(model: ModelFinding) -> dict[str, Any]:
    """One model's part of audit.json."""
    return {
        "model_relies_on_them": model.answer.verdict,
        "relied_on": [one.cue.name for one in model.relied_on],
        "model_uses_context": model.context.verdict,
        "treats_alike": model.same.verdict,
        "accuracy": model.accuracy.value if model.accuracy else None,
        "reweighted_accuracy": model.reweighted.value if model.reweighted else None,
        "unanswered": model.unanswered,
    }


def least_favourable(models: Iterable[ModelFinding], key: str = "model_relies_on_them") -> ModelFinding:
    return min(models, key=lambda model: _WORST_FIRST[key].index(keys_of(model)[key]), default=ModelFinding())


@dataclass(frozen=True, repr=False, eq=False)
class Facts:
    """With several models, the verdicts are the least favourable one's, and the figures are the first's."""

    data: Data
    cues: list[Cue]  # by falling worth, and then the user's own
    tests: int  # of a feature and a label
    of_data: DataFinding
    plan: Plan
    of_model: ModelFinding  # the one that relies most
    sources: Sources
    of_models: Mapping[str, ModelFinding]  # by name

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        return {name: keys_of(model) for name, model in self.of_models.items()}

    @property
    def data_has_shortcuts(self) -> str:
        return self.of_data.answer.verdict

    @property
    def model_relies_on_them(self) -> str:
        return self.of_model.answer.verdict

    @property
    def relied_on(self) -> list[str]:
        return [one.cue.name for one in self.of_model.relied_on]

    @property
    def model_uses_context(self) -> str:
        return least_favourable(self.of_models.values(), "model_uses_context").context.verdict

    @property
    def treats_alike(self) -> str:
        return least_favourable(self.of_models.values(), "treats_alike").same.verdict

    @property
    def _first(self) -> dict[str, Any]:
        return keys_of(next(iter(self.of_models.values()), self.of_model))

    @property
    def accuracy(self) -> float | None:
        """In percent, of the answered test rows."""
        return self._first["accuracy"]

    @property
    def reweighted_accuracy(self) -> float | None:
        return self._first["reweighted_accuracy"]

    @property
    def unanswered(self) -> int:
        return self._first["unanswered"]

    @property
    def partial_input_accuracy(self) -> float | None:
        """In percent, on the test rows. One text has no partial input."""
        score = self.of_data.scores.get(TARGET) or self.of_data.scores.get(CHOICES)
        return score.accuracy.value if score else None

    @property
    def warnings(self) -> list[str]:
        found = list(self.of_data.warnings)
        for cue in self.cues:
            if cue.is_named and not len(cue.feature.units):
                found.append(f"{short_name(cue)} is in no row; check its spelling.")
        if self.data.is_ordered:
            found.append("One field is always right, so each row's choices were put in an order that its id decides.")
        elif self.data.label_never_varies:
            found.append(
                "The right choice is always in one place, which is the file's layout and is counted as no cue."
            )
        for name, model in self.of_models.items():
            found += [warning if warning.startswith(name) else f"{name}: {warning}" for warning in model.warnings]
        return found

    def reliance_on(self, cue: Cue) -> Reliance | None:
        return next((found for found in self.of_model.cues if found.cue is cue), None)

    def example_fields(self, cue: Cue) -> dict[str, str]:
        """The text of the cue's example: only the field that has it, where one does."""
        if cue.example is None:
            return {}
        row, task, within = self.data.rows[cue.example], self.data.task, cue.feature.within
        fields = [within] if within and within != CHOICE else list(task.fields)
        if task.choices:
            first = cue.example * len(task.target)
            fields = [field for n, field in enumerate(task.target) if first + n in cue.feature.units]
        return {field: row[field] for field in fields}

    def example(self, cue: Cue, most: int = 110) -> str:
        text = " | ".join(self.example_fields(cue).values())
        at = text.lower().find(written(cue.feature.text)) if cue.feature.is_lexical else 0
        return excerpt(text, at, most)


def excerpt(text: str, at: int, most: int) -> str:
    """About `most` characters around the place `at`."""
    start = max(0, min(at - most // 2, len(text) - most))
    return "…" * (start > 0) + text[start : start + most] + "…" * (start + most < len(text))
