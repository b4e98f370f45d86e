"""Running a decoder's steps on caches that are appended to in place, with few plans for prompts of any length.

Three lengths are in play. The *length* is how many positions the caches hold, and each run reads it as an input. The
*capacity* is how many they have memory for, and it doubles. The *reach* is the most that a plan can serve.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.arrays import Corner
from ncnnpy.errors import InputError, ShapeError
from ncnnpy.graph import ops
from ncnnpy.graph.node import Graph
from ncnnpy.graph.tokens import PROBE, keeps_tokens_apart, token_axis
from ncnnpy.layers.kv_caches import KvCaches
from ncnnpy.layers.lowering import needed
from ncnnpy.rounding import power_of_two
from ncnnpy.runtime.backends import Caches
from ncnnpy.runtime.engine import Engine
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import SPAN, Arrays, CacheUse, Request, all_blobs, lower_request
from ncnnpy.runtime.segment import Segment

_LEAST_CAPACITY = 256
_LEAST_REACH = 1024
_REACH_FACTOR = 8
_MOST_TOKENS = 1024
_MOST_MASK_VALUES = 1 << 23
"""A prompt is run in parts that stay within these two."""
_HIDDEN = -1e4
"""A key whose mask is as low as this gets no attention."""

Axes = tuple[int | None, ...]
"""For each input or output, the axis that counts tokens, from the end."""


class CacheState(NamedTuple):
    """What a session knows of its caches. A step makes a new one, which is kept only if the step succeeds."""

    caches: Caches | None = None
    length: int = 0
    filled: tuple[int, ...] = ()
    """The lengths of the caches that do not grow, once a step has filled them."""


class CachedSteps:
    """One for each model, which all its sessions share."""

    def __init__(self, engine: Engine, found: KvCaches) -> None:
        self._engine, self._found = engine, found
        self._order = {blob: i for i, blob in enumerate(engine.model.inputs)}
        self._output_axes: dict[Request, Axes | None] = {}
        self._counts: dict[Request, int] = {}

    def run(self, request: Request, arrays: Sequence[Any], memory: CacheState) -> tuple[Arrays, CacheState]:
        """`request` is for the feed as the caller gave it."""
        request, arrays = self._prepared(request, arrays, memory)
        count, axes = self._guess_tokens(request, arrays)
        output_axes = self._paddable(request, axes)
        if output_axes is None:
            count, axes = self._count_tokens(request), (None,) * len(axes)
        end = memory.length + count
        arrays = [_as_mask(form, x, end) if form.wide else x for form, x in zip(request.forms, arrays, strict=True)]
        if output_axes is None:
            return self._run_part(request, arrays, axes, memory, count, count)

        most = min(_MOST_TOKENS, power_of_two(_MOST_MASK_VALUES // _reach(end)))
        if count > most and not self._looks_only_back(request, arrays, range(most, count, most), memory.length):
            most = count
        parts = []
        for start in range(0, count, most):
            size = min(most, count - start)
            rows = arrays if size == count else [_cut(x, a, start, size) for x, a in zip(arrays, axes, strict=True)]
            padded = size if size == 1 else 4 if size <= 4 else power_of_two(size, 16)
            results, memory = self._run_part(request, rows, axes, memory, size, padded)
            if padded == count:
                return results, memory
            parts.append([_cut(results[x], a, 0, size) for x, a in zip(request.outputs, output_axes, strict=True)])
        joined = (
            pieces[-1] if axis is None or len(pieces) == 1 else np.concatenate(pieces, axis)
            for axis, *pieces in zip(output_axes, *parts, strict=True)
        )
        return dict(zip(request.outputs, joined, strict=True)), memory

    def _prepared(self, request: Request, arrays: Sequence[Any], memory: CacheState) -> tuple[Request, list[Any]]:
        """Masks stay in fp32 and are cut on the host. What has filled the fixed caches is not uploaded again."""
        forms, values = [], []
        for form, x in zip(request.forms, arrays, strict=True):
            if form.blob in self._found.masks:
                forms.append(form._replace(wide=True, external=False))
                values.append(np.asarray(x))
            elif not (memory.filled and form.blob in self._found.sources):
                forms.append(form)
                values.append(x)
        return request._replace(forms=tuple(forms), caches=self._use(_LEAST_REACH, memory)), values

    def _use(self, reach: int, memory: CacheState) -> CacheUse:
        fixed = self._found.fixed
        return CacheUse(self._found.growing, reach, fixed, memory.filled or (0,) * len(fixed))

    def _guess_tokens(self, request: Request, arrays: Sequence[Any]) -> tuple[int, Axes]:
        """Tokens are the rows of the first input, or the items of a list of ids. `_paddable` checks the guess."""
        rows = {}
        for i, (form, x) in enumerate(zip(request.forms, arrays, strict=True)):
            if form.pixels is None and form.blob not in self._found.sources and form.blob in self._order:
                is_ids = not form.wide and (len(form.shape) == 1 or x.dtype.kind in "iu")
                if is_ids or len(form.shape) > 1:
                    rows[i] = -1 if is_ids else -2
        forms = request.forms
        first = min(rows, key=lambda i: (forms[i].wide, self._order[forms[i].blob]), default=None)
        count = 0 if first is None else forms[first].shape[rows[first]]
        return count, tuple(rows[i] if i in rows and x.shape[rows[i]] == count else None for i, x in enumerate(forms))

    def _paddable(self, request: Request, axes: Axes) -> Axes | None:
        """The outputs' axes of tokens, if the model works on each token by itself."""
        probe = request._replace(forms=_resized(request.forms, axes, PROBE, 1))
        if probe not in self._output_axes:
            try:
                graph = self._lowered(probe)
            except InputError:
                graph = None
            self._output_axes[probe] = None
            if graph and any(axes) and keeps_tokens_apart(graph):
                self._output_axes[probe] = tuple((a := token_axis(x)) and a - len(x.shape) for x in graph.outputs)
        return self._output_axes[probe]

    def _count_tokens(self, request: Request) -> int:
        """How many positions the feed adds to the caches, or else how many queries it has."""
        request = request._replace(forms=_resized(request.forms, (None,) * len(request.forms), 0, 1))
        if request not in self._counts:
            nodes = self._lowered(request).nodes
            counts = {x.inputs[0].shape[2] for x in nodes if isinstance(x.op, ops.Append) and len(x.inputs) > 1}
            if len(counts) > 1:
                raise ShapeError(f"a session's caches must all grow alike, but these grow by {sorted(counts)}")
            self._counts[request] = max(counts, default=1)
        return self._counts[request]

    def _lowered(self, request: Request) -> Graph:
        layers = needed(self._engine.model, request.fed, all_blobs(request.outputs))
        return lower_request(layers, request, request.outputs)

    def _looks_only_back(self, request: Request, arrays: Sequence[Any], cuts: range, past: int) -> bool:
        """Whether every cache has a mask, in which no token before a cut sees one after it."""
        masks = [np.atleast_2d(x) for form, x in zip(request.forms, arrays, strict=True) if form.wide]
        hidden = (mask[..., :cut, past + cut :].max() <= _HIDDEN for mask in masks for cut in cuts)
        return self._found.all_masked and all(hidden)

    def _run_part(
        self, request: Request, arrays: Sequence[Any], axes: Axes, memory: CacheState, count: int, padded: int
    ) -> tuple[Arrays, CacheState]:
        """`count` tokens in a plan for `padded`. What the padding leaves in the caches lies beyond their length."""
        end, room = memory.length + count, memory.length + padded
        reach = _reach(room)
        forms, inputs = list(request.forms), list(arrays)
        for i, (form, axis) in enumerate(zip(forms, axes, strict=True)):
            if axis and padded != form.shape[axis]:
                inputs[i] = np.asarray(inputs[i]).take(np.arange(padded), axis, mode="clip")
                forms[i] = form._replace(external=False)
            if form.wide:
                inputs[i] = Corner(inputs[i][..., :end])
        request = request._replace(forms=_resized(tuple(forms), axes, padded, reach), caches=self._use(reach, memory))
        inputs.append(np.array([memory.length, end], np.float32))

        def run(segment: Segment) -> tuple[Arrays, CacheState]:
            caches = self._with_room(memory, segment, room)
            [results] = segment.run([[x] for x in inputs], caches)
            return results, CacheState(caches, end, tuple(caches.shapes[name][1] for name in self._found.fixed))

        return self._engine.planner.attempt(request, run)

    def _with_room(self, memory: CacheState, segment: Segment, room: int) -> Caches:
        """The session's caches, or a copy of them that is larger, or that suits a back end which has taken over."""
        old, growing, backend = memory.caches, self._found.growing, segment.backend
        capacity = old.shapes[growing[0]][1] if old and growing else 0
        if old and backend.holds(old) and memory.length and (room <= capacity or not growing):
            return old
        capacity = max(capacity, power_of_two(room, _LEAST_CAPACITY))
        shapes = {x: (h, capacity if x in growing else n, d) for x, (h, n, d) in segment.cache_shapes.items()}
        if old and backend.holds(old) and old.shapes == shapes:
            return old
        return backend.caches(shapes, old if memory.length else None)


def _reach(length: int) -> int:
    reach = _LEAST_REACH
    while reach < length:
        reach *= _REACH_FACTOR
    return reach


@lru_cache(maxsize=256)
def _resized(forms: tuple[Form, ...], axes: Axes, tokens: int, keys: int) -> tuple[Form, ...]:
    resized = []
    for form, axis in zip(forms, axes, strict=True):
        shape = list(form.shape)
        if axis:
            shape[axis] = tokens
        if form.wide:
            shape[-1] = keys
        resized.append(form._replace(shape=tuple(shape)))
    return (*resized, SPAN)


def _as_mask(form: Form, mask: Any, keys: int) -> Any:
    if form.shape[-1] not in (1, keys):
        raise ShapeError(
            f"the mask {form.blob!r} has {form.shape[-1]} columns, but with this step the session has {keys} positions"
        )
    return mask if form.shape[-1] == keys else np.broadcast_to(mask, (*form.shape[:-1], keys))


def _cut(x: Any, axis: int | None, start: int, size: int) -> Any:
    if axis is None or x.shape[axis] == size:
        return x
    return np.asarray(x).swapaxes(axis, 0)[start : start + size].swapaxes(axis, 0)
