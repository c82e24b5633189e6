"""The commands that an audit offers after a yes: train a model that relies on the cues less, and compare."""

import shlex
from pathlib import Path
from typing import Any

from auditing.facts import Facts
from auditing.features import OVERLAP, written
from data.splits import file_name


def _data_flags(found: Facts, train: Path) -> list[Any]:
    task, sources = found.data.task, found.sources
    flags: list[Any] = ["--train", train]
    if task.context:
        flags += ["--context", *task.context]
    if task.choice_list:
        flags += ["--choices", task.choice_list]
    else:
        flags += ["--choices" if task.choices else "--target", *task.target]
    if train == sources.train and task.label != "label":
        flags += ["--label", task.label]
    if train == sources.train and sources.label_map:
        flags.append("--label-map=" + ",".join(f"{old}={new}" for old, new in sources.label_map.items()))
    return flags


def retrain_and_compare(found: Facts, out: Path) -> list[str]:
    if found.model_relies_on_them != "yes":
        return []
    sources = found.sources
    train = out / "probes/train.jsonl" if sources.split or not sources.train else sources.train
    test = sources.test if train == sources.train and sources.test else out / "probes/test.jsonl"
    relied = [one.cue.feature for one in found.of_model.relied_on]
    words = [written(feature.text) for feature in relied if feature.is_lexical and len(feature.units)]
    if found.data.task.context and not words and any(feature.field == OVERLAP for feature in relied):
        bias = ["--bias-model", "overlap"]
    elif found.of_data.out_of_fold is not None:
        bias = ["--bias", str(out / "bias.jsonl")]
    elif words:
        bias = ["--cue", *words]
    else:
        return []
    remarks = []
    if words and bias[0] == "--bias":
        remarks.append(f"# to remove only these words, put this in place of --bias: --cue {shlex.join(words)}")
    if found.data.in_folds and not sources.split:
        test = Path("data/held-out.jsonl")
        remarks.append(f"# {test} stands for test rows of your own, which are not in the training file")
    common = [*"python train_head.py".split(), *_data_flags(found, train), "--eval", test]
    before, after = (out / run / "predictions" / f"{file_name(test)}.jsonl" for run in ("plain", "poe"))
    lines = [
        [*common, "--out", out / "plain"],
        [*common, "--debias", "poe", *bias, "--out", out / "poe"],
        [*"python probe_partial.py".split(), "compare", "--before", before, "--after", after],
    ]
    return remarks + [shlex.join(map(str, line)) for line in lines]
