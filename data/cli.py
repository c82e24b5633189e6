"""What every script shares: its help page, its notes, its progress bars, and one-line errors."""

import argparse
import atexit
import errno
import gc
import io
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NoReturn

from tqdm import tqdm

IS_MAIN = os.environ.get("RANK", "0") == "0"  # under torchrun, only the first process prints and writes
PAUSE = 0.5 if sys.stderr.isatty() else 30  # seconds between updates: a log file needs few
_notes: ContextVar[list[str]] = ContextVar("notes")

# Options for add_argument. A flag that takes a list may be repeated, and keeps every value.
MANY: dict[str, Any] = {"nargs": "+", "action": "extend"}
FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
FILES = FILE | MANY
DIR: dict[str, Any] = FILE | {"metavar": "DIR"}


class InputError(Exception):
    """A user's mistake. The message names the cause and the remedy."""


class Help(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str | None:
        has_default = action.default not in (None, argparse.SUPPRESS, [], {}) and action.default is not False
        return f"{action.help} (default: %(default)s)" if has_default else action.help


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None = None, **options: Any) -> None:
        super().__init__(description=description, formatter_class=Help, **options)

    def parse_flags(self) -> argparse.Namespace:
        """`parse_args`, and under `defaults` what each flag would have been."""
        args = self.parse_args()
        args.defaults = {name: self.get_default(name) for name in vars(args)}
        return args

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see --help\n")


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for a finite number between `low` and `high`."""

    def number(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            wanted = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return value

    return number


positive = number(int, 1)
count = number(int, 0)
seed = number(int, 0, 2**32 - 1)
COUNT: dict[str, Any] = {"type": positive, "metavar": "N"}


def label_pairs(text: str) -> dict[str, str]:
    """An argparse type for `label=value,label=value`."""
    pairs: dict[str, str] = {}
    for item in text.split(","):
        label, equals, value = map(str.strip, item.partition("="))
        if not (label and equals) or label.lower() in pairs:
            raise argparse.ArgumentTypeError(f"write label=value,label=value with each label once, not {text!r}")
        pairs[label.lower()] = value
    return pairs


# Flags that several scripts have, so that each is spelt and explained once.
_MAP = {"type": label_pairs, "default": {}, "metavar": "OLD=NEW,..."}
_FIELDS = MANY | {"metavar": "FIELD"}
SHARED_FLAGS: dict[str, tuple[dict[str, Any], str]] = {
    "--context": (_FIELDS, "the fields that a partial-input model lacks"),
    "--target": (_FIELDS, "the fields that every model sees"),
    "--label": ({"metavar": "FIELD"}, "the field with the gold label (default: label)"),
    "--choices": (_FIELDS, "multiple choice, instead of --target: a field for each choice, or one that holds a list"),
    "--right": ({"metavar": "FIELD"}, "the choice that is always right, where there is no label"),
    "--columns": (_FIELDS, "every column of a table that has no header"),
    "--label-map": (_MAP, "rename labels as they are read, as in 0=entailment,1=neutral,-1= (empty: unlabelled)"),
    "--prediction-map": (_MAP, "rename the model's labels alone, as in 0=contradiction,1=neutral,2=entailment"),
    "--eval-limit": (COUNT, "score a sample of N rows of each file, the same for every seed and script"),
    "--data-dir": (DIR | {"default": "corpora"}, "the folder of the data sets that python -m data.prepare fetches"),
    "--overwrite": ({"action": "store_true"}, "replace the files that this command writes, if they exist"),
    "--device": ({"default": "auto"}, "cpu, cuda, cuda:N or mps; auto is CUDA if there is a card, or else the CPU"),
    "--precision": ({"default": "auto", "choices": ["auto", "fp32", "bf16", "fp16"]}, "auto: fp32 except on CUDA"),
}


def add_flags(parser: Any, flags: str) -> None:
    """Add some of the SHARED_FLAGS, named with spaces between them."""
    for flag in flags.split():
        options, text = SHARED_FLAGS[flag]
        parser.add_argument(flag, help=text, **options)


@contextmanager
def kept_notes() -> Iterator[list[str]]:
    """A list of the notes that are made within the block, so that a report can show them too."""
    token = _notes.set([])
    try:
        yield _notes.get()
    finally:
        _notes.reset(token)


def note(message: str) -> None:
    _notes.get([]).append(message)
    if IS_MAIN:
        print(message, file=sys.stderr, flush=True)


def note_unused(args: argparse.Namespace, flags: str, reason: str) -> None:
    """Say which of `flags` were set, although they do nothing for this `reason`. `args` is from `parse_flags`."""
    for flag in flags.split():
        name = flag[2:].replace("-", "_")
        if str(getattr(args, name)) != str(args.defaults[name]):
            note(f"{flag} has no effect {reason}")


@contextmanager
def closed_pipe_allowed() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)


def run(main: Callable[[], None]) -> None:
    """Call a script's `main`, and end a user's mistake with one line instead of a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks ± or δ still gets its table
    gc.set_threshold(50_000)  # rows and torch's modules live to the end, so searching them for garbage only takes time
    atexit.register(gc.freeze)  # the same goes for the search that Python makes as it exits
    try:
        with closed_pipe_allowed():
            main()
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and is_disk_full(error):
            sys.exit(
                f"error: the disk of {error.filename or 'the output'} is full; free some space, and repeat the command"
            )
        sys.exit("error: " + " ".join(str(error).splitlines()))
    except (MemoryError, RuntimeError) as error:  # torch reports its own allocations as RuntimeError
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate memory|bad_alloc", str(error)):
            raise
        sys.exit("error: out of memory; use fewer rows, or in training raise --accumulate or lower --max-length")
    except KeyboardInterrupt:
        note("interrupted; the same command goes on from what was saved")
        sys.exit(130)


def progress_bar(items: Any, name: str, total: int, unit: str, initial: int = 0) -> tqdm:
    return tqdm(
        items, name, total, leave=False, unit=unit, initial=initial, mininterval=PAUSE, delay=PAUSE, disable=not IS_MAIN
    )
