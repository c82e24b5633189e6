"""Measure one model, and hand its figures to verdict.py."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from data.cli import note
from extras.audit.asking.probes import CUES, SAME, TEST
from extras.audit.asking.reading import Answers, pooled
from extras.audit.asking.sources import Model
from extras.audit.cues import Cue, one_per_feature, points_in
from extras.audit.evidence import percentage
from extras.audit.judging import verdict
from extras.audit.judging.by_errors import scored_rows
from extras.audit.judging.confounds import significant_given_other_cues, without_confounded
from extras.audit.judging.context import noise_of, other_context
from extras.audit.judging.each_cue import cue_figures
from extras.audit.judging.figures import CueFigures, DataFigures, ModelFigures, ReweightedAccuracy
from extras.audit.judging.reweighted import chance_of, reweighted_accuracy
from extras.audit.judging.same import Likeness, likeness
from extras.audit.judging.verdict import Verdict
from extras.audit.rows import Data
from extras.audit.shape import LENGTH


@dataclass(frozen=True)
class ModelFinding:
    answer: Verdict = Verdict("untested", "no model was given")
    figures: ModelFigures | None = None
    flagged_by: Mapping[Cue, str] = field(default_factory=dict)  # each cue that it relies on, with its test
    flipping_cues: Sequence[Cue] = ()  # inserting these changes its predictions, which is not yet a fault
    answers: Mapping[str, Answers] = field(default_factory=dict)  # by kind of probe, over its seeds
    same: Likeness = Likeness()
    unanswered: int = 0  # test rows whose answer could not be read
    can_be_retrained: bool = False  # not if it came as a column or a log

    @property
    def cues(self) -> Sequence[CueFigures]:
        return self.figures.cues if self.figures else ()

    @property
    def lacks_answers(self) -> bool:
        return bool(self.figures and verdict.lacks_answers(self.figures))

    @property
    def uses_context(self) -> str:
        return verdict.uses_context(self.figures.other_context if self.figures else None)

    @property
    def swayed_by(self) -> list[Cue]:
        return one_per_feature(cue for cue in self.flipping_cues if not cue.feature.measure)

    def relied_on(self, data: Data) -> list[Cue]:
        """Once the verdict is yes, a cue that can flag is also named if it changes the model's predictions."""
        if self.answer.verdict != "yes":
            return []
        return one_per_feature([*self.flagged_by, *(cue for cue in self.flipping_cues if cue.can_flag(data))])

    def verdict_on(self, x: CueFigures) -> str:
        return "yes" if x.cue in self.flagged_by else "none_found" if verdict.is_ruled_out(x) else "unclear"


@dataclass(frozen=True)
class Judge:
    """What is known of the data, by which every model is judged."""

    data: Data
    places: np.ndarray  # of the test rows that were asked
    cues: Sequence[Cue]  # those that each get a result
    all_cues: Sequence[Cue]
    from_words: np.ndarray  # the n-grams' (test rows, classes) log-probabilities
    weights: np.ndarray | None  # (test rows,) NaN where the shortcut baseline has no answer
    of_data: DataFigures

    def judge(self, model: Model, seeds: Sequence[Mapping[str, Answers]]) -> ModelFinding:
        answers = pooled(seeds)
        if CUES in answers and (count := int((~answers[CUES].answered).sum())):  # the table has the test rows' share
            note(f"{model.name}: {count:,} of {len(answers[CUES].rows):,} rows with an inserted word are unanswered.")
        finding = self._finding(model, answers)
        if len(seeds) > 1:
            flagged = [str(n) for n, x in enumerate(seeds, 1) if self._finding(model, x).answer.verdict == "yes"]
            if flagged and finding.answer.verdict != "yes":
                reason = f"{len(flagged)} of its {len(seeds)} files would be flagged alone"
                finding = replace(finding, answer=Verdict("unclear", reason, "Name each as NAME=FILE."))
            if 0 < len(flagged) < len(seeds):
                which = f"taken alone, only file {' and '.join(flagged)} would get yes"
                note(f"{model.name}: the files disagree: {which}. If they are not seeds, name each as NAME=FILE.")
        return replace(
            finding,
            same=likeness(self.data, answers.get(SAME), noise_of(answers)),
            unanswered=max(0, int((~answers[TEST].answered).sum()) - answers[TEST].missing),
            can_be_retrained=not (model.column or model.is_a_log),
        )

    def _figures(self, model: Model, answers: Mapping[str, Answers]) -> ModelFigures:
        test = answers[TEST]
        every_row = scored_rows(self.data, self.places, np.nan_to_num(test.votes))
        rows = scored_rows(self.data, self.places[test.answered], test.votes[test.answered])
        reweighted = ReweightedAccuracy()
        if self.weights is not None:
            weights = self.weights[self.places - self.data.test.rows[0]]
            known = ~np.isnan(weights)
            reweighted = reweighted_accuracy(every_row.take(known), test.answered[known], weights[known])
        cues, follows_cues = cue_figures(self.data, self.places, self.cues, self.all_cues, answers)
        return ModelFigures(
            answered=100 * float(test.answered.mean()),
            trials_answered=100 * float(answers[CUES].answered.mean()) if CUES in answers else 100,
            accuracy=percentage(rows.on_gold(rows.votes), rows.groups),
            accuracy_of_all_rows=percentage(every_row.on_gold(every_row.votes), every_row.groups),
            chance=chance_of(rows),
            reweighted=reweighted,
            other_context=other_context(self.data, self.places, answers),
            follows_cues=follows_cues,
            cues=[x for x in cues if not (model.favours_short_choices and x.cue.feature.measure == LENGTH)],
        )

    def _finding(self, model: Model, answers: Mapping[str, Answers]) -> ModelFinding:
        figures = self._figures(model, answers)
        tests = 2 * max(1, sum(x.can_flag for x in figures.cues))  # each may flag in two ways
        inserted = sum(bool(x.effect) for x in figures.cues)
        flipping_cues = [
            x.cue for x in figures.cues if verdict.changes_predictions(x.effect, tests if x.can_flag else inserted)
        ]
        flagged_by = self._flagged_by(figures, answers[TEST], tests)
        answer = verdict.verdict_of(figures, self.of_data, flagged_by)
        return ModelFinding(answer, figures, flagged_by, flipping_cues, answers)

    def _flagged_by(self, figures: ModelFigures, test: Answers, tests: int) -> dict[Cue, str]:
        """The cues that flag the model, by the number of errors that they explain."""
        data, places = self.data, self.places[test.answered]
        rows = scored_rows(data, places, test.votes[test.answered])
        by_errors = sorted(figures.cues, key=lambda x: -x.errors.misled * (x.errors.followed - x.errors.expected))
        found = {x.cue: by for x in by_errors if (by := verdict.flagging_test(x, figures, tests))}
        for cue in [cue for cue in found if data.is_one_text and cue.feature.measure and found[cue] == "errors"]:
            # A long text has other words too, which may be fair evidence.
            words = [points_in(data, x, places) for x in self.cues if not x.feature.measure]
            inputs = [points_in(data, cue, places), self.from_words[places - data.test.rows[0]], *words]
            if not significant_given_other_cues(rows, inputs, tests)[0]:
                del found[cue]
        kept = without_confounded(data, places, rows, [cue for cue in found if found[cue] != "intervention"])
        never_wrong = {x.cue: "margin" for x in figures.cues if verdict.owes_its_margin_to(x, figures)}
        return never_wrong | {cue: by for cue, by in found.items() if by == "intervention" or cue in kept}
