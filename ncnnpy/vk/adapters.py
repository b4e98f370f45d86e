"""The physical devices, and what each can do."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ncnnpy.vk.api import Handle, Struct, call, listing, struct, text, texts, vk
from ncnnpy.vk.features import FEATURES, MatrixShape, best_matrix_shape
from ncnnpy.vk.profiles import DeviceProfile, Fitted, profile_of

KINDS = {2: "discrete", 1: "integrated", 3: "virtual", 0: "virtual", 4: "software"}
"""By VkPhysicalDeviceType, best first."""

_USUAL_CORES = {"discrete": 40, "integrated": 8, "virtual": 8, "software": 2}
_SUBMIT_WORK_OF_A_CORE = {"discrete": 2.5e9, "integrated": 5e8, "virtual": 5e8, "software": 2.5e9}
"""For each second of the watchdog, an eighth of what a slow GPU of that kind does. Software has only Ctrl-C to heed."""
_NARROW_SUBGROUP = 16
_PORTABILITY = "VK_KHR_portability_enumeration"

_starting = threading.Lock()


def version(major: int, minor: int) -> int:
    return major << 22 | minor << 12


@dataclass(frozen=True)
class Limits:
    """What planning has to know of a device. The defaults are a Raspberry Pi 5's."""

    binding_bytes: int = 128 << 20
    groups: int = 65535
    """Along one axis of a dispatch."""
    invocations: int = 256
    shared_bytes: int = 16 << 10
    subgroup: int = 16
    """The lanes of a subgroup in the kernels for matrix units."""
    asks_for_subgroup: bool = False
    """Whether their pipelines have to ask for that size, which is not the device's usual one."""
    cores: int = 8
    """How many workgroups run side by side; a guess unless the driver tells."""
    registers: int = 128
    """How many floats one thread can hold. Vulkan does not tell."""
    software: bool = False
    fp16_storage: bool = True
    matrix_shape: MatrixShape | None = None
    """Of its fp16 cooperative matrices with fp32 sums."""
    submit_work: float = 8e9
    """How many operations one submit may have."""
    fitted: tuple[Fitted, ...] = ()
    relays: bool = False
    # Only users' kernels come near the rest.
    grid: tuple[int, ...] = (65535, 65535, 65535)
    local_size: tuple[int, ...] = (256, 256, 64)
    push_bytes: int = 128
    uniform_bytes: int = 16 << 10
    features: tuple[str, ...] = ()
    """Those in `vk.features` that it has."""


@dataclass(frozen=True)
class Adapter:
    index: int
    name: str
    kind: str
    driver: str
    identity: str
    """Changes with the device and with its driver."""
    memory_bytes: int
    limits: Limits
    profile: DeviceProfile
    timestamp_ns: float
    queue_family: int
    extensions: frozenset[str] = field(repr=False)
    handle: Handle = field(repr=False)


@cache
def _instance() -> Handle:
    lib, ffi = vk().lib, vk().ffi
    offered = listing(lib.vkEnumerateInstanceExtensionProperties, "VkExtensionProperties", ffi.NULL)
    wanted = [_PORTABILITY] if any(text(x.extensionName) == _PORTABILITY for x in offered) else []
    info = struct(
        "InstanceCreateInfo",
        flags=len(wanted),  # the bit that lists MoltenVK's devices too
        pApplicationInfo=struct("ApplicationInfo", apiVersion=version(1, 3)),
        enabledExtensionCount=len(wanted),
        ppEnabledExtensionNames=texts(wanted),
    )
    handle = ffi.new("VkInstance *")
    call("vkCreateInstance", info.pointer, ffi.NULL, handle)
    return handle[0]


def adapters() -> tuple[Adapter, ...]:
    """The devices with Vulkan 1.1 and a compute queue. Raises DeviceError if there is no loader or no driver."""
    with _starting:
        return _adapters()


def has_started() -> bool:
    """Whether this process has started a driver, or is starting one."""
    return _starting.locked() or _adapters.cache_info().currsize > 0


@cache
def _adapters() -> tuple[Adapter, ...]:
    found: list[Adapter] = []
    for handle in listing(vk().lib.vkEnumeratePhysicalDevices, "VkPhysicalDevice", _instance()):
        if adapter := _describe(len(found), handle):
            found.append(adapter)
    return tuple(found)


def _query(handle: Handle, root: str, kind: str) -> Any:
    """One struct of features or properties."""
    part = struct(f"PhysicalDevice{kind}")
    whole = struct(f"PhysicalDevice{root}2", pNext=part)
    getattr(vk().lib, f"vkGetPhysicalDevice{root}2")(handle, whole.pointer)
    return part.pointer


def memory_properties(handle: Handle) -> Struct:
    memory = struct("PhysicalDeviceMemoryProperties")
    vk().lib.vkGetPhysicalDeviceMemoryProperties(handle, memory.pointer)
    return memory


