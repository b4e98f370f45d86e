"""What Vulkan does not tell of a GPU, by maker and generation. docs/devices.md says how to add a row."""

from __future__ import annotations

import re
from typing import NamedTuple

TileTable = tuple[tuple[int, int, int, int, int, int], ...]


class Fitted(NamedTuple):
    """A family of product kernels on one kind of GPU. `python -m tools.fit_profile` prints these."""

    family: str
    tiles: TileTable
    """They compete with the family's own."""
    cost: tuple[float, tuple[float, ...], tuple[float, ...]] | None = None
    """In place of the family's own `Cost`, which is an H100's."""


# For large maps, where the families' own tiles need too many registers. They were compiled, but never timed.
_DIRECT_TILES = (Fitted("tiled", ((2, 1, 16, 8, 1, 0), (2, 1, 32, 4, 1, 0))),)
_SMALL_TILES = (Fitted("staged", ((4, 1, 16, 8, 1, 1), (2, 1, 16, 8, 1, 2), (2, 1, 16, 8, 1, 1))),)


class DeviceProfile(NamedTuple):
    """The defaults are careful ones, for a GPU of which nothing is known."""

    name: str = "unknown"
    registers: int = 80
    """A tile is tried only if its family's estimate for one thread is lower."""
    families: tuple[Fitted, ...] = _SMALL_TILES
    heeds_spills: bool = True
    """Whether a tile gives way to a smaller one if the driver reports that it spills."""
    watchdog_seconds: float = 0.5
    """How long one submit may take before the system resets the GPU."""
    unrolls: bool = False
    """Whether cutting/ unrolls a shader's loops, for a compiler that keeps arrays in memory if a loop indexes them."""
    relays: bool = False
    """Whether the driver overlaps dispatches and starts them in order, so that one can wait for another by itself."""


_AMD, _APPLE, _ARM, _BROADCOM, _INTEL, _NVIDIA, _QUALCOMM = 0x1002, 0x106B, 0x13B5, 0x14E4, 0x8086, 0x10DE, 0x5143
_MESA, _GOOGLE = 0x10005, 0x1AE0

_APPLE_M = DeviceProfile("apple", 128, ())
_SOFTWARE = DeviceProfile("software", 128, (), heeds_spills=False, watchdog_seconds=2)

PROFILES = (
    # Mesa's driver for NVIDIA's GPUs is named NVK. The families' tiles were timed on the maker's own.
    (_NVIDIA, "NVK", DeviceProfile("nvidia-mesa", 250, (), watchdog_seconds=2)),
    (_NVIDIA, "", DeviceProfile("nvidia", 250, (), heeds_spills=False, watchdog_seconds=2, relays=True)),
    (_AMD, "", DeviceProfile("amd", 250, (), watchdog_seconds=2)),
    (_INTEL, "", DeviceProfile("intel", 90, ())),
    (_APPLE, "", _APPLE_M),
    (_MESA, "Apple", _APPLE_M),
    (_QUALCOMM, r"Adreno\D*([78]\d\d|X\d)", DeviceProfile("adreno-7", 128, ())),
    (_ARM, "", DeviceProfile("mali", 80)),
    (_BROADCOM, "", DeviceProfile("videocore", 64, _DIRECT_TILES, unrolls=True)),
    (_MESA, "llvmpipe", _SOFTWARE),
    (_GOOGLE, "SwiftShader", _SOFTWARE),
)
"""Each has the maker's id, and a pattern to find in the device's name. The first that fits is taken."""


def profile_of(vendor: int, name: str) -> DeviceProfile:
    return next((x for maker, pattern, x in PROFILES if maker == vendor and re.search(pattern, name)), DeviceProfile())
