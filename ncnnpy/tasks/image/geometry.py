"""How a picture-to-picture network maps its input to its output, read by comparing its graphs for two sizes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph, Node
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.shape_probe import GROWTH, ShapeProbe

LARGEST_MULTIPLE = 128
FIXED_REACH = 16
CHANNEL_GROUP = 8

_WINDOWS = (ops.Conv, ops.Pool, ops.Resample)
_MIXERS = (*_WINDOWS, ops.Reduce, ops.Normalize, ops.Softmax, ops.Attention, ops.MatMul)


@dataclass(frozen=True)
class Geometry:
    """A side of `n` pixels gives `scale * (n - 2 * border)`. All lengths are in pixels of the input."""

    scale: Fraction
    border: int
    multiple: int
    """The sides that the graph takes are this far apart, and a shift by this much only shifts the output."""
    remainder: int
    """What those sides leave when divided by `multiple`."""
    reach: int
    """How far from a pixel the input still has a say in it."""
    is_global: bool
    """Whether pooling or a norm over the whole input gives every pixel a say."""
    live_values: float
    """The most values that are alive at once, for each pixel."""
    weights: int
    fixed: Size | None = None

    def side_for(self, length: int) -> int:
        """The smallest side that the graph takes and that is at least `length`."""
        return length + (self.remainder - length) % self.multiple


def read_geometry(probe: ShapeProbe, blob: str) -> Geometry | None:
    """None if the output `blob` does not grow in step with the input."""
    start = probe.free_side
    if start is None:
        return _fixed_geometry(probe, blob)
    small, large = (probe.graph(Size(side, side), [blob]) for side in (start, start + GROWTH))
    *_, height, width = small.outputs[0].shape
    scale = Fraction(large.outputs[0].shape[-1] - width, GROWTH)
    mixers = [[node for node in graph.nodes if isinstance(node.op, _MIXERS)] for graph in (small, large)]
    if scale <= 0 or height != width or len(mixers[0]) != len(mixers[1]):
        return None
    border = (start - width / scale) / 2
    if border < 0 or border.denominator > 1:
        return None

    pairs = list(zip(*mixers, strict=True))
    # The distance between neighbouring values of each window's operand, from how fast that grows with the input.
    jumps = {
        a: Fraction(GROWTH, growth)
        for a, b in pairs
        if isinstance(a.op, _WINDOWS) and (growth := b.inputs[0].shape[-1] - a.inputs[0].shape[-1]) > 0
    }
    multiple = math.lcm(scale.denominator, *(jump.numerator for jump in jumps.values()))
    multiple = min(multiple, LARGEST_MULTIPLE)
    # Windowed attention, for one, needs more than its strides show.
    while multiple < LARGEST_MULTIPLE and not probe.takes(Size(start + multiple, start)):
        multiple *= 2
    is_global = any(_sees_all(a, b) for a, b in pairs)
    live, weights = _memory(large)
    reach = _reach(small, jumps)
    return Geometry(
        scale, int(border), multiple, start % multiple, reach, is_global, live / (start + GROWTH) ** 2, weights
    )


def _fixed_geometry(probe: ShapeProbe, blob: str) -> Geometry | None:
    if not (size := probe.fixed_size):
        return None
    graph = probe.graph(size, [blob])
    *_, height, width = graph.outputs[0].shape
    if width % size.width or width * size.height != height * size.width:
        return None
    live, weights = _memory(graph)
    reach = min(FIXED_REACH, min(size) // 4)
    return Geometry(Fraction(width, size.width), 0, 1, 0, reach, True, live / math.prod(size), weights, size)


def _reach(graph: Graph, jumps: dict[Node, Fraction]) -> int:
    reach: dict[Node, Fraction] = {}
    for node in graph.nodes:
        before = max((reach[x] for x in node.inputs), default=Fraction(0))
        reach[node] = before + _extent(node) // 2 * jumps[node] if node in jumps else before
    return math.ceil(reach[graph.outputs[0]])


def _extent(node: Node) -> int:
    """The longer side of a window."""
    if isinstance(node.op, ops.Conv):
        return max((k - 1) * d + 1 for k, d in zip(node.inputs[1].shape[2:], node.op.dilation, strict=True))
    if isinstance(node.op, ops.Pool):
        return max(node.op.kernel)
    return max(table.shape[1] for table in node.inputs[1:])


def _sees_all(small: Node, large: Node) -> bool:
    """Whether one value of this primitive draws on more values as the input grows."""
    before, after = small.inputs[0].shape, large.inputs[0].shape
    match small.op:
        case ops.Normalize(axes=axes):
            return any(before[axis] != after[axis] for axis in axes)
        case ops.Softmax(axis=axis):
            return before[axis] != after[axis]
        case ops.Attention():
            return small.inputs[1].shape[2] != large.inputs[1].shape[2]
    return before != after and small.shape == large.shape


def _stored_size(node: Node) -> int:
    """A GPU stores a picture's channels in whole groups, which counts for much where there are only three."""
    if len(node.shape) != 4 or node.is_constant:
        return node.size
    channels = node.shape[1]
    return node.size // channels * (channels + -channels % CHANNEL_GROUP)


def _memory(graph: Graph) -> tuple[int, int]:
    """The most values that are alive at once when the primitives run in order, and the number of constants."""
    readers = Counter(graph.uses)
    alive = most = 0
    for node in graph.nodes:
        alive += _stored_size(node)
        most = max(most, alive)
        for x in set(node.inputs):
            readers[x] -= 1
            alive -= 0 if readers[x] else _stored_size(x)
    return most, sum(node.size for node in graph.nodes if node.is_constant)
