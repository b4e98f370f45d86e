"""Folding a convolution's neighbours into it: zero padding and gates before it, and scales after it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Call, Fn, Scalar
from ncnnpy.graph.node import DType, Graph, Node, Private, origin

_FEW_CHANNELS = 8


def fold_padding(graph: Graph) -> Graph:
    def rule(node: Node, _: Private) -> Node | None:
        if not isinstance(node.op, ops.Conv):
            return None
        padded, *others = node.inputs
        if not isinstance(padded.op, ops.Pad) or padded.op.value != 0 or any(map(any, padded.op.widths[:2])):
            return None
        (top, _bottom), (left, _right) = padded.op.widths[2:]
        op = replace(node.op, before=(node.op.before[0] + top, node.op.before[1] + left))
        return Node(op, (padded.inputs[0], *others), node.shape, node.dtype, padded.layers + node.layers)

    return graph.rewrite(rule)


def fold_gates(graph: Graph) -> Graph:
    """Squeeze-and-excitation scales a picture's channels for one convolution, which can do that as it reads them."""

    def rule(node: Node, private: Private) -> Node | None:
        if not isinstance(node.op, ops.Conv) or node.op.groups > 1 or len(node.inputs) > 2:
            return None
        scaled, weights = node.inputs
        if scaled.op != ops.Map(Call(Fn.MUL, (0, 1))) or scaled.dtype is not DType.FLOAT or not private(scaled):
            return None
        gate, x = sorted(scaled.inputs, key=lambda operand: operand.size)
        if x.shape != scaled.shape or gate.shape != (*x.shape[:2], 1, 1) or gate.is_constant or x.size == gate.size:
            return None
        return Node(node.op, (x, weights, gate), node.shape, node.dtype, scaled.layers + node.layers)

    return graph.rewrite(rule)


def flatten_patches(graph: Graph) -> Graph:
    """A convolution whose windows tile the picture, as a transformer's first one does, is 1x1 on flattened patches.

    That gives a kernel long runs to load, where the picture has too few channels for any.
    """

    def rule(node: Node, private: Private) -> Node | None:
        if not isinstance(node.op, ops.Conv) or len(node.inputs) > 2:
            return None
        x, weights = node.inputs
        (n, outputs, down, across), (channels, height, width) = node.shape, weights.shape[1:]
        tiles = node.op == replace(ops.POINTWISE, stride=(height, width)) and x.shape[2:] == (
            down * height,
            across * width,
        )
        if not tiles or not channels < _FEW_CHANNELS < width:
            return None
        with origin(*node.layers):
            # An input's first copy moves after the split, where it can put the patches together as well.
            copied = x.op == build.COPY and private(x)
            split = build.reshape(x.inputs[0] if copied else x, (n, channels, down, height, across, width))
            patches = build.transpose(
                Node(x.op, (split,), split.shape, x.dtype) if copied else split, (0, 1, 3, 5, 2, 4)
            )
            flat = build.reshape(patches, (n, channels * height * width, down, across))
            return Node(
                ops.POINTWISE, (flat, build.reshape(weights, (outputs, flat.shape[1], 1, 1))), node.shape, node.dtype
            )

    return graph.rewrite(rule)


class _Affine(NamedTuple):
    """x * scale + shift, where scale and shift are known before any input is. None leaves one out."""

    x: Node
    scale: Node | float | None
    shift: Node | float | None


def fold_scales(graph: Graph) -> Graph:
    """Turn each chain of per-channel scales and shifts into one, and move its scale into the weights before it."""
    known: set[Node] = set()  # made here from constants, and folded by the next pass

    def affine(node: Node) -> _Affine | None:
        if node.dtype is not DType.FLOAT or not isinstance(node.op, ops.Map) or not isinstance(node.op.expr, Call):
            return None
        fn, (first, *rest) = node.op.expr
        if (
            fn not in (Fn.ADD, Fn.MUL, Fn.MUL_ADD)
            or not isinstance(first, int)
            or node.inputs[first].shape != node.shape
        ):
            return None
        terms: list[Node | float] = []
        for arg in rest:
            if isinstance(arg, Scalar):
                terms.append(arg.value)
            elif isinstance(arg, int) and _small_constant(node.inputs[arg], known):
                terms.append(node.inputs[arg])
            else:
                return None
        return _Affine(node.inputs[first], None if fn is Fn.ADD else terms[0], None if fn is Fn.MUL else terms[-1])

    def combine(fn: Fn, a: Node | float | None, b: Node | float | None) -> Node | float | None:
        if a is None or b is None:
            return b if a is None else a
        if not isinstance(a, Node) and not isinstance(b, Node):
            return a * b if fn is Fn.MUL else a + b
        known.add(result := build.apply(fn, a, b))
        return result

    def rule(node: Node, private: Private) -> Node | None:
        if not (outer := affine(node)) or not private(outer.x):
            return None
        x, scale, shift = outer
        layers = node.layers
        if inner := affine(x):
            layers = tuple(dict.fromkeys(x.layers + layers))
            moved = None if inner.shift is None else combine(Fn.MUL, inner.shift, scale)
            x, scale, shift = inner.x, combine(Fn.MUL, inner.scale, scale), combine(Fn.ADD, moved, shift)
        with origin(*layers):
            if scale is not None and private(x) and (scaled := _scale_weights(x, scale, known)):
                x, scale = scaled, None
            elif not inner:
                return None
            if scale is None or shift is None:
                fn, term = (Fn.ADD, shift) if scale is None else (Fn.MUL, scale)
                return x if term is None else build.apply(fn, x, term)
            return build.apply(Fn.MUL_ADD, x, scale, shift)

    return graph.rewrite(rule)


def _small_constant(node: Node, known: set[Node]) -> bool:
    return (node.is_constant or node in known) and node.size == max(node.shape)


def _scale_weights(conv: Node, scale: Node | float, known: set[Node]) -> Node | None:
    """`conv` with its output channels scaled, if it is a convolution with float weights that can take the scale."""
    if not isinstance(conv.op, ops.Conv) or conv.dtype is not DType.FLOAT:
        return None
    x, weights, *gate = conv.inputs
    if not (weights.is_constant or weights in known) or weights.dtype is not DType.FLOAT:
        return None
    if isinstance(scale, Node):
        if scale.size != scale.shape[1]:
            return None
        scale = build.reshape(scale, (scale.size, 1, 1, 1))
    known.add(scaled := build.apply(Fn.MUL, weights, scale))
    return conv.on(x, scaled, *gate)
