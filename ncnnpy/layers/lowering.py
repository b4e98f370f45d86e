"""From layers to primitives: which layers a request needs, and their lowering for the shapes at hand."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ncnnpy.errors import InputError, ShapeError, nearest
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Node, origin
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.builtin.plumbing import Input
from ncnnpy.layers.model import Model


def needed(model: Model, fed: Collection[str], wanted: Iterable[str]) -> list[Layer]:
    """The layers, in order, that lead from the `fed` blobs to the `wanted` ones."""
    missing = set(wanted) - set(fed)
    layers = []
    for layer in reversed(model.layers):
        if not missing.isdisjoint(layer.tops):
            layers.append(layer)
            missing.update(blob for blob in layer.bottoms if blob not in fed)
    return layers[::-1]


def keep_in_fp32(model: Model, names: Iterable[str]) -> None:
    """Mark layers by name. "first..last" stands for those two and all between them in the .param."""
    places = {layer.name: place for place, layer in enumerate(model.layers)}
    for name in [names] if isinstance(names, str) else map(str, names):
        ends = [name] if name in places else name.split("..", 1)
        if unknown := [end for end in ends if end not in places]:
            raise InputError(
                f"there is no layer {unknown[0]!r} to keep in fp32; nearest: {nearest(unknown[0], places, 3)}"
            )
        first, last = sorted((places[ends[0]], places[ends[-1]]))
        for place, layer in enumerate(model.layers):
            layer.kept_in_fp32 |= first <= place <= last or layer.name == name


def lower(layers: Sequence[Layer], fed: Mapping[str, Tensor], wanted: Iterable[str]) -> dict[str, Tensor]:
    """The `wanted` blobs in primitives. An input that is not fed is unset, which only a few layers accept."""
    blobs = dict(fed)
    for x in fed.values():
        build.sized(x.node.shape)
    unfed: dict[str, str] = {}
    for layer in layers:
        if isinstance(layer, Input):
            unfed.update((top, top) for top in layer.tops if top not in fed)
            continue
        unset = [unfed[blob] for blob in layer.bottoms if blob not in blobs]
        if unset and not layer.takes_unset:
            raise _not_fed(unset[0])
        for top, result in zip(layer.tops, _lower(layer, [blobs.get(blob) for blob in layer.bottoms]), strict=False):
            if result is None:
                unfed[top] = unset[0]
            elif top not in fed:
                blobs[top] = result
    for blob in wanted:
        if blob not in blobs:
            raise _not_fed(unfed[blob])
    return blobs


def _not_fed(blob: str) -> InputError:
    return InputError(f"the model needs input {blob!r}, which is missing or empty")


def _widened(x: Tensor) -> Tensor:
    return x.wide() if x.dtype is DType.FLOAT else x


def _narrowed(x: Tensor, inputs: Sequence[Tensor | None]) -> Tensor:
    """A mere view of an input stays as that is stored, so that a Split does not undo keeping a layer in fp32."""
    if x.dtype is not DType.WIDE or any(given and _viewed(given.node) is _viewed(x.node) for given in inputs):
        return x
    return Tensor(build.cast(x.node, DType.FLOAT))


def _viewed(node: Node) -> Node:
    while isinstance(node.op, ops.View):
        node = node.inputs[0]
    return node


def _lower(layer: Layer, inputs: Sequence[Tensor | None]) -> list[Tensor | None]:
    try:
        with origin(layer.name):
            if layer.kept_in_fp32:
                inputs = [x and _widened(x) for x in inputs]
            results = layer.lower(*inputs)
            outputs = [results] if isinstance(results, Tensor) else results
            # A layer may work in fp32 inside; what it hands on is stored as the precision says.
            wide = layer.stays_wide or layer.kept_in_fp32
            blobs = outputs if wide else [x and _narrowed(x, inputs) for x in outputs]
    except ShapeError as error:
        shapes = " and ".join(str(x.shape) for x in inputs if x)
        raise type(error)(f"{layer} gets {shapes or 'no input'}: {error}") from error
    if len(blobs) < len(layer.tops):
        raise layer.error(f"it has {len(blobs)} outputs, not {len(layer.tops)}")
    return list(blobs)
