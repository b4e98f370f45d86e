"""Run the models in models/, and a folder job, with Windows' Python under Wine, on lavapipe.

    python tools/with_vulkan.py python -m tools.check_wine

Each answer is compared with that of this system's Python on the CPU. Wine reaches Vulkan only through an X display, so
this needs one, or `xvfb-run`.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tools.drivers.wine import PROJECT, windows_python


class Systems:
    """The command on both, in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._wine, self._environment = windows_python()

    def windows(self, *arguments: str) -> str:
        return self._run([*self._wine, "-m", "ncnnpy", "run", *arguments, "--device=vulkan"], self._environment)

    def native(self, *arguments: str) -> str:
        environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
        return self._run([sys.executable, "-m", "ncnnpy", "run", *arguments, "--device=cpu"], environment)

    def _run(self, command: list[str], environment: dict[str, str]) -> str:
        done = subprocess.run(command, env=environment, cwd=self.folder, input="", capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout


def check_answer(systems: Systems, model: str, key: str) -> None:
    def read(printed: str) -> tuple[list[str], Any]:
        found = json.loads(printed)[key]
        return [x["label"] for x in found], [[x["score"], *x.get("xyxy", ())] for x in found]

    arguments = f"models/{model}", f"models/{model}/input.png", "--json"
    (labels, numbers), (wanted_labels, wanted) = read(systems.windows(*arguments)), read(systems.native(*arguments))
    expect(
        f"{model} gives the same {key}",
        bool(labels) and labels == wanted_labels and np.allclose(numbers, wanted, atol=0.01),
    )


def check_folder_job(systems: Systems) -> None:
    """The pattern has to arrive unexpanded: only then does the output keep its subfolder."""
    folder, names = systems.folder, ["a.png", "sub/b.png"]
    (folder / "photos/sub").mkdir(parents=True)
    for turns, name in enumerate(names):
        with Image.open(folder / "models/upscaler/input.png") as picture:
            picture.rotate(90 * turns).save(folder / "photos" / name)
    job = "models/upscaler", "photos\\**\\*.png", "-o", "windows\\"
    systems.windows(*job)
    systems.native("models/upscaler", "photos/**/*.png", "-o", "native/")
    made = [folder / "windows" / name for name in names]
    expect("a pattern's results keep their subfolders", all(file.exists() for file in made))
    differences = [
        np.abs(_pixels(file) - _pixels(folder / "native" / name)).max() for file, name in zip(made, names, strict=True)
    ]
    expect("upscaler gives the same pictures", max(differences) <= 1)
    written = made[0].stat().st_mtime_ns
    made[1].unlink()
    systems.windows(*job)
    expect("a rerun makes only what is missing", made[1].exists() and made[0].stat().st_mtime_ns == written)


def _pixels(file: Path) -> Any:
    with Image.open(file) as picture:
        return np.asarray(picture).astype(int)


def expect(claim: str, holds: bool) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def main() -> None:
    if "DISPLAY" not in os.environ:
        if not shutil.which("xvfb-run"):
            sys.exit("There is no X display, and no xvfb-run to make one: install the package xvfb.")
        os.execvp("xvfb-run", ["xvfb-run", "--auto-servernum", sys.executable, "-m", "tools.check_wine"])
    with tempfile.TemporaryDirectory() as temporary:
        systems = Systems(Path(temporary))
        shutil.copytree(PROJECT / "models", systems.folder / "models")
        check_answer(systems, "digits", "classes")
        check_answer(systems, "shapes", "boxes")
        check_folder_job(systems)


if __name__ == "__main__":
    main()
