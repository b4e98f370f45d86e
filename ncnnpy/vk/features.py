"""The optional features that a shader may need, a user's above all. Each is enabled where the device has it."""

from __future__ import annotations

from collections.abc import Collection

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


def enabled(kind: str, offered: Collection[str]) -> dict[str, int]:
    """The fields of one struct that switch on those of its features that are `offered`."""
    return {name: 1 for name in FEATURES[kind] if name in offered}


def needed(capabilities: Collection[int]) -> set[str]:
    return {name for group in FEATURES.values() for name, capability in group.items() if capability in capabilities}
