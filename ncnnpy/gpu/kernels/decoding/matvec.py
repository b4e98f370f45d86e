"""Products with matrices that stay as they are stored.

One token's product only waits for the weights, so matvec.comp reads them once, as they are, and takes over the norm or
the gate before it. A prompt's product goes to the usual kernels, which read the same copy or a fresh unpacking of it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div, linear_groups
from ncnnpy.gpu.ir.layout import Element
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.decoding.stored import block_words, float_element, in_parts, rows_in_a_buffer
from ncnnpy.gpu.kernels.emitter import THREADS, Emitter, Job, kernel
from ncnnpy.graph import build, ops
from ncnnpy.graph.expr import Call, Fn
from ncnnpy.graph.node import DType, Node
from ncnnpy.vk.adapters import Limits

_MOST_VECTORS = 4
"""Each is a pass over the weights."""
_THREADS_PER_CORE = 1024
_CROWDED = 1536
"""With more threads than this for a core, registers are better spent on further threads than on further steps."""
_MOST_LANES = 256
_MOST_STEPS = 4
_REGISTERS_A_STEP = 44
"""What a thread needs for each step whose weights are in flight. With fewer, Mesa's compilers spill."""


@dataclass(frozen=True)
class Unpack(ops.Op):
    """The (columns, depth) floats of a table of `stored.block_words`."""

    bits: int
    block: int


@dataclass(frozen=True)
class Matvec(ops.Heavy):
    """Operands x (..., depth), stored weights and maybe a gate that multiplies x. With `eps`, x has an RMS norm first.

    The weights have a row of floats for each column of the result, unless there are `blocks` to unpack.
    """

    blocks: Unpack | None
    eps: float | None


def stored_product(node: Node, target: Target) -> Node:
    x, weights = node.inputs
    source, (depth, columns) = weights.op, weights.shape
    assert isinstance(source, ops.Constant)
    blocks = Unpack(source.bits, source.block) if isinstance(source, ops.BlockMatrix) else None
    if isinstance(source, ops.BlockMatrix):
        quads = rows_in_a_buffer(depth, Element.FLOAT32, target) // 4  # A part has to fit once it is unpacked.
        parts = in_parts(source, *block_words(source, depth), Element.FLOAT32, quads)
    else:
        element = Element.FLOAT16 if target.fp16 and node.dtype is DType.FLOAT else float_element(source, target)
        parts = in_parts(
            source,
            lambda part: source.value().T[part],
            (columns, depth),
            element,
            rows_in_a_buffer(depth, element, target),
        )
    products = []
    for start, part in parts:
        count = min(4 * part.shape[0], columns - 4 * start) if blocks else part.shape[0]
        if x.size <= _MOST_VECTORS * depth and "matvec" not in target.without:
            products.append(_matvec(x, part, blocks, count, node.dtype))
        else:
            rows = Node(blocks, (part,), (count, depth), node.dtype) if blocks else part
            products.append(build.matmul(x, build.transpose(rows, (1, 0))))
    return build.concat(products, len(node.shape) - 1)


def _matvec(x: Node, weights: Node, blocks: Unpack | None, columns: int, dtype: DType) -> Node:
    """Factors are taken off x until one is no constant, such as a SwiGLU's gate."""
    factors: list[Node] = []
    while x.op == ops.Map(Call(Fn.MUL, (0, 1))) and all(factor.is_constant for factor in factors):
        rest, factor = sorted(x.inputs, key=lambda operand: (-operand.size, operand.is_constant))
        if rest.shape != x.shape:
            break
        x, factors = rest, [*factors, factor]
    eps = None
    if isinstance(x.op, ops.Normalize) and not x.op.centre and x.op.axes == (len(x.shape) - 1,):
        eps, x = x.op.eps, x.inputs[0]
    gate = [reduce(_times, factors)] if factors else []
    return Node(Matvec(blocks, eps), (x, weights, *gate), (*x.shape[:-1], columns), dtype)


def _times(a: Node, b: Node) -> Node:
    product = build.apply(Fn.MUL, b, a)
    if not (isinstance(first := a.op, ops.Constant) and isinstance(second := b.op, ops.Constant)):
        return product
    op = ops.Constant(("times", first, second), lambda: first.value().astype("f4") * second.value())
    return Node(op, (), product.shape, product.dtype)


@kernel.register
def _emit_matvec(op: Matvec, job: Job, emitter: Emitter) -> None:
    x, weights, *gates = job.inputs
    depth, columns = x.shape[-1], job.result.shape[-1]
    vectors, quads, eighths = x.size // depth, ceil_div(columns, 4), ceil_div(depth, 8)
    limits = emitter.target.limits
    lanes, threads = _share(vectors * quads, eighths, limits)
    steps = _steps(ceil_div(eighths, lanes), vectors * quads * lanes, limits)
    blocks = op.blocks or Unpack(0, 1)
    settings = (threads, lanes, 1 << (lanes.bit_length() - 1) // 2, steps, depth % 8 != 0, op.eps is not None)
    emitter.add(
        Dispatch(
            "matvec",
            threads,
            (ceil_div(quads * lanes, threads), vectors, 1),
            job.result.shape,
            job.result,
            (emitter.operand(x, -1), emitter.layouts[weights]),
            tuple(emitter.extras(job, -1)),
            job.epilogue,
            settings=(blocks.bits, blocks.block, Late(depth), *settings, Late(op.eps or 0.0)),
            gate=emitter.operand(gates[0], -1).broadcast(x.shape) if gates else None,
            flops=2 * depth * job.result.size,
            note=f"{vectors}x{columns}x{depth} {lanes} lanes",
        )
    )


def _share(quads: int, eighths: int, limits: Limits) -> tuple[int, int]:
    """The threads for four columns, and in a workgroup. The depth is shared out until the device is full."""
    if limits.software and eighths <= 1 << 12:
        return 1, 64
    lanes, most = 16, min(_MOST_LANES, limits.invocations)
    while 2 * lanes <= most and lanes < eighths and quads * lanes < _THREADS_PER_CORE * limits.cores:
        lanes *= 2
    return lanes, max(lanes, THREADS)


def _steps(turns: int, threads: int, limits: Limits) -> int:
    """How many of a thread's turns have their loads in flight together."""
    if limits.software or threads > _CROWDED * limits.cores:
        return 1
    most = min(_MOST_STEPS, limits.registers // _REGISTERS_A_STEP or 1)
    return ceil_div(turns, ceil_div(turns, most))


@kernel.register
def _emit_unpack(op: Unpack, job: Job, emitter: Emitter) -> None:
    columns, depth = job.result.shape
    groups = linear_groups(ceil_div(columns, 4) * ceil_div(depth, 8), THREADS)
    operands, settings = (None, emitter.layouts[job.inputs[0]]), (op.bits, op.block, Late(depth))
    emitter.add(Dispatch("unpack", THREADS, groups, job.result.shape, job.result, operands, settings=settings))
