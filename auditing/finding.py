"""What an audit found, as a value: it prints its first lines, shows in a notebook, and saves itself."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from auditing.baselines import CHOICES, TARGET
from auditing.cues import Cue
from auditing.data_answer import DataFinding, describe_cue, leading
from auditing.each_cue import Reliance, describe_reliance
from auditing.features import CHOICE
from auditing.model_answer import ModelFinding
from auditing.probes import CUES, Plan
from auditing.rows import Data
from auditing.verdict import QUESTIONS
from data.splits import file_name
from data.tasks import Row

Line = tuple[str, str]  # a sentence, and an example or nothing


@dataclass(frozen=True)
class Sources:
    train: Path | None  # None for rows that were given in Python
    test: Path | None
    predictions: list[Path]
    model: str
    split: tuple[list[Row], list[Row]] | None  # if the audit set rows aside for the model
    label_map: dict[str, str]
    seed: int


@dataclass(frozen=True, repr=False, eq=False)
class Finding:
    data: Data
    cues: list[Cue]  # by falling worth, and then the user's own
    tests: int  # of a feature and a label
    of_data: DataFinding
    plan: Plan
    of_model: ModelFinding
    sources: Sources

    @property
    def data_has_shortcuts(self) -> str:
        return self.of_data.answer.verdict

    @property
    def model_relies_on_them(self) -> str:
        return self.of_model.answer.verdict

    @property
    def relied_on(self) -> list[str]:
        return [found.cue.name for found in self.of_model.cues if found.verdict == "yes"]

    @property
    def partial_input_accuracy(self) -> float | None:
        """In percent, on the test rows. One text has no partial input."""
        score = self.of_data.scores.get(TARGET) or self.of_data.scores.get(CHOICES)
        return score.accuracy.value if score else None

    def reliance_on(self, cue: Cue) -> Reliance | None:
        return next((found for found in self.of_model.cues if found.cue is cue), None)

    def example_fields(self, cue: Cue) -> dict[str, str]:
        """The text of the cue's example: only the field that has it, where one does."""
        if cue.example is None:
            return {}
        row, task, within = self.data.rows[cue.example], self.data.task, cue.feature.within
        fields = [within] if within and within != CHOICE else list(task.fields)
        if task.multiple_choice:
            first = cue.example * len(task.target)
            fields = [field for n, field in enumerate(task.target) if first + n in cue.feature.units]
        return {field: row[field] for field in fields}

    def example(self, cue: Cue, most: int = 110) -> str:
        text = " | ".join(self.example_fields(cue).values())
        at = text.lower().find(cue.feature.text) if cue.feature.is_lexical else 0
        return excerpt(text, at, most)

    def sections(self) -> list[tuple[str, str, list[Line]]]:
        """The first lines of every form of the report: each question, its answer, and what matters most."""
        confirmed = [cue for cue in self.cues if cue.confirmed]
        of_data = [(describe_cue(cue), self.example(cue)) for cue in leading(confirmed, 5)]
        relied = [found for found in self.of_model.cues if found.verdict == "yes"]
        of_model = [(f"{found.cue.name}. {describe_reliance(found)}", self.example(found.cue)) for found in relied[:4]]
        sections = []
        answers = self.of_data.answer, self.of_model.answer
        for question, answer, lines in zip(QUESTIONS.values(), answers, (of_data, of_model), strict=True):
            sections.append((question, answer.summary, lines + [(line, "") for line in answer.evidence]))
        return sections

    def about(self) -> str:
        task, sources = self.data.task, self.sources
        text = f"Training: {len(self.data.train.rows):,} rows{f' of {sources.train}' if sources.train else ''}. "
        if self.data.in_folds:
            text += "Each is tested once, in folds that keep equal contexts together. "
        else:
            rest = "a fifth that was set aside by context" if sources.split else "the test set"
            text += f"Test: {len(self.data.test.rows):,} rows of {sources.test or rest}. "
        text += f"Context: {', '.join(task.context) or 'none'}. "
        text += f"{'Choices' if task.multiple_choice else 'Target'}: {', '.join(task.target)}."
        if self.of_model.answers:
            text += f" Model: {sources.model}, on {len(self.plan.places):,} test rows."
        return text

    def next_step(self) -> str:
        if self.model_relies_on_them == "yes":
            return "Train a model that relies on them less, and check that the gain is real."
        if self.model_relies_on_them == "untested":
            return "Test a model: give --model, or run it on the files in probes/ and give --predictions."
        if self.model_relies_on_them == "unclear" and CUES in self.plan.asked and CUES not in self.of_model.answers:
            return f"Run the model on probes/{CUES}.jsonl, and add its answers to --predictions."
        return "Try a test set on which the cues fail, or name a suspect with --cue."

    def commands(self, out: Path) -> list[str]:
        """After a yes: retrain, and compare. They use the files that `save` writes into `out`."""
        if self.model_relies_on_them != "yes":
            return []
        task, sources = self.data.task, self.sources
        train = out / "probes/train.jsonl" if sources.split or not sources.train else sources.train
        uses_probes = train != sources.train
        test = out / "probes/test.jsonl" if uses_probes or not sources.test else sources.test
        flags = ["--train", train, *(["--context", *task.context] if task.context else [])]
        flags += (
            ["--choices", *([task.choice_list] if task.choice_list else task.target)]
            if task.multiple_choice
            else ["--target", *task.target]
        )
        if not uses_probes and task.label != "label":
            flags += ["--label", task.label]
        if not uses_probes and sources.label_map:
            flags.append("--label-map=" + ",".join(f"{old}={new}" for old, new in sources.label_map.items()))
        relied = [found.cue.feature for found in self.of_model.cues if found.verdict == "yes"]
        words = [feature.text for feature in relied if feature.is_lexical]
        if task.context and not words and any("overlap" in feature.name for feature in relied):
            bias = ["--bias-model", "overlap"]
        elif self.of_data.out_of_fold is not None:
            bias = ["--bias", str(out / "bias.jsonl")]
        elif words:
            bias = ["--cue", *words]
        else:
            return []
        remarks = []
        if words and bias[0] == "--bias":
            remarks.append(f"# to remove only these words, put this in place of --bias: --cue {shlex.join(words)}")
        if self.data.in_folds and not sources.split:
            test = Path("data/held-out.jsonl")
            remarks.append(f"# {test} stands for test rows of your own, which are not in the training file")
        common = ["python", "train_head.py", *flags, "--eval", test]
        before, after = (out / run / "predictions" / f"{file_name(test)}.jsonl" for run in ("plain", "poe"))
        lines = [
            [*common, "--out", out / "plain"],
            [*common, "--debias", "poe", *bias, "--out", out / "poe"],
            ["python", "probe_partial.py", "compare", "--before", before, "--after", after],
        ]
        return remarks + [shlex.join(map(str, line)) for line in lines]

    def __repr__(self) -> str:
        lines = []
        for question, summary, details in self.sections():
            lines.append(f"{question} {summary}")
            for sentence, example in details:
                lines += [f"  {sentence}", *([f"      {example}"] if example else [])]
        lines.append(f"Next: {self.next_step()}")
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)

    def _repr_html_(self) -> str:
        from auditing.web_page import body

        return body(self, None)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write all that audit.py does: report.html, report.md, audit.json, the probes and the rest."""
        from auditing.folder import save

        save(self, Path(folder))


def excerpt(text: str, at: int, most: int) -> str:
    """About `most` characters around the place `at`."""
    start = max(0, min(at - most // 2, len(text) - most))
    return "…" * (start > 0) + text[start : start + most] + "…" * (start + most < len(text))
