"""What every script shares: its help page, its notes, and one-line errors."""

import argparse
import io
import math
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

IS_MAIN = os.environ.get("RANK", "0") == "0"  # under torchrun, only the first process prints and writes


class InputError(Exception):
    """A user's mistake. The message names the cause and the remedy."""


class Help(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str | None:
        has_default = action.default not in (None, argparse.SUPPRESS, [], {}) and action.default is not False
        return f"{action.help} (default: %(default)s)" if has_default else action.help


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None = None, **options: Any) -> None:
        super().__init__(description=description, formatter_class=Help, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see {self.prog} --help\n")


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for a finite number between `low` and `high`."""

    def parse(text: str) -> Any:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            wanted = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise argparse.ArgumentTypeError(f"must be {wanted}, not {text}")
        return value

    parse.__name__ = kind.__name__  # argparse prints it: "invalid int value"
    return parse


positive, seed = number(int, 1), number(int, 0, 2**32 - 1)


def label_pairs(text: str) -> dict[str, str]:
    """An argparse type for `label=value,label=value`."""
    pairs = [item.partition("=") for item in text.split(",")]
    found = {label.strip().lower(): value.strip() for label, _, value in pairs}
    if len(found) < len(pairs) or not all(label.strip() and equals for label, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"write label=value,label=value with each label once, not {text!r}")
    return found


def add_label_map(parser: Any) -> None:
    text = "rename labels as they are read, as in 0=entailment,1=neutral,2=contradiction,-1= (empty: unlabelled)"
    parser.add_argument("--label-map", type=label_pairs, default={}, metavar="OLD=NEW,...", help=text)


def add_eval_limit(parser: Any) -> None:
    text = "score a sample of N rows of each file, the same for every seed and script"
    parser.add_argument("--eval-limit", type=positive, metavar="N", help=text)


def note(message: str) -> None:
    if IS_MAIN:
        print(message, file=sys.stderr, flush=True)


def run(main: Callable[[], None]) -> None:
    """Call a script's `main`, and end a user's mistake with one line instead of a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks ± or δ still gets its table
    try:
        main()
    except InputError as error:
        sys.exit("error: " + " ".join(str(error).splitlines()))
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt:
        note("interrupted; the same command goes on from what was saved")
        sys.exit(130)
