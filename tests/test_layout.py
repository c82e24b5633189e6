"""The code stays small enough to read, and its imports point one way."""

import ast
import re
from graphlib import TopologicalSorter

import pytest
from conftest import ROOT, spawn

MAY_IMPORT = {
    "data": {"data"},
    "model": {"data", "model"},
    "running": {"data", "model", "running"},
    "analysis": {"data", "analysis"},
    "auditing": {"data", "model", "running", "analysis", "auditing"},
}
SOURCES = [*ROOT.glob("*.py"), *(path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py"))]
LIVING = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in SOURCES}
RUN_AND_LIST = """
import pathlib, runpy, sys
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
files = [pathlib.Path(vars(module).get("__file__") or "/") for module in list(sys.modules.values())]
root = pathlib.Path.cwd()
print("LOADED", sys.argv[0], *(file.relative_to(root) for file in files if root in file.parents))
"""


def imported_by(path):
    """Every module that a file names, in functions and for type checking too."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return names


def test_imports_point_one_way_with_no_circle():
    graph = {name: imported_by(path) & LIVING.keys() for name, path in LIVING.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(LIVING)  # it raises an error on a circle
    for name, imported in graph.items():
        allowed = MAY_IMPORT.get(name.partition(".")[0], MAY_IMPORT.keys())  # a script imports no other script
        assert {other.partition(".")[0] for other in imported} <= allowed, name


def test_living_code_uses_no_old_code_and_no_old_path():
    import compat

    for name, path in LIVING.items():
        imported = imported_by(path)
        old_code = {x for x in imported if x.startswith("compat.") and ".stored" not in x}  # that reads old files
        assert not old_code and not imported & compat._MOVED.keys(), name


@pytest.mark.parametrize(
    "command", ["train_prompt.py --task mnli", "train_prompt.py --task copa", "train_head.py --task snli"]
)
def test_a_run_loads_at_most_32_files_and_no_old_code(base, tmp_path, command):
    said = spawn("-c", RUN_AND_LIST, *command.split(), *base, "--steps", 1, "--out", tmp_path).stdout
    loaded = [name for name in said.partition("LOADED")[2].split() if not name.startswith(".venv")]
    assert "model/training.py" in loaded and len(loaded) <= 32, loaded
    assert [name for name in loaded if name.startswith("compat")] == ["compat/__init__.py"]


def test_no_folder_has_more_than_16_files():
    assert max(len(list(path.parent.glob("*.py"))) for path in SOURCES) <= 16


def test_the_readme_names_every_file_of_the_model():
    tree = (ROOT / "README.md").read_text(encoding="utf-8").partition("\nmodel/")[2].partition("\ndata/")[0]
    assert set(re.findall(r"\w+\.py", tree)) == {path.name for path in (ROOT / "model").glob("[!_]*.py")}


def test_the_tour_walks_through_eight_files_and_names_their_functions():
    steps = re.findall(r"^\d\. .*?`(\w+)` in `([\w/]+\.py)`", (ROOT / "docs/tour.md").read_text(encoding="utf-8"), re.M)
    assert len({file for _, file in steps}) == 8
    for name, file in steps:
        assert re.search(rf"(def|class) {name}\b", (ROOT / file).read_text(encoding="utf-8")), name
