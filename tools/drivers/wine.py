"""Windows' Python with ncnnpy's dependencies, under Wine. Nothing is installed, and Wine's files stay in one folder."""

from __future__ import annotations

import asyncio
import configparser
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from tools.drivers.debian import ROOT, Tree

PROJECT = Path(__file__).resolve().parents[2]
_PYTHON = "3.11"
_EXTRA_REQUIREMENTS = ("colorama", "numpy<2")
"""pip goes by this system's markers, so it misses the first. NumPy 2 calls functions that Wine 8 lacks."""


def windows_python() -> tuple[list[str], dict[str, str]]:
    """Its command line and environment."""
    # Wine starts programs of its own, which cannot go through a tree's loader. So it is that of this machine's release.
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    tree = Tree("wine", ("wine64", "libwine", "libz-mingw-w64"), dependencies=False, suite=release)
    programs = tree.folder / "usr/lib/wine"
    shutil.copy(tree.folder / "usr/x86_64-w64-mingw32/lib/zlib1.dll", tree.libraries / "wine/x86_64-windows")
    (programs / "wineserver").unlink()  # It is a script that looks in /usr.
    (programs / "wineserver").symlink_to("wineserver64")
    prefix = _python_folder()
    environment = {
        **os.environ,
        "WINEPREFIX": str(ROOT / "wine-prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",  # no offers to install .NET, and no menu entries
        "WINEPATH": on_windows(prefix / "Library/bin"),
        "PYTHONPATH": on_windows(PROJECT),
    }
    return [str(programs / "wine64"), str(prefix / "python.exe")], environment


def on_windows(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _python_folder() -> Path:
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    requirements = [*setup["options"]["install_requires"].strip().splitlines(), *_EXTRA_REQUIREMENTS]
    folder = ROOT / "windows-python"
    stamp = folder / "requirements.txt"
    if not stamp.exists() or stamp.read_text() != "\n".join(requirements):
        print(f"Installing Windows' Python into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        asyncio.run(_download_python(folder))
        flags = ["--platform=win_amd64", f"--python-version={_PYTHON}", "--only-binary=:all:", "--no-compile"]
        target = f"--target={folder / 'Lib/site-packages'}"
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *flags, target, *requirements], check=True)
        stamp.write_text("\n".join(requirements))
    return folder


async def _download_python(folder: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [f"python={_PYTHON}"], platforms=["win-64", "noarch"])
    await rattler.install(records, folder, platform=rattler.Platform("win-64"), show_progress=False)
