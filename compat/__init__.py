"""Keeps every released import path, `python -m` command and name working, through the three tables below.

Each package imports this file. The old code beside it is loaded only when a program asks for one of its names.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

# A released module -> the one that it is now. Both names give the same object.
_MOVED = {
    "analysis.audit_report": "compat.audit_0_1.audit_report",
    "analysis.claims": "analysis.papers.claims",
    "analysis.cues": "compat.audit_0_1.cues",
    "analysis.features": "compat.audit_0_1.features",
    "analysis.headlines": "analysis.papers.headlines",
    "analysis.kavumba": "analysis.papers.kavumba",
    "analysis.pages": "analysis.papers.pages",
    "analysis.probes": "compat.audit_0_1.probes",
    "analysis.reliance": "compat.audit_0_1.reliance",
    "analysis.remedies_page": "analysis.papers.remedies_page",
    "analysis.results": "analysis.papers.results",
    "analysis.shortcuts": "compat.audit_0_1.shortcuts",
    "analysis.srikanth": "analysis.papers.srikanth",
    "auditing.answers": "compat.audit_0_2.answers",
    "auditing.by_errors": "auditing.judging.by_errors",
    "auditing.by_intervention": "compat.audit_0_2.by_intervention",
    "auditing.data_answer": "auditing.data_verdict",
    "auditing.each_cue": "compat.audit_0_2.each_cue",
    "auditing.folder": "auditing.report.folder",
    "auditing.model_answer": "compat.audit_0_2.model_answer",
    "auditing.probes": "compat.audit_0_2.probes",
    "auditing.tables": "auditing.report.tables",
    "auditing.web_page": "auditing.report.web_page",
    "data.choices": "data.formats.choices",
    "data.code": "running.outdated",
    "data.convert": "data.downloads.convert",
    "data.copa": "compat.copa",
    "data.delimited": "data.formats.delimited",
    "data.lock": "running.folder",
    "data.perturb": "data.sampling",
    "data.runs": "running.folder",
    "data.sheet": "data.formats.sheet",
    "data.sources": "data.downloads.sources",
    "data.text": "data.formats.text",
    "model.bar": "data.cli",
    "model.bias": "model.remedies",
    "model.checkpoint": "running.weights",
    "model.finetune": "running.finetune",
    "model.flags": "running.flags",
    "model.hub": "running.hub",
    "model.inference": "running.inference",
    "model.method": "compat.method",
    "model.monitor": "running.monitor",
    "model.ngram_run": "running.ngram_run",
    "model.parts": "compat.training",
    "model.predictor": "running.predictor",
    "model.recipe": "model.training",
    "model.resume": "running.monitor",
    "model.template": "model.prompt",
    "model.tiny": "running.tiny",
}
# A module of today -> where to look for the released names that it no longer has. It is searched itself too,
# for a name that has changed.
_ELSEWHERE = {
    "analysis.figures": ["compat.audit_0_2.cue_chart"],
    "analysis.stats": ["data.predictions"],
    "audit": ["compat.audit_0_1.script"],
    "auditing.data_verdict": ["auditing.cues", "compat.audit_0_2.model_answer"],
    "auditing.finding": ["auditing.facts", "auditing.report.sentences"],
    "auditing.report.tables": ["compat.audit_0_2.charts"],
    "compat.audit_0_1.audit_report": ["auditing.report.markdown"],
    "compat.audit_0_1.probes": ["auditing.asking.copies"],
    "compat.audit_0_1.shortcuts": [],
    "compat.audit_0_2.answers": ["auditing.asking.asker"],
    "compat.audit_0_2.each_cue": ["auditing.report.sentences"],
    "compat.audit_0_2.probes": ["auditing.asking.trials"],
    "compat.copa": ["data.tasks"],
    "compat.method": ["model.losses"],
    "data.formats.choices": ["data.tasks", "compat.choices"],
    "data.formats.text": ["compat.signatures"],
    "data.sampling": ["data.tokens", "data.tasks"],
    "data.splits": ["compat.signatures"],
    "data.tasks": ["data.reader", "data.labels", "compat.signatures"],
    "model.head": ["compat.signatures"],
    "model.ngrams": [],
    "model.prompt": ["compat.signatures"],
    "model.training": ["running.finetune", "running.monitor", "compat.training"],
    "report": ["analysis.papers.pages", "compat.scripts"],
    "running.finetune": ["compat.signatures"],
    "running.folder": ["data.files", "compat.signatures"],
    "train_head": ["compat.scripts"],
}
_RENAMED = {"Answer": "Verdict", "beside": "on_model_device", "downhill": "negative_gradient", "lottery": "stable_hash"}
_PREFIX = __name__.removesuffix("compat")  # "cueless." once installed
_ROOT = Path(__file__).resolve().parent.parent


def _released_name(module: ModuleType, name: str) -> Any:
    """A module's `__getattr__`, which Python calls only for a name that the module lacks."""
    others = (import_module(_PREFIX + other) for other in _ELSEWHERE[module.__name__.removeprefix(_PREFIX)])
    places = map(vars, chain([module], others))  # each is imported only if the name is in none before it
    if name == "__all__":  # for `import *`
        offered = {key for place in places for key in place if not key.startswith("_")}
        return sorted(offered | {old for old, new in _RENAMED.items() if new in offered})
    for place in () if name.startswith("_") else places:
        for key in (name, _RENAMED.get(name)):
            if key in place:
                return place[key]
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def _offer_released_names(module: ModuleType) -> None:
    is_ours = Path(vars(module).get("__file__") or "").resolve().is_relative_to(_ROOT)  # a user may have a report.py
    if is_ours:
        vars(module)["__getattr__"] = partial(_released_name, module)


class _WithReleasedNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _offer_released_names(module)


class _Moved(SourceFileLoader):
    """Its `name` and `path` are those of the module as it is now."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.name)

    def get_code(self, fullname: str) -> CodeType | None:  # for python -m
        return super().get_code(self.name)


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        ours = name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else ""
        if ours in _MOVED:
            new = find_spec(_PREFIX + _MOVED[ours])
            return ModuleSpec(name, _Moved(new.name, new.origin), origin=new.origin) if new and new.origin else None
        spec = PathFinder.find_spec(name, path) if ours in _ELSEWHERE else None
        if spec and spec.origin and Path(spec.origin).resolve().is_relative_to(_ROOT):
            spec.loader = _WithReleasedNames(name, spec.origin)
            return spec
        return None


sys.meta_path.insert(0, _Finder())
for _name in _ELSEWHERE:
    if _PREFIX + _name in sys.modules:  # a script, whose own imports brought us here
        _offer_released_names(sys.modules[_PREFIX + _name])
