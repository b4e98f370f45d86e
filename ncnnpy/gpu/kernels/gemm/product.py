"""Convolution and matrix products. Both become a `Product`, which runs on matrix units or on the portable kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.gpu.ir.dispatch import Dispatch, Late, ceil_div
from ncnnpy.gpu.ir.fragments import Fragments
from ncnnpy.gpu.ir.layout import ALIGNMENT, Element, Layout, as_element, merge_axes, regroup, round_up
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.gpu.kernels.gemm import winograd
from ncnnpy.gpu.kernels.gemm.separable import Separable
from ncnnpy.gpu.kernels.gemm.tiles import choose_tile
from ncnnpy.gpu.kernels.windows import CHANNELS_LAST, Window, depthwise, picture
from ncnnpy.graph import ops
from ncnnpy.graph.node import DType, Shape
from ncnnpy.graph.ops import Reducer


class Filters(NamedTuple):
    """Constant weights, seen as (products, columns, taps, channels)."""

    source: ops.Constant
    shape: Shape
    axes: Shape
    """The transposition of the constant that makes this a reshape of it."""
    columns: range

    def value(self) -> Array:
        return self.source.value().transpose(self.axes).reshape(self.shape)[:, self.columns.start : self.columns.stop]


class Product(NamedTuple):
    """The tensors have the axes (products..., n, y, x, channel)."""

    source: Layout
    result: Layout
    extras: list[Layout]
    window: Window
    gate: Layout | None = None
    separable: Separable | None = None
    """If set, the window and the gate are those of its depthwise convolution."""
    may_use_winograd: bool = False

    @property
    def patches(self) -> Shape:
        """The result's shape in patches of 2x2 pixels."""
        *outer, height, width, columns = self.result.shape
        return (*outer, ceil_div(height, 2), ceil_div(width, 2), columns)

    def problem(self, matrices: bool) -> Problem:
        *outer, n, height, width, columns = self.result.shape
        taps, depthwise_taps = (1, self.window.taps) if self.separable else (self.window.taps, 0)
        rows, channels = n * height * width, self.source.shape[-1]
        patches = math.prod(self.patches[-4:-1]) if self.may_use_winograd else 0
        return Problem(math.prod(outer), rows, columns, taps, channels, matrices, depthwise_taps, patches)

    def flattened(self) -> Product:
        """With one tap and nothing skipped, pixels are just rows, and the kernel need not take their numbers apart."""
        *outer, n, y, x, channel = range(len(self.result.shape))
        layouts = [self.source, self.result, *self.extras, *filter(None, [self.gate])]
        rows = merge_axes(layouts, [n, y, x]) or [[]]
        if self.window != Window() or self.source.shape[:-1] != self.result.shape[:-1] or len(rows) > 1:
            return self
        source, result, *extras = (regroup(t, [*([i] for i in outer), [], [], *rows, [channel]]) for t in layouts)
        return Product(source, result, extras[: len(self.extras)], self.window, self.gate and extras[-1])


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

    source, *gate = (picture(node, emitter) for node in (x, *gates))
    matrices = _has_matrices(job, emitter) and (groups == 1 or channels % ALIGNMENT == 0)
    if matrices:
        source, *gate = (_for_matrices(layout, emitter, skipping=not gate) for layout in (source, *gate))
    result, *extras = (by_group(t.transpose(CHANNELS_LAST)) for t in (job.result, *emitter.extras(job, 1)))
    scales = by_group(gate[0].broadcast(source.shape)) if gate else None
    product = Product(by_group(source), result, extras, window, scales).flattened()
    shape = (groups, outputs // groups, window.taps, channels)
    if isinstance(weights.op, ops.Constant):
        _with_filters(job, emitter, product, Filters(weights.op, shape, CHANNELS_LAST, range(shape[1])), matrices)
        return
    given = emitter.layouts[weights].transpose(CHANNELS_LAST)
    layout = given.reshape(shape) or emitter.rearranged(given, 0).split(shape)
    _portable(job, emitter, product, layout.split((groups, 1, *shape[1:])).transpose((0, 1, 3, 4, 2)))


@kernel.register
def _separable(op: Separable, job: Job, emitter: Emitter) -> None:
    x, weights, table = job.inputs
    assert isinstance(weights.op, ops.Constant)
    assert isinstance(table.op, ops.Constant)
    source = _for_matrices(picture(x, emitter), emitter, skipping=False)
    result, *extras = (t.transpose(CHANNELS_LAST) for t in (job.result, *emitter.extras(job, 1)))
    window = Window(op.kernel, op.depthwise.stride, op.depthwise.dilation, op.depthwise.before)
    gate = emitter.packed(table.op.key, table.op.value, table.shape, Element.FLOAT16)
    outputs, channels = weights.shape[:2]
    filters = Filters(weights.op, (1, outputs, 1, channels), CHANNELS_LAST, range(outputs))
    _with_filters(job, emitter, Product(source, result, extras, window, gate, op), filters, matrices=True)


@kernel.register
def _matmul(op: ops.MatMul, job: Job, emitter: Emitter) -> None:
    a, b = job.inputs
    matrices = len(b.shape) == 2 and _has_matrices(job, emitter)
    source = _for_matrices(emitter.operand(a, -1), emitter) if matrices else emitter.operand(a, -1)
    *outer, row, column = range(len(a.shape))
    layouts = [source.broadcast((*job.result.shape[:-1], a.shape[-1])), job.result, *emitter.extras(job, -1)]
    if len(b.shape) == 2 and isinstance(b.op, ops.Constant):
        rows = [[], [], [], *merge_axes(layouts, [*outer, row])]
        if len(rows) <= 6:
            source, result, *extras = (regroup(x, [[], *rows[-3:], [column]]) for x in layouts)
            filters = Filters(b.op, (1, b.shape[1], 1, b.shape[0]), (1, 0), range(b.shape[1]))
            _with_filters(job, emitter, Product(source, result, extras, Window()), filters, matrices)
            return
    weights = emitter.operand(b, -1)
    if not weights.is_contiguous(-1) and a.shape[-2] > 16:
        weights = emitter.rearranged(weights, -1)
    weights = weights.split((1,) * (len(a.shape) - len(b.shape)) + b.shape).broadcast(
        (*job.result.shape[:-2], *b.shape[-2:])
    )
    products = merge_axes([*layouts, weights], outer)
    source, result, *extras = (regroup(x, [*products, [], [], [row], [column]]) for x in layouts)
    _portable(
        job, emitter, Product(source, result, extras, Window()), regroup(weights, [*products, [], [], [row], [column]])
    )


def _has_matrices(job: Job, emitter: Emitter) -> bool:
    narrow = all(x.dtype is not DType.WIDE for x in job.inputs)
    return bool(emitter.target.fragments) and job.inputs[1].is_constant and narrow


def _for_matrices(layout: Layout, emitter: Emitter, skipping: bool = True) -> Layout:
    """The matrix kernel loads fp16 channels eight at a time, and can be `skipping` some to reach the first."""
    aligned = layout.has_runs(-1, ALIGNMENT) if skipping else layout.has_vectors(-1, ALIGNMENT)
    if aligned and layout.storage.element is Element.FLOAT16:
        return layout
    return emitter.rearranged(layout, -1, Element.FLOAT16)


def _with_filters(job: Job, emitter: Emitter, whole: Product, filters: Filters, matrices: bool) -> None:
    fragments = emitter.target.fragments if matrices else None
    wide = DType.WIDE in (job.inputs[0].dtype, job.inputs[1].dtype)
    element = emitter.target.element(DType.WIDE if wide else DType.FLOAT)
    # Sums of int8 products have to be exact, which halves and quarters of them are not.
    floats = all(x.dtype is DType.FLOAT for x in job.inputs[:2])
    if floats and not fragments and whole.window[:3] == ((3, 3), (1, 1), (1, 1)):
        whole = whole._replace(may_use_winograd=True)
    products, count, taps, channels = filters.shape
    largest = (products, count, winograd.PLACES if whole.may_use_winograd else taps, channels)
    for columns in _within_one_binding(largest, element, emitter.target.limits.binding_bytes):
        result, *extras = (x.narrow(-1, columns.start, len(columns)) for x in (whole.result, *whole.extras))
        product, part = whole._replace(result=result, extras=extras), filters._replace(columns=columns)
        if fragments:
            _on_matrices(job, emitter, product, part, fragments)
        else:
            transformed = choose_tile(product.problem(matrices=False), emitter.target).winograd
            _portable(job, emitter, product, _pack_plain(part, emitter, element, transformed))


def _within_one_binding(shape: Shape, element: Element, limit: int) -> Iterator[range]:
    """The columns in runs whose weights, however they are padded, fit in one buffer."""
    products, columns, taps, channels = shape
    column_bytes = products * round_up(taps * (channels + 2 * ALIGNMENT), 64) * element.size
    run = max(64, limit // column_bytes // 64 * 64)
    return (range(start, min(start + run, columns)) for start in range(0, columns, run))


def _pack_plain(filters: Filters, emitter: Emitter, element: Element, transformed: bool) -> Layout:
    def pack() -> Array:
        weights = winograd.transform_filters(filters.value()) if transformed else filters.value()
        return weights.transpose(0, 2, 3, 1)[:, None]

    products, _, taps, channels = filters.shape
    shape = (products, 1, winograd.PLACES if transformed else taps, channels, len(filters.columns))
    return emitter.packed((filters, "winograd" if transformed else "plain"), pack, shape, element, padded=True)


def _portable(job: Job, emitter: Emitter, product: Product, weights: Layout) -> None:
    tile = choose_tile(product.problem(matrices=False), emitter.target)
    depth = tile.stages or min(product.source.shape[-1], 4)
    size = (Late(product.result.shape[-2]), Late(product.result.shape[-3])) if tile.winograd else ()
    _emit(job, emitter, product, weights, tile, (depth, *size), matrices=False)


def _on_matrices(job: Job, emitter: Emitter, product: Product, filters: Filters, fragments: Fragments) -> None:
    products, _, taps, channels = filters.shape
    skipped = product.source.offset % ALIGNMENT
    loaded = round_up(skipped + channels, ALIGNMENT)

    def pack() -> Array:
        weights = as_element(filters.value(), Element.FLOAT16)
        if loaded != channels:
            weights = np.pad(weights, [(0, 0), (0, 0), (0, 0), (skipped, loaded - skipped - channels)])
        return fragments.pack(weights.reshape(products, len(filters.columns), -1)).reshape(shape)

    blocks = ceil_div(len(filters.columns), fragments.block)
    shape = (products, 1, 1, blocks, round_up(taps * loaded, fragments.step) * fragments.block)
    weights = emitter.packed((filters, skipped), pack, shape, Element.FLOAT16)
    tile = choose_tile(product.problem(matrices=True), emitter.target)
    reciprocal = ceil_div(1 << 31, loaded // ALIGNMENT)
    signed = (reciprocal + (1 << 31)) % (1 << 32) - (1 << 31)
    between = tuple(map(Late, (product.separable.slope, *product.separable.bounds))) if product.separable else ()
    masked = channels % fragments.step != 0 if between else loaded != channels
    settings: tuple[int | Late, ...] = (tile.stages, Late(skipped), masked, Late(signed), bool(between), *between)
    _emit(job, emitter, product, weights, tile, settings, matrices=True)


def _emit(
    job: Job,
    emitter: Emitter,
    product: Product,
    weights: Layout,
    tile: Tile,
    settings: tuple[int | Late, ...],
    matrices: bool,
) -> None:
    source, result, extras, window, gate, *_ = product
    problem, extent = product.problem(matrices), result.shape
    if tile.winograd:
        extent, window = product.patches, Window((4, 4), (2, 2), before=window.before)
    fragments = emitter.target.fragments if matrices else None
    threads, rows, columns = tile.workgroup(fragments)
    tiling = (*tile[:5], tile.round_cells(fragments, emitter.target.limits.shared_bytes))
    emitter.add(
        Dispatch(
            tile.shader(matrices),
            threads,
            (ceil_div(problem.columns, columns), ceil_div(math.prod(extent[-4:-1]), rows), problem.products),
            extent,
            result,
            (source, weights),
            tuple(extras),
            job.epilogue,
            settings=(*window.settings(source, extent), Late(problem.channels), *tiling, *settings),
            gate=gate,
            problem=problem,
            flops=2 * problem.channels * (result.size * problem.taps + problem.rows * problem.depthwise_taps),
            note=f"{problem} {tile}",
        )
    )
