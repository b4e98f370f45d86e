"""What a driver tells of a pipeline that it has compiled, through VK_KHR_pipeline_executable_properties."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ncnnpy.vk.api import Handle, listing, struct, text, vk

EXTENSION = "VK_KHR_pipeline_executable_properties"
CAPTURE_STATISTICS, CAPTURE_CODE = 0x40, 0x80
"""The flags that a pipeline has to be created with, for `read_statistics` and for `read_code`."""

_NAMES = {
    "registers": ("vgprs", "gprs", "registers used", "max live registers"),
    "spills": ("spilled vgprs", "spills", "spill count", "tmu spills", "stp count"),
    "scratch": ("scratch size", "scratch", "scratch memory size", "spill size"),
}
"""Vulkan leaves the names to each driver."""
_FORMATS = ("b32", "i64", "u64", "f64")


class Statistics(NamedTuple):
    """For one thread, in the driver's own units. What it does not report is None."""

    registers: int | None = None
    spills: int | None = None
    """Values that were moved to memory for lack of registers."""
    scratch: int | None = None
    """The memory for those, and for arrays that are not kept in registers."""

    @staticmethod
    def of(reported: Mapping[str, float]) -> Statistics:
        values = {name.lower(): int(value) for name, value in reported.items()}
        return Statistics(*(next((values[x] for x in names if x in values), None) for names in _NAMES.values()))

    @property
    def overflows(self) -> bool:
        return bool(self.spills or self.scratch)


def read_statistics(device: Handle, pipeline: Handle) -> dict[str, float]:
    """By the driver's own names."""
    found = _listing(device, pipeline, "Statistics", "Statistic")
    return {text(x.name): getattr(x.value, _FORMATS[x.format]) for x in found}


def read_code(device: Handle, pipeline: Handle) -> str:
    """The last form of the program that the driver shows, which is usually its assembly."""
    ffi = vk().ffi
    sized = _listing(device, pipeline, "InternalRepresentations", "InternalRepresentation")
    forms = ffi.new("VkPipelineExecutableInternalRepresentationKHR[]", sized)
    texts = [ffi.new("char[]", form.dataSize + 1) for form in forms]
    for form, room in zip(forms, texts, strict=True):
        form.pData = room
    count = ffi.new("uint32_t *", len(forms))
    _function(device, "InternalRepresentations")(
        device, struct("PipelineExecutableInfoKHR", pipeline=pipeline).pointer, count, forms
    )
    return text(texts[-1]) if texts else ""


def _listing(device: Handle, pipeline: Handle, plural: str, kind: str) -> list[Any]:
    info = struct("PipelineExecutableInfoKHR", pipeline=pipeline)
    return listing(_function(device, plural), f"VkPipelineExecutable{kind}KHR", device, info.pointer)


def _function(device: Handle, plural: str) -> Any:
    name = f"vkGetPipelineExecutable{plural}KHR"
    return vk().ffi.cast(f"PFN_{name}", vk().lib.vkGetDeviceProcAddr(device, name.encode()))
