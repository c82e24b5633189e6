"""Imports point one way, and a run loads only what it needs."""

import ast
import re
import shutil
import tomllib
from graphlib import TopologicalSorter

from conftest import ROOT, spawn

MAY_IMPORT = {
    "data": {"data"},
    "model": {"data", "model"},
    "running": {"data", "model", "running"},
    "analysis": {"data", "analysis"},
    "extras": {"data", "model", "running", "analysis", "extras"},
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
        allowed = MAY_IMPORT.get(name.partition(".")[0], MAY_IMPORT.keys())  # a script imports no other script
        assert {other.partition(".")[0] for other in imported} <= allowed, name


def test_a_jsonl_prompt_run_imports_no_ngrams_remedies_or_other_readers(base, corpora, tmp_path):
    command = ["train_prompt.py", "--task", "mnli", *base, "--steps", 1, "--eval", corpora / "hans/test.jsonl"]
    first, again = (spawn("-X", "importtime", *command, "--out", tmp_path).stderr for _ in range(2))
    loaded = set(re.findall(r"\| +([\w.]+)$", first, re.M)) & MODULES.keys()
    assert {name for name in loaded if "formats" in name} == {"data.formats.records", "data.formats.text"}
    assert "model.training" in loaded and not re.search("ngram|bags|extras|demonstrations", " ".join(loaded))
    assert "already holds" in again and "torch" not in again


def test_the_papers_scripts_start_without_the_extras(clone):
    shutil.rmtree(clone / "extras")
    for script in {path.name for path in clone.glob("*.py")} - {"audit.py"}:
        assert "usage" in spawn(script, "--help", cwd=clone).stdout


def test_make_installs_for_the_demo_just_what_the_package_needs():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = re.search(r"\$\(install\) (torch.*)", (ROOT / "tools/development.mk").read_text())[1].split()
    assert installed == [line.partition(">")[0] for line in needed]
