"""The installed `cueless` command. The wheel holds this file as cueless/__main__.py, beside copies of the scripts."""

import runpy
import sys
from pathlib import Path

SCRIPTS = ("audit", "train_prompt", "train_head", "predict", "eval_hans", "probe_partial", "plot_attention", "report")
MODULES = {script: script for script in SCRIPTS} | {"prepare": "data.prepare"}


def main() -> None:
    command = sys.argv[1].replace("-", "_") if len(sys.argv) > 1 else "__help"
    if command in ("__help", "_h"):
        print(f"usage: cueless COMMAND ...\n\ncommands: {', '.join(MODULES)}\n\nFor example: cueless audit --help")
    elif command not in MODULES:
        sys.exit(f"error: no command {sys.argv[1]!r}; use one of {', '.join(MODULES)}")
    else:
        sys.path.insert(0, str(Path(__file__).parent))  # our `model` and `data` come before any of the user's
        del sys.argv[1]
        runpy.run_module(MODULES[command], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
