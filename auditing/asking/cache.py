"""The file that keeps a model's answers as they come, so that none is paid for twice. A line for each answer."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from auditing.asking.reading import is_failure
from auditing.python_tables import plain
from data.cli import InputError, note


def text_key(shown: Mapping[str, Any]) -> str:
    """A row is known by its text, whatever its id."""
    return json.dumps({field: text for field, text in shown.items() if field != "id"}, sort_keys=True)


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    for n, text in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
        if not b'{"model": '.startswith(text[:10]):
            raise InputError(f"{path}:{n} is no line of an audit's cache; choose another file for cache=")
        with contextlib.suppress(ValueError):  # a kill cut it short
            yield json.loads(text)


class Cache:
    def __init__(self, path: Path, name: str, is_named: bool) -> None:
        """A model that the user has not named goes by its function's name."""
        self.path = path
        self.model = name if is_named else f"(unnamed) {name}"
        self.answers: dict[str, Any] = {}
        if path.is_dir():
            raise InputError(f"cache={path} is a folder; give a file's name")
        for line in _lines(path):
            if line["model"] == self.model:
                self.answers[text_key(line["row"])] = line["answer"]
            elif not is_named and line["model"].startswith("(unnamed)"):
                remedy = 'name this one, as in model={"large": function}, or use another file'
                raise InputError(f"{path} serves another model, {line['model']}; {remedy}")
        if self.answers:
            note(
                f"{path} has {len(self.answers):,} answers of {self.model}; if that model has changed, delete the file"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:  # so a file that can't be written is found before anything is asked
            file.write(b"\n" * (file.tell() > 0 and not path.read_bytes().endswith(b"\n")))

    def add(self, answered: Iterable[tuple[Mapping[str, Any], Any]]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            for shown, answer in answered:
                if not is_failure(answer):
                    self.answers[text_key(shown)] = plain(answer)
                    line = {"model": self.model, "row": json.loads(text_key(shown)), "answer": plain(answer)}
                    file.write(json.dumps(line, default=str) + "\n")
