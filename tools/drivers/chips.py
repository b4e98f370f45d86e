"""The chips whose drivers start on a stub of the kernel's driver (Mesa's drm-shim), and how each is started.

On a stub, a driver reports the real chip's features and compiles with its real compiler. It runs nothing.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import NamedTuple

from tools.drivers.debian import BACKPORTS, ROOT, Tree
from tools.drivers.intel_shim import intel_shim

_PACKAGES = (f"mesa-vulkan-drivers/{BACKPORTS}", f"mesa-drm-shim/{BACKPORTS}", "libvulkan1")
MESA = Tree("mesa", _PACKAGES)
_ARM = Tree("mesa-arm64", (*_PACKAGES, "python3", "python3-numpy", "python3-cffi-backend"), "arm64")
_QEMU = Tree("qemu", ("qemu-user",), dependencies=False)
_PI = Tree("mesa-pi", ("mesa-vulkan-drivers",), "arm64", dependencies=False)
"""The newer driver asks the kernel for more than the stub can answer."""
_MALI = {"PAN_GPU_ID": "a867", "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}


class Chip(NamedTuple):
    name: str
    driver: str
    stub: str
    variables: dict[str, str]
    emulated: bool = False
    """Whether Debian builds its driver only for Arm, so that it runs under QEMU."""

    def python(self) -> tuple[list[str], dict[str, str]]:
        """The command line and the environment of a Python to which this chip is the only Vulkan device."""
        tree = _ARM if self.emulated else MESA
        drivers = _PI if self.stub == "v3d" else tree
        [manifest] = (drivers.folder / "usr/share/vulkan/icd.d").glob(f"{self.driver}_icd*.json")
        folders = [drivers.libraries, tree.libraries / "blas", tree.libraries / "lapack"]
        command = [*tree.loader(*folders), "--preload", str(self._stub(tree))]
        paths = [path for path in sys.path if path]
        environment = {"VK_DRIVER_FILES": str(manifest), "MESA_SHADER_CACHE_DISABLE": "true", **self.variables}
        environment |= {"XDG_CACHE_HOME": str(ROOT / "cache"), "OPENBLAS_NUM_THREADS": "1"}
        if self.emulated:
            command = [str(_QEMU.folder / "usr/bin/qemu-aarch64"), *command, str(tree.folder / "usr/bin/python3")]
            # Compiled packages come from the tree, and those in pure Python from here.
            paths = [str(tree.folder / "usr/lib/python3/dist-packages"), *(x for x in paths if "site-packages" in x)]
        else:
            command.append(os.path.realpath(sys.executable))
        return command, environment | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *paths])}

    def _stub(self, tree: Tree) -> Path:
        if self.stub == "intel":
            return intel_shim()
        packaged = tree.libraries / f"lib{self.stub}_noop_drm_shim.so"
        return _as_pi_5(packaged) if self.stub == "v3d" else packaged


def _as_pi_5(stub: Path) -> Path:
    """The stub is a Raspberry Pi 4. A copy's two identity registers are made to say V3D 7.1 in place of 4.2."""
    pi_4, pi_5 = bytes.fromhex("56334404 22"), bytes.fromhex("56334407 41")
    if (code := stub.read_bytes()).count(pi_4) != 1:
        sys.exit(f"The identity registers were not found in {stub}.")
    (copy := stub.with_name("libpi5_drm_shim.so")).write_bytes(code.replace(pi_4, pi_5))
    return copy


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("rdna2", "radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi21"}),
        Chip("rdna3", "radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31"}),
        Chip("rdna4", "radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201"}),
        Chip("adreno740", "freedreno", "freedreno", {"FD_GPU_ID": "740"}),
        Chip("m1", "asahi", "asahi", {}),
        Chip("iris-xe", "intel", "intel", {"INTEL_STUB_GPU_PLATFORM": "tgl"}),
        Chip("arc", "intel", "intel", {"INTEL_STUB_GPU_PLATFORM": "dg2"}),
        Chip("mali-g610", "panfrost", "panfrost", _MALI, emulated=True),
        Chip("pi5", "broadcom", "v3d", {}, emulated=True),
    )
}
