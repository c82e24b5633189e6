"""Download the papers' data sets, check their checksums, and convert them to JSONL. Existing files are kept.

    python -m data.prepare mnli hans
    python -m data.prepare copa --from ~/Downloads

`edits` is Srikanth and Rudinger's 600 edited examples, and `revised` is Kaushik, Hovy and Lipton's edited SNLI
premises. `dnli` and `dsnli` are made together.
"""

import tarfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from data import cli
from data.cli import InputError, note
from data.downloads import convert
from data.downloads.sources import CHECKSUMS, URLS, download
from data.files import write_jsonl

MALFORMED = (KeyError, ValueError, TypeError, SyntaxError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def files(folders: str, splits: str) -> list[str]:
    return [f"{folder}/{split}" for folder, split in product(folders.split(), splits.split())]


SETS: dict[str, tuple[Callable[[convert.Find], convert.Converted], list[str]]] = {
    "snli": (partial(convert.nli, "snli"), files("snli", "train dev test")),
    "mnli": (partial(convert.nli, "mnli"), files("mnli", "train matched mismatched")),
    "hans": (convert.hans, files("hans", "test")),
    "copa": (convert.copa, files("copa", "train dev test")),
    "dnli": (convert.defeasible, files("dnli dsnli", "train dev test")),
    "edits": (convert.edits, files("snli dsnli", "edited validated")),
    "revised": (convert.revised, files("snli", "revised-train revised-dev revised-test")),
}


def prepare(name: str, data_dir: Path, from_dir: Path | None = None) -> bool:
    """Write the files of one set that are missing. Says whether there was anything to convert or to keep."""
    converter, outputs = SETS[name]
    if all((data_dir / f"{output}.jsonl").exists() for output in outputs):
        note(f"{name} is already in {data_dir}")
        return True
    offered = sorted(from_dir.rglob("*")) if from_dir else []
    opened: list[Path] = []

    def find(wanted: str) -> Path | None:
        path = next((p for p in offered if p.as_posix().lower().endswith("/" + wanted.lower())), None)
        if not from_dir and wanted in URLS:
            path = data_dir / "raw" / wanted
            download(URLS[wanted], CHECKSUMS[URLS[wanted]], path)
        opened.extend([path] if path else [])
        return path

    try:
        converted = list(converter(find))  # all of a set or none of it
    except MALFORMED as e:
        raise InputError(f"{opened[-1]} is not in {name}'s upstream format ({e!r}); fetch it again") from None
    for output, rows in converted:
        path = data_dir / f"{output}.jsonl"
        if path.exists():
            note(f"kept {path}")
        else:
            write_jsonl(path, rows)
            print(f"{path}: {len(rows):,} rows")
    lacking = [output for output in outputs if not (data_dir / f"{output}.jsonl").exists()]
    if converted and lacking:
        note(f"{from_dir} has no source for {', '.join(lacking)}")
    return bool(converted)


def main() -> None:
    parser = cli.Parser(__doc__, prog="python -m data.prepare")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SETS)}, dsnli (default: all)")
    add("--data-dir", type=Path, default="corpora", metavar="DIR", help="where to write; downloads stay in DIR/raw")
    add("--from", type=Path, dest="from_dir", metavar="DIR", help="convert the upstream files under DIR; no network")
    args = parser.parse_args()
    names = list(dict.fromkeys("dnli" if name == "dsnli" else name for name in args.names or SETS))
    unknown = [name for name in names if name not in SETS]
    if unknown:
        parser.error(f"no data set {unknown[0]!r}; choose from {', '.join(SETS)}")
    if args.from_dir and not args.from_dir.is_dir():
        parser.error(f"--from {args.from_dir} is not a folder")
    absent = [name for name in names if not prepare(name, args.data_dir, args.from_dir and args.from_dir.absolute())]
    if absent:
        message = f"{args.from_dir} has no upstream files of {', '.join(absent)}; docs/files.md gives their names"
        if args.names or absent == names:
            raise InputError(message)
        note(message)


if __name__ == "__main__":
    cli.run(main)
