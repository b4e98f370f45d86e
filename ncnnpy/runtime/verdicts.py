"""What the self-test has found on one driver, in one precision, with one set of shaders."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pathlib import Path

from ncnnpy.gpu.run.context import cache_folder
from ncnnpy.shaders import shaders_digest
from ncnnpy.vk.adapters import Adapter

BASICS = "basics"
"""The kernels that are tested as a device is opened, so that the precision or the device can still be changed."""

_SUFFIXES = {True: ".passed", False: ".failed"}


class Verdicts:
    """Each is the name of an empty file, so all are read at once, and none can be half written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        files: list[Path] = []
        with suppress(OSError):
            files = list(folder.iterdir())
        self.passed, self.failed = ({x.stem for x in files if x.suffix == _SUFFIXES[good]} for good in (True, False))

    def __contains__(self, name: str) -> bool:
        return name in self.passed or name in self.failed

    def add(self, name: str, good: bool) -> None:
        """A failure outweighs a pass. A cache that cannot be written only costs time."""
        (self.passed if good else self.failed).add(name)
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f"{name}{_SUFFIXES[good]}").touch()

    @property
    def advice(self) -> str:
        return f"Update the driver, or delete {self.folder} to test again"


def verdicts_of(adapter: Adapter, precision: str) -> Verdicts:
    return read_verdicts(cache_folder(adapter) / "self-test" / f"{precision}-{shaders_digest()[:16]}")


@cache
def read_verdicts(folder: Path) -> Verdicts:
    """Once in a process, so that all its models share what any of them finds."""
    return Verdicts(folder)
