"""The first convolution of a network reads its input as it was uploaded, which saves the copy before it."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from ncnnpy.gpu.ir.layout import ALIGNMENT
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Graph, Node, Private

_MAX_CHANNELS = 4
"""With more, a copy that puts a pixel's channels side by side pays for itself."""


@dataclass(frozen=True)
class Stem(ops.Conv):
    """A convolution of an input in fp32 or bytes, whose values count as the precision's ordinary floats."""


def fuse_stems(graph: Graph, target: Target) -> Graph:
    def rule(node: Node, _: Private) -> Node | None:
        if type(node.op) is not ops.Conv or node.op.groups > 1 or len(node.inputs) > 2:
            return None
        x, weights = node.inputs
        if x.op != build.COPY or not isinstance(x.inputs[0].op, ops.Input):
            return None
        plain = weights.is_constant and x.dtype is weights.dtype is DType.FLOAT
        if not plain or x.shape[1] > _MAX_CHANNELS or weights.shape[3] > ALIGNMENT:
            return None
        return Node(Stem(*astuple(node.op)), (x.inputs[0], weights), node.shape, node.dtype, node.layers)

    # The kernel that feeds matrix units through shared memory cannot read such an input, and is worth the copy.
    suits = target.fragments or not target.uses_matrices
    return graph.rewrite(rule) if suits and "stem" not in target.without else graph
