"""The `vulkan` package, used as plain cffi.

Its Python wrappers are slow, and free what a nested struct points to too early. So structs are built here,
and calls go straight to the loader.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any, NamedTuple

from ncnnpy.errors import DeviceError
from ncnnpy.vk.loader import import_vulkan

Handle = Any

_RESULTS = {
    -1: "the host is out of memory",
    -2: "the device is out of memory",
    -3: "the driver could not be initialised",
    -4: "the device was lost",
    -5: "memory could not be mapped",
    -9: "no Vulkan driver was found",
}


class KernelDroppedError(DeviceError):
    """A plan has a kernel that was just found to fail on this device. Planning again gives one without it."""


class OutOfMemoryError(DeviceError):
    pass


class DeviceLostError(DeviceError):
    pass


@cache
def vk() -> Any:
    """The `vulkan` module. Importing it takes 40 ms and fails without a loader, so it waits until it is needed."""
    try:
        return import_vulkan()
    except OSError as error:
        raise DeviceError("the Vulkan loader is not installed") from error


def call(function: str, *args: Any) -> int:
    """Call a function that returns a VkResult, and raise if that is an error."""
    result: int = getattr(vk().lib, function)(*args)
    if result < 0:
        kind = OutOfMemoryError if result in (-1, -2) else DeviceLostError if result == -4 else DeviceError
        raise kind(f"{_RESULTS.get(result, 'the Vulkan driver failed')} ({function} returned {result})")
    return result


class Struct(NamedTuple):
    pointer: Any
    """To one struct, or to an array."""
    owned: Any
    """What it points to, which has to live as long."""


def struct(kind: str, /, **fields: Any) -> Struct:
    """A Vulkan struct, named without "Vk". It gets its `sType`, and a field may be another `Struct`."""
    values = {name: value.pointer if isinstance(value, Struct) else value for name, value in fields.items()}
    if (tag := _structure_type(kind)) is not None:
        values["sType"] = tag
    return Struct(vk().ffi.new(f"Vk{kind} *", values), fields)


def array(ctype: str, items: Any) -> Struct:
    """A C array of `items`, or of that many zeroed ones."""
    return Struct(vk().ffi.new(f"{ctype}[]", items), items)


def texts(names: list[str]) -> Struct:
    return array("char *", [vk().ffi.new("char[]", name.encode()) for name in names])


def text(characters: Any) -> str:
    return str(vk().ffi.string(characters).decode(errors="replace"))


def create(kind: str, device: Handle, info: Struct) -> Handle:
    """vkCreate<kind>, for the many objects that are made alike."""
    handle = vk().ffi.new(f"Vk{kind} *")
    call(f"vkCreate{kind}", device, info.pointer, vk().ffi.NULL, handle)
    return handle[0]


def destroy(device: Handle, *objects: tuple[str, Handle]) -> None:
    for kind, handle in objects:
        function = "vkFreeMemory" if kind == "Memory" else f"vkDestroy{kind}"
        getattr(vk().lib, function)(device, handle, vk().ffi.NULL)


def listing(function: Any, ctype: str, *args: Any) -> list[Any]:
    """The results of a function that is called twice: for their count, then for them."""
    ffi = vk().ffi
    count = ffi.new("uint32_t *")
    function(*args, count, ffi.NULL)
    items = [ffi.new(f"{ctype} *") for _ in range(count[0])]
    tag = _structure_type(ctype.removeprefix("Vk"))
    filled = ffi.new(f"{ctype}[]", count[0] if tag is None else [{"sType": tag}] * count[0])
    function(*args, count, filled)
    for item, value in zip(items, filled, strict=True):
        item[0] = value
    return [item[0] for item in items[: count[0]]]


@cache
def _structure_type(kind: str) -> int | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Z][a-z])", "_", kind).upper()
    words = re.sub(r"VULKAN_1(\d)", r"VULKAN_1_\1", words).replace("16_BIT", "16BIT").replace("SMBUILT", "SM_BUILT")
    return getattr(vk(), f"VK_STRUCTURE_TYPE_{words}", None)
