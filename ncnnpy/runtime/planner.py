"""A model's compiled segments on a back end, and getting over what goes wrong as they are made and run.

Each kind of failure has one remedy, which a call tries once:

    fp16 overflowed   go on in fp32, if the precision was left to "auto"; a decoder first widens single layers
    out of memory     drop the cached segments
    device lost       open the device again

A kernel that fails its self-test is dropped, and the segment is planned again without it.
"""

from __future__ import annotations

import threading
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TypeVar

from ncnnpy import cpu
from ncnnpy.errors import InputError, OverflowedError, PrecisionError
from ncnnpy.graph import passes
from ncnnpy.layers.kv_caches import has_cache
from ncnnpy.layers.model import Model
from ncnnpy.runtime import backends
from ncnnpy.runtime.backends import Backend
from ncnnpy.runtime.request import Request
from ncnnpy.runtime.segment import Segment
from ncnnpy.vk.api import DeviceLostError, KernelDroppedError, OutOfMemoryError

Result = TypeVar("Result")

_MAX_SEGMENTS = 16
_MOST_KEPT_IN_FP32 = 16
_ADVICE = "`ncnnpy verify` finds the layers to keep in fp32"


class Planner:
    def __init__(self, model: Model, backend: Backend, device: str, may_widen: bool) -> None:
        self._model = model
        self._device = device
        self._may_widen = may_widen
        self._closed = False
        self._kept_in_fp32 = 0
        self._outdated: list[Segment] = []
        """They keep the weights on the device until a new plan shares them."""
        self._lock = threading.RLock()
        self.segments: OrderedDict[Request, Segment] = OrderedDict()
        """The least recently used comes first."""
        self.seconds = 0.0
        """Spent on compiling so far."""
        self._use(backend)

    def attempt(self, request: Request, action: Callable[[Segment], Result]) -> Result:
        """What `action` makes of the segment for `request`."""
        tried: tuple[type[Exception], ...] = ()
        while True:
            backend, revision = self.backend, self._kept_in_fp32
            try:
                return action(self._segment(request))
            except PrecisionError as error:
                if isinstance(error, OverflowedError) and self._keep_in_fp32(error.layers, revision):
                    continue
                if not self._may_widen or PrecisionError in tried:
                    raise PrecisionError(f"{error}: use the precision auto or fp32. {_ADVICE}") from None
                tried += (PrecisionError,)
                self._replace(backend, "fp32", f"{error}, so the model runs in fp32 from now on. {_ADVICE}")
            except KernelDroppedError:
                continue  # Each time there is one kernel fewer, so this ends.
            except DeviceLostError as error:
                if DeviceLostError in tried:
                    raise
                tried += (DeviceLostError,)
                self._replace(backend, backend.precision, f"{error}; it was opened again")
            except (OutOfMemoryError, MemoryError) as error:
                self.forget()
                if OutOfMemoryError in tried:
                    raise OutOfMemoryError(str(error) or "the host is out of memory") from None
                tried += (OutOfMemoryError,)

    def forget(self) -> None:
        """Their memory is freed as soon as no run is using it."""
        with self._lock:
            self.segments.clear()
            self._outdated = []

    def close(self) -> None:
        self._closed = True
        self.forget()

    def _segment(self, request: Request) -> Segment:
        try:  # Without the lock, so that no run waits while another thread compiles.
            self.segments.move_to_end(request)
            return self.segments[request]
        except KeyError:
            pass
        with self._lock:
            if self._closed:
                raise InputError("the model was closed; load it again")
            started = time.perf_counter()
            segment = self.segments.get(request) or Segment(self._model, request, self.backend, self.passes)
            self.seconds += time.perf_counter() - started
            self.segments[request], self._outdated = segment, []
            if len(self.segments) > _MAX_SEGMENTS:
                self.segments.popitem(last=False)
            return segment

    def _keep_in_fp32(self, names: Sequence[str], revision: int) -> bool:
        """Whether there is a new plan to try. Of a decoder, whose weights would take twice the room, only single layers
        are widened. Another thread may have done that since `revision`.
        """
        with self._lock:
            if revision != self._kept_in_fp32:
                return True
            layers = {layer.name: layer for layer in self._model.layers}
            free = [layers[name] for name in names if name in layers and not layers[name].kept_in_fp32]
            if not free or self._kept_in_fp32 == _MOST_KEPT_IN_FP32 or not any(map(has_cache, layers.values())):
                return False
            free[-1].kept_in_fp32 = True
            self._kept_in_fp32 += 1
            self._outdated = list(self.segments.values())
            self.segments.clear()
            return True

    def _replace(self, failed: Backend, precision: str, why: str) -> None:
        """Of several threads that meet the same failure, only the first has anything to do."""
        with self._lock:
            if self.backend is failed:
                self.segments.clear()
                self._use(backends.open_backend(self._device, precision)[0])
                warnings.warn(why, RuntimeWarning, stacklevel=4)

    def _use(self, backend: Backend) -> None:
        self.passes = passes.pipeline(cpu.evaluate, backend.expand)
        self.backend = backend
