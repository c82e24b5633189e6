"""A file as lines of text, however it was saved."""

import gzip
import io
import re
import zlib
from pathlib import Path
from typing import Any

from data.cli import InputError, note

MAX_ROW = 1_000_000  # characters; RoBERTa reads about 2,000
TOO_LONG = f"the row has over {MAX_ROW:,} characters; shorten or remove it"
SURROGATE = re.compile("[\ud800-\udfff]")  # what a byte that is not UTF-8 is first read as


def fold(name: str) -> str:
    """A field's name, whatever its case and spacing."""
    return "_".join(name.lower().split())


def read_lines(path: Path) -> list[str]:
    """Decode a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252, with any line ends."""
    if path.is_dir() or not path.exists():
        raise InputError(f"{path}: no such file; check the path")
    lines: list[str] = []
    try:
        with path.open("rb") as plain:
            raw: Any = gzip.GzipFile(fileobj=plain) if plain.peek(2)[:2] == b"\x1f\x8b" else plain
            head = raw.peek(4)[:4]
            if head in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"):
                raise InputError(f"{path} is a workbook, archive or Parquet file; save it as CSV or JSONL")
            wide = {0: "utf-16-be", 1: "utf-16-le"}.get(head.find(0), "utf-8-sig")
            encoding = "utf-16" if head[:2] in (b"\xff\xfe", b"\xfe\xff") else wide
            text = io.TextIOWrapper(raw, encoding, errors="surrogateescape")
            is_array = None
            while line := text.readline(MAX_ROW + 2):
                if is_array is None and line.strip():
                    is_array = line.lstrip()[0] == "["  # a JSON array may be one long line of short rows
                if len(line) > MAX_ROW + 1 and not (is_array and "}" in line):
                    raise InputError(f"{path}:{len(lines) + 1}: {TOO_LONG}")
                if "\0" in line:
                    raise InputError(f"{path}:{len(lines) + 1}: holds a NUL byte, so it is not text; save it as UTF-8")
                lines.append(line)
        foreign = [n for n, line in enumerate(lines, 1) if not line.isascii()]
        broken = [n for n in foreign if SURROGATE.search(lines[n - 1])]
        if broken and len(broken) < len(foreign):
            raise InputError(f"{path}:{broken[0]}: this line is not UTF-8, but others are; save the file as UTF-8")
        if broken:
            lines = [line.encode(errors="surrogateescape").decode("cp1252") for line in lines]
            note(f"{path} is not UTF-8; reading it as Windows-1252")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged gzip file; compress or fetch it again") from None
    return lines
