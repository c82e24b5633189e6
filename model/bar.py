"""The progress bar of training and prediction."""

import sys
from typing import Any

from tqdm import tqdm

from data.cli import IS_MAIN

PAUSE = 0.5 if sys.stderr.isatty() else 30  # seconds between updates: a log file needs few


def progress_bar(items: Any, name: str, total: int, unit: str, initial: int = 0) -> tqdm:
    return tqdm(
        items, name, total, leave=False, unit=unit, initial=initial, mininterval=PAUSE, delay=PAUSE, disable=not IS_MAIN
    )
