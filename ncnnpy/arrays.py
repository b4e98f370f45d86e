"""Arrays on the host and on a device, and the range of the narrowest float."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

FP16_MAX = 65504.0


class DeviceArray:
    """A result that stayed on its device. Any `Net` takes it as an input, and `np.asarray` brings it to the host.

    Get one from `Net.run` with `on_device=True`. It never changes.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<DeviceArray: {self.shape}, {self.dtype}>"


class HostArray(DeviceArray):
    """A result that the CPU made."""

    def __init__(self, array: Array) -> None:
        self.shape, self.dtype = array.shape, array.dtype
        self._array = array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype)


def on_a_device(x: Array | DeviceArray) -> DeviceArray:
    return x if isinstance(x, DeviceArray) else HostArray(x)


class Corner(NamedTuple):
    """The first columns of an input. No result depends on the others."""

    array: Array

    def within(self, whole: Array) -> Array:
        return whole[..., : self.array.shape[-1]]
