"""Run a program that imports `ncnn` on ncnnpy.

usage: python -m ncnnpy.compat SCRIPT [ARGS]
       python -m ncnnpy.compat -m MODULE [ARGS]

NCNNPY_DEVICE (auto, cpu, vulkan, vulkan:N) and NCNNPY_PRECISION (auto, fp32, fp16-storage, fp16) override the
options that the program sets.
"""

from __future__ import annotations

import runpy
import sys
from pathlib import Path

from ncnnpy.compat.alias import install


def main(arguments: list[str]) -> None:
    match arguments:
        case ["-h" | "--help"]:
            sys.stdout.write(__doc__)
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            install()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            if not Path(script).exists():
                sys.exit(f"ncnnpy: there is no script {script!r}")
            sys.argv = arguments
            if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
                sys.path[0] = str(Path(script).resolve().parent)  # as `python SCRIPT` has it
            install()
            runpy.run_path(script, run_name="__main__")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
