"""From a graph to a schedule: dispatches in levels, with a barrier between levels, and an address for every tensor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ncnnpy.gpu import kernels  # noqa: F401 (registers them)
from ncnnpy.gpu.compile.arena import Address, place_alone, place_apart, place_in_arena
from ncnnpy.gpu.compile.downloads import spread_downloads
from ncnnpy.gpu.compile.placement import Placement, dense_layout, parts, view
from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.ir.layout import Layout, Place, Storage
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.kernels.emitter import Emitter, Job, kernel
from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph, Node


@dataclass(frozen=True)
class Schedule:
    levels: tuple[tuple[Dispatch, ...], ...]
    """No dispatch reads or overwrites what another of its level touches."""
    inputs: tuple[Layout, ...]
    outputs: tuple[Layout, ...]
    addresses: Mapping[Storage, Address]
    """Of all but the weights, which the device's store places."""
    pages: Mapping[Place, tuple[int, ...]]
    """The size of each buffer."""
    weights: tuple[Storage, ...]
    compacted: tuple[Layout, ...] = ()
    """The outputs of `ops.Compact`, of which only the first rows are written."""
    caches: tuple[str, ...] = ()
    """Their names, in the order of their pages."""

    @property
    def dispatches(self) -> list[Dispatch]:
        return [dispatch for level in self.levels for dispatch in level]

    @property
    def tensor_bytes(self) -> int:
        """The device memory of one run, weights aside. Results land in the host's."""
        return sum(self.pages[Place.ARENA]) + sum(self.pages[Place.UPLOAD])

    def __str__(self) -> str:
        return "\n".join(
            f"{number:4} {d.shader:12} {d.note:40} {' '.join(d.layers)}"
            for number, level in enumerate(self.levels)
            for d in level
        )


def schedule(graph: Graph, target: Target, on_device: Collection[int] = ()) -> Schedule:
    """The outputs whose positions are in `on_device` stay there."""
    outputs = tuple(
        dense_layout(node, Place.EXTERNAL if i in on_device else Place.DOWNLOAD) for i, node in enumerate(graph.outputs)
    )
    placement = Placement(graph, target, outputs)
    emitter = Emitter(target)
    for node in graph.nodes:
        emitter.layers = node.layers
        emitter.layouts[node] = _emit(node, placement, emitter)
    for node, layout in zip(graph.outputs, outputs, strict=True):
        emitter.layers = node.layers
        emitter.copy(emitter.layouts[node], layout)

    levels = spread_downloads(_just_in_time(in_levels(emitter.dispatches)))
    lifetimes: dict[Storage, range] = {}
    for number, level in enumerate(levels):
        for storage in (x.storage for dispatch in level for x in (*dispatch.writes, *dispatch.reads)):
            lifetimes[storage] = range(lifetimes[storage].start if storage in lifetimes else number, number + 1)
    inputs = tuple(placement.natural[node] for node in graph.inputs)
    ends = [x.storage for x in (*inputs, *outputs)]
    limit = target.limits.binding_bytes
    placed = {
        Place.ARENA: place_in_arena({x: life for x, life in lifetimes.items() if x.place is Place.ARENA}, limit),
        Place.UPLOAD: place_apart([x for x in ends if x.place is Place.UPLOAD], limit),
        Place.DOWNLOAD: place_apart([x for x in ends if x.place is Place.DOWNLOAD], limit),
        Place.EXTERNAL: place_alone([x for x in ends if x.place is Place.EXTERNAL], limit),
    }
    addresses = {storage: address for found, _ in placed.values() for storage, address in found.items()}
    caches = {x.op.name: placement.natural[x] for x in graph.nodes if isinstance(x.op, (ops.Cache, ops.Append))}
    addresses |= {x.storage: Address(page, 0) for page, x in enumerate(caches.values())}
    weights = tuple(x for x in lifetimes if x.place is Place.WEIGHTS)
    sizes = {place: pages for place, (_, pages) in placed.items()}
    compacted = tuple(x for x, node in zip(outputs, graph.outputs, strict=True) if isinstance(node.op, ops.Compact))
    return Schedule(levels, inputs, outputs, addresses, sizes, weights, compacted, tuple(caches))


def _emit(node: Node, placement: Placement, emitter: Emitter) -> Layout:
    """Emit what makes the node's values, and return where they then are."""
    op, home = node.op, placement.homes.get(node)
    result = home or placement.natural[node]
    if isinstance(op, ops.View):
        source = emitter.layouts[node.inputs[0]]
        if seen := view(source, node):
            emitter.copy(seen, home or seen)
            return home or seen
        return _copying_reshape(source, node, home, emitter)
    if isinstance(op, ops.Concat):
        for x, place in zip(node.inputs, parts(result, node, op.axis), strict=True):
            emitter.copy(emitter.layouts[x], place)
    elif isinstance(op, ops.Fused):
        kernel(op.main, Job(node.inputs[: op.arity], result, op.epilogue, node.inputs[op.arity :]), emitter)
    elif node.inputs:
        kernel(op, Job(node.inputs, result, 0, ()), emitter)
    return result


def _copying_reshape(source: Layout, node: Node, home: Layout | None, emitter: Emitter) -> Layout:
    if home and (before := home.reshape(source.shape)):
        emitter.copy(source, before)
        return home
    dense = Layout.fresh(Place.ARENA, emitter.target.element(node.dtype), node.shape)
    emitter.copy(source, dense.split(source.shape))
    emitter.copy(dense, home or dense)
    return home or dense


def in_levels(dispatches: Sequence[Dispatch]) -> tuple[tuple[Dispatch, ...], ...]:
    """Each dispatch goes one level after the last that writes what it reads. No element is written twice.

    The one exception is a user's kernel that works in place, on a copy that nothing else reads before it.
    """
    levels: list[list[Dispatch]] = []
    writes: dict[Storage, list[tuple[Layout, int]]] = defaultdict(list)
    for dispatch in dispatches:
        level = 0
        for read in dispatch.reads:
            for written, earlier in writes.get(read.storage, ()):
                if earlier >= level and (written.size == read.storage.count or read.may_overlap(written)):
                    level = earlier + 1
        if level == len(levels):
            levels.append([])
        levels[level].append(dispatch)
        for written in dispatch.writes:
            writes[written.storage].append((written, level))
    return tuple(map(tuple, levels))


def _just_in_time(levels: Sequence[Sequence[Dispatch]]) -> tuple[tuple[Dispatch, ...], ...]:
    """Work on weights alone waits until the level before it is needed, so that few unpacked copies live at once."""
    from_weights: set[Storage] = set()
    for dispatch in (x for level in levels for x in level):
        is_whole = dispatch.result.size == dispatch.result.storage.count and not dispatch.user
        if is_whole and all(x.storage.place is Place.WEIGHTS or x.storage in from_weights for x in dispatch.reads):
            from_weights.add(dispatch.result.storage)
    moved: list[list[Dispatch]] = [[] for _ in levels]
    first_read: dict[Storage, int] = {}
    for number in reversed(range(len(levels))):
        for dispatch in reversed(levels[number]):
            storage = dispatch.result.storage
            level = first_read.get(storage, number + 1) - 1 if storage in from_weights else number
            moved[level].append(dispatch)
            for x in dispatch.reads if from_weights else ():
                first_read[x.storage] = min(level, first_read.get(x.storage, level))
    return tuple(tuple(level[::-1]) for level in moved if level)
