"""Compute pipelines: compiled in threads, kept for the process, and cached on disk for the next one."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ncnnpy.vk.api import Handle, array, call, create, destroy, struct, vk
from ncnnpy.vk.device import Device
from ncnnpy.vk.memory import release_with
from ncnnpy.vk.profiles import DeviceProfile
from ncnnpy.vk.signature import Descriptor, Signature, create_layouts
from ncnnpy.vk.statistics import CAPTURE_STATISTICS, Statistics, read_statistics

STORAGE_BINDINGS = 8
"""Every pipeline has these storage buffers, then one uniform buffer, and `PUSH_BYTES` of push constants."""
PUSH_BYTES = 128

_BUILT_IN = Signature(
    tuple(enumerate([Descriptor.STORAGE_BUFFER] * STORAGE_BINDINGS + [Descriptor.UNIFORM_BUFFER])), PUSH_BYTES
)
_DIGEST_BYTES = 16
_CACHE_VERSION = 3
"""To be raised when `_Entry` changes, or what cutting/ makes of a shader."""
_UNCHECKED = 1  # VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED
_FULL_SUBGROUPS = 2  # a stage flag that the `vulkan` package lacks


@dataclass(frozen=True)
class PipelineSpec:
    spirv: bytes = field(repr=False)
    constants: tuple[int, ...]
    """Specialisation constants, with their position as their id unless there are `ids`."""
    full_subgroups: bool = False
    # These two follow from the SPIR-V, so they are no part of the name of the cache file.
    ids: tuple[int, ...] = field(default=(), repr=False)
    signature: Signature = field(default=_BUILT_IN, repr=False)

    def frozen(self, spirv: bytes) -> PipelineSpec:
        """With a shader that has the constants built in."""
        return replace(self, spirv=spirv, constants=())


def for_driver(recipe: PipelineSpec, profile: DeviceProfile) -> PipelineSpec:
    """A built-in shader is cut down to its case. A user's stays as it is."""
    if recipe.signature is not _BUILT_IN:
        return recipe
    from ncnnpy.vk.cutting.grammar import UnknownCodeError
    from ncnnpy.vk.cutting.shader import cut_down

    try:
        return recipe.frozen(cut_down(recipe.spirv, recipe.constants, profile.unrolls))
    except UnknownCodeError:
        return recipe


class _Entry(NamedTuple):
    """What a pipeline's cache file holds."""

    spills: bool
    spirv: bytes
    """The shader as it was cut down, or nothing."""
    driver_data: bytes

    @staticmethod
    def from_bytes(data: bytes) -> _Entry:
        end = 5 + int.from_bytes(data[1:5], "little")
        return _Entry(bool(data[0]), data[5:end], data[end:])

    def to_bytes(self) -> bytes:
        return bytes([self.spills]) + len(self.spirv).to_bytes(4, "little") + self.spirv + self.driver_data


