"""Test the built wheel at both ends of what it declares.

    python tools/with_vulkan.py python tools/check_versions.py [oldest|newest] [-- PYTEST_ARGUMENT ...]

"oldest" is the oldest Python with the lowest version of each dependency, and "newest" has the newest of all. Both get
every extra that is meant for users. The Pythons come from conda-forge, and are kept in `.versions/`.
"""

from __future__ import annotations

import asyncio
import configparser
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ROOT / ".versions"
NEWEST_PYTHON = "3.15"
DEVELOPERS_EXTRAS = {"dev", "train"}

TESTS = {
    "tests/test_cli.py": "click, vulkan, tomli, tomli-w",
    "tests/test_main.py::test_the_quick_exit_keeps_the_status_and_the_output": "the command as a process",
    "tests/test_main.py::test_a_run_that_falls_back_to_the_cpu_gets_all_the_cores": "threadpoolctl",
    "tests/test_net.py": "numpy, against the ncnn wheel",
    "tests/compat/test_mat.py": "the buffer protocol, which changed in Python 3.12",
    "tests/settings": "pyyaml, webencodings",
    "tests/pictures": "pillow, pillow-heif, pypng, tifffile, imagecodecs",
    "tests/tasks/test_saving.py": "pillow's drawing and encoders",
    "tests/jobs/test_folders.py::test_the_bar_shows_the_rate_and_leaves_out_what_was_finished": "rich",
    "tests/jobs/test_cluster.py": "distributed",
    "tests/jobs/video": "av",
    "tests/tasks/language": "tokenizers",
    "tests/tasks/speech": "av's resampler",
    "tests/zoo": "huggingface_hub, safetensors, platformdirs, pooch",
}
"""Each with what it is here for."""

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")


def run(*command: str | Path, folder: Path = ROOT) -> None:
    """Without PYTHONPATH, so that nothing can be imported from the source tree."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run(command, cwd=folder, env=environment, check=False).returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")


def uv(*arguments: str | Path, folder: Path = ROOT) -> None:
    run(sys.executable, "-m", "uv", *arguments, folder=folder)


def python(version: str) -> Path:
    """The stamp comes last, so that an interrupted install is begun again."""
    import rattler

    async def install() -> None:
        wanted = [f"python={version}", f"python_abi {version}.* *_cp{version.replace('.', '')}"]
        records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    prefix = PYTHONS / version
    if not (stamp := prefix / "installed").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        asyncio.run(install())
        stamp.touch()
    return prefix / "bin/python"


def build_wheel(folder: Path) -> Path:
    """From a copy, since setuptools would also pack what an earlier build left in `build/`."""
    shutil.copytree(ROOT / "ncnnpy", folder / "ncnnpy", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    uv("build", "--quiet", "--wheel", "--python", sys.executable, folder=folder)
    return next(folder.glob("dist/*.whl"))


def check(wheel: Path, version: str, resolution: str, folder: Path, pytest_arguments: list[str]) -> None:
    print(f"Python {version}, with the resolution {resolution}", flush=True)
    extras = {name: lines for name, lines in SETUP["options.extras_require"].items() if name not in DEVELOPERS_EXTRAS}
    # Only what is asked for directly is held to its lowest version.
    declared = "\n".join([SETUP["options"]["install_requires"], *extras.values()]).split("\n")
    uv("venv", "--quiet", "--python", python(version), folder / "venv")
    install: list[str | Path] = ["pip", "install", "--python", interpreter := folder / "venv/bin/python"]
    uv(*install, "--resolution", resolution, f"{wheel}[{','.join(extras)}]", *filter(None, declared))
    developers = SETUP["options.extras_require"]["dev"].split()
    uv(*install, "--quiet", *(line for line in developers if line.startswith(("pytest", "ncnn=="))))
    for name in ("tests", "models", "docs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    run(interpreter, "-m", "pytest", "--quiet", *(pytest_arguments or ["-n", "2", *TESTS]), folder=folder)


def main(arguments: list[str]) -> None:
    ends = {
        "oldest": (SETUP["options"]["python_requires"].removeprefix(">="), "lowest-direct"),
        "newest": (NEWEST_PYTHON, "highest"),
    }
    cut = [*arguments, "--"].index("--")
    if set(arguments[:cut]) - ends.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch, "source"))
        for end in arguments[:cut] or ends:
            check(wheel, *ends[end], Path(scratch, end), arguments[cut + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])
