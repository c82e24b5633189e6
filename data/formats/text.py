"""A file as lines of UTF-8 text."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Any
from unicodedata import normalize

from data.cli import InputError

Header = tuple[str, ...]
RawRow = tuple[str, Header, list[Any]]  # where, keys, values

ID_COLUMNS = ("id", "pairid", "uid", "idx", "index")  # what a file may call its id, in order of preference
MAX_ROW = 1_000_000  # characters; RoBERTa reads about 2,000
TOO_LONG = f"the row has over {MAX_ROW:,} characters; shorten or remove it"
MAX_FILE = 2**30  # characters, once expanded. The official SNLI and MNLI training files are half of that.
TOO_BIG = "holds over 1 GiB once expanded, which is the limit; use a sample"
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a byte that it can't read


def normalize_key(name: str) -> str:
    """A field's name, whatever its case and spacing."""
    return "_".join(normalize("NFC", name).lower().split())


def read_lines(path: Path) -> list[str]:
    """With or without a byte-order mark, and with any line ends."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = file.readlines(MAX_FILE)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is a damaged gzip file; compress or fetch it again") from None
    if sum(map(len, lines)) >= MAX_FILE:
        raise InputError(f"{path} {TOO_BIG}")
    for n, line in enumerate(lines, 1):
        if "\0" in line or (not line.isascii() and _NOT_UTF_8.search(line)):  # UTF-16 has NUL bytes
            raise InputError(f'{path}:{n}: not UTF-8 text; save it as UTF-8, which a spreadsheet calls "CSV UTF-8"')
    return lines
