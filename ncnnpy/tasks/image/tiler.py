"""Running a picture-to-picture network on any size, in tiles that fit the device's memory."""

from __future__ import annotations

import math

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, ShapeError
from ncnnpy.settings.settings import MIN_TILE, Size
from ncnnpy.tasks.image.geometry import Geometry
from ncnnpy.tasks.image.tiling import MAX_OVERLAP, TileRun, Tiling, overlap, run_tiled, tiling_for
from ncnnpy.tasks.model_runner import ModelRunner, OverBudgetError
from ncnnpy.vk.api import OutOfMemoryError

# Past this, larger tiles are no faster.
MAX_BYTES = 4 << 30
# For a device whose memory is the host's.
MAX_SHARED_BYTES = 1 << 30
# For the gaps between tensors.
SLACK = 1.15
# Mirrored borders and unpadded windows refuse tiny inputs, which are then padded up to this.
LEAST_SIDES = (1, 16, 64, 256)


class Tiler:
    def __init__(self, runner: ModelRunner, geometry: Geometry) -> None:
        self._runner = runner
        self._geometry = geometry
        device = runner.net.device
        usual = min(device.memory_bytes // 2, MAX_BYTES) if device.kind == "discrete" else MAX_SHARED_BYTES
        value_bytes = SLACK * (4 if runner.net.precision == "fp32" else 2)
        room = (runner.memory or usual) - geometry.weights * value_bytes
        self._most_pixels = self._estimate = max(room / (geometry.live_values * value_bytes), 1)
        self._tile = runner.settings.given.tile
        self._planned: dict[Size, int] = {}
        self._tilings: dict[Size, Tiling] = {}

    def __call__(self, size: Size, run: TileRun) -> list[Array]:
        least_sides = iter(LEAST_SIDES)
        # Where tiles change the result, what another picture taught about memory must not choose them.
        most = self._most_pixels if self._is_seamless else self._estimate
        tiling = self._tilings.get(size) or self._tiling(size, most, next(least_sides))
        while True:
            self._make_room(tiling.window)
            try:
                result = run_tiled(size, tiling, run, self._runner.progress)
            except (OutOfMemoryError, OverBudgetError) as error:
                most = self._most_pixels = math.prod(tiling.window) / 2
                tiling = self._smaller(size, most, tiling, error)
            except ShapeError:
                least = next((side for side in least_sides if side > min(tiling.window)), None)
                if least is None:
                    raise
                tiling = self._tiling(size, most, least)
            else:
                self._tilings = {size: tiling}
                self._explain(tiling)
                return result

    @property
    def _is_seamless(self) -> bool:
        geometry = self._geometry
        return not geometry.is_global and overlap(geometry) >= geometry.reach - geometry.border

    def _tiling(self, size: Size, most: float, least: int = 1) -> Tiling:
        """The fewest tiles that have at `most` so many pixels and are no larger than was asked for."""
        tile = self._tile or max(size)
        while True:
            tiling = tiling_for(self._geometry, size, tile, least)
            if math.prod(tiling.window) <= most or tile <= MIN_TILE:
                return tiling
            tile = max(MIN_TILE, tile * 9 // 10)

    def _smaller(self, size: Size, most: float, failed: Tiling, error: DeviceError) -> Tiling:
        tiling = self._tiling(size, most)
        if math.prod(tiling.window) >= math.prod(failed.window):
            raise DeviceError(f"even a tile of {failed.window} does not fit: {error}") from error
        self._runner.forget_plans()
        self._planned.clear()
        return tiling

    def _make_room(self, window: Size) -> None:
        """Each size keeps a plan with memory of its own, so those of other sizes go when they would be too many."""
        self._planned[window] = math.prod(window)
        if len(self._planned) > 1 and sum(self._planned.values()) > self._most_pixels:
            self._runner.forget_plans()
            self._planned = {window: math.prod(window)}

    def _explain(self, tiling: Tiling) -> None:
        geometry, remark = self._geometry, self._runner.settings.remark
        if len(tiling) == 1:
            return
        if geometry.fixed:
            remark(f"the graph is built for {geometry.fixed}, so it runs in tiles of that size: seams may show")
            return
        if self._tile is None:
            self._runner.settings.assume("a --tile that fits the device's memory")
        if geometry.is_global:
            remark(
                "the model pools or normalises over its whole input, so tiles differ from one run on the whole picture"
            )
        elif not self._is_seamless:
            remark(
                f"the model sees {geometry.reach} pixels far and tiles overlap by {MAX_OVERLAP}: faint seams may show"
            )
