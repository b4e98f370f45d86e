"""Users' layer types beside the built-in ones, with checks on what their code gives back."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import REGISTRY, HostLayer, Layer
from ncnnpy.layers.common.axes import MAX_RANK

CustomLayers: TypeAlias = "Mapping[str, type[Layer] | Callable[..., Any]]"


def layer_types(custom: CustomLayers | None) -> Mapping[str, type[Layer]]:
    """The class for each type in a .param. A user's replaces a built-in one of the same name."""
    if custom is None:
        return REGISTRY
    if not isinstance(custom, Mapping) or not all(isinstance(name, str) for name in custom):
        raise InputError("custom_layers must map the names of layer types to classes or functions")
    return {**REGISTRY, **{name: _layer_type(name, given) for name, given in custom.items()}}


def _layer_type(name: str, given: object) -> type[Layer]:
    """A subclass that bears `name`, so that one class can serve several types and is itself left as it was."""
    if not isinstance(given, type) and callable(given):
        given = _host_layer(given)
    if not (isinstance(given, type) and issubclass(given, Layer)):
        raise InputError(f"custom layer {name!r} must be a subclass of ncnnpy.custom.Layer or a function: {given!r}")
    method, check = ("compute", _checked_compute) if issubclass(given, HostLayer) else ("lower", _checked_lower)
    if getattr(given, method) is getattr(HostLayer, method):
        raise InputError(f"custom layer {name!r}: {given.__name__} must define the method `{method}`")
    return type(given.__name__, (given,), {"type": name, method: check(getattr(given, method))})


def _host_layer(function: Callable[..., Any]) -> type[HostLayer]:
    class Function(HostLayer):
        def check(self) -> None:
            try:
                inspect.signature(function).bind(*self.bottoms)
            except TypeError as error:
                raise self.error(f"its function cannot take {len(self.bottoms)} input blobs: {error}") from error
            except ValueError:
                pass  # functions written in C need not have a signature

        def compute(self, *inputs: Array) -> Any:
            return function(*inputs)

    return Function


def _checked_lower(lower: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(lower)
    def checked(layer: Layer, *inputs: Tensor) -> Sequence[Tensor]:
        results = _several(lower(layer, *inputs))
        for result in results:
            if not isinstance(result, Tensor):
                raise layer.error(f"`lower` must return a Tensor for each output, not {type(result).__name__}")
            _check_rank(layer, result.shape)
        return results

    return checked


def _checked_compute(compute: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(compute)
    def checked(layer: Layer, *inputs: Array) -> Sequence[Array]:
        # Copies, since the function may work in place on a blob that has other readers.
        results = _several(compute(layer, *(np.array(x, order="C") for x in inputs)))
        for result in results:
            if not isinstance(result, (np.ndarray, np.generic)) or result.dtype.kind not in "biuf":
                found = getattr(result, "dtype", type(result).__name__)
                raise layer.error(f"it must return a NumPy array of real numbers for each output, not {found}")
        arrays = [np.atleast_1d(result) for result in results]
        for array in arrays:
            _check_rank(layer, array.shape)
        return arrays

    return checked


def _several(results: Any) -> Sequence[Any]:
    return results if isinstance(results, (tuple, list)) else [results]


def _check_rank(layer: Layer, shape: tuple[int, ...]) -> None:
    if not 1 <= len(shape) <= MAX_RANK:
        raise layer.error(f"it returns the shape {shape}, but a blob has 1 to {MAX_RANK} axes")
