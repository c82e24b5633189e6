"""What every script shares: its help page, its notes, its progress bars, and one-line errors."""

import argparse
import io
import math
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from tqdm import tqdm

IS_MAIN = os.environ.get("RANK", "0") == "0"  # under torchrun, only the first process prints and writes
PAUSE = 0.5 if sys.stderr.isatty() else 30  # seconds between updates: a log file needs few
_IS_INSTALLED = __name__.startswith("cueless.")
_MAP_FLAGS = ("--label-map", "--prediction-map", "--verbalizer")


def as_typed(text: str) -> str:
    """Our commands, as this user types them. Once installed, `python predict.py` is `cueless predict`."""
    if not _IS_INSTALLED:
        return text
    scripts = "audit|train_prompt|train_head|predict|eval_hans|probe_partial|plot_attention|report|minimal"
    text = re.sub(rf"(?:python |(?<![\w/\\.-]))({scripts})\.py\b", r"cueless \1", text)
    return text.replace("python -m data.prepare", "cueless prepare").replace(
        "python -m data.", "python -m cueless.data."
    )


class InputError(Exception):
    """A user's mistake. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return as_typed(super().__str__())


class Help(argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str | None:
        has_default = action.default not in (None, argparse.SUPPRESS, [], {}) and action.default is not False
        return f"{action.help} (default: %(default)s)" if has_default else action.help


class _Store(argparse.Action):
    """As argparse's own, except that a flag with a list keeps every value when it is repeated."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        is_repeated = self.nargs in ("+", "*") and earlier is not self.default
        setattr(namespace, self.dest, earlier + values if is_repeated else values)


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None = None, **options: Any) -> None:
        super().__init__(description=description, formatter_class=Help, **options)
        self.register("action", None, _Store)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            if words and words[-1] in _MAP_FLAGS and re.match(r"-\d", word):
                words[-1] += f"={word}"  # argparse would take the -1= of --label-map -1= for a flag
            else:
                words.append(word)
        return super().parse_args(words, namespace)

    def parse_flags(self) -> argparse.Namespace:
        """`parse_args`, and under `defaults` what each flag would have been."""
        args = self.parse_args()
        args.defaults = {name: self.get_default(name) for name in vars(args)}
        return args

    def format_help(self) -> str:
        return as_typed(super().format_help())

    def error(self, message: str) -> NoReturn:
        self.exit(2, as_typed(f"error: {message}; see {self.prog} --help\n"))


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


def add_prediction_map(parser: Any) -> None:
    text = "rename the model's labels alone, as in 0=contradiction,1=neutral,2=entailment"
    parser.add_argument("--prediction-map", type=label_pairs, default={}, metavar="OLD=NEW,...", help=text)


def add_eval_limit(parser: Any) -> None:
    text = "score a sample of N rows of each file, the same for every seed and script"
    parser.add_argument("--eval-limit", type=positive, metavar="N", help=text)


def note(message: str) -> None:
    if IS_MAIN:
        print(as_typed(message), file=sys.stderr, flush=True)


def note_unused(args: argparse.Namespace, flags: str, reason: str) -> None:
    """Say which of `flags` were set, although they do nothing for this `reason`. `args` is from `parse_flags`."""
    unused = []
    for flag in flags.split():
        name = flag.removeprefix("--").replace("-", "_")
        if str(getattr(args, name)) != str(args.defaults[name]):
            unused.append(flag)
    if unused:
        note(f"{', '.join(unused)} {'have' if len(unused) > 1 else 'has'} no effect {reason}")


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
