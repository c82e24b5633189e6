"""The wheel's build hook. It copies the scripts and packages under cueless/, and points their imports there.

So a checkout runs with nothing installed, and the installed package never meets a user's own data/ or model.py.
The commands in help pages and messages become those that its user types: `python predict.py` is `cueless predict`.
"""

import re
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGES = ("model", "data", "running", "analysis", "extras")
_OUR_IMPORT = re.compile(rf"^(\s*from )({'|'.join(_PACKAGES)})(?=[. ])", re.MULTILINE)
_SCRIPTS = (
    "audit|train_prompt|train_head|predict|eval_hans|probe_partial|scorecard|plot_attention|report|minimal|any_model"
)
_OUR_COMMAND = re.compile(rf"(?:python (?:extras/)?|(?<= ))({_SCRIPTS})\.py\b|python -m data\.(prepare)")
_NO_EDITABLE = (
    "error: cueless can't be installed with -e; run the checkout's own scripts, such as `python audit.py`, "
    "or use `pip install .` and repeat it after a change"
)


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # it would be a copy that later edits don't reach
            raise SystemExit(_NO_EDITABLE)
        root = Path(self.root)
        sources = [*root.glob("*.py"), root / "tools/launcher.py"]
        for package in _PACKAGES:
            sources += [path for path in (root / package).rglob("*") if path.suffix in (".py", ".json", ".jsonl")]
        files = {"__init__.py": '"""Does a data set contain shortcuts, and does a model rely on them?"""\n'}
        for path in sources:
            name = "__main__.py" if path.name == "launcher.py" else path.relative_to(root).as_posix()
            text = _OUR_IMPORT.sub(r"\1cueless.\2", path.read_text(encoding="utf-8"))
            text = _OUR_COMMAND.sub(r"cueless \1\2", text)
            files[name] = re.sub(r"python -m (data|extras)\.", r"python -m cueless.\1.", text)
        self.scratch = tempfile.TemporaryDirectory()
        for n, (name, text) in enumerate(files.items()):
            copy = Path(self.scratch.name, str(n))
            copy.write_text(text, encoding="utf-8", newline="")
            build_data["force_include"][str(copy)] = f"cueless/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
