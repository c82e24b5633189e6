"""Each upstream format, turned into examples. `find(name)` gives the path of a raw file, or None if there is none."""

import gzip
import json
import tarfile
import xml.etree.ElementTree as ElementTree
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from data.cli import InputError, note
from data.files import read_json
from data.formats.records import read_rows
from data.reader import read_examples
from data.sampling import few_shot
from data.tasks import DEFEASIBLE, HANS, NLI, TASKS, Row

Find = Callable[[str], Path | None]
Converted = Iterator[tuple[str, list[Any]]]  # ("snli/dev", its examples)

LM_BFF_SEEDS = (13, 21, 42, 87, 100)
NLI_SPLITS = {
    "snli": ("snli_1.0", {"dev": "dev", "test": "test", "train": "train"}),
    "mnli": ("multinli_1.0", {"matched": "dev_matched", "mismatched": "dev_mismatched", "train": "train"}),
}
LM_BFF_ROWS = {  # some rows of the GLUE files that LM-BFF drew from, and their pairIDs
    "mnli": {1541: "20033n", 10627: "136628e", 155219: "1185e", 368322: "111773n"},
    "snli": {852: "3853594376.jpg#0r1c", 40938: "2049051050.jpg#0r1e", 544000: "3402059145.jpg#1r1c"},
}


def example(id: str, **fields: str) -> dict[str, Any]:
    return {"id": id} | {key: text.strip() for key, text in fields.items()}


def nli_records(find: Find, task: str, stem: str, split: str) -> Iterator[dict[str, Any]]:
    """One split, from the unpacked JSONL, the official archive, or the official or GLUE's tab-separated file."""
    member = f"{stem}_{split}"
    with ExitStack() as stack:
        lines: Any = ()
        if path := find(f"{member}.jsonl") or find(f"{member}.jsonl.gz"):
            lines = stack.enter_context((gzip.GzipFile if path.suffix == ".gz" else open)(path, "rb"))
        elif path := find(f"{stem}.zip"):  # opened by name: SNLI's has a member that Windows can't extract
            lines = stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(f"{stem}/{member}.jsonl"))
        elif path := find(f"{member}.txt") or find(f"{task}/{split}.tsv"):
            yield from read_rows(path, ["sentence1", "sentence2", "gold_label", "pairID"])
        yield from (json.loads(line) for line in lines if line.strip())


def nli(task: str, find: Find) -> Converted:
    stem, splits = NLI_SPLITS[task]
    for split, upstream in splits.items():
        rows: list[Row] = []
        dropped, agree = 0, 0
        for record in nli_records(find, task, stem, upstream):
            if record["gold_label"] not in NLI:
                dropped += 1
                continue
            agree += LM_BFF_ROWS[task].get(len(rows)) == record["pairID"]
            id = record["pairID"] if task == "snli" and split != "train" else f"{split}-{len(rows)}"
            text = {"premise": record["sentence1"], "hypothesis": record["sentence2"]}
            rows.append(Row(example(id, **text, label=record["gold_label"])))
        if dropped:
            note(f"{task}/{split}: dropped {dropped} rows without a gold label")
        if rows and split == "train":
            if agree < len(LM_BFF_ROWS[task]):
                note(f"warning: {task}/train is not in GLUE's order, so its few-shot partitions are not LM-BFF's")
            counts = Counter(row["label"] for row in rows)
            has_enough = all(counts[label] >= 32 for label in NLI)
            for seed in LM_BFF_SEEDS if has_enough else ():
                for name, part in zip(("train", "dev"), few_shot(rows, 16, seed), strict=True):
                    yield f"{task}/16-{seed}/{name}", [row | {"id": row["id"].replace("train", "row")} for row in part]
        if rows:
            yield f"{task}/{split}", rows


def hans(find: Find) -> Converted:
    path = find("heuristics_evaluation_set.txt")
    if path:
        keys = ("id", *HANS.fields, "label", "heuristic", "subcase")
        rows = []
        for row in read_examples(path, HANS):
            rows.append(example(**{key: row[key] for key in keys}))
        yield "hans/test", rows


