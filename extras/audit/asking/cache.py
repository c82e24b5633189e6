"""The file that keeps a model's answers as they come, so that they are not paid for twice. A line for each answer."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from data.cli import InputError
from extras.audit.asking.reading import is_failure
from extras.audit.python_tables import plain


def text_key(shown: Mapping[str, Any]) -> str:
    """A row is known by its text, whatever its id."""
    texts = {field: text for field, text in shown.items() if field != "id"}
    return normalize("NFC", json.dumps(texts, sort_keys=True, ensure_ascii=False))


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    for n, text in enumerate(path.read_bytes().splitlines(), 1):
        if not b'{"model": '.startswith(text[:10]):
            raise InputError(f"{path}:{n} is no line of an audit's cache; choose another file for cache=")
        with contextlib.suppress(ValueError):  # a kill cut it short
            yield json.loads(text)


class Cache:
    def __init__(self, path: Path, model: str, version: str | None) -> None:
        """`version` names a saved model's weights and maps. Answers that have none are checked before they are used."""
        self.path = path
        self.key = {"model": model, "version": version}
        self.answers: dict[str, Any] = {}
        self.needs_a_check = False
        if path.is_dir():
            raise InputError(f"cache={path} is a folder; give a file's name")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:  # so a file that can't be written is found before anything is asked
            for line in _lines(path):
                if line["model"] == model and line.get("version") in (None, version):
                    self.answers[text_key(line["row"])] = line["answer"]
                    self.needs_a_check |= not line.get("version")
            if file.tell() and not path.read_bytes().endswith(b"\n"):
                file.write(b"\n")

    def add(self, answered: Iterable[tuple[Mapping[str, Any], Any]]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            for shown, answer in answered:
                if not is_failure(answer):
                    self.answers[text_key(shown)] = plain(answer)
                    line = self.key | {"row": json.loads(text_key(shown)), "answer": plain(answer)}
                    file.write(json.dumps(line, default=str) + "\n")
