"""The optional features that a shader may need, a user's above all. Each is enabled where the device has it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

FEATURES: dict[str, dict[str, int | None]] = {
    "Features": {
        "shaderFloat64": 10,
        "shaderInt64": 11,
        "shaderInt16": 22,
        "shaderStorageImageExtendedFormats": 49,
        "shaderStorageImageReadWithoutFormat": 55,
        "shaderStorageImageWriteWithoutFormat": 56,
    },
    "16BitStorageFeatures": {"uniformAndStorageBuffer16BitAccess": 4434, "storagePushConstant16": 4435},
    "Vulkan12Features": {
        "shaderFloat16": 9,
        "shaderInt8": 39,
        "storageBuffer8BitAccess": 4448,
        "vulkanMemoryModel": 5345,
        "vulkanMemoryModelDeviceScope": 5346,
        "scalarBlockLayout": None,
        "shaderSubgroupExtendedTypes": None,
        "uniformBufferStandardLayout": None,
    },
}
"""By the struct that has them, each with the SPIR-V capability that it allows."""


class MatrixShape(NamedTuple):
    """A matrix unit multiplies an m x k matrix by a k x n one."""

    m: int
    n: int
    k: int


def best_matrix_shape(offered: Iterable[MatrixShape], lanes: int) -> MatrixShape | None:
    """The largest that the kernels can feed, and square if there is a choice.

    They move eight factors or four sums at a time, a subgroup loads up to four matrices deep at once, and a lane has
    room for 16 values of each matrix.
    """

    def suits(shape: MatrixShape) -> bool:
        m, n, k = shape
        return k % 8 == 0 and n % 4 == 0 and lanes % (k // 2) == 0 and max(m * n, m * k, k * n) <= 16 * lanes

    return max(filter(suits, offered), key=lambda s: (s.m == s.n == s.k, s.m * s.n, s.k), default=None)


def enabled(kind: str, offered: Collection[str]) -> dict[str, int]:
    """The fields of one struct that switch on those of its features that are `offered`."""
    return {name: 1 for name in FEATURES[kind] if name in offered}


def needed(capabilities: Collection[int]) -> set[str]:
    return {name for group in FEATURES.values() for name, capability in group.items() if capability in capabilities}