def _describe(index: int, handle: Handle) -> Adapter | None:
    lib, ffi = vk().lib, vk().ffi
    about = struct("PhysicalDeviceProperties").pointer
    lib.vkGetPhysicalDeviceProperties(handle, about)
    families = listing(lib.vkGetPhysicalDeviceQueueFamilyProperties, "VkQueueFamilyProperties", handle)
    compute = [i for i, family in enumerate(families) if family.queueFlags & vk().VK_QUEUE_COMPUTE_BIT]
    if about.apiVersion < version(1, 1) or not compute:
        return None
    offered = listing(lib.vkEnumerateDeviceExtensionProperties, "VkExtensionProperties", handle, ffi.NULL)
    extensions = frozenset(text(x.extensionName) for x in offered)
    kind = KINDS[about.deviceType]
    profile = profile_of(about.vendorID, text(about.deviceName))
    cores = _USUAL_CORES[kind]
    if "VK_NV_shader_sm_builtins" in extensions:
        cores = _query(handle, "Properties", "ShaderSMBuiltinsPropertiesNV").shaderSMCount
    driver = f"driver {about.driverVersion:#x}"
    if about.apiVersion >= version(1, 2):
        names = _query(handle, "Properties", "DriverProperties")
        driver = f"{text(names.driverName)} {text(names.driverInfo)}"
    fp16_storage = bool(_query(handle, "Features", "16BitStorageFeatures").storageBuffer16BitAccess)
    matrices = fp16_storage and about.apiVersion >= version(1, 3) and "VK_KHR_cooperative_matrix" in extensions
    subgroup = _query(handle, "Properties", "SubgroupProperties").subgroupSize
    narrowed = _narrower_subgroup(handle, subgroup) if matrices else 0
    subgroup = narrowed or subgroup
    limits = Limits(
        # Shaders count elements in signed 32-bit integers.
        binding_bytes=min(about.limits.maxStorageBufferRange, 1 << 31),
        groups=min(about.limits.maxComputeWorkGroupCount),
        invocations=min(about.limits.maxComputeWorkGroupInvocations, about.limits.maxComputeWorkGroupSize[0]),
        shared_bytes=about.limits.maxComputeSharedMemorySize,
        subgroup=subgroup,
        asks_for_subgroup=bool(narrowed),
        cores=cores,
        registers=profile.registers,
        software=kind == "software",
        fp16_storage=fp16_storage,
        matrix_shape=best_matrix_shape(_matrix_shapes(handle), subgroup) if matrices else None,
        submit_work=cores * _SUBMIT_WORK_OF_A_CORE[kind] * profile.watchdog_seconds,
        fitted=profile.families,
        relays=profile.relays and matrices,  # Older GPUs have other caches.
        grid=tuple(about.limits.maxComputeWorkGroupCount),
        local_size=tuple(about.limits.maxComputeWorkGroupSize),
        push_bytes=about.limits.maxPushConstantsSize,
        uniform_bytes=about.limits.maxUniformBufferRange,
        features=_features(handle, about.apiVersion),
    )
    memory = memory_properties(handle).pointer
    heaps = [memory.memoryHeaps[i] for i in range(memory.memoryHeapCount)]
    return Adapter(
        index=index,
        name=text(about.deviceName),
        kind=kind,
        driver=driver,
        identity=f"{about.vendorID:x}-{about.deviceID:x}-{about.driverVersion:x}-{bytes(about.pipelineCacheUUID).hex()}",
        memory_bytes=max(heap.size for heap in heaps if heap.flags & vk().VK_MEMORY_HEAP_DEVICE_LOCAL_BIT),
        limits=limits,
        profile=profile,
        timestamp_ns=about.limits.timestampPeriod if families[compute[0]].timestampValidBits else 0.0,
        queue_family=compute[0],
        extensions=extensions,
        handle=handle,
    )


def _features(handle: Handle, api_version: int) -> tuple[str, ...]:
    offered = {"Features": struct("PhysicalDeviceFeatures").pointer}
    vk().lib.vkGetPhysicalDeviceFeatures(handle, offered["Features"])
    for kind in ["16BitStorageFeatures", *["Vulkan12Features"] * (api_version >= version(1, 2))]:
        offered[kind] = _query(handle, "Features", kind)
    return tuple(name for kind, flags in offered.items() for name in FEATURES[kind] if getattr(flags, name))


def _narrower_subgroup(handle: Handle, usual: int) -> int:
    """Or 0. Intel's lanes share a fixed set of registers, and at its usual 32 they have too few for any tile."""
    sizes = _query(handle, "Properties", "SubgroupSizeControlProperties")
    may_ask = sizes.requiredSubgroupSizeStages & vk().VK_SHADER_STAGE_COMPUTE_BIT
    return _NARROW_SUBGROUP if may_ask and sizes.minSubgroupSize <= _NARROW_SUBGROUP < usual else 0


def _matrix_shapes(handle: Handle) -> list[MatrixShape]:
    if not _query(handle, "Features", "CooperativeMatrixFeaturesKHR").cooperativeMatrix:
        return []
    if not _query(handle, "Features", "Vulkan12Features").shaderFloat16:
        return []
    name = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
    function = vk().ffi.cast(f"PFN_{name}", vk().lib.vkGetInstanceProcAddr(_instance(), name.encode()))
    half, single = vk().VK_COMPONENT_TYPE_FLOAT16_KHR, vk().VK_COMPONENT_TYPE_FLOAT32_KHR
    return [
        MatrixShape(m.MSize, m.NSize, m.KSize)
        for m in listing(function, "VkCooperativeMatrixPropertiesKHR", handle)
        if (m.AType, m.BType, m.CType, m.ResultType) == (half, half, single, single)
        and m.scope == vk().VK_SCOPE_SUBGROUP_KHR
    ]
