"""Make a virtual environment for the scripts and the tests. It needs only the standard library, and pip or ensurepip.

python3 tools/environment.py .venv
"""

import argparse
import importlib.util
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_FOR_TESTS = ("pytest", "hypothesis", "hatchling", "pandas", "polars", "scikit-learn", "scipy", "transformers")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]


def _version_of(package: str, python: Path) -> list[int]:
    """Empty if that Python lacks the package."""
    program = f"from importlib.metadata import version; print(version({package!r}))"
    return _numbers(subprocess.run([python, "-c", program], capture_output=True, text=True).stdout)


def _ranges() -> dict[str, str]:
    """Each package that pyproject.toml names, and what follows its >=."""
    return dict(re.findall(r'"([\w-]+)>=([^"]+)"', (_ROOT / "pyproject.toml").read_text(encoding="utf-8")))


def _create(folder: Path, may_borrow: bool) -> bool:
    """Returns whether it borrows this Python's torch, which spares a download of several GB on Colab or a cluster."""
    with tempfile.TemporaryDirectory() as scratch:  # to see what an environment could borrow
        venv.create(scratch, system_site_packages=True, symlinks=True)
        torch, pip = (_version_of(name, Path(scratch, "bin/python")) for name in ("torch", "pip"))
    borrows = bool(may_borrow and pip and torch >= _numbers(_ranges()["torch"]))
    if importlib.util.find_spec("ensurepip") and not borrows:
        venv.create(folder, with_pip=True, symlinks=True)
    elif pip:
        venv.create(folder, system_site_packages=True, symlinks=True)  # it borrows pip, so it needs no ensurepip
    else:
        sys.exit("error: this Python has neither pip nor ensurepip; install python3-venv, or set PYTHON=")
    return borrows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--versions", choices=["locked", "oldest", "newest"], default="locked", help="of the packages")
    args = parser.parse_args()
    if _numbers(sys.version) < [3, 11]:
        sys.exit("error: python3 must be 3.11 or newer; or set PYTHON=")
    borrows = _create(args.folder, may_borrow=args.versions != "oldest")
    if args.versions == "locked":
        wanted = re.findall(r"^\w\S*==\S+", (_ROOT / "requirements.lock").read_text(encoding="utf-8"), re.MULTILINE)
    else:
        sign = "==" if args.versions == "oldest" else ">="
        wanted = [f"{name}{sign}{bounds}" for name, bounds in _ranges().items()] + list(_FOR_TESTS)
    if borrows:
        print(f"Using the torch that {sys.executable} has.")
        wanted = [
            line for line in wanted if not re.match(r"(torch|setuptools|sympy|mpmath)[=>]", line)
        ]  # and its own needs
    sys.exit(subprocess.call([args.folder / "bin/python", "-m", "pip", "install", "--quiet", *wanted]))


if __name__ == "__main__":
    main()
