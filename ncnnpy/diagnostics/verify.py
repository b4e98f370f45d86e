"""Finding the layer at which a device parts from a reference, and the layers that fp32 would set right."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np

from ncnnpy.arrays import FP16_MAX, Array
from ncnnpy.errors import InputError, PrecisionError, nearest
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.layers.base import Layer
from ncnnpy.layers.lowering import needed
from ncnnpy.runtime.engine import Engine, Feed

Result = TypeVar("Result")


_MAX_TRIALS = 48
_MARGIN = 0.5
"""A proposal aims at this share of the tolerance, so that it holds for other inputs too."""


@dataclass(frozen=True)
class Difference:
    """Of one blob."""

    layer: Layer
    blob: str
    shape: tuple[int, ...]
    error: float
    peak: float
    """The largest finite magnitude in the reference."""
    remark: str


class Fp32Proposal(NamedTuple):
    layers: list[str]
    """As `keep_fp32` takes them."""
    total: int
    error: float


def relative_error(got: Array, want: Array) -> float:
    """By the L2 norm. It is infinite if the shapes differ, or the two are not NaN or infinite in the same places."""
    got, want = np.squeeze(got).astype(np.float64), np.squeeze(want).astype(np.float64)
    finite = np.isfinite(want)
    if got.shape != want.shape or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf
    error = float(np.linalg.norm(got[finite] - want[finite]) / (np.linalg.norm(want[finite]) or 1))
    return math.inf if math.isnan(error) else error


class Verifier:
    """Compares `engine` on one feed with the arrays `against`, or else with the CPU."""

    def __init__(self, engine: Engine, feed: Feed, outputs: Sequence[str], against: Mapping[str, Array] | None) -> None:
        self._model, self._feed = engine.model, feed
        self._engine = self._sibling(engine.device.id, engine.precision)
        self._reference = None if against is None else self._checked(against)
        # Where the source framework has none of the outputs, its other arrays stand in for them.
        self._outputs = [x for x in outputs if against is None or x in against] or list(against or ())
        self._layers = needed(self._model, (), [*outputs, *(against or ())])

    def _sibling(self, device: str, precision: str) -> Engine:
        """The same model, which never falls back to fp32."""
        return Engine(self._model, device, precision, may_widen=False)

    def _checked(self, against: Mapping[str, Array]) -> Mapping[str, Array]:
        for name, array in against.items():
            if name not in self._model.producers:
                known = nearest(name, self._model.outputs), nearest(name, self._model.producers, 3)
                raise InputError(f"the reference array {name!r} is no blob. Outputs: {known[0]}. Nearest: {known[1]}")
            if array.dtype.kind not in "fiub":
                raise InputError(f"the reference array {name!r} must hold real numbers, not {array.dtype}")
        if not against:
            raise InputError("the reference holds no arrays")
        return against

    @cached_property
    def _expected(self) -> Mapping[str, Array]:
        if self._reference is not None:
            return self._reference
        known = set(self._feed)
        blobs: list[str] = []
        for layer in needed(self._model, self._feed, self._outputs):
            # What only hands on an input that was left unset has no value.
            if layer.type != "Input" and not (layer.bottoms and known.isdisjoint(layer.bottoms)):
                known.update(layer.tops)
                blobs += layer.tops if layer.type != "Split" else ()
        return self._sibling("cpu", "fp32").run(self._feed, [*blobs, *self._outputs])

    def error(self) -> float:
        """The worst of the outputs in a normal run, with its fused layers. An overflow of fp16 makes it infinite."""
        try:
            results = self._engine.run(self._feed, self._outputs)
        except PrecisionError:
            return math.inf
        return max(relative_error(results[blob], self._expected[blob]) for blob in self._outputs)

    def differences(self) -> list[Difference]:
        """Of each blob, in a run that goes on past an overflow."""
        engine = self._sibling(self._engine.device.id, self._engine.precision)
        if isinstance(backend := engine.planner.backend, GpuBackend):
            backend.checks_overflow = False
        heavy = [x for x in self._layers if engine.precision != "fp32" and not x.kept_in_fp32 and _has_huge_weights(x)]
        results = self._keeping(heavy, lambda: engine.run(self._feed, list(self._expected)))
        return [
            _difference(layer, blob, results[blob], self._expected[blob], engine.precision, layer in heavy)
            for layer in self._layers
            for blob in layer.tops
            if blob in results
        ]

    def propose(self, tolerance: float, progress: Callable[[int, int], None]) -> Fp32Proposal | None:
        """None if even fp32 throughout is beyond the tolerance.

        It starts with every layer in fp32, and gives halves, quarters and so on back to fp16 wherever a real run
        shows that this does no harm.
        """
        kept = [layer for layer in self._layers if layer.type != "Input" and not layer.kept_in_fp32]
        error = self._keeping(kept, self.error)
        if error > tolerance:
            return None
        aim = max(tolerance * _MARGIN, error)
        waiting = deque(_halves(kept))
        for trial in range(_MAX_TRIALS):
            if not waiting:
                break
            progress(trial, _MAX_TRIALS)
            part = waiting.popleft()
            rest = [layer for layer in kept if layer not in part]
            if (found := self._keeping(rest, self.error)) <= aim:
                kept, error = rest, found
            else:
                waiting += _halves(part)
        chosen = [layer for layer in self._model.layers if layer.kept_in_fp32 or layer in kept]
        return Fp32Proposal(_ranges(self._model.layers, chosen), len(chosen), error)

    def _keeping(self, layers: Collection[Layer], action: Callable[[], Result]) -> Result:
        """The result of `action` while `layers` are kept in fp32 as well."""
        self._engine.planner.forget()
        for layer in layers:
            layer.kept_in_fp32 = True
        try:
            return action()
        finally:
            for layer in layers:
                layer.kept_in_fp32 = False
            self._engine.planner.forget()


def _peak(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(np.float64)).max(initial=0))


def _has_huge_weights(layer: Layer) -> bool:
    return any(_peak(layer.arrays[weight.name]) > FP16_MAX for weight in layer.stored() if weight.tagged)


def _difference(layer: Layer, blob: str, got: Array, want: Array, precision: str, heavy: bool) -> Difference:
    error, peak, remark = relative_error(got, want), _peak(want), ""
    if heavy:
        error, remark = math.inf, "its weights are too large for fp16"
    elif np.squeeze(got).shape != np.squeeze(want).shape:
        remark = f"the reference has the shape {want.shape}"
    elif precision != "fp32" and peak > FP16_MAX and not layer.kept_in_fp32 and layer.type != "Split":
        # A blob that nothing else reads goes to the host in fp32, and shows no error in this run.
        remark = "it is too large for fp16"
    elif math.isinf(error):
        remark = "it is NaN or infinite"
    return Difference(layer, blob, got.shape, error, peak, remark)


def _halves(layers: Sequence[Layer]) -> list[Sequence[Layer]]:
    middle = len(layers) // 2
    return [layers[middle:], layers[:middle]] if middle else []


def _ranges(layers: Sequence[Layer], chosen: Collection[Layer]) -> list[str]:
    runs = [[layer.name for layer in run] for wanted, run in groupby(layers, set(chosen).__contains__) if wanted]
    return [name for run in runs for name in (run if len(run) < 3 else [f"{run[0]}..{run[-1]}"])]
