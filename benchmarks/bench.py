"""Time cueless and its peers in turn, on the same examples, weights, threads and precision.
Each side has a process of its own, so that its peak memory is its own. Each round has new examples.

    python -m benchmarks.bench --only predict --repeats 3
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.tables import Cell, Number, Table, add_json_flag, show
from data import cli
from data.cli import InputError, note


class Case(NamedTuple):
    task: str
    kind: str  # of model
    size: int  # examples in a batch
    batches: int  # in a round
    peers: list[str]


CASES = {
    "prompt-train": Case("mnli", "prompt", 8, 3, ["usual", "tuned"]),
    "head-train": Case("snli", "head", 32, 2, ["usual"]),
    "predict": Case("snli", "prompt", 256, 1, ["usual", "tuned", "onnx"]),
    "copa-train": Case("copa", "cloze", 16, 2, ["usual", "tuned"]),
    "copa-score": Case("copa", "cloze", 64, 1, ["usual", "tuned"]),
    "ngrams-partial": Case("snli", "ngrams", 0, 1, ["fasttext"]),
    "ngrams-full": Case("snli", "ngrams", 0, 1, ["fasttext"]),
}
OPTIONAL = {"onnx": "onnxruntime", "fasttext": "fasttext"}
worker: dict[str, Callable[[int], tuple[float, float]]] = {}  # in each side's process: round -> (seconds, FLOPs)


def machine(args: Namespace, folder: Path) -> tuple[str, str, str, float]:
    from benchmarks.workloads import product_rate, write_weights
    from model.device import choose_device

    device = choose_device(args.device, args.precision)
    write_weights(args, folder)
    return device.describe(), str(device.torch_device), device.precision, product_rate(device)


def start_ngrams(case: str, side: str, args: Namespace, folder: Path) -> None:
    import torch

    from benchmarks.workloads import rows_of
    from data.tasks import NLI
    from model.ngrams import train_ngrams

    rows, fields = rows_of("snli", args), ["hypothesis"] if case == "ngrams-partial" else ["premise", "hypothesis"]
    text = "".join(f"__label__{row['label']} {' '.join(row[field] for field in fields)}\n" for row in rows)
    (path := folder / f"{side}.txt").write_text(text, encoding="utf-8")

    def run(round: int) -> tuple[float, float]:
        started = time.perf_counter()
        if side == "cueless":
            train_ngrams(rows, fields, NLI)
        else:
            import fasttext

            fasttext.train_supervised(str(path), wordNgrams=4, thread=torch.get_num_threads(), verbose=0)
        return time.perf_counter() - started, 0

    worker["run"] = run


def start(case: str, side: str, args: Namespace, folder: Path) -> np.ndarray:
    """Load one side, and return its logits on a few examples."""
    from benchmarks import workloads
    from data.files import read_json
    from model.device import choose_device

    warnings.simplefilter("ignore")
    task, kind, size, batches, _ = CASES[case]
    if kind == "ngrams":
        start_ngrams(case, side, args, folder)
        return np.zeros(1)
    device, training = choose_device(args.device, args.precision), case.endswith("train")
    if device.torch_device.type == "cuda":  # a round must be long enough to time
        size, batches = (size, batches * 10) if training else (size * 16, batches)
    method, weights = workloads.method_for(task, kind, args, folder), folder / ("head" if kind == "head" else "mlm")
    rows = workloads.rows_of(task, args)
    examples = [method.encode(rows[n % len(rows)]) for n in range((args.repeats + 1) * batches * size)]
    del rows
    if side == "cueless":
        logits, train_on = workloads.ours(weights, method, device)
    else:
        from benchmarks.peers import peer

        logits, train_on = peer(weights, kind, side, device)

    def run(round: int) -> tuple[float, float]:
        todo = examples[round * batches * size :][: batches * size]
        in_batches = [todo[at : at + size] for at in range(0, len(todo), size)]
        if training:
            seconds = train_on([examples[:2], *in_batches])
        else:
            started = workloads.wait(device)
            for batch in in_batches:
                logits(batch)
            seconds = workloads.wait(device) - started
        return seconds / batches, workloads.useful_flops(todo, read_json(weights / "config.json"), training) / batches

    worker["run"] = run
    return logits(examples[:8])


def timed(round: int) -> tuple[float, float]:
    return worker["run"](round)


def peak_megabytes() -> int:
    import torch

    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() // 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)


def process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def is_exact(args: Namespace) -> bool:
    return (args.precision, args.device) == ("fp32", "cpu")  # anything else rounds: on CUDA, fp32 is TF32


def compare(case: str, sides: list[str], args: Namespace, folder: Path, rate: float) -> list[list[Cell]]:
    with ExitStack() as stack:
        pools = {side: stack.enter_context(process()) for side in sides}
        logits = {side: pool.submit(start, case, side, args, folder).result() for side, pool in pools.items()}
        gaps = {side: float(np.abs(x - logits["cueless"]).max()) for side, x in logits.items()}
        tolerance = 1e-3 if is_exact(args) else 0.05 * np.abs(logits["cueless"]).max() + 0.05
        if not all(gap <= tolerance for gap in gaps.values()):
            raise InputError(f"{case}: the sides disagree, so their times can't be compared; logits differ by {gaps}")
        rounds = [[pool.submit(timed, n).result() for pool in pools.values()] for n in range(args.repeats + 1)]
        peaks = [pool.submit(peak_megabytes).result() for pool in pools.values()]
    seconds, flops = np.array(rounds[1:]).T  # (sides, rounds), without the first round, which warms up
    rows: list[list[Cell]] = []
    for n, side in enumerate(sides):
        ratios, is_ngrams = seconds[n] / seconds[0], not flops.any()
        speedup = Number(np.median(ratios), None, ratios.min(), ratios.max(), digits=2) if n else None
        share = None if is_ngrams else float(100 * np.median(flops[n] / seconds[n]) / rate)
        gap = f"{gaps[side]:.0e}" if n and not is_ngrams else None
        rows.append([case, side, Number(np.median(seconds[n]), digits=3), speedup, peaks[n], share, gap])
    return rows


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m benchmarks.bench")
    add = parser.add_argument
    add("--model", default="FacebookAI/roberta-base", help="a masked LM")
    add("--random-weights", action="store_true", help="roberta-base's shape, with no download")
    add("--data-dir", type=Path, default="corpora", metavar="DIR", help="text is generated for the sets that it lacks")
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help="which cases")
    add("--repeats", type=cli.positive, default=5, metavar="N", help="timed rounds")
    add_json_flag(parser)
    cli.add_flags(parser, "--device --precision")
    args = parser.parse_args()
    if not find_spec("transformers"):
        raise InputError("the benchmark needs transformers; pip install -r requirements.lock")
    absent = [side for side, package in OPTIONAL.items() if not find_spec(package)]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        with process() as pool:
            name, args.device, args.precision, rate = pool.submit(machine, args, Path(scratch)).result()
        skipped = absent if is_exact(args) else [*absent, "onnx"]
        for case in args.only:
            note(f"timing {case}")
            peers = [side for side in CASES[case].peers if side not in skipped]
            rows += compare(case, ["cueless", *peers], args, Path(scratch), rate)
    real = [task for task in ("mnli", "snli", "copa") if (args.data_dir / task / "train.jsonl").exists()]
    notes = [
        f"Medians of {args.repeats} rounds; brackets hold the range. Seconds are for a batch, or an n-gram training.",
        f"The best matrix product ran at {rate / 1e9:.0f} GFLOP/s. Real text: {', '.join(real) or 'none'}.",
    ]
    if absent:
        notes.append(f"Not installed: {', '.join(absent)}; pip install fasttext onnx onnxruntime adds them.")
    columns = ["case", "side", "seconds", "we are faster by", "peak MB", "% of product rate", "logits differ by"]
    weights = "random weights" if args.random_weights else args.model
    show([Table(f"{weights}, {args.precision}, {name}", columns, rows, notes)], args.json)


if __name__ == "__main__":
    cli.run(main)
