"""A run's record, run.json: reading that of any release, and telling how two runs differ."""

from pathlib import Path
from typing import Any

from data.cli import InputError
from data.files import read_json
from data.tasks import Task

FORMAT = 1
RunInfo = dict[str, Any]
# A few-shot seed has training and development rows of its own, and "test rows" counts the second.
_SEEDS_MAY_DIFFER = {"--seed", "--training-seed", "--precision", "--device", "--no-save", "--watch", "--dev-limit"}
_SEEDS_MAY_DIFFER |= {"--train", "--demonstrations", "training rows", "test rows"}


def read_run(path: Path) -> RunInfo:
    """`path` is a run.json or an unfinished.json. What Python or an earlier release left out is filled in."""
    run = read_json(path)
    if run.get("format") != FORMAT or not run.keys() >= {"kind", "settings", "task"}:
        raise InputError(f"{path} is not a run of format {FORMAT}; if a newer cueless wrote it, upgrade")
    run["settings"] = {"input": "full", "eval_limit": None, "train_size": None} | run["settings"]
    if "code" not in run and (run["kind"], run["task"]["name"]) == ("prompt", "copa"):
        run["train_rows"]["used"] *= 2  # version 0.1 did not count the mirrored items
    run["task"].setdefault("composes", False)
    run["task"].setdefault("old_text_rules", True)
    run.setdefault("contents", {})
    return run


def task_of(run: RunInfo) -> Task:
    stored = run["task"]
    return Task(**stored | {key: tuple(stored[key]) for key in ("context", "target", "labels")})


def differences(old: RunInfo, new: RunInfo) -> list[str]:
    """The flags, files and rows in which two runs differ. A flag that one of them lacks had its default."""
    changed = []
    defaults = old.get("defaults", {}) | new.get("defaults", {})
    for name in old["settings"] | new["settings"]:
        if old["settings"].get(name, defaults.get(name)) != new["settings"].get(name, defaults.get(name)):
            changed.append("--" + name.replace("_", "-"))
    for path in old["data"].keys() & new["data"].keys():
        if old["data"][path] != new["data"][path]:
            changed.append(f"data in {path}")
    if old["base_model"] != new["base_model"]:
        changed.append("base model")
    if old["train_rows"]["used"] != new["train_rows"]["used"]:  # a seed's partition may be a file of its own
        changed.append("train rows")
    for rows in old["contents"].keys() & new["contents"].keys():
        if old["contents"][rows] != new["contents"][rows]:
            changed.append(rows)
    return changed


def seed_differences(one: RunInfo, other: RunInfo) -> list[str]:
    """The differences that keep two runs from being seeds of one experiment."""
    return sorted(set(differences(one, other)) - _SEEDS_MAY_DIFFER)
