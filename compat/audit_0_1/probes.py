"""The audit's probes: changed copies of the test rows, and how many of a model's predictions survive each change."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis import stats
from analysis.join import Lines, join
from analysis.tables import Cell, Table
from auditing.asking.copies import PROBES
from data.cli import InputError
from data.predictions import read_predictions
from data.tasks import Row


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
