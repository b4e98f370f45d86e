"""Convolution and matrix products. Both become a `Product`, which runs on the family and the tile chosen for it."""

from __future__ import annotations

import math

from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, merge_axes, regroup, round_up
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.gpu.kernels.gemm.families import FAMILIES, families_for
from ncnnpy.gpu.kernels.gemm.operands import Filters, Product
from ncnnpy.gpu.kernels.gemm.separable import Separable
from ncnnpy.gpu.kernels.gemm.stem import Stem
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import choose_tile
from ncnnpy.gpu.kernels.windows import CHANNELS_LAST, Window, depthwise, picture
from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Shape
from ncnnpy.graph.ops import Reducer


@kernel.register
def _conv(op: ops.Conv, job: Job, emitter: Emitter) -> None:
    x, weights, *gates = job.inputs
    outputs, channels, height, width = weights.shape
    groups, window = op.groups, Window((height, width), op.stride, op.dilation, op.before)
    if channels == 1 and outputs == groups > 1:
        depthwise(job, emitter, window, Reducer.SUM, emitter.operand(weights, 0).transpose((1, 2, 3, 0)))
        return

    def by_group(layout: Layout) -> Layout:
        return layout.split((*layout.shape[:3], groups, layout.shape[3] // groups)).transpose((3, 0, 1, 2, 4))

    shape = (groups, outputs // groups, window.taps, channels)
    problem = _problem(job, shape, weights.is_constant)
    if isinstance(op, Stem):
        problem = problem._replace(wide=False, floats=True, stem=True)
    elif window.kernel == (3, 3) and window.dilation == (1, 1) and op.stride[0] == op.stride[1]:
        problem = _in_patches(problem, job, window)
    pictures = [picture(node, emitter) for node in (x, *gates)]
    source, *gate = (_readable(layout, problem, emitter, gated=bool(gates)) for layout in pictures)
    result, *extras = (by_group(t.transpose(CHANNELS_LAST)) for t in (job.result, *emitter.extras(job, 1)))
    scales = by_group(gate[0].broadcast(source.shape)) if gate else None
    product = Product(problem, by_group(source), result, extras, window, scales).flattened()
    if weights.is_constant:
        _with_filters(job, emitter, product, CHANNELS_LAST)
        return
    given = emitter.layouts[weights].transpose(CHANNELS_LAST)
    layout = given.reshape(shape) or emitter.rearranged(given, 0).split(shape)
    layout = layout.split((groups, 1, *shape[1:])).transpose((0, 1, 3, 4, 2))
    _emit(job, emitter, product, layout, choose_tile(problem, emitter.target))


@kernel.register
def _separable(op: Separable, job: Job, emitter: Emitter) -> None:
    x, weights, table = job.inputs
    assert isinstance(table.op, ops.Constant)
    outputs, channels = weights.shape[:2]
    window = Window(op.kernel, op.depthwise.stride, op.depthwise.dilation, op.depthwise.before)
    problem = _problem(job, (1, outputs, 1, channels), constant=True)._replace(depthwise_taps=window.taps)
    problem = _in_patches(problem, job, window)
    source = _readable(picture(x, emitter), problem, emitter, gated=True)
    result, *extras = (t.transpose(CHANNELS_LAST) for t in (job.result, *emitter.extras(job, 1)))
    gate = emitter.packed(table.op.key, table.op.value, table.shape, emitter.target.element(DType.FLOAT))
    _with_filters(job, emitter, Product(problem, source, result, extras, window, gate, op), CHANNELS_LAST)


@kernel.register
def _matmul(op: ops.MatMul, job: Job, emitter: Emitter) -> None:
    a, b = job.inputs
    depth, columns = b.shape[-2:]
    # With one constant matrix for all, the outer axes are just more rows.
    constant = len(b.shape) == 2 and b.is_constant
    separate = _problem(job, (math.prod(job.result.shape[:-2]), columns, 1, depth), constant=False)
    problem = _problem(job, (1, columns, 1, depth), constant=True) if constant else separate
    if not constant and _in_rows(job, emitter):
        return
    source = _readable(emitter.operand(a, -1), problem, emitter)
    *outer, row, column = range(len(a.shape))
    layouts = [source.broadcast((*job.result.shape[:-1], depth)), job.result, *emitter.extras(job, -1)]
    if constant and len(rows := merge_axes(layouts, [*outer, row])) <= 3:
        source, result, *extras = (regroup(x, [[], *[[]] * (3 - len(rows)), *rows, [column]]) for x in layouts)
        _with_filters(job, emitter, Product(problem, source, result, extras, Window()), (1, 0))
        return
    weights = emitter.operand(b, -1)
    if not weights.is_contiguous(-1) and a.shape[-2] > 16:
        weights = emitter.rearranged(weights, -1)
    weights = weights.split((1,) * (len(a.shape) - len(b.shape)) + b.shape).broadcast(
        (*job.result.shape[:-2], depth, columns)
    )
    products = merge_axes([*layouts, weights], outer)
    weights, source, result, *extras = (regroup(x, [*products, [], [], [row], [column]]) for x in (weights, *layouts))
    product = Product(separate, source, result, extras, Window())
    _emit(job, emitter, product, weights, choose_tile(separate, emitter.target))


def _in_rows(job: Job, emitter: Emitter) -> bool:
    """Emit a product whose right factor has an aligned row for each column, if matrix units can take it as it is."""
    a, b = job.inputs
    if len(b.shape) != 2 or a.size != a.shape[-2] * a.shape[-1] or b.shape[0] % ALIGNMENT:
        return False
    weights, (depth, columns) = emitter.layouts[b].transpose((1, 0)), b.shape
    problem = _problem(job, (1, columns, 1, depth), constant=False)._replace(in_rows=True)
    [family, *_] = families_for(problem, emitter.target)
    if (
        not family.uses_matrices
        or weights.storage.element is not Element.FLOAT16
        or not weights.has_vectors(1, ALIGNMENT)
    ):
        return False
    layouts = [family.readable(emitter.operand(a, -1), True, emitter), job.result, *emitter.extras(job, -1), weights]
    source, result, *extras, weights = (x.split((1, 1, 1, *x.shape[-2:])) for x in layouts)
    _emit(
        job, emitter, Product(problem, source, result, extras, Window()), weights, choose_tile(problem, emitter.target)
    )
    return True


def _problem(job: Job, weights: Shape, constant: bool) -> Problem:
    products, columns, taps, channels = weights
    rows = job.result.size // (products * columns)
    wide = any(x.dtype is DType.WIDE for x in job.inputs)
    floats = all(x.dtype is DType.FLOAT for x in job.inputs[:2])
    return Problem(products, rows, columns, taps, channels, constant, wide, floats)


def _in_patches(problem: Problem, job: Job, window: Window) -> Problem:
    return problem._replace(stride=window.stride[0], height=job.result.shape[2], width=job.result.shape[3])


def _readable(layout: Layout, problem: Problem, emitter: Emitter, gated: bool = False) -> Layout:
    """In a form that suits whichever family is chosen."""
    for family in families_for(problem, emitter.target):
        layout = family.readable(layout, gated, emitter)
    return layout


def _with_filters(job: Job, emitter: Emitter, whole: Product, axes: Shape) -> None:
    """Pack the constant weights, and emit a dispatch for each run of columns whose weights fit in one buffer."""
    weights = job.inputs[1]
    assert isinstance(weights.op, ops.Constant)
    problem, target = whole.problem, emitter.target
    element = target.element(DType.WIDE if problem.wide else DType.FLOAT)
    shape = (problem.products, problem.columns, problem.taps, problem.channels)
    filters = Filters(weights.op, shape, axes, range(problem.columns), element)
    column_bytes = max(family.column_bytes(filters) for family in families_for(problem, target))
    run = max(64, target.limits.binding_bytes // column_bytes // 64 * 64)
    for start in range(0, problem.columns, run):
        part = filters._replace(columns=filters.columns[start : start + run])
        product = whole.narrow(part.columns)
        tile = choose_tile(product.problem, target)
        _emit(job, emitter, product, FAMILIES[tile.family].pack(part, product, emitter), tile)


def _emit(job: Job, emitter: Emitter, product: Product, weights: Layout, tile: Tile) -> None:
    family, problem, target = FAMILIES[tile.family], product.problem, emitter.target
    group = family.workgroup(tile, target)
    (*outer, height, width, columns), (down, across) = product.result.shape, group.patch
    extent = (*outer, ceil_div(height, down), ceil_div(width, across), columns)
    settings = (
        *product.window.settings(product.source, (round_up(height, down), round_up(width, across), columns)),
        Late(problem.channels),
        *(tile.m, tile.n, tile.workers_m, tile.workers_n, tile.workers_k),
        *(across, down, Late(width) if across > 1 else 0, Late(height) if down > 1 else 0),
        family.round_cells(tile, group, target.limits.shared_bytes),
        *family.settings(product, tile, target),
    )
    rows = math.prod(extent[-4:-1])
    emitter.add(
        Dispatch(
            family.shader,
            group.threads,
            (ceil_div(problem.columns, group.columns), ceil_div(rows, group.rows), problem.products),
            extent,
            product.result,
            (product.source, weights),
            tuple(product.extras),
            job.epilogue,
            settings=settings,
            items=(*extent[-4:-1], 0),
            gate=product.gate,
            problem=problem,
            tile=tile,
            uses_matrices=family.uses_matrices,
            packed=family.packed,
            family=family.name,
            flops=2 * problem.channels * (product.result.size * problem.taps + problem.rows * problem.depthwise_taps),
            note=f"{problem} {tile}",
        )
    )
