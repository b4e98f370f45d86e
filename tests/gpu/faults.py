"""Making the Vulkan driver fail."""

from itertools import count

from ncnnpy.vk import api

OUT_OF_MEMORY, DEVICE_LOST = -2, -4


class Driver:
    """Stands between `ncnnpy.vk` and the loader. `fault(name, arguments)` may return a result in place of a call's."""

    def __init__(self, monkeypatch):
        self.fault = lambda name, arguments: None
        self._lib = api.vk().lib
        monkeypatch.setattr(api.vk(), "lib", self)

    def __getattr__(self, name):
        function = getattr(self._lib, name)
        can_fail = api.vk().ffi.typeof(function).result.cname.endswith("VkResult") and name != "vkGetFenceStatus"

        def call(*arguments):
            result = self.fault(name, arguments) if can_fail else None
            return self.forward(name, function, arguments) if result is None else result

        return call

    def forward(self, name, function, arguments):
        return function(*arguments)

    def fail(self, function, result, times=1):
        calls = count()
        self.fault = lambda name, _: result if name == function and next(calls) < times else None

    def fail_call(self, number, result):
        """Fail one call of any function, counted from now. Returns a list that gets its name."""
        calls, failed = count(), []

        def fault(name, _):
            if next(calls) != number:
                return None
            failed.append(name)
            return result

        self.fault = fault
        return failed

    def limit_allocations(self, most_bytes):
        def fault(name, arguments):
            return OUT_OF_MEMORY if name == "vkAllocateMemory" and arguments[1].allocationSize > most_bytes else None

        self.fault = fault


class RecyclingDriver(Driver):
    """Makes the device, and each pipeline, only once, since compiling takes a software device up to a second.

    It hands the same ones out again and never destroys them, so it needs a process of its own.
    """

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self._made, self._shaders = {}, {}

    def forward(self, name, function, arguments):
        if name in ("vkDestroyDevice", "vkDestroyPipeline"):
            return None
        if name == "vkCreateShaderModule":
            result, info = function(*arguments), arguments[1]
            self._shaders[arguments[-1][0]] = bytes(api.vk().ffi.buffer(info.pCode, info.codeSize))
            return result
        if name == "vkCreateDevice":
            key = name
        elif name == "vkCreateComputePipelines":
            constants = arguments[3].stage.pSpecializationInfo
            key = (
                self._shaders[arguments[3].stage.module],
                bytes(api.vk().ffi.buffer(constants.pData, constants.dataSize)),
            )
        else:
            return function(*arguments)
        if key not in self._made:
            assert function(*arguments) == 0
            self._made[key] = arguments[-1][0]
        arguments[-1][0] = self._made[key]
        return 0
