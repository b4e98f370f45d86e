"""Run a sample of the layer tests on SwiftShader, the software driver of Debian's Chromium.

    python -m tools.check_swiftshader [COUNT]

It shares no code with lavapipe, has subgroups of four lanes and has no fp16. It runs up to 500 cases by default.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tools.drivers.chips import MESA
from tools.drivers.debian import Tree

PROJECT = Path(__file__).resolve().parent.parent
CHROMIUM = Tree("swiftshader", ("chromium-common",), dependencies=False)


class Sample:
    """A pytest plugin that keeps some of the cases for Vulkan in fp32, and always the same ones."""

    def __init__(self, count: int) -> None:
        self._count = count

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        cases = [item for item in items if "vulkan-fp32" in item.name]
        items[:] = random.Random(0).sample(cases, min(self._count, len(cases)))


def run_sample(count: int) -> None:
    from ncnnpy.vk.adapters import adapters

    [adapter] = adapters()
    print(f"{adapter.name}, {adapter.driver}")
    sys.exit(pytest.main(["-q", "tests/layers/builtin"], plugins=[Sample(count)]))


def main(count: str = "500") -> None:
    """SwiftShader needs a newer libc than the machine may have, and takes it from Mesa's tree."""
    [manifest] = CHROMIUM.folder.rglob("vk_swiftshader_icd.json")
    environment = {**os.environ, "VK_DRIVER_FILES": str(manifest), "PYTHONPATH": os.pathsep.join(sys.path)}
    script = f"from tools.check_swiftshader import run_sample; run_sample({int(count)})"
    command = [*MESA.loader(), os.path.realpath(sys.executable), "-c", script]
    sys.exit(subprocess.run(command, env=environment, cwd=PROJECT).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
