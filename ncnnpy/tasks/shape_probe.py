"""What a model's graph says by itself, with no device and no weights: shapes, and the sizes that it can take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import Graph, Shape
from ncnnpy.layers.base import Layer
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model, channels_taken
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Request, lower_request
from ncnnpy.settings.settings import MAX_SIDE, Size

# Every usual stride and patch size divides this side.
PROBE = Size(448, 448)
GROWTH = 384

# Some graphs need a multiple of 128, and unpadded ones a certain remainder.
_PROBE_SIDES = (PROBE.width, 384, 388, 392, 396)
_TEXT_LINES = (Size(320, 48), Size(320, 32))
_USUAL_SIDES = (224, 256, 640, 320, 416, 512, 384, 192, 112, 128, 96, 64, 32, 28, 48, 227, 299, 300)
_SIDES = tuple(dict.fromkeys([*_USUAL_SIDES, *range(160, 1312, 32)]))
_CROPS = (Size(80, 80), Size(192, 256), Size(288, 384), Size(96, 128), Size(96, 112), Size(128, 256), Size(64, 128))
"""Of faces and of people."""
_MOVERS = {"Concat", "Crop", "ExpandDims", "Flatten", "Noop", "Permute", "Reshape", "Slice", "Split", "Squeeze"}
_FUSED_SIGMOID = 4


def declared_size(shape: Shape | None) -> Size | None:
    """The width and height of a declared (h, w) or (c, h, w)."""
    if shape is None or len(shape) not in (2, 3) or min(shape[-2:]) < 1:
        return None
    return Size(width=shape[-1], height=shape[-2])


def declared_channels(shape: Shape | None) -> int | None:
    """The channels of a declared (c, h, w)."""
    return shape[0] if shape is not None and len(shape) == 3 and shape[0] > 0 else None


def first_channels(model: Model, blob: str) -> int | None:
    """The channels that the input `blob` declares, or else that the first plain convolution on it has weights for."""
    reached = {blob}
    for layer in model.layers:
        if reached.isdisjoint(layer.bottoms):
            continue
        if channels := channels_taken(layer):
            return declared_channels(model.inputs[blob]) or channels
        if layer.type in ("Split", "Padding", "BinaryOp"):
            reached.update(layer.tops)
    return declared_channels(model.inputs[blob])


def endings(model: Model, blob: str) -> frozenset[str]:
    """The types of the last layers that compute the values of `blob`, before they are only moved about."""
    found, seen, waiting = set(), {blob}, [blob]
    while waiting:
        layer = model.producers[waiting.pop()]
        if layer.type in _MOVERS:
            sources = set(layer.bottoms if layer.type == "Concat" else layer.bottoms[:1]) - seen
            seen |= sources
            waiting += sources
        else:
            found.add("Sigmoid" if layer.params.get("activation_type") == _FUSED_SIGMOID else layer.type)
    return frozenset(found)


class ShapeProbe:
    """The part of `model` from one picture input to `outputs`, as far as shapes do not depend on the data."""

    def __init__(self, model: Model, blob: str, channels: int, outputs: Sequence[str]) -> None:
        self._model, self._blob, self.channels = model, blob, channels
        self._layers = needed(model, [blob], outputs)
        unknown = model.downstream(top for layer in self._layers if layer.on_host for top in layer.tops)
        handed_on = (x for layer in self._layers if not unknown.isdisjoint(layer.tops) for x in layer.bottoms)
        self._wanted = [x for x in dict.fromkeys([*outputs, *handed_on]) if x not in unknown]
        self.declared = declared_size(model.inputs[blob])
        self._lowered = lru_cache(4)(self._lower)
        self.shapes = lru_cache(256)(self._shapes)

    def graph(self, size: Size, wanted: Sequence[str] | None = None) -> Graph:
        """The primitives for an input of `size`. Raises ShapeError."""
        return self._lowered(size, tuple(wanted or self._wanted))

    def _lower(self, size: Size, wanted: tuple[str, ...]) -> Graph:
        form = Form(self._blob, (self.channels, size.height, size.width))
        return lower_request(needed(self._model, [self._blob], wanted), Request((form,), wanted), wanted)

    def _shapes(self, size: Size) -> dict[str, Shape] | None:
        """The shapes of the outputs for an input of `size`, or None if the graph cannot take that."""
        try:
            nodes = self.graph(size).outputs
        except ShapeError:
            return None
        return {blob: node.shape[1:] for blob, node in zip(self._wanted, nodes, strict=True)}

    def takes(self, size: Size) -> bool:
        return self.shapes(size) is not None

    @cached_property
    def free_side(self) -> int | None:
        """The side of a square that the graph takes, and takes again when it is `GROWTH` longer."""
        return next((n for n in _PROBE_SIDES if all(self.takes(Size(x, x)) for x in (n, n + GROWTH))), None)

    @property
    def typical_size(self) -> Size:
        return Size(self.free_side, self.free_side) if self.free_side else PROBE

    @cached_property
    def fixed_size(self) -> Size | None:
        """The size that the graph is built for, if it takes no other."""
        if self.free_side:
            return None
        squares = (Size(side, side) for side in _SIDES)
        candidates = [self.declared, *self._sizes_by_reshapes(), *_TEXT_LINES, *squares, *_CROPS]
        found = next((size for size in candidates if size and self.takes(size)), None)
        if found is None or found == self.declared or found.width == found.height:
            return found
        turned = Size(found.height, found.width)
        return max(found, turned, key=self._maps_in_proportion) if self.takes(turned) else found

    @cached_property
    def rival_sizes(self) -> list[Size]:
        """Strides round, so a graph that is built for one square may take other usual ones as well."""
        own = self.fixed_size
        if own is None or own == self.declared or own.width != own.height:
            return []
        near = (Size(n, n) for n in _SIDES if 0 < abs(n - own.width) <= 32 and n % 16 == 0)
        return [size for size in near if self.shapes(size) == self.shapes(own)]

    def _maps_in_proportion(self, size: Size) -> int:
        """A Reshape to a tall map also takes a wide one of the same area, and scrambles its rows."""
        shapes = (shape for _, shape in self._made_by({"Reshape", "Interp"}, size) if len(shape) > 2)
        return sum(shape[-1] * size.height == shape[-2] * size.width for shape in shapes)

    def multiplications(self, size: Size) -> int:
        """Of the convolutions, in one run."""
        made = self._made_by({"Convolution", "ConvolutionDepthWise"}, size)
        return sum(layer.params["weight_data_size"] * math.prod(shape[1:]) for layer, shape in made)

    def _made_by(self, types: set[str], size: Size) -> list[tuple[Layer, Shape]]:
        """Each layer of these types, with the shape of its output."""
        layers = [x for x in needed(self._model, [self._blob], self._wanted) if x.type in types]
        nodes = self.graph(size, [layer.tops[0] for layer in layers]).outputs if layers else ()
        return [(layer, node.shape[1:]) for layer, node in zip(layers, nodes, strict=True)]

    def nearest(self, size: Size, least_multiple: int = 1) -> Size:
        """`size` if the graph takes it, else the next one that is a multiple of a usual stride."""
        for multiple in (1, 8, 32, 64, 128):
            rounded = Size(*(side + -side % max(multiple, least_multiple) for side in size))
            if self.takes(rounded):
                return rounded
        return size

    def _sizes_by_reshapes(self) -> Iterator[Size]:
        """Sizes with the area that fills the first Reshape of a set size, the squarest first."""
        for layer in self._layers:
            lengths = [layer.params[axis] for axis in "whdc"] if layer.type == "Reshape" else []
            if not lengths or layer.params["shape_expr"] or {0, -1} & set(lengths):
                continue
            try:
                small, large = (
                    self.graph(Size(k * PROBE.width, PROBE.height), layer.bottoms[:1]).outputs[0].size for k in (1, 2)
                )
            except ShapeError:
                return
            if small != large:
                area = round(math.prod(PROBE) * math.prod(n for n in lengths if n > 0) / small)
                heights = [h for h in range(min(math.isqrt(area), MAX_SIDE), 0, -1) if area % h == 0]
                for height in sorted(heights[:24], key=lambda h: h % 32 > 0 or area // h % 32 > 0)[:12]:
                    yield Size(area // height, height)
                    yield Size(height, area // height)
                return
