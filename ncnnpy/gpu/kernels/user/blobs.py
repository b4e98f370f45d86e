"""Blobs in ncnn's layout, stored in the type that the shader declares for their binding."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ModelError
from ncnnpy.gpu.ir.dispatch import ceil_div
from ncnnpy.gpu.ir.layout import Element, Layout, Storage
from ncnnpy.graph.kernel import Blob
from ncnnpy.graph.node import Shape
from ncnnpy.vk.images import Texels
from ncnnpy.vk.reflection import Binding, Block

_IMAGE_FORMATS = {1: (4, Element.FLOAT32), 2: (4, Element.FLOAT16), 3: (1, Element.FLOAT32), 9: (1, Element.FLOAT16)}
"""The channels and the element of rgba32f, rgba16f, r32f and r16f, by SPIR-V's numbers."""


@dataclass(frozen=True)
class Arrangement:
    """Where a blob's values lie in a storage."""

    element: Element
    count: int
    shape: Shape
    """The blob's as (packs, lanes of a pack, all later axes)."""
    strides: Shape
    texels: Texels | None

    def within(self, storage: Storage, blob_shape: Shape) -> Layout:
        """With the later axes apart again, so that a tensor with any strides can be copied to it or from it."""
        strides = tuple(stride * (n > 1) for n, stride in zip(self.shape, self.strides, strict=True))
        return Layout(storage, 0, self.shape, strides).split((*self.shape[:2], *blob_shape[1:]))

    def arranged(self, values: Array) -> Array:
        """The contents of the storage, made on the host."""
        flat = np.zeros(self.count, np.float32)
        places = np.lib.stride_tricks.as_strided(flat, self.shape, [flat.itemsize * s for s in self.strides])
        places[...] = values.reshape(self.shape)
        return flat


def arrange(blob: Blob, binding: Binding, storage: str) -> Arrangement:
    """`storage` is the kernel's. Channels of a buffer are `cstep` apart, and those of an image have no gaps."""
    packs, rest = blob.shape[0] // blob.pack, math.prod(blob.shape[1:])
    step = blob.pack * (blob.cstep if binding.block and blob.dims > 2 else rest)
    if block := binding.block:
        element, texels = _buffer_element(block, storage), None
        count = max(packs * step, 0 if block.open_ended else ceil_div(block.size, element.size))
        count += count * element.size % 4 // element.size  # whole words, for a shader that reads pairs of halves
    else:
        channels, element = _image_format(blob, binding, storage)
        count, texels = packs * step, Texels(binding.axes, _extent(blob, binding.axes), channels, element.size)
    return Arrangement(element, count, (packs, blob.pack, rest), (step, 1, blob.pack), texels)


def unused_blob(binding: Binding) -> Blob:
    """A stand-in, since Vulkan wants every declared binding bound."""
    return Blob((4,), _IMAGE_FORMATS.get(binding.image_format, (4,))[0])


def _buffer_element(block: Block, storage: str) -> Element:
    scalars = block.scalars
    code = scalars[0].code
    if any(x != (i * struct.calcsize(code), code) for i, x in enumerate(scalars)):
        raise ModelError("a blob needs numbers of one type without gaps, which vec3 and std140 arrays of float have")
    if code == "f":
        return Element.FLOAT32
    if code == "e" or (code == "I" and storage != "fp32"):
        return Element.FLOAT16
    raise ModelError(f"it is declared as {np.dtype(code).name}, but a blob holds floats; pass integers as bytes")


def _image_format(blob: Blob, binding: Binding, storage: str) -> tuple[int, Element]:
    channels = min(blob.pack, 4)
    if not binding.image_format:
        return channels, Element.FLOAT16 if binding.relaxed and storage != "fp32" else Element.FLOAT32
    if binding.image_format not in _IMAGE_FORMATS:
        raise ModelError("the format of an image must be rgba32f, rgba16f, r32f or r16f")
    declared, element = _IMAGE_FORMATS[binding.image_format]
    if declared != channels:
        raise ModelError(f"a texel has {declared} channels, which does not suit packs of {blob.pack}")
    return channels, element


def _extent(blob: Blob, axes: int) -> tuple[int, int, int]:
    """A pack of 8 is two texels wide. Axes that the image lacks are folded into its last."""
    sizes = [blob.w * ceil_div(blob.pack, 4), blob.h * blob.d, blob.c]
    width, height, depth = [*sizes[: axes - 1], math.prod(sizes[axes - 1 :]), 1, 1][:3]
    return width, height, depth
