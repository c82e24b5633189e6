"""From scorecard.py's NAME=PATH arguments to each model's predictions, by test set."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from analysis.join import join
from analysis.scorecard import Entry
from analysis.seeds import check_seeds, record_of
from data.cli import InputError, note
from data.files import UNFINISHED
from data.prediction_files import read_labels
from data.predictions import Predictions
from data.reader import files_of, stem
from data.sampling import sample
from data.standard_sets import BEFORE, NAMES, SHUFFLED, standard_set
from data.tasks import Row, is_edit

PARTIAL = "--partial"  # those files are read like a model of this name


@dataclass
class File:
    model: str
    path: Path
    lines: Predictions
    set_name: str
    is_loose: bool  # named directly, and outside a run folder: its name may be the model's, and not the test set's


def _paths(argument: str) -> tuple[str, list[Path]]:
    name, _, pattern = argument.partition("=")
    if not (name and pattern):
        raise InputError(f"{argument!r} has no name; write NAME=PATH, and quote a pattern, as in 'mine=runs/mine.*'")
    path = Path(pattern).expanduser()
    paths = [path] if path.exists() else [Path(x) for x in sorted(glob.glob(str(path)))]
    if not paths:
        raise InputError(f"{pattern}: no such file or folder, and as a pattern it matches none; check the path")
    return name, paths


def _prediction_files(path: Path) -> list[Path]:
    if (path / UNFINISHED).exists():
        raise InputError(f"{path} is an unfinished run; repeat its training command to finish it")
    if path.is_file():
        return [path]
    files = files_of(path / "predictions" if (path / "predictions").is_dir() else path)
    return [file for file in files if stem(file) != "dev"] or files  # each seed has development rows of its own


def _are_of_one_set(one: File, other: File) -> bool:
    """By their ids. A shuffled copy has those too, and mere row numbers count only if there are equally many."""
    if any(one.set_name.endswith(ending) != other.set_name.endswith(ending) for ending in (SHUFFLED, BEFORE)):
        return False
    if one.model == other.model and len({re.sub(r"\d+", "", stem(file.path)) for file in (one, other)}) > 1:
        return False  # seed-1 and seed-2 are one model's seeds, but test and challenge are two sets
    fewer, more = sorted(({line["id"] for line in file.lines} for file in (one, other)), key=len)
    are_row_numbers = all(row_id.removeprefix("row-").isdecimal() for row_id in fewer)
    return fewer == more if are_row_numbers else fewer <= more


def _name_sets(files: list[File]) -> None:
    """A loose file is of the test set that it is named after, or else of the one that has its ids."""
    named = [file for file in files if not file.is_loose]
    for file in [file for file in files if file.is_loose]:
        if file.set_name not in (*NAMES, *(other.set_name for other in named)):
            fitting = sorted({other.set_name for other in named if _are_of_one_set(file, other)})
            if len(fitting) > 1:
                raise InputError(
                    f"{file.path} has the ids of both {fitting[0]} and {fitting[1]}; name it after its set"
                )
            if fitting:
                note(f"{file.path} has the ids of {fitting[0]}, so it is taken to be for that test set")
                file.set_name = fitting[0]
        named.append(file)


def _gold_sources(set_name: str, files: Sequence[File], data_dir: Path) -> Iterator[list[Row]]:
    """The papers' data comes last, and is read only if no file has served."""
    yield from (file.lines for file in files if file.set_name == set_name)
    if set_name in NAMES:
        yield standard_set(set_name, data_dir)


def _with_gold(file: File, files: Sequence[File], data_dir: Path) -> Predictions:
    """A file without gold labels gets them from another model's file for the set, or from the papers' data."""
    lines = file.lines
    if any("label" in line for line in lines):
        return join([[line for line in lines if "label" in line]], [file.path])[0]
    ids = {line["id"] for line in lines}
    for source in _gold_sources(file.set_name, files, data_dir):
        rows = [row for row in source if row["id"] in ids and "label" in row]
        if len(rows) == len(ids):
            return join([lines], [file.path], rows)[0]
    raise InputError(
        f"{file.path} has no gold labels, and no other file has them for all of its ids; add a `label` to each line"
    )


def _subcases(files: Sequence[File], set_name: str) -> dict[str, dict[str, str]]:
    """By id. HANS is sampled by subcase, so a file that lacks those borrows them, to get the same sample."""
    every_line = (line for file in files if file.set_name == set_name for line in file.lines)
    return {line["id"]: {"subcase": line["subcase"]} for line in every_line if "subcase" in line}


def _remarks(paths: Sequence[Path]) -> list[str]:
    record = record_of(paths[0])
    remarks = ["calibrated"] if record.get("calibration") else []
    for path in paths:
        if count := record_of(path).get("metrics", {}).get(stem(path), {}).get("trained_on"):
            remarks.append(f"trained on {count:,} rows of {stem(path)}")
    return list(dict.fromkeys(remarks))


def read_models(
    arguments: Sequence[str],
    partial: Sequence[Path],
    limit: int | None,
    data_dir: Path,
    label_map: Mapping[str, str],
    prediction_map: Mapping[str, str],
) -> tuple[list[Entry], Mapping[str, Sequence[Predictions]], list[Path]]:
    """The models; the partial-input models' predictions, by test set; and every file that was read."""
    files: list[File] = []
    for model, paths in [*map(_paths, arguments), *(_paths(f"{PARTIAL}={path}") for path in partial)]:
        for given in paths:
            for path in _prediction_files(given):
                if not any(file.model == model and file.path.samefile(path) for file in files):
                    is_loose = path == given and (path.parent.name == "watch" or not record_of(path))
                    files.append(File(model, path, read_labels(path, label_map, prediction_map), stem(path), is_loose))
    _name_sets(files)

    by_model: dict[str, dict[str, list[File]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        by_model[file.model][file.set_name].append(file)
    entries = {}
    for model, by_set in by_model.items():
        paths = [file.path for its_files in by_set.values() for file in its_files]
        check_seeds(paths, "give each its own NAME")
        sets = {}
        for name, its_files in by_set.items():
            subcases = _subcases(files, name)
            per_seed = []
            for file in its_files:
                lines = _with_gold(file, files, data_dir)
                per_seed.append(sample([line.replaced(subcases.get(line["id"], {})) for line in lines], limit))
            sets[name] = per_seed = join(per_seed, [file.path for file in its_files])
            if all(is_edit(line) and line["original"].get("prediction") for lines in per_seed for line in lines):
                sets[name + BEFORE] = [
                    [Row(x["original"] | {"id": x["id"]}, x.where) for x in lines] for lines in per_seed
                ]
        entries[model] = Entry(model, sets, _remarks(paths))
    of_partial = entries.pop(PARTIAL).sets if partial else {}
    if partial and not any(entry.sets.keys() & of_partial.keys() for entry in entries.values()):
        raise InputError(f"--partial {partial[0]} is for none of the models' test sets; give its predictions for one")
    return list(entries.values()), of_partial, [file.path for file in files]
