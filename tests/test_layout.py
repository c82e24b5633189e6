"""Imports point one way, and the docs name the code that there is."""

import ast
import re
import tomllib
from graphlib import TopologicalSorter

from conftest import ROOT

MAY_IMPORT = {
    "data": {"data"},
    "model": {"data", "model"},
    "running": {"data", "model", "running"},
    "analysis": {"data", "analysis"},
    "auditing": {"data", "model", "running", "analysis", "auditing"},
}
SOURCES = [*ROOT.glob("*.py"), *(path for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py"))]
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in SOURCES}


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
    graph = {name: imported_by(path) & MODULES.keys() for name, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # it raises an error on a circle
    for name, imported in graph.items():
        script = MAY_IMPORT["auditing"] if name == "audit" else MAY_IMPORT.keys() - {"auditing"}
        allowed = MAY_IMPORT.get(name.partition(".")[0], script)  # a script imports no other script
        assert {other.partition(".")[0] for other in imported} <= allowed, name


def test_the_readme_names_every_file_of_the_model():
    tree = (ROOT / "README.md").read_text(encoding="utf-8").partition("\nmodel/")[2].partition("\ndata/")[0]
    assert set(re.findall(r"\w+\.py", tree)) == {path.name for path in (ROOT / "model").glob("[!_]*.py")}


def test_the_tour_walks_through_eight_files_and_names_their_functions():
    steps = re.findall(r"^\d\. .*?`(\w+)` in `([\w/]+\.py)`", (ROOT / "docs/tour.md").read_text(encoding="utf-8"), re.M)
    assert len({file for _, file in steps}) == 8
    for name, file in steps:
        assert re.search(rf"(def|class) {name}\b", (ROOT / file).read_text(encoding="utf-8")), name


def test_make_installs_for_the_demo_just_what_the_package_needs():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = re.search(r"\$\(install\) (torch.*)", (ROOT / "development.mk").read_text())[1].split()
    assert installed == [line.partition(">")[0] for line in needed]
