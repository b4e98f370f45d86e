"""ncnn's tensor, as a handle on a NumPy array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.compat import pixels
from ncnnpy.compat.buffers import Exporter
from ncnnpy.compat.overloads import after_stride, shape_of
from ncnnpy.compat.pending import Pending, array_of
from ncnnpy.compat.status import note
from ncnnpy.errors import InputError

_NO_BATCH = 233
_DTYPES: dict[int, np.dtype[Any]] = {1: np.dtype("i1"), 2: np.dtype("f2"), 4: np.dtype("f4")}
"""A Mat knows only the size of its elements. This is what it shows them as."""
_EMPTY = np.zeros((1, 0), np.float32)
_REGION = ("roix", "roiy", "roiw", "roih")
_TARGET = ("target_width", "target_height")


def _pixel_reader(region: tuple[str, ...], target: tuple[str, ...]) -> Callable[..., Mat]:
    def read(array: Any, type: int, w: int, h: int, *rest: Any, **named: Any) -> Mat:  # noqa: A002
        stride, numbers = after_stride((*region, *target), rest, named)
        cut, size = tuple(numbers[: len(region)]), tuple(numbers[len(region) :])
        try:
            return wrap(Pending(pixels.read_pixels(array, int(type), (w, h), stride, cut, size)))
        except InputError as error:
            note(error)
            return Mat()

    return read


class Mat(Exporter):
    """`Mat()`, `Mat(w, h, c)`, `Mat((w, h, c))`, or `Mat(array)`, which shares the array's memory."""

    PixelType = pixels.PixelType
    elempack = 1
    allocator = None

    _held: Array | Pending = _EMPTY
    """The values, with the batch as their first axis."""
    _aligned = True
    """Whether ncnn would start each channel at a multiple of 16 bytes. Only `cstep` and indexing show that here."""

    def __init__(self, *given: Any, batch_index: int = _NO_BATCH, **named: Any) -> None:
        source = given[0] if given else named.get("array", named.get("m"))
        if isinstance(source, Mat):
            self._held, self._aligned = source._held, source._aligned  # noqa: SLF001 (another Mat)
        elif source is not None and not isinstance(source, (tuple, int, np.integer)):
            axis = given[1] if len(given) > 1 else batch_index
            self._held, self._aligned = _import(source, axis), axis != _NO_BATCH
        elif given or named:
            self.create(*given, **named)

    from_pixels = staticmethod(_pixel_reader((), ()))
    from_pixels_resize = staticmethod(_pixel_reader((), _TARGET))
    from_pixels_roi = staticmethod(_pixel_reader(_REGION, ()))
    from_pixels_roi_resize = staticmethod(_pixel_reader(_REGION, _TARGET))

    @property
    def _batch(self) -> Array:
        return array_of(self._held)

    @property
    def _itemsize(self) -> int:
        return 4 if isinstance(self._held, Pending) else self._held.itemsize

    @property
    def dims(self) -> int:
        return 0 if self.empty() else len(self._held.shape) - 1

    @property
    def n(self) -> int:
        return int(self._held.shape[0])

    @property
    def w(self) -> int:
        return self._length(-1, from_dims=1)

    @property
    def h(self) -> int:
        return self._length(-2, from_dims=2)

    @property
    def d(self) -> int:
        return self._length(2, from_dims=4)

    @property
    def c(self) -> int:
        return self._length(1, from_dims=3)

    def _length(self, axis: int, from_dims: int) -> int:
        return self._held.shape[axis] if self.dims >= from_dims else min(self.dims, 1)

    @property
    def elemsize(self) -> int:
        return 0 if self.empty() else self._itemsize

    @property
    def cstep(self) -> int:
        size = self.w * self.h * self.d
        return size + -size % (16 // self._itemsize) if self._aligned else size

    def elembits(self) -> int:
        return self.elemsize * 8

    def total(self) -> int:
        return self.cstep * self.c

    def empty(self) -> bool:
        return 0 in self._held.shape

    def shape(self) -> Mat:
        return wrap(np.broadcast_to(np.float32(0), self._held.shape))

    def __len__(self) -> int:
        return self.w

    def __repr__(self) -> str:
        return f"<ncnn.Mat w={self.w} h={self.h} d={self.d} c={self.c} dims={self.dims} n={self.n}>\n{self.numpy()}"

    def numpy(self, format: str = "", batch_index: int = _NO_BATCH) -> Array:  # noqa: A002
        """The first sample in the Mat's own memory, or with `batch_index` a copy of all, stacked along that axis."""
        if format and self._batch.size:
            if np.dtype(format).itemsize != self.elemsize:
                raise RuntimeError(f"the format {format!r} does not fit elements of {self.elemsize} bytes")
            # This is how a program fills a Mat with indices, and the network must then be fed them as such.
            self._held = self._batch.view(format)
        values = self._batch if format else self._batch.view(_DTYPES[self._batch.itemsize])
        return values[0] if batch_index == _NO_BATCH else np.moveaxis(values, 0, batch_index).copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __buffer__(self, flags: int) -> memoryview:
        return self.numpy().data

    def __getitem__(self, i: int) -> float:
        place = self._place(i)
        return 0.0 if place is None else float(self.numpy().flat[place])

    def __setitem__(self, i: int, v: float) -> None:
        if (place := self._place(i)) is not None:
            self.numpy().flat[place] = v

    def _place(self, i: int) -> int | None:
        """From ncnn's flat index, which counts the gaps between channels, to NumPy's. None is in a gap."""
        shape = self._batch.shape
        size = math.prod(shape[2:] if len(shape) > 3 else shape[1:])
        if 0 <= i < size:
            return i
        if not 0 <= i < (self.c - 1) * self.cstep + size:
            raise IndexError(f"index {i} is outside a Mat of shape {shape[1:]}")
        channel, offset = divmod(i, self.cstep)
        return channel * size + offset if offset < size else None

    def create(self, *sizes: Any, elemsize: int = 4, elempack: int = 1, n: int = 1, **named: Any) -> None:
        if elempack != 1 or elemsize not in _DTYPES:
            raise RuntimeError(f"elempack must be 1 and elemsize 1, 2 or 4, not {elempack} and {elemsize}")
        hold(self, np.zeros((n, *shape_of(sizes, named)), _DTYPES[elemsize]))

    def create_like(self, m: Mat, n: Any = None, allocator: object = None) -> None:
        hold(self, np.zeros((n if isinstance(n, int) else m.n, *m._batch.shape[1:]), _DTYPES[m._batch.itemsize]))

    def clone(self, allocator: object = None) -> Mat:
        return wrap(self._held.copy())

    def clone_from(self, mat: Mat, allocator: object = None) -> None:
        hold(self, mat._batch.copy())

    def release(self) -> None:
        hold(self, _EMPTY)

    def fill(self, v: float) -> None:
        self._held = self._batch.view(_DTYPES[self._batch.itemsize])
        self._batch[...] = v

    def reshape(self, *sizes: Any, **named: Any) -> Mat:
        shape = shape_of(sizes, named)
        if min(shape) < 0 or math.prod(shape) != self._batch[0].size:
            note(f"a Mat of shape {self._batch.shape[1:]} cannot be reshaped to {shape}")
            return Mat()
        return wrap(self._batch.reshape(self.n, *shape))

    def batch(self, b: int) -> Mat:
        return wrap(self._batch[b][None], self._aligned)

    def channel(self, c: int) -> Mat:
        return wrap(self._channels()[c][None], aligned=False)

    def channel_range(self, c: int, channels: int) -> Mat:
        return wrap(_cut(self._channels(), c, channels)[None], self._aligned)

    def depth(self, z: int) -> Mat:
        return wrap(self._batch[0].reshape(-1, self.h, self.w)[z][None], aligned=False)

    def depth_range(self, z: int, depths: int) -> Mat:
        return wrap(_cut(self._batch[0].reshape(-1, self.h, self.w), z, depths)[None], aligned=False)

    def row(self, y: int) -> memoryview:
        return self.numpy().reshape(-1, self.w)[y].data  # type: ignore[no-any-return]

    def row_range(self, y: int, rows: int) -> Mat:
        return wrap(_cut(self._batch[0].reshape(-1, self.w), y, rows)[None], aligned=False)

    def range(self, x: int, n: int) -> Mat:
        return wrap(_cut(self._batch[0].reshape(-1), x, n)[None], aligned=False)

    def _channels(self) -> Array:
        return self._batch[0] if self.dims > 2 else self._batch[0].reshape(1, self.h, self.w)  # type: ignore[no-any-return]

    def substract_mean_normalize(self, mean: Sequence[float], norm: Sequence[float]) -> None:
        """`(value - mean) * norm` in place, with one of each for each channel. Either may be empty."""
        held = self._held
        if not isinstance(held, Pending) and held.size and held.dtype != np.float32:
            raise RuntimeError(f"only a Mat of float32 can be normalised, not one of {held.dtype}")
        if any(0 < len(values) < self.c for values in (mean, norm)):
            raise RuntimeError(f"a Mat of {self.c} channels needs as many means and norms, or none")
        means = tuple(float(mean[c]) if len(mean) else 0.0 for c in range(self.c))
        norms = tuple(float(norm[c]) if len(norm) else 1.0 for c in range(self.c))
        if isinstance(held, Pending) and held.holds_levels:
            held.recipe = means, norms
        elif not self.empty():
            pixels.normalise(self._batch if self.dims > 2 else self._batch[:, None], means, norms)


def wrap(batch: Array | Pending, aligned: bool = True) -> Mat:
    """A Mat on the memory of an array whose first axis is the batch."""
    mat = Mat.__new__(Mat)
    hold(mat, batch, aligned)
    return mat


def hold(mat: Mat, batch: Array | Pending, aligned: bool = True) -> None:
    """Make `mat` a handle on other values. A Mat has only ncnn's members, so this and `unwrap` are functions."""
    mat._held, mat._aligned = batch, aligned  # noqa: SLF001


def unwrap(mat: Mat) -> Array:
    """The values that a Mat was given, with the batch as their first axis."""
    return array_of(held_by(mat))


def held_by(mat: Mat) -> Array | Pending:
    """As `unwrap`, but a picture is left pending."""
    if not isinstance(mat, Mat):
        raise TypeError(f"expected an ncnn.Mat, not {type(mat).__name__}")
    return mat._held  # noqa: SLF001


def _cut(array: Array, start: int, count: int) -> Array:
    if not 0 <= start <= start + count <= len(array):
        raise IndexError(f"{count} from {start} on are not within {len(array)}")
    return array[start : start + count]


def _import(source: Any, batch_index: int) -> Array:
    """ncnn takes any buffer for dense 32-bit values. Here strides are honoured, and 64-bit values are converted."""
    array = source if isinstance(source, np.ndarray) else np.asarray(memoryview(source))
    if array.dtype.kind not in "fiub":
        raise TypeError(f"a Mat holds real numbers, not {array.dtype}")
    if array.itemsize not in _DTYPES or not array.dtype.isnative:
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    if batch_index == _NO_BATCH:
        batch = array[None]
    elif -array.ndim <= batch_index < array.ndim:
        batch = np.moveaxis(array, batch_index, 0).copy()
    else:
        raise RuntimeError(f"batch_index {batch_index} is out of range for the shape {array.shape}")
    if not 2 <= batch.ndim <= 5:
        raise RuntimeError(f"a Mat has 1 to 4 axes besides its batch, and the array has the shape {array.shape}")
    return batch
