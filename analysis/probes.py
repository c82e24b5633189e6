"""The audit's probes: changed copies of the test rows, and how many of a model's predictions survive each change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis import stats
from analysis.join import Lines, join
from analysis.tables import Cell, Table
from data.cli import InputError
from data.perturb import shuffle_words
from data.predictions import read_predictions
from data.reader import Row
from data.sampling import context_of, lottery
from data.tasks import Task

PROBES = {"shuffled": "words shuffled", "no-context": "context removed", "other-context": "another example's context"}


def probe_rows(rows: list[Row], task: Task, seed: int) -> dict[str, list[Row]]:
    """Each probe's copy of `rows`, with the ids ID#PROBE. The old label stays only for joining."""
    donors = {context_of(row, task): row for row in rows}
    ring = sorted(donors, key=lambda context: lottery(seed, context))
    other = {context: donors[ring[n - 1]] for n, context in enumerate(ring)}
    changed = {
        "shuffled": [shuffle_words(row, task.fields, seed) for row in rows],
        "no-context": [row.but(dict.fromkeys(task.context, "")) for row in rows],
        "other-context": [row.but({f: other[context_of(row, task)][f] for f in task.context}) for row in rows],
    }
    keys = (*task.fields, "label")
    return {
        probe: [Row({"id": f"{row['id']}#{probe}"} | {key: row[key] for key in keys}, row.where) for row in copies]
        for probe, copies in changed.items()
    }


def read_outside(
    paths: Sequence[Path], label_map: Mapping[str, str], rows: list[Row], probes: Mapping[str, list[Row]]
) -> tuple[list[Lines], dict[str, list[Lines]]]:
    """Sort prediction files by their ids: into the models on `rows`, and those models on each probe."""
    found: dict[str, dict[str, Lines]] = {name: {} for name in ("", *PROBES)}
    for path in paths:
        for line in read_predictions(path, label_map):
            _, mark, probe = line["id"].rpartition("#")
            found[probe if mark and probe in PROBES else ""].setdefault(str(path), []).append(line)
    if not (plain := found.pop("")):
        raise InputError("--predictions holds only probes; add the predictions for the test rows themselves")
    if uneven := [name for name, files in found.items() if len(files) not in (0, len(plain))]:
        raise InputError(f"--predictions has {len(plain)} models; give each one {uneven[0]} file, in the same order")
    probed = {name: join(list(files.values()), list(files), probes[name]) for name, files in found.items() if files}
    return join(list(plain.values()), list(plain), rows), probed


def survival_table(models: Sequence[Lines], probed: Mapping[str, Sequence[Lines]]) -> Table:
    rows: list[list[Cell]] = []
    answers = [{line["id"]: line["prediction"] for line in lines} for lines in models]
    for probe, versions in probed.items():
        before = [[answer[line["id"].rpartition("#")[0]] for line in versions[0]] for answer in answers]
        after = [[line["prediction"] for line in lines] for lines in versions]
        same, chance = stats.unchanged(before, after)
        rows.append([PROBES[probe], len(after[0]), same, chance])
    text = "Far above chance means that the model's answers depend little on what was changed."
    return Table("Predictions that survive a change", ["change", "n", "same prediction", "by chance"], rows, [text])