class Pipelines:
    """The pipelines of one device. Each has a cache file of its own, so a process reads only what it uses."""

    def __init__(self, device: Device, folder: Path) -> None:
        self.device = device
        self._folder = folder
        self._made: dict[PipelineSpec, Future[Handle]] = {}
        self.spilling: set[PipelineSpec] = set()
        """Those made so far that the driver says keep some of their values in memory."""
        self._lock = threading.Lock()
        self._objects: list[tuple[str, Handle]] = []
        release_with(self, device, self._objects)
        self.layouts: dict[Signature, tuple[Handle, Handle]] = {}
        """The descriptor set layout and the pipeline layout for each signature so far."""
        self._add_layouts(_BUILT_IN)
        self.set_layout, self.layout = self.layouts[_BUILT_IN]

    def _add_layouts(self, signature: Signature) -> None:
        if signature not in self.layouts:
            self.layouts[signature] = create_layouts(self.device.handle, signature)
            self._objects += zip(("DescriptorSetLayout", "PipelineLayout"), self.layouts[signature], strict=True)

    def __len__(self) -> int:
        return len(self._made)

    def get(self, recipes: Iterable[PipelineSpec]) -> dict[PipelineSpec, Handle]:
        with self.compiling(recipes) as pipelines:
            return {recipe: pipeline.result() for recipe, pipeline in pipelines.items()}

    @contextmanager
    def compiling(self, recipes: Iterable[PipelineSpec]) -> Iterator[dict[PipelineSpec, Future[Handle]]]:
        """Other threads compile while the block runs. The longest shaders start first, so that all end together."""
        wanted = sorted(dict.fromkeys(recipes), key=lambda recipe: -len(recipe.spirv))
        try:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                with self._lock:
                    for recipe in wanted:
                        if recipe not in self._made:
                            self._add_layouts(recipe.signature)
                            self._made[recipe] = pool.submit(self._compile, recipe)
                    pipelines = {recipe: self._made[recipe] for recipe in wanted}
                yield pipelines
        finally:  # The next try may succeed, and a failure's traceback would keep its callers' memory.
            with self._lock:
                for recipe in wanted:
                    if (made := self._made.get(recipe)) and made.done() and made.exception():
                        del self._made[recipe]

    def _compile(self, recipe: PipelineSpec) -> Handle:
        ffi, device = vk().ffi, self.device.handle
        profile = self.device.adapter.profile
        key = recipe, profile.unrolls, _CACHE_VERSION
        file = self._folder / _digest(recipe.spirv + repr(key).encode()).hex()
        entry = _Entry.from_bytes(stored) if (stored := read_cached(file)) else None
        handed = for_driver(recipe, profile) if not entry else recipe.frozen(entry.spirv) if entry.spirv else recipe
        saved = entry.driver_data if entry else b""
        info = struct("PipelineCacheCreateInfo", initialDataSize=len(saved), pInitialData=ffi.from_buffer(saved))
        cache = create("PipelineCache", device, info)
        try:
            pipeline = self.create(handed, CAPTURE_STATISTICS * self.device.reports_spills, cache)
            if not entry:
                spills = self.device.reports_spills and Statistics.of(read_statistics(device, pipeline)).overflows
                entry = _Entry(spills, b"" if handed is recipe else handed.spirv, self._contents(cache))
                write_cached(file, entry.to_bytes())
            if entry.spills:
                self.spilling.add(recipe)
            return pipeline
        finally:
            destroy(device, ("PipelineCache", cache))

    def create(self, recipe: PipelineSpec, flags: int = 0, cache: Handle = None) -> Handle:
        """Hand the driver a recipe as it is. `flags` are VkPipelineCreateFlags."""
        ffi, device = vk().ffi, self.device.handle
        code = ffi.from_buffer("uint32_t[]", recipe.spirv)
        info = struct("ShaderModuleCreateInfo", codeSize=len(recipe.spirv), pCode=code)
        module = create("ShaderModule", device, info)
        try:
            return self._link(recipe, module, flags, cache or ffi.NULL)
        finally:
            destroy(device, ("ShaderModule", module))

    def _link(self, recipe: PipelineSpec, module: Handle, flags: int, cache: Handle) -> Handle:
        ffi, count = vk().ffi, len(recipe.constants)
        ids = recipe.ids or range(count)
        constants = struct(
            "SpecializationInfo",
            mapEntryCount=count,
            pMapEntries=array("VkSpecializationMapEntry", [[number, 4 * i, 4] for i, number in enumerate(ids)]),
            dataSize=4 * count,
            pData=array("int32_t", recipe.constants),
        )
        limits = self.device.adapter.limits
        lanes = struct("PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=limits.subgroup)
        stage = struct(
            "PipelineShaderStageCreateInfo",
            pNext=lanes if recipe.full_subgroups and limits.asks_for_subgroup else ffi.NULL,
            flags=_FULL_SUBGROUPS * recipe.full_subgroups,
            stage=vk().VK_SHADER_STAGE_COMPUTE_BIT,
            module=module,
            pName=array("char", b"main"),
            pSpecializationInfo=constants,
        )
        layout = self.layouts[recipe.signature][1]
        # A user's shader may stray out of its buffers, and keeps whatever checks the driver makes.
        trusted = recipe.signature is _BUILT_IN and self.device.checks_bounds_unless_told
        unchecked = struct("PipelineRobustnessCreateInfoEXT", storageBuffers=_UNCHECKED, uniformBuffers=_UNCHECKED)
        extra = unchecked if trusted else ffi.NULL
        info = struct("ComputePipelineCreateInfo", pNext=extra, flags=flags, stage=stage.pointer[0], layout=layout)
        handle = ffi.new("VkPipeline *")
        call("vkCreateComputePipelines", self.device.handle, cache, 1, info.pointer, ffi.NULL, handle)
        self._objects.append(("Pipeline", handle[0]))
        return handle[0]

    def _contents(self, cache: Handle) -> bytes:
        ffi = vk().ffi
        size = ffi.new("size_t *")
        call("vkGetPipelineCacheData", self.device.handle, cache, size, ffi.NULL)
        data = ffi.new("char[]", size[0])
        call("vkGetPipelineCacheData", self.device.handle, cache, size, data)
        return bytes(ffi.buffer(data, size[0]))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


def read_cached(file: Path) -> bytes:
    """Drivers trust cache data, so a file starts with the digest of the rest, and a damaged one counts as missing."""
    try:
        stored = file.read_bytes()
    except OSError:
        return b""
    digest, data = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return data if digest == _digest(data) else b""


def write_cached(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_digest(data) + data)
    except OSError:
        pass  # a cache that cannot be written only costs time
