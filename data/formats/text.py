"""A file as lines of text, however it was saved."""

import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chardet

from data.cli import InputError, note

Header = tuple[str, ...]
Record = tuple[str, Header, list[Any]]  # where, keys, values

MAX_ROW = 1_000_000  # characters; RoBERTa reads about 2,000
TOO_LONG = f"the row has over {MAX_ROW:,} characters; shorten or remove it"
MAX_FILE = 2**30  # bytes, once expanded. The official SNLI and MNLI training files are half of that.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def fold(name: str) -> str:
    """A field's name, whatever its case and spacing."""
    return "_".join(name.lower().split())


def _within_limit(file: io.BufferedIOBase, path: Path) -> Iterator[bytes]:
    size = 0
    while block := file.read(2**24):
        size += len(block)
        if size > MAX_FILE:
            raise InputError(f"{path} holds over {MAX_FILE / 2**30:g} GiB of text, which is the limit; use a sample")
        yield block


def _read_bytes(path: Path) -> bytes:
    """A file's content, gzipped or not. Its size is measured before any of it is kept."""
    with path.open("rb") as plain:
        file = gzip.GzipFile(fileobj=plain) if plain.peek(2)[:2] == b"\x1f\x8b" else plain
        try:
            if plain.seekable():  # a pipe can be read only once
                deque(_within_limit(file, path), maxlen=0)
                file.seek(0)
            return b"".join(_within_limit(file, path))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{path} is a damaged gzip file; compress or fetch it again") from None


def read_lines(path: Path) -> list[str]:
    """Decode a file in UTF-8, UTF-16 or Windows-1252, with any line ends."""
    if path.is_dir() or not path.exists():
        raise InputError(f"{path}: no such file; check the path")
    content = _read_bytes(path)
    if content[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"):
        raise InputError(f"{path} is a workbook, archive or Parquet file; save it as CSV or JSONL, or name it .parquet")
    # In capitals, a first column such as BMI or ID3 would pass for the signature of a bitmap or a sound file.
    guess = chardet.detect(content[:4].lower() + content[4:], max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    encoding = guess["encoding"]
    if encoding is None:
        raise InputError(f"{path} seems to be binary, not text; save it as UTF-8, without control characters")
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding).readlines()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 throughout; save it as UTF-8") from None
    for n, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(f"{path}:{n}: holds a NUL byte, so it is not text; save it as UTF-8")
    if encoding == "Windows-1252":
        _show_guess(path, lines)
    return lines


def _show_guess(path: Path, lines: list[str]) -> None:
    """Quote the first text that isn't ASCII, so that a wrong guess or a mix of encodings shows."""
    for n, line in enumerate(lines, 1):
        if not line.isascii():
            at = next(at for at, character in enumerate(line) if not character.isascii())
            quoted = line[max(0, at - 100) : at + 100].strip()
            note(f"{path} is not UTF-8; reading it as Windows-1252, in which line {n} is {quoted!r}")
            return
