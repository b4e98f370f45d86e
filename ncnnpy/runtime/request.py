"""What a run asks of a model, and the graph of primitives that answers it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph import caches
from ncnnpy.graph.build import BatchError
from ncnnpy.graph.node import DType, Graph
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.common.axes import MAX_RANK
from ncnnpy.layers.lowering import lower
from ncnnpy.runtime.feeds import Form, LiveName, Step

Output: TypeAlias = "str | Step"
Arrays: TypeAlias = "dict[Any, Array]"


SPAN = Form(LiveName("the span of a step"), (2,), wide=True)
"""The input with the first position of a session's step, and the one after its last."""


class CacheUse(NamedTuple):
    """The caches that a session keeps on the device, by their input blobs."""

    growing: tuple[str, ...]
    reach: int
    """The most positions that the plan has to serve."""
    fixed: tuple[str, ...]
    lengths: tuple[int, ...]
    """Of the fixed ones, or 0 until they are filled."""

    def placeholders(self, span: Tensor) -> dict[str, Tensor]:
        fixed = {name: caches.placeholder(name, n, None) for name, n in zip(self.fixed, self.lengths, strict=True)}
        return fixed | {name: caches.placeholder(name, self.reach, span) for name in self.growing}


class Request(NamedTuple):
    """What a plan is made for."""

    forms: tuple[Form, ...]
    outputs: tuple[Output, ...]
    batch: int = 1
    on_device: bool = False
    """Whether the outputs stay on the device."""
    kept: tuple[str, ...] = ()
    """Outputs that stay there in any case."""
    caches: CacheUse | None = None

    @property
    def fed(self) -> set[str]:
        return {form.blob for form in self.forms}.union(
            *(self.caches.growing, self.caches.fixed) if self.caches else ()
        )


def blobs_of(output: Output) -> tuple[str, ...]:
    return (output,) if isinstance(output, str) else output.blobs


def all_blobs(outputs: Iterable[Output]) -> list[str]:
    return [blob for output in outputs for blob in blobs_of(output)]


def lower_request(layers: Sequence[Layer], request: Request, wanted: Sequence[Output]) -> Graph:
    """The graph of primitives."""
    try:
        return _lower_as_fits(layers, request, wanted)
    except ShapeError as error:
        if isinstance(error, BatchError) or not _is_stacked(layers, request, wanted):
            raise
        raise ShapeError(f"{error}. If the first axis counts samples, give `run_batch` one feed for each") from None


def _is_stacked(layers: Sequence[Layer], request: Request, wanted: Sequence[Output]) -> bool:
    """Whether the layers could take one item of each input's first axis, where that is longer than 1."""
    ones = [form._replace(shape=(1, *form.shape[1:])) for form in request.forms]
    items = [one.without_leading_one() for one in ones]
    if request.caches or ones == list(request.forms) or items == ones:
        return False
    try:
        _lower(layers, items, request._replace(batch=1), wanted)
    except ShapeError:
        return False
    return True


def _lower_as_fits(layers: Sequence[Layer], request: Request, wanted: Sequence[Output]) -> Graph:
    """Inputs lose a leading axis of length 1 if the layers cannot take them with it."""
    forms = [form.without_leading_one() if len(form.shape) > MAX_RANK else form for form in request.forms]
    try:
        return _lower(layers, forms, request, wanted)
    except ShapeError as error:
        shorter = [form.without_leading_one() for form in forms]
        if shorter == forms or isinstance(error, BatchError):
            raise
        try:
            return _lower(layers, shorter, request, wanted)
        except ShapeError as second:
            raise (second if any(len(form.shape) == MAX_RANK for form in forms) else error) from None


def _lower(layers: Sequence[Layer], forms: Sequence[Form], request: Request, wanted: Sequence[Output]) -> Graph:
    batch = request.batch
    for form in forms:
        if len(form.shape) > MAX_RANK:
            raise ShapeError(f"input {form.blob!r} has the shape {form.shape}; a blob has at most {MAX_RANK} axes")
    lowered = [form.lower(batch) for form in forms]
    fed = {form.blob: blob for form, (_, blob) in zip(forms, lowered, strict=True)}
    if request.caches:
        # Addresses follow from the span, so it is read where it was uploaded, and nothing can ever overwrite it.
        span, _ = lowered[forms.index(SPAN)]
        fed |= request.caches.placeholders(Tensor(span))
    blobs = lower(layers, fed, all_blobs(wanted))
    if batch > 1 and any(blobs[blob].batch not in (1, batch) for blob in all_blobs(wanted)):
        raise BatchError("the model makes a batch of its own")
    # A blob that is both an output and read by a step is made once, and never rounded to fp16.
    stepped = all_blobs(x for x in wanted if isinstance(x, Step))
    blobs |= {blob: blobs[blob].wide() for blob in stepped if blobs[blob].dtype is DType.FLOAT}
    outputs = [blobs[x].node if isinstance(x, str) else x.lower(*(blobs[b].wide() for b in x.blobs)) for x in wanted]
    return Graph(tuple(source for source, _ in lowered), tuple(outputs))
