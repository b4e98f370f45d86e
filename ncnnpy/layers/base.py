"""What a layer is: declared parameters, declared weights, and a lowering to primitives."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, TypeVar

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ModelError
from ncnnpy.format.param import LayerLine
from ncnnpy.format.weights import Weight
from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Node, Shape, constant
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.params import Param
from ncnnpy.layers.registry import Registry

L = TypeVar("L", bound="Layer")

REGISTRY: Registry[type[Layer]] = Registry()
"""The built-in layers by their type in a .param."""

_HINT_KEYS = {30, 31}
"""Shape hints and the mask of ncnn's own options: any layer may have them, and neither changes a result."""


class Layer:
    """One line of a .param. Its parameters are attributes, under the names that ncnn gives them."""

    type: ClassVar[str]
    takes_unset: ClassVar[bool] = False
    """Whether `lower` accepts None for an input that was left unset."""
    stays_wide: ClassVar[bool] = False
    """Whether results made in fp32 are handed on so in every precision, as positions must be."""

    def __init__(self, line: LayerLine) -> None:
        self.name = line.name
        self.bottoms = line.bottoms
        self.tops = line.tops
        self.line_values = line.values
        """The parameters as the .param gives them, by key."""
        self.arrays: dict[str, Array] = {}
        """The weights, as the .bin stores them."""
        self.kept_in_fp32 = False
        """Whether it reads, weighs and writes in fp32 in every precision."""
        self._place = line.place
        self.identity = object()
        """The part of its constants' keys that no other layer's have."""
        declared = self.declared()
        for param in declared:
            try:
                setattr(self, param.name, param.resolve(line.values, vars(self)))
            except ValueError as error:
                raise self.error(f"{param.name} (key {param.key}) {error}") from error
        for key in sorted(line.values.keys() - {param.key for param in declared} - _HINT_KEYS):
            warnings.warn(f"{self._place}: {self} has the unknown key {key}, which is ignored", stacklevel=2)
        least, most = arity(type(self))
        if not least <= len(self.bottoms) <= most:
            raise self.error(f"it cannot take {len(self.bottoms)} input blobs")
        self.check()

    def __repr__(self) -> str:
        return f"{self.type} {self.name!r}"

    @classmethod
    @cache
    def declared(cls) -> tuple[Param[Any], ...]:
        """The parameters, with those of base classes first."""
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        return tuple(member for member in members.values() if isinstance(member, Param))

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value by name, defaults included."""
        return {param.name: getattr(self, param.name) for param in self.declared()}

    @property
    def on_host(self) -> bool:
        return False

    def error(self, problem: str) -> ModelError:
        return ModelError(f"{self._place}: {self}: {problem}")

    def check(self) -> None:
        """Raise `self.error(...)` if the parameters contradict each other."""

    def stored(self) -> Iterable[Weight]:
        """The arrays that the layer keeps in the .bin, in order."""
        return ()

    def weight(self, name: str) -> Tensor:
        return Tensor(constant(self.arrays[name][None], key=(self.identity, name)))

    def derived(self, name: str, shape: Shape, compute: Callable[[], Array]) -> Tensor:
        """A constant that is costly to work out, and is the same for every input size."""
        op = ops.Constant((self.identity, name), lambda: compute().astype(np.float32, copy=False).reshape(1, *shape))
        return Tensor(Node(op, (), (1, *shape), DType.FLOAT))

    def lower(self, *inputs: Any, **_: Any) -> Tensor | Sequence[Tensor]:
        """The output blobs in primitives, from one `Tensor` for each input blob. Raises ShapeError."""
        raise NotImplementedError


class HostLayer(Layer):
    """A layer whose output's shape depends on the data, so that the plan has to stop at it."""

    @property
    def on_host(self) -> bool:
        return True

    def compute(self, *inputs: Any, **_: Any) -> Array | Sequence[Array]:
        """The output blobs, from one float32 array for each input blob. Raises ShapeError."""
        raise NotImplementedError


class ScreenedLayer(HostLayer):
    """A host layer that has use for only a few rows of its inputs. The device picks those, and `compute` gets them."""

    def screen(self, *inputs: Any, **_: Any) -> Node:
        """From one fp32 tensor for each input blob, by way of `compaction.rows_above`. Raises ShapeError."""
        raise NotImplementedError


def arity(kind: type[Layer]) -> tuple[int, float]:
    """How many input blobs a layer may have, as the signature of the method that takes them says."""
    if issubclass(kind, ScreenedLayer):
        return _arity(kind.screen)
    return _arity(kind.compute if issubclass(kind, HostLayer) else kind.lower)


@cache
def _arity(method: Callable[..., Any]) -> tuple[int, float]:
    _, *inputs = inspect.signature(method).parameters.values()
    named = [p for p in inputs if p.kind is p.POSITIONAL_OR_KEYWORD]
    return sum(p.default is p.empty for p in named), len(named) if len(named) == len(inputs) else float("inf")


def builtin(cls: type[L]) -> type[L]:
    """Register a layer class under its `type`, or else its own name."""
    cls.type = vars(cls).get("type", cls.__name__)
    REGISTRY.add(cls.type, cls)
    return cls
