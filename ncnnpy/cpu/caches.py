"""A session's kv caches as NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph.node import Shape


class CpuCaches:
    is_lost = False

    def __init__(self, shapes: Mapping[str, Shape], old: CpuCaches | None) -> None:
        self.shapes = shapes
        self.arrays = {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}
        for name, array in old.arrays.items() if old else ():
            self.arrays[name][:, :, : array.shape[2]] = array

    def copy(self) -> CpuCaches:
        return CpuCaches(self.shapes, self)

    def append(self, name: str, new: Array, span: Array | None = None) -> Array:
        """The result is only as long as the cache now is."""
        start, end = (0, new.shape[2]) if span is None else span[0].astype(int)
        self.arrays[name][:, :, start : start + new.shape[2]] = new
        return self.arrays[name][:, :, :end]
