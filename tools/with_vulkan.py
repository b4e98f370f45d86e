"""Run a command with a software Vulkan driver and the shader tools at hand.

    python tools/with_vulkan.py COMMAND [ARGUMENT ...]

On first use this puts lavapipe, the Vulkan loader, the validation layers, glslc and spirv-val from conda-forge
into `.vulkan/`. That needs neither conda nor root. The command then sees lavapipe as the only Vulkan device.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
from pathlib import Path

PACKAGES = ("mesa-lavapipe", "libvulkan-loader", "vulkan-validation-layers", "shaderc", "spirv-tools")

ROOT = Path(__file__).resolve().parent.parent / ".vulkan"
PREFIX = ROOT / "prefix"
STAMP = ROOT / "packages.txt"

# Only these are put on the search paths, so that the prefix's other programs and libraries shadow nothing.
# lavapipe's LLVM needs the prefix's C++ library, and NumPy would otherwise load the system's older one first.
EXPOSED = {
    "bin": ("glslc*", "spirv-*"),
    "lib": ("libvulkan.*", "libVkLayer_*", "libstdc++.so*"),
}


async def download() -> None:
    """Solve for the packages on this platform and unpack them into the prefix."""
    import rattler

    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, PREFIX, show_progress=sys.stderr.isatty())


def install() -> None:
    """Fill `.vulkan/` afresh. The stamp comes last, so that an interrupted install is begun again."""
    print(f"Installing {', '.join(PACKAGES)} into {ROOT}", file=sys.stderr)
    shutil.rmtree(ROOT, ignore_errors=True)
    asyncio.run(download())
    for folder, patterns in EXPOSED.items():
        (ROOT / folder).mkdir()
        for pattern in patterns:
            for file in (PREFIX / folder).glob(pattern):
                (ROOT / folder / file.name).symlink_to(file)
    STAMP.write_text(stamp())


def stamp() -> str:
    """What an install depends on: the packages, and the folder, whose path is written into their files."""
    return "\n".join([str(ROOT), *PACKAGES])


def environment() -> dict[str, str]:
    """This process's environment, with the tools and the loader first on their paths and lavapipe as the driver."""
    library_path = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    drivers = (PREFIX / "share/vulkan/icd.d").glob("lvp_icd*.json")
    return {
        **os.environ,
        "PATH": prepended("PATH", ROOT / "bin", Path(sys.executable).parent),
        library_path: prepended(library_path, ROOT / "lib"),
        "VK_DRIVER_FILES": os.pathsep.join(map(str, drivers)),
        "VK_LAYER_PATH": str(PREFIX / "share/vulkan/explicit_layer.d"),
    }


def prepended(variable: str, *folders: Path) -> str:
    """A search path of the environment, with `folders` in front."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def main(command: list[str]) -> None:
    if not command:
        sys.exit(__doc__)
    if not STAMP.exists() or STAMP.read_text() != stamp():
        install()
    try:
        os.execvpe(command[0], command, environment())
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
