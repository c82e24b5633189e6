"""Checksums of source code, so that a run is never taken for one that other code would make.

They are taken of the syntax tree without its docstrings, so comments, layout and Python's version play no part.
"""

import ast
import hashlib
import inspect
import symtable
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any
from uuid import uuid4

from data.cli import InputError

ROOT = Path(__file__).resolve().parent.parent
CHANGES = ROOT / "model" / "changes.py"


def code_checksum(names_a_change: bool) -> str:
    """Of the script that is running, and all that it can import from cueless and from the user's own modules."""
    callers = []  # the file of each function on the call stack, from here up to the script
    frame = inspect.currentframe()
    while frame:
        if "__file__" in frame.f_globals:
            callers.append(Path(frame.f_globals["__file__"]).resolve())
        if frame.f_globals.get("__name__") == "__main__":
            break
        frame = frame.f_back
    if not (frame and "__file__" in frame.f_globals and callers[-1].is_file()):
        return uuid4().hex  # a notebook's cells can't be read, so they always count as changed
    return _checksum(_importable([path for path in callers if not _is_library(path)], _left_out(names_a_change)))


def script_checksum(name: str, names_a_change: bool) -> str:
    """What `code_checksum` gives when one of our scripts is running."""
    return _checksum(_importable([ROOT / name], _left_out(names_a_change)))


def _left_out(names_a_change: bool) -> list[Path]:
    return [ROOT / "analysis"] if names_a_change else [ROOT / "analysis", CHANGES]


def change_checksum(name: str) -> str:
    """Of one function in model/changes.py, with the helpers, constants and user's modules that it uses."""
    statements: list[ast.stmt] = []
    for node in _parse(CHANGES).body:  # an import of several names is split, so that adding a name changes nothing
        if isinstance(node, ast.Import):
            statements += [ast.Import([alias]) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            statements += [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
        else:
            statements.append(node)
    names = {statement: _defines_and_uses(statement) for statement in statements}
    needed: set[ast.stmt] = set()
    wanted = {name}
    while more := {statement for statement, (defines, _) in names.items() if defines & wanted} - needed:
        needed |= more
        wanted = wanted.union(*(names[statement][1] for statement in more))
    cueless = [ROOT / package for package in ("data", "model", "running", "analysis", "extras")]
    modules = [path for statement in needed for path in _imported_files(statement, CHANGES)]
    return _checksum([*needed, *_importable(modules, cueless)])


def _defines_and_uses(statement: ast.stmt) -> tuple[set[str], set[str]]:
    """The global names of a statement. One that binds none, such as `WORDS.add("not")`, defines those that it uses."""
    scopes = [symtable.symtable(ast.unparse(statement), CHANGES.name, "exec")]
    defines = {symbol.get_name() for symbol in scopes[0].get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    uses = set()
    for scope in scopes:
        uses |= {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
        scopes += scope.get_children()  # so the loop goes on into its functions and classes
    return defines or uses, uses


def _importable(starts: Iterable[Path], left_out: list[Path]) -> list[ast.AST]:
    """The syntax trees of these files and of all that they import, directly or not, except in libraries."""
    trees: dict[Path, ast.AST] = {}
    waiting = list(starts)
    while waiting:
        path = waiting.pop()
        if path not in trees and not any(map(path.is_relative_to, left_out)):
            trees[path] = _parse(path)
            waiting += _imported_files(trees[path], path)
    return list(trees.values())


def _imported_files(tree: ast.AST, file: Path) -> Iterator[Path]:
    """Those that any import statement names, also inside a function. Nothing is imported to find them."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(alias.name, tuple(sys.path))
        elif isinstance(node, ast.ImportFrom):
            folders = (str(file.parents[node.level - 1]),) if node.level else tuple(sys.path)
            for alias in node.names:  # each may be a module of a package
                yield from _module_files(f"{node.module or ''}.{alias.name}".lstrip("."), folders)


def _module_files(name: str, folders: tuple[str, ...]) -> Iterator[Path]:
    """For a.b, the files a/__init__.py and a/b.py, as far as they exist and are no library's."""
    for part in name.split("."):
        spec = PathFinder.find_spec(part, folders)
        if spec is None:
            return
        folders = tuple(spec.submodule_search_locations or ())
        if spec.origin and spec.origin.endswith(".py"):
            path = Path(spec.origin).resolve()
            if _is_library(path):
                return
            yield path


@cache
def _is_library(path: Path) -> bool:
    """Whether it came with Python, or lies in a folder that pip installs into. cueless counts even there."""
    found_in = [Path(folder).resolve() for folder in sys.path if path.is_relative_to(Path(folder).resolve())]
    folder = max(found_in, key=lambda folder: len(folder.parts), default=path.parent)
    is_installed = (folder / "os.py").exists() or any(folder.glob("*.dist-info"))
    is_cueless = path.is_relative_to(ROOT) and ROOT.is_relative_to(folder)  # a .venv inside the checkout is not
    return is_installed and not is_cueless


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno}: {error.msg}; mend it, since this command can import it") from None


def _checksum(trees: Iterable[ast.AST]) -> str:
    return hashlib.sha256("".join(sorted({ascii(_meaning(tree)) for tree in trees})).encode()).hexdigest()


def _meaning(node: Any) -> Any:
    """A tree as nested lists. `ast.dump` would not do: it keeps docstrings, and differs between Python's versions."""
    if isinstance(node, list):
        return [_meaning(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.JoinedStr):  # Python 3.12 puts empty pieces into some f-strings
        return ["f-string", *(_meaning(piece) for piece in node.values if getattr(piece, "value", None) != "")]
    fields = {name: _meaning(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
