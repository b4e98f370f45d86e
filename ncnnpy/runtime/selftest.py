"""Catching a driver that computes wrongly: a small graph runs on the device and on the CPU, and the two must agree.

The basic kernels are tested as a device is opened, and each of the others when a plan first uses it.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.compile.relay import legs
from ncnnpy.gpu.compile.schedule import Schedule
from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.optional import OPTIONAL
from ncnnpy.gpu.run.context import open_context
from ncnnpy.gpu.run.linking import Linked, recipes
from ncnnpy.runtime.verdicts import BASICS, verdicts_of
from ncnnpy.vk.adapters import Adapter
from ncnnpy.vk.api import DeviceLostError, KernelDroppedError, OutOfMemoryError

_BASIC_KERNELS = ("map", "tiled", "depthwise")

_testing = threading.Lock()


class SelfTested(GpuBackend):
    """A back end that links no plan with a kernel that has failed, or has yet to be tested."""

    def __init__(self, adapter: Adapter, precision: str) -> None:
        super().__init__(adapter, precision)
        self._adapter = adapter
        self.verdicts = verdicts_of(adapter, precision)
        self._switch_off(self.verdicts.failed.intersection(OPTIONAL) - self.target.without)

    def passes_basics(self) -> bool:
        with _testing:
            if BASICS not in self.verdicts:
                from ncnnpy.runtime.examiner import Examiner

                examiner = Examiner(self._adapter, self.precision)
                examiner.target = examiner.target.doing_without(OPTIONAL)
                right = not examiner.failing({"tiled": None, "depthwise": None})
                self.verdicts.add(BASICS, right and (not self.target.fp16 or examiner.notices_overflow()))
        return BASICS not in self.verdicts.failed

    def link(self, plan: Schedule) -> Linked:
        kernels = {x.kernel: x.tile for x in plan.dispatches if not x.user and x.kernel not in _BASIC_KERNELS}
        if any(leg.awaited for leg in legs(plan.levels, self.target)):
            kernels["relay"] = None
        if all(name in self.verdicts for name in kernels):
            return self._link_tested(plan, kernels)
        # Most kernels pass, so the plan's own pipelines compile meanwhile.
        with open_context(self._adapter).pipelines.compiling(recipe for _, recipe in recipes(plan, self.target)):
            self._test(kernels)
            return self._link_tested(plan, kernels)

    def _test(self, kernels: Mapping[str, Tile | None]) -> None:
        """The relay gets a plan of its own, because a fault in it would make the others seem wrong too."""
        from ncnnpy.runtime.examiner import Examiner

        def failing(group: Mapping[str, Tile | None]) -> set[str]:
            return Examiner(self._adapter, self.precision).failing(group) if group else set()

        with _testing, ThreadPoolExecutor(1) as pool:
            untested = {name: tile for name, tile in kernels.items() if name not in self.verdicts}
            relay = pool.submit(failing, {name: None for name in untested if name == "relay"})
            wrong = failing({name: tile for name, tile in untested.items() if name != "relay"}) | relay.result()
            for name in untested:
                self.verdicts.add(name, name not in wrong)

    def _link_tested(self, plan: Schedule, kernels: Collection[str]) -> Linked:
        self._refuse_failed(kernels)
        try:
            return super().link(plan)
        except (OutOfMemoryError, DeviceLostError):
            raise
        except DeviceError:
            self._find_uncompilable(plan)
            self._refuse_failed(kernels)
            raise

    def _find_uncompilable(self, plan: Schedule) -> None:
        """A driver that compiled a kernel for its test may still fail on another case of it."""
        pipelines = open_context(self._adapter).pipelines
        for dispatch, recipe in recipes(plan, self.target):
            if dispatch.kernel in OPTIONAL and not dispatch.user and dispatch.kernel not in self.verdicts.failed:
                try:
                    pipelines.get([recipe])
                except (OutOfMemoryError, DeviceLostError):
                    raise
                except DeviceError:
                    self.verdicts.add(dispatch.kernel, False)

    def _refuse_failed(self, kernels: Collection[str]) -> None:
        failed = self.verdicts.failed.intersection(kernels)
        if needed := failed.difference(OPTIONAL):
            raise DeviceError(
                f"{self.failure(f'the kernel {min(needed)} in {self.precision}')}, and the model needs that kernel. "
                f"Use another precision or the device cpu. {self.verdicts.advice}"
            )
        if failed:
            self._switch_off(failed)
            raise KernelDroppedError(self.failure(f"the kernel {min(failed)}"))

    def _switch_off(self, names: Collection[str]) -> None:
        for name in sorted(names):
            message = f"{self.failure(f'the kernel {name}')}, so a simpler one runs. {self.verdicts.advice}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            self.target = self.target.doing_without([name])

    def failure(self, subject: str) -> str:
        return f"{self._adapter.name} ({self._adapter.driver}) failed a self-test of {subject}"
