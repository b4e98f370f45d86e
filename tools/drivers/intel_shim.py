"""The stub of Intel's kernel driver. Debian does not package it, so it is built from Debian's source of Mesa."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools.drivers.debian import BACKPORTS, ROOT, Tree, apt

_TARGET = "src/intel/tools/libintel_noop_drm_shim.so"
_OFF = ("glx", "egl", "gbm", "llvm", "zstd", "xmlconfig", "shader-cache", "spirv-tools", "valgrind")
_OPTIONS = ["-Dtools=drm-shim,intel", "-Dgallium-drivers=", "-Dvulkan-drivers=", "-Dplatforms=", "-Dopengl=false"]
_HEADERS = Tree(
    "intel-headers", ("libdrm-dev", "libdrm2", "libexpat1-dev", "libexpat1", "zlib1g-dev", "zlib1g"), dependencies=False
)


def intel_shim() -> Path:
    shim = ROOT / Path(_TARGET).name
    if not shim.exists():
        if not shutil.which("c++"):
            sys.exit("Building the stub of Intel's driver needs a C and a C++ compiler.")
        print(f"Building {shim}", file=sys.stderr)
        work = ROOT / "intel-build"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        shutil.copy(_build(work), shim)
        shutil.rmtree(work)
    return shim


def _build(work: Path) -> Path:
    apt("source", "--download-only", f"mesa/{BACKPORTS}", cwd=work)
    source, build, programs = work / "source", work / "build", work / "venv/bin"
    source.mkdir()
    environment = {
        **os.environ,
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "PKG_CONFIG_PATH": str(_HEADERS.libraries / "pkgconfig"),
        "PKG_CONFIG_SYSROOT_DIR": str(_HEADERS.folder),
    }
    [archive] = [file for file in work.glob("*.orig.tar.*") if file.suffix != ".asc"]
    for command in (
        ["tar", "--extract", "--strip-components=1", f"--file={archive}", f"--directory={source}"],
        ["sed", "-i", "s/^needs_flex_bison = .*/needs_flex_bison = false/", source / "meson.build"],  # not for the stub
        [sys.executable, "-m", "venv", programs.parent],
        ["pip", "install", "--quiet", "meson", "ninja", "mako", "pyyaml", "packaging"],
        ["meson", "setup", build, source, "--buildtype=plain", *_OPTIONS, *(f"-D{x}=disabled" for x in _OFF)],
        ["ninja", "-C", build, _TARGET],
    ):
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stdout[-2000:]}{done.stderr[-2000:]}\n{done.args[0]} failed.")
    return build / _TARGET