def copa(find: Find) -> Converted:
    archive, subsets = find("COPA-resources.tgz"), find("easy_hard_subsets.json")
    if not archive:
        return
    if not subsets:
        raise InputError(f"easy_hard_subsets.json must lie beside {archive}; it marks the easy and hard test items")
    subset: dict[str, str] = {}
    for name, ids in read_json(subsets).items():
        subset |= dict.fromkeys(map(str, ids), name)
    rows = []
    with tarfile.open(archive) as tar:
        for part in ("dev", "test"):
            xml: Any = tar.extractfile(f"COPA-resources/datasets/copa-{part}.xml")
            for item in ElementTree.parse(xml).getroot():
                id, label = item.attrib["id"], "choice" + item.attrib["most-plausible-alternative"]
                premise, a1, a2 = (item.findtext(tag, "") for tag in ("p", "a1", "a2"))
                row = example(id, premise=premise, question=item.attrib["asks-for"], choice1=a1, choice2=a2)
                row["label"] = label
                rows.append(row | ({"subset": subset[id]} if id in subset else {}))
    for split, low, high in (("dev", 401, 500), ("test", 501, 1000), ("train", 1, 400)):  # SuperGLUE's division
        yield f"copa/{split}", [row for row in rows if low <= int(row["id"]) <= high]


def defeasible(find: Find) -> Converted:
    for split in ("dev", "test", "train"):
        paths = {source: find(f"defeasible-{source}/{split}.jsonl") for source in ("snli", "atomic", "social")}
        rows = []
        for source, path in paths.items():
            for n, raw in enumerate(read_rows(path) if path else ()):
                id = f"snli.{n}" if (source, split) == ("snli", "test") else f"{source}-{split}-{n}"  # as in the edits
                text = {field: raw.get(field.title()) or "" for field in TASKS["dnli"].fields}
                row = example(id, **text, label=raw["UpdateType"], source=source)
                if row["update"] and row["hypothesis"]:
                    rows.append(row)
        if paths["snli"]:
            yield f"dsnli/{split}", [row for row in rows if row["source"] == "snli"]
        if all(paths.values()):
            yield f"dnli/{split}", rows
        elif rows:
            note(f"dnli/{split} is not written: it needs the snli, atomic and social files")


def edits(find: Find) -> Converted:
    """Upstream, the label columns hold the label from before the edit."""
    for task, upstream in (("snli", "snli"), ("dsnli", "dnli")):
        names = {"edited": f"edited_hyp_{upstream}.csv", "validated": f"validated_annotated_{upstream}_sample.csv"}
        for split, name in names.items():
            path = find(name)
            if not path:
                continue
            rows, field = [], TASKS[task].context[-1]
            for n, raw in enumerate(read_rows(path, [f"edited_{field}", "gold_label" if task == "snli" else "id"])):
                if task == "snli":
                    id, old, new = raw["pairID"], raw["gold_label"], raw["target_label"]
                else:
                    id, old, new = raw["id"], raw["update_type"], DEFEASIBLE[1 - DEFEASIBLE.index(raw["update_type"])]
                text = {key: raw[key] for key in TASKS[task].fields} | {field: raw[f"edited_{field}"]}
                second = {"second_label": raw["label_annotated"]} if split == "validated" else {}
                row = example(f"{'edit' if split == 'edited' else split}-{n}", **text, label=new, **second)
                rows.append(row | {"original": example(id, **{field: raw[field]}, label=old)})
            yield f"{task}/{split}", rows


def revised(find: Find) -> Converted:
    """Kaushik, Hovy and Lipton 2020. Rows 2i and 2i + 1 of the revised file edit row i of the original one."""
    task = TASKS["snli"]
    for split in ("dev", "test", "train"):
        paths = find(f"original/{split}.tsv"), find(f"revised_premise/{split}.tsv")
        if not (paths[0] and paths[1]):
            continue
        originals, edited = read_examples(paths[0], task), read_examples(paths[1], task)
        if len(edited) != 2 * len(originals):
            raise InputError(f"{paths[1]} must have two rows for each of {paths[0]}; fetch both again")
        rows = []
        for n, edit in enumerate(edited):
            old = originals[n // 2]
            original = example(f"original-{split}-{n // 2}", premise=old["premise"], label=old["label"])
            if old["hypothesis"] != edit["hypothesis"]:
                original["hypothesis"] = old["hypothesis"]
            row = example(f"revised-{split}-{n}", **{key: edit[key] for key in (*task.fields, "label")})
            rows.append(row | {"original": original})
        yield f"snli/revised-{split}", rows
