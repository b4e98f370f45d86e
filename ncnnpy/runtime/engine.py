"""A model on a device, as the rest of the package uses it. `Net` is the part of this that programs get."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.graph.build import BatchError
from ncnnpy.layers.kv_caches import residual_sums
from ncnnpy.layers.model import Model
from ncnnpy.runtime import backends
from ncnnpy.runtime.feeds import Form, LiveName, Step, examine
from ncnnpy.runtime.planner import Planner
from ncnnpy.runtime.repeats import Repeats, likeness
from ncnnpy.runtime.request import Arrays, Output, Request, blobs_of
from ncnnpy.runtime.segment import Segment
from ncnnpy.vk.api import OutOfMemoryError

Feed: TypeAlias = Mapping[Any, Any]


class Engine:
    def __init__(self, model: Model, device: str, precision: str, may_widen: bool) -> None:
        """`may_widen` lets it go on in fp32 once a value has overflowed fp16."""
        self.model = model
        for layer in residual_sums(model):
            layer.kept_in_fp32 = True
        backend, self.device = backends.open_backend(device, precision)
        self.planner = Planner(model, backend, self.device.id, may_widen)
        self._repeats = Repeats()
        self._largest_batches: dict[tuple[Form, ...], int] = {}
        """For the shapes of which a larger batch did not fit in memory."""

    @property
    def precision(self) -> str:
        return self.planner.backend.precision

    def segment(self, feed: Feed, outputs: Iterable[Any] | None = None) -> Segment:
        """The first segment of a run, compiled."""
        return self.planner.attempt(Request(self.examine(feed)[0], self.wanted(outputs)), lambda segment: segment)

    def run(self, feed: Feed, outputs: Iterable[Any] | None = None, on_device: bool = False) -> Arrays:
        call = likeness(feed, outputs, on_device)
        if request := self._repeats.find(call):
            return self.answer(request, feed.values())
        forms, arrays = self.examine(feed)
        request = Request(forms, self.wanted(outputs), on_device=on_device)
        if len(arrays) == len(feed):  # Else one was left out, as an empty one is.
            self._repeats.note(call, request)
        return self.answer(request, arrays)

    def answer(self, request: Request, arrays: Iterable[Any]) -> Arrays:
        """For one sample, whose `arrays` have been examined."""
        segment, [blobs] = self._run_segment(request, [[x] for x in arrays])
        return self._finish(segment, blobs)

    def run_batch(self, feeds: Iterable[Feed], outputs: Iterable[Any] | None = None) -> list[Arrays]:
        wanted = self.wanted(outputs)
        groups: dict[tuple[Form, ...], dict[int, list[Array]]] = {}
        for index, feed in enumerate(feeds):
            forms, arrays = self.examine(feed)
            groups.setdefault(forms, {})[index] = arrays
        results: dict[int, tuple[Segment, Arrays]] = {}
        for forms, samples in groups.items():
            results.update(zip(samples, self._run_group(forms, wanted, list(samples.values())), strict=True))
        return [self._finish(*results[index]) for index in range(len(results))]

    def wanted(self, outputs: Iterable[Any] | None) -> tuple[Output, ...]:
        """`outputs` checked, and without repeats. None stands for the model's own."""
        if outputs is None:
            return self.model.outputs
        return tuple(dict.fromkeys(map(self._output, [outputs] if isinstance(outputs, str) else outputs)))

    def _run_segment(self, request: Request, inputs: Sequence[Sequence[Array]]) -> tuple[Segment, list[Arrays]]:
        """The segment, and the blobs that it reaches for each sample."""
        return self.planner.attempt(request, lambda segment: (segment, segment.run(inputs)))

    def _run_group(
        self, forms: tuple[Form, ...], wanted: tuple[Output, ...], samples: Sequence[Sequence[Array]]
    ) -> list[tuple[Segment, Arrays]]:
        """As one batch if the model and the memory allow it, and else in smaller ones."""
        size = self._largest_batches.get(forms, len(samples))
        if size >= len(samples):
            request, inputs = Request(forms, wanted, len(samples)), list(zip(*samples, strict=True))
            try:
                segment, reached = self._run_segment(request, inputs)
                return [(segment, blobs) for blobs in reached]
            except (BatchError, OutOfMemoryError) as error:
                if len(samples) == 1:
                    raise
                size = 1
                if isinstance(error, OutOfMemoryError):
                    size = self._largest_batches[forms] = (len(samples) + 1) // 2
        parts = [samples[start : start + size] for start in range(0, len(samples), size)]
        return [result for part in parts for result in self._run_group(forms, wanted, part)]

    def _finish(self, first: Segment, blobs: Arrays) -> Arrays:
        """Run one sample through the segments that follow host layers. Where such a layer found nothing, so do they."""
        outputs, followers = first.request.outputs, []
        if tuple(blobs) == outputs:
            return blobs
        while missing := [x for x in outputs if x not in blobs]:
            known = {blob: array for blob, array in blobs.items() if isinstance(blob, str)}
            empty = self.model.downstream(blob for blob, array in known.items() if 0 in array.shape)
            blobs |= {x: np.zeros(0, np.float32) for x in missing if not empty.isdisjoint(blobs_of(x))}
            if rest := tuple(x for x in missing if x not in blobs):
                forms, arrays = self.examine(known)
                request = Request(forms, rest, on_device=first.request.on_device)
                segment, [reached] = self._run_segment(request, [[x] for x in arrays])
                blobs = reached | blobs
                followers.append(segment.footprints[0])
        first.footprints[1:] = followers
        return {x: blobs[x] for x in outputs}

    def examine(self, feed: Feed, defaults: Feed | None = None) -> tuple[tuple[Form, ...], list[Any]]:
        """The forms of the fed values, and what a program reads of each. Empty arrays count as not fed."""
        if not isinstance(feed, Mapping):
            example = f"{{{next(iter(self.model.inputs))!r}: array}}" if self.model.inputs else "{}"
            raise InputError(f"the feed must map blob names to arrays, such as {example}; `run_batch` takes a list")
        forms, arrays = [], []
        for blob, value in {**(defaults or {}), **{self._blob(x, "input"): y for x, y in feed.items()}}.items():
            if self.planner.backend.holds(value):
                form = Form(blob, value.shape, external=True)
            else:
                form, value = examine(blob, value)
            if 0 not in form.shape:
                forms.append(form)
                arrays.append(value)
        return tuple(forms), arrays

    def _output(self, wanted: Any) -> Output:
        if not isinstance(wanted, Step):
            return self._blob(wanted, "output")
        for blob in wanted.blobs:
            self._blob(blob, "output")
        return wanted

    def _blob(self, name: Any, role: str) -> str:
        return name if isinstance(name, LiveName) else self.model.blob(name, role)
