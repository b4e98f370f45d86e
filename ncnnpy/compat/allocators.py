"""Allocators, for programs to make and pass around. They hold no memory: each plan lays out its own."""

from __future__ import annotations


class _Pool:
    def set_size_compare_ratio(self, src: float) -> None:
        """Has no effect."""

    def clear(self) -> None:
        """Has no effect."""


class Allocator(_Pool):
    pass


class PoolAllocator(Allocator):
    pass


class UnlockedPoolAllocator(Allocator):
    pass


class VkAllocator(_Pool):
    def __init__(self, vkdev: object) -> None:
        self.vkdev = vkdev


class VkBlobAllocator(VkAllocator):
    pass


class VkWeightAllocator(VkAllocator):
    pass


class VkStagingAllocator(VkAllocator):
    pass


class VkWeightStagingAllocator(VkAllocator):
    pass
