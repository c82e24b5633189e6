"""Answers to version 0.2's probes/cues.jsonl, for multiple choice."""

from collections.abc import Sequence

from auditing.asking.trials import Trial, trial_of
from auditing.rows import Data
from data.cli import note
from data.sampling import stable_hash
from data.tasks import Row, offered


def with_tagged_choices(trials: Sequence[Trial], data: Data, seed: int) -> list[Row]:
    """That version chose the choice by the host's place in the file, where each change took the hosts in turn."""
    hosts = list(dict.fromkeys(trial.host for trial in trials))
    if [trial.host for trial in trials] != hosts * (len(trials) // len(hosts)):
        note("the answers to version 0.2's cues.jsonl are out of that file's order, and are left out; predict today's")
        return []
    tagged: list[Row] = []
    for n, trial in enumerate(trials):
        place = n % len(hosts)
        wrong = [field for field in offered(trial, data.task.choices) if field != trial["label"]]
        field = trial["label"] if stable_hash(seed, place) % 2 else wrong[place % len(wrong)]
        tagged.append(trial_of(trial, trial.host, field, trial.text))
    return tagged
