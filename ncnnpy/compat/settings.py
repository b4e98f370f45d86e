"""What a layer is set up from: its parameters and its weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.compat.mat import Mat, unwrap, wrap
from ncnnpy.compat.overloads import shape_of
from ncnnpy.errors import ModelError
from ncnnpy.format.param import Bits, Value
from ncnnpy.format.weights import Weight

_TYPE_CODES = {type(None): 0, Bits: 1, int: 2, float: 3, Mat: 4, str: 7}


class ParamDict:
    def __init__(self) -> None:
        self._values: dict[int, Any] = {}

    def type(self, id: int) -> int:  # noqa: A002
        return _TYPE_CODES[type(self._values.get(id))]

    def get(self, id: int, default: Any) -> Any:  # noqa: A002
        value = self._values.get(id, default)
        if isinstance(value, Bits):
            return value.as_float if isinstance(default, float) else value.as_int
        return float(value) if isinstance(value, int) and isinstance(default, float) else value

    def set(self, id: int, value: Any) -> None:  # noqa: A002
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, (int, float, Mat)):
            raise TypeError(f"a parameter is an int, a float or a Mat, not {value!r}")
        self._values[id] = int(value) if isinstance(value, int) else value


def to_param_dict(values: Mapping[int, Value]) -> ParamDict:
    pd = ParamDict()
    pd._values = {key: _to_mat(value) if isinstance(value, list) else value for key, value in values.items()}  # noqa: SLF001
    return pd


def from_param_dict(pd: ParamDict) -> dict[int, Value]:
    values = pd._values  # noqa: SLF001 (a ParamDict has only ncnn's members)
    return {key: unwrap(value).ravel().tolist() if isinstance(value, Mat) else value for key, value in values.items()}


def _to_mat(numbers: Sequence[Any]) -> Mat:
    words = [x.as_int if isinstance(x, Bits) else x for x in numbers]
    return wrap(np.array([words], np.float32 if any(isinstance(x, float) for x in words) else np.int32))


class Reader(Protocol):
    """A source of weights, which gives them in the order that they are asked for."""

    def read(self, weight: Weight, layer: str) -> Array: ...


class DataReaderFromEmpty:
    """Zeros in place of a .bin."""

    def read(self, weight: Weight, layer: str) -> Array:
        return np.zeros(weight.shape, weight.dtype)


class ModelBin:
    """The weights, as one layer's `load_model` sees them."""

    def __init__(self, reader: Reader, layer: str = "") -> None:
        self.reader = reader
        self._layer = layer

    def load(self, *sizes: int, **named: int) -> Mat:
        """`load(w, [h, [d,] c,] type)`. An array of type 0 says itself how it is encoded; type 1 is plain float32."""
        *lengths, kind = (*sizes, named.pop("type")) if "type" in named else sizes
        array = self.reader.read(Weight("weights", shape_of(lengths, named), tagged=kind == 0), self._layer)
        return wrap(array.astype(np.int8 if array.dtype == np.int8 else np.float32)[None])


class _MatReader:
    def __init__(self, mats: Sequence[Mat]) -> None:
        self._arrays = map(unwrap, mats)

    def read(self, weight: Weight, layer: str) -> Array:
        array = next(self._arrays, None)
        if array is None or array.size != np.prod(weight.shape):
            raise ModelError(f"layer {layer!r} needs a Mat of shape {weight.shape} as its {weight.name}")
        return array.reshape(weight.shape).copy()


class ModelBinFromMatArray(ModelBin):
    def __init__(self, weights: Mat | Sequence[Mat]) -> None:
        super().__init__(_MatReader([weights] if isinstance(weights, Mat) else weights))
