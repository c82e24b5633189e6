"""All that an audit found, as a value. extras/audit/report/ puts it into words, tables and charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from data.tasks import Row
from extras.audit.asking.plan import Plan
from extras.audit.cues import Cue
from extras.audit.data_verdict import Fits
from extras.audit.judging.judge import ModelFinding
from extras.audit.judging.verdict import Verdict
from extras.audit.rows import Data
from extras.audit.shortcut_baseline import Score, ShortcutBaseline

# For each verdict on a model, its values from the least favourable to the most.
_WORST_FIRST = {
    "model_relies_on_them": ("yes", "unclear", "untested", "none_found"),
    "model_uses_context": ("no", "unclear", "untested", "yes"),
    "treats_alike": ("no", "unclear", "untested", "yes"),
}


@dataclass(frozen=True)
class Sources:
    name: str  # of the data, for people
    train_files: Sequence[Path]
    test_files: Sequence[Path]
    other_files: Sequence[Path]  # of predictions
    layout_flags: list[str]  # --columns and --right, as they were given
    is_a_log: bool
    train_rows: list[Row] | None  # if the audit set other rows of the same file aside for the model
    label_map: Mapping[str, str]
    seed: int


@dataclass(frozen=True, repr=False, eq=False)
class Facts:
    data: Data
    sources: Sources
    cues: list[Cue]  # the user's own, and then the confirmed ones by importance
    fits: Fits
    shortcut: ShortcutBaseline | None
    weights: np.ndarray | None  # (test rows,) under which the shortcuts are useless
    scores: dict[str, Score]  # of the guesses, as `scores_of` gives them
    of_data: Verdict
    plan: Plan
    of_models: Mapping[str, ModelFinding]  # by name
    warnings: list[str]

    def _keys_of(self, model: ModelFinding) -> dict[str, Any]:
        x = model.figures
        figures = {
            "accuracy": x and x.accuracy,
            "accuracy_of_all_rows": x and x.accuracy_of_all_rows,
            "reweighted_accuracy": x and x.reweighted.of_answered,
            "lead_lost": x and x.reweighted.margin_lost,
            "accuracy_with_other_context": x and x.other_context and x.other_context.of_all_rows,
            "follows_cues": x and x.follows_cues,
        }
        return {
            "model_relies_on_them": model.answer.verdict,
            "relied_on": [cue.feature.name for cue in model.relied_on(self.data)],
            "swayed_by": [cue.feature.name for cue in model.swayed_by],
            "model_uses_context": model.uses_context,
            "treats_alike": model.same.verdict,
            **{key: figure.value if figure else None for key, figure in figures.items()},
            "unanswered": model.unanswered,
        }

    def least_favourable(self, key: str = "model_relies_on_them") -> ModelFinding:
        models = self.of_models.values()
        return min(models, key=lambda x: _WORST_FIRST[key].index(self._keys_of(x)[key]), default=ModelFinding())

    def documented(self) -> dict[str, Any]:
        """The keys of audit.json. The verdicts are the least favourable model's, and the figures are the first's."""
        models = {name: self._keys_of(model) for name, model in self.of_models.items()}
        worst = self._keys_of(self.least_favourable())
        guess = next(iter(self.scores.values()))
        return {
            "data_has_shortcuts": self.of_data.verdict,
            **next(iter(models.values()), worst),
            **{key: worst[key] for key in ("relied_on", "swayed_by")},
            **{key: self._keys_of(self.least_favourable(key))[key] for key in _WORST_FIRST},
            "partial_input_accuracy": None if self.data.is_one_text else guess.accuracy.value,
            "models": models,
            "warnings": self.warnings,
        }
