"""The installed `cueless` command. The wheel holds this file as cueless/__main__.py, beside copies of the scripts."""

import runpy
import sys

SCRIPTS = (
    "audit train_prompt train_head predict eval_hans probe_partial scorecard plot_attention report minimal".split()
)
MODULES = {script: script for script in SCRIPTS} | {"prepare": "data.prepare", "any_model": "extras.any_model"}


def main() -> None:
    command = sys.argv[1].replace("-", "_") if len(sys.argv) > 1 else "__help"
    if command in ("__help", "_h"):
        print(f"usage: cueless COMMAND ...\n\ncommands: {', '.join(MODULES)}\n\nFor example: cueless audit --help")
    elif command not in MODULES:
        sys.exit(f"error: no command {sys.argv[1]!r}; use one of {', '.join(MODULES)}")
    else:
        sys.argv[:2] = [f"cueless {command}"]
        runpy.run_module(f"cueless.{MODULES[command]}", run_name="__main__")


if __name__ == "__main__":
    main()
