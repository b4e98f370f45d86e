"""What a dispatch of a user's shader has in place of the built-in shaders' operands and settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ncnnpy.gpu.ir.layout import Layout, Storage
from ncnnpy.vk.images import Texels
from ncnnpy.vk.memory import Buffer
from ncnnpy.vk.pipelines import PipelineSpec
from ncnnpy.vk.user_launch import Resource


class Bound(NamedTuple):
    """One binding. Its storage is its alone, which is why the shader may work on it in place."""

    layout: Layout
    texels: Texels | None
    read: bool
    written: bool

    @property
    def size(self) -> int:
        """In bytes and not rounded up, since a shader can ask for the length of its buffer."""
        return self.layout.storage.count * self.layout.storage.element.size


class UserCall(NamedTuple):
    recipe: PipelineSpec
    bound: tuple[Bound, ...]
    """In the order of the recipe's descriptors."""
    pushed: bytes

    def resources(self, buffers: Mapping[Storage, Buffer], starts: Mapping[Storage, int]) -> list[Resource]:
        return [
            Resource(buffers[x.layout.storage], starts[x.layout.storage], x.size, x.texels, x.read, x.written)
            for x in self.bound
        ]
