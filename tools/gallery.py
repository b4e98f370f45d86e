"""Makes the README's pictures again, by running its commands on the inputs in docs/gallery/.

    python -m tools.gallery

It pulls the models that the commands name, so the first run needs the network.
"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from pathlib import Path

from ncnnpy.catalog import pullable_names
from ncnnpy.zoo.pull import pull

ROOT = Path(__file__).parents[1]
GALLERY = ROOT / "docs/gallery"


def commands() -> list[list[str]]:
    """Those above the README's first section."""
    first_screen = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## ")[0]
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^ncnnpy run .*", first_screen)]


def models(command: list[str]) -> list[str]:
    return sorted(set(command) & set(pullable_names()))


if __name__ == "__main__":
    for command in commands():
        for name in models(command):
            pull(name)
        subprocess.run([sys.executable, "-m", *command], cwd=GALLERY, check=True)
