"""What run.json says of a run before it starts: its flags, its rows and its code. Together they identify it."""

import hashlib
import json
import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from data.files import sha256
from data.runs import FORMAT, RunInfo
from data.splits import Splits
from data.tasks import Row, Task
from running.code import change_checksum, code_checksum
from running.hub import Source

# These change no result.
_INCIDENTAL = ("out", "json", "set_aside", "checkpoint_every", "again", "any_code", "same_code", "defaults")


def describe_run(
    kind: str,
    source: Source | None,
    task: Task,
    splits: Splits,
    flags: Mapping[str, Any],
    from_python: Mapping[str, Any] = {},
) -> RunInfo:
    """`kind` is prompt, head or ngrams, which have no `source`. `from_python` are settings that may have no flag."""
    settings = {"no_save": False, **from_python, **flags}
    # cli.Parser.parse_flags adds the flags' defaults. A run that is older than a setting had its default.
    defaults = from_python.get("defaults", {}) | flags.get("defaults", {})
    contents = {  # what a Python program can change without touching a file or a flag
        "training rows": _rows_checksum(task, splits.train),
        "test rows": _rows_checksum(task, *splits.scored.values(), *splits.watched.values()),
    }
    # A script's flags name its bias model. A checksum would differ from one processor's rounding to another's.
    if "debias" not in settings:
        remedy = b"".join(x.tobytes() for x in (splits.weights, splits.bias) if x is not None)
        contents["bias model"] = hashlib.sha256(remedy).hexdigest()
    changes = [settings[flag] for flag in ("change_method", "change_model") if settings.get(flag)]
    script = Path(sys.argv[0]).name
    run = {
        "format": FORMAT,
        "kind": kind,
        "command": f"{'python ' if script.endswith('.py') else ''}{script} {shlex.join(sys.argv[1:])}",
        "settings": {name: value for name, value in settings.items() if name not in _INCIDENTAL},
        "defaults": {name: value for name, value in defaults.items() if name not in _INCIDENTAL},
        "task": asdict(task),
        "labels": task.labels,
        "base_model": {"name": source.name if source else "ngrams", "revision": source and source.revision},
        "data": {path.as_posix(): sha256(path) for path in splits.files},
        "train_rows": {"used": len(splits.train), "in_file": splits.available},
        "contents": contents,
        "code": code_checksum(bool(changes)),
        "changes": {name: change_checksum(name) for name in changes},
    }
    if kind == "prompt":
        run |= {"template": settings["template"], "label_words": settings["verbalizer"]}
    return json.loads(json.dumps(run, default=Path.as_posix))  # as it will be read back


def _rows_checksum(task: Task, *sets: list[Row]) -> str:
    digest = hashlib.sha256()
    for row in chain(*sets):
        digest.update(ascii([row.get(key) for key in ("id", "label", *task.fields)]).encode())
    return digest.hexdigest()
