"""A head's norm, its rotation and its move into a cache as one dispatch, because a token waits for each dispatch."""

from __future__ import annotations

from dataclasses import dataclass

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, linear_groups, work_items
from ncnnpy.gpu.ir.layout import Layout
from ncnnpy.gpu.kernels.emitter import THREADS, Emitter, Job, kernel
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Call, Fn
from ncnnpy.graph.node import Node, Private

_MOST_NORMALISED = 256


@dataclass(frozen=True)
class Turn(ops.Rotate):
    """A Rotate that has the weights (depth,) of an RMS norm as a fourth operand."""

    eps: float


@dataclass(frozen=True)
class TurnAndAppend(ops.Append):
    """The operands are x, the span, and the others of `turn`."""

    turn: ops.Rotate


def fuse_norm(node: Node, private: Private) -> Node | None:
    """Into a Rotate. Heads are usually moved to the front between the two."""
    x, cos, sin = node.inputs
    depth = node.shape[3]
    scaled = x.inputs[0] if isinstance(x.op, ops.Transpose) and x.op.axes[3] == 3 else x
    if scaled.op != ops.Map(Call(Fn.MUL, (0, 1))) or depth % 8 or depth > _MOST_NORMALISED:
        return None
    norm, weights = scaled.inputs
    if not isinstance(norm.op, ops.Normalize) or norm.op.centre or norm.op.axes != (3,) or norm.shape[3] != depth:
        return None
    if not weights.is_constant or weights.shape != (1, 1, 1, depth) or not all(map(private, (x, scaled, norm))):
        return None
    assert isinstance(node.op, ops.Rotate)
    source = build.transpose(norm.inputs[0], x.op.axes) if isinstance(x.op, ops.Transpose) else norm.inputs[0]
    op = Turn(node.op.interleaved, norm.op.eps)
    return Node(op, (source, cos, sin, weights), node.shape, node.dtype, norm.layers + node.layers)


def fuse_turn(node: Node, private: Private) -> Node | None:
    """Into an Append."""
    x, *span = node.inputs
    if not isinstance(x.op, ops.Rotate) or not private(x) or not span:
        return None
    assert isinstance(node.op, ops.Append)
    inputs = (x.inputs[0], *span, *x.inputs[1:])
    return Node(TurnAndAppend(node.op.name, x.op), inputs, node.shape, node.dtype, x.layers + node.layers)


@kernel.register
def _rotate(op: ops.Rotate, job: Job, emitter: Emitter) -> None:
    _emit(op, job.inputs, job.result, None, emitter)


@kernel.register
def _append(op: ops.Append, job: Job, emitter: Emitter) -> None:
    x, *others = job.inputs
    turn, span = op.turn if isinstance(op, TurnAndAppend) else None, emitter.layouts[others[0]] if others else None
    _emit(turn, (x, *others[1:]), job.result.narrow(2, 0, x.shape[2]), span, emitter, job.result.strides[2])


def _emit(
    turn: ops.Rotate | None,
    inputs: tuple[Node, ...],
    result: Layout,
    span: Layout | None,
    emitter: Emitter,
    position_stride: int = 0,
) -> None:
    def by_side(x: Layout) -> Layout:
        *outer, depth = x.shape
        if turn and turn.interleaved:
            return x.split((*outer, depth // 2, 2)).transpose((0, 1, 2, 4, 3))
        return x.split((*outer, 2, depth // 2) if turn else (*outer, 1, depth))

    x, *others = (emitter.operand(node, -1) for node in inputs)
    result = by_side(result)
    tables = [t.split((t.shape[0], 1, *t.shape[1:])).broadcast(result.shape) for t in others[:2]]
    weights = by_side(others[2]).broadcast(result.shape) if others[2:] else None
    extent = (*result.shape[:3], 1, result.shape[4])
    eps = turn.eps if isinstance(turn, Turn) else 0.0
    emitter.add(
        Dispatch(
            "heads",
            THREADS,
            linear_groups(work_items(extent, 4), THREADS),
            extent,
            result,
            (by_side(x), weights),
            tuple(tables),
            settings=(extent[4] // 4 if weights else 0, Late(eps), Late(position_stride)),
            gate=span,
            note=" ".join(word for word, used in (("norm", weights), ("rotate", turn), ("append", span)) if used),
        )
    )
