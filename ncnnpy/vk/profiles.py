"""What Vulkan does not tell of a GPU, by maker and generation. docs/devices.md says how to add a row."""

from __future__ import annotations

import re
from typing import NamedTuple


class Profile(NamedTuple):
    """The defaults are careful ones, for a GPU of which nothing is known."""

    name: str = "unknown"
    registers: int = 64
    """A tile is tried only if its estimate for one thread is lower."""
    cuts_shaders: bool = True
    """Whether the driver gets shaders that are already cut down to their case (cutting/)."""
    unrolls: bool = False
    """Whether their loops are unrolled too, for a compiler that keeps arrays in memory if a loop indexes them."""


_AMD, _APPLE, _ARM, _BROADCOM, _INTEL, _NVIDIA, _QUALCOMM = 0x1002, 0x106B, 0x13B5, 0x14E4, 0x8086, 0x10DE, 0x5143
_MESA, _GOOGLE = 0x10005, 0x1AE0

PROFILES = (
    # NVIDIA's driver compiles in many threads at once, which cutting in Python would only hold up.
    (_NVIDIA, "", Profile("nvidia", registers=250, cuts_shaders=False)),
    (_AMD, "", Profile("amd", registers=250)),
    (_INTEL, "", Profile("intel", registers=128)),
    (_APPLE, "", Profile("apple", registers=128)),
    (_MESA, "Apple", Profile("apple", registers=128)),
    (_QUALCOMM, "", Profile("adreno", registers=128)),
    (_ARM, "", Profile("mali", registers=128)),
    (_BROADCOM, "", Profile("videocore", registers=128, unrolls=True)),
    (_MESA, "llvmpipe", Profile("software", registers=128)),
    (_GOOGLE, "SwiftShader", Profile("software", registers=128)),
)
"""Each has the maker's id, and a pattern to find in the device's name. The first that fits is taken."""


def profile_of(vendor: int, name: str) -> Profile:
    return next((x for maker, pattern, x in PROFILES if maker == vendor and re.search(pattern, name)), Profile())
