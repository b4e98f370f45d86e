"""Loading a model and running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError, nearest
from ncnnpy.format.weights import SeededWeights
from ncnnpy.graph.build import BatchError
from ncnnpy.layers.base import Layer
from ncnnpy.layers.custom import CustomLayers, layer_types
from ncnnpy.layers.lowering import keep_in_fp32
from ncnnpy.layers.model import File, Model, read_model
from ncnnpy.runtime import backends
from ncnnpy.runtime.backends import DeviceInfo
from ncnnpy.runtime.engine import Engine
from ncnnpy.runtime.feeds import AsPixels, Form, examine
from ncnnpy.runtime.plan import Arrays, Output, Plan, Request, blob_of
from ncnnpy.runtime.streaming import in_flight
from ncnnpy.vk.api import OutOfMemoryError

Feed = Mapping[Any, Any]


def load(
    param: File,
    weights: File | SeededWeights | None = None,
    device: str = "auto",
    precision: str = "auto",
    custom_layers: CustomLayers | None = None,
    *,
    keep_fp32: Iterable[str] = (),
) -> Net:
    """Read a model. `param` and `weights` are paths or bytes; `weights` defaults to the .bin beside the .param.

    `device` is "auto", "cpu", "vulkan" or "vulkan:N"; `precision` is "auto", "fp32", "fp16-storage" or "fp16".
    `custom_layers` maps layer types to subclasses of `ncnnpy.custom.Layer`, or to functions of NumPy arrays.
    `keep_fp32` names layers, or runs of them as "first..last", that work in fp32 whatever the precision.
    """
    model = read_model(param, weights, layer_types(custom_layers))
    keep_in_fp32(model, keep_fp32)
    backend, info = backends.open_backend(device, precision)
    fell_back = info.id == "cpu" and backends.is_auto(device)
    reason = (backends.why_no_gpu() or "the GPU failed its self-test") if fell_back else None
    return Net(model, Engine(model, backend, info.id, may_widen=backends.is_auto(precision)), info, reason)


class Net:
    """A model on a device. Get one from `load`. Any number of threads may use it at once."""

    def __init__(self, model: Model, engine: Engine, device: DeviceInfo, fallback_reason: str | None = None) -> None:
        self.device = device
        self.fallback_reason = fallback_reason
        """Why device "auto" took the CPU, if it did."""
        self._model = model
        self._engine = engine
        self._largest_batches: dict[tuple[Form, ...], int] = {}
        """For the shapes of which a larger batch did not fit in memory."""

    @property
    def inputs(self) -> list[str]:
        return list(self._model.inputs)

    @property
    def outputs(self) -> list[str]:
        """The blobs that no layer reads."""
        return list(self._model.outputs)

    @property
    def layers(self) -> list[Layer]:
        return list(self._model.layers)

    @property
    def declared_shapes(self) -> dict[str, tuple[int, ...] | None]:
        """The shape that the .param gives each input, if any. It is only a hint."""
        return dict(self._model.inputs)

    @property
    def precision(self) -> str:
        """The one in use. Under "auto" it changes to "fp32" once a value has overflowed fp16."""
        return self._engine.backend.precision

    def close(self) -> None:
        """Free the model's memory on the device. Results stay valid."""
        self._engine.close()

    def __enter__(self) -> Net:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Net: {len(self._model.layers)} layers on {self.device.name}, {self.precision}>"

    def run(self, feed: Feed, outputs: Iterable[Any] | None = None) -> Arrays:
        """The `outputs`, by default the model's own, for arrays by blob name. Any blob may be fed or asked for."""
        forms, arrays = self._examine(feed)
        request, inputs = Request(forms, self._wanted(outputs)), [[x] for x in arrays]
        return self._engine.attempt(request, lambda plan: plan._run(inputs, self._go_on))[0]

    def run_batch(self, feeds: Iterable[Feed], outputs: Iterable[Any] | None = None) -> list[Arrays]:
        """One result for each feed. Feeds of equal shapes run as one batch."""
        wanted = self._wanted(outputs)
        groups: dict[tuple[Form, ...], dict[int, list[Array]]] = {}
        for index, feed in enumerate(feeds):
            forms, arrays = self._examine(feed)
            groups.setdefault(forms, {})[index] = arrays
        results: dict[int, Arrays] = {}
        for forms, samples in groups.items():
            results.update(zip(samples, self._run_group(forms, wanted, list(samples.values())), strict=True))
        return [results[index] for index in range(len(results))]

    def map(self, feeds: Iterable[Feed], outputs: Iterable[Any] | None = None) -> Iterator[Arrays]:
        """One result for each feed, lazily and in order. A few runs are in flight, so copies overlap with computing."""
        wanted = self._wanted(outputs)
        return in_flight(lambda feed: self.run(feed, wanted), feeds)

    def plan(self, feed: Feed, outputs: Iterable[Any] | None = None) -> Plan:
        """Compile for the shapes in `feed` without running, as the first `run` with them would."""
        return self._engine.attempt(Request(self._examine(feed)[0], self._wanted(outputs)), lambda plan: plan)

    def _run_group(
        self, forms: tuple[Form, ...], wanted: tuple[Output, ...], samples: Sequence[Sequence[Array]]
    ) -> list[Arrays]:
        """As one batch if the model and the memory allow it, and else in smaller ones."""
        size = self._largest_batches.get(forms, len(samples))
        if size >= len(samples):
            request, inputs = Request(forms, wanted, len(samples)), list(zip(*samples, strict=True))
            try:
                return self._engine.attempt(request, lambda plan: plan._run(inputs, self._go_on))
            except (BatchError, OutOfMemoryError) as error:
                if len(samples) == 1:
                    raise
                size = 1
                if isinstance(error, OutOfMemoryError):
                    size = self._largest_batches[forms] = (len(samples) + 1) // 2
        parts = [samples[start : start + size] for start in range(0, len(samples), size)]
        return [result for part in parts for result in self._run_group(forms, wanted, part)]

    def _go_on(self, blobs: Arrays, outputs: list[Output]) -> Arrays:
        """Run the layers that follow a host layer. Where that found nothing, so do they."""
        if any(array.size == 0 for array in blobs.values()):
            found = {blob: array for blob, array in blobs.items() if array.size}
            empty = self._model.downstream(blobs.keys() - found.keys())
            rest = [x for x in outputs if blob_of(x) not in empty]
            return {x: np.zeros(0, np.float32) for x in outputs} | (self.run(found, rest) if rest else {})
        return self.run(blobs, outputs)

    def _examine(self, feed: Feed) -> tuple[tuple[Form, ...], list[Array]]:
        if not isinstance(feed, Mapping):
            example = f"{{{self.inputs[0]!r}: array}}" if self.inputs else "{}"
            raise InputError(f"the feed must map blob names to arrays, such as {example}")
        forms, arrays = [], []
        for name, value in feed.items():
            form, array = examine(self._blob(name, "input"), value)
            if array.size:
                forms.append(form)
                arrays.append(array)
        return tuple(forms), arrays

    def _wanted(self, outputs: Iterable[Any] | None) -> tuple[Output, ...]:
        if outputs is None:
            return self._model.outputs
        return tuple(dict.fromkeys(map(self._output, [outputs] if isinstance(outputs, str) else outputs)))

    def _output(self, wanted: Any) -> Output:
        if isinstance(wanted, AsPixels):
            self._blob(wanted.blob, "output")
            return wanted
        return self._blob(wanted, "output")

    def _blob(self, name: Any, role: str) -> str:
        """A blob's name, checked. Those of a binary .param are numbers."""
        blob = str(name)
        if blob in self._model.producers:
            return blob
        if layer := next((layer for layer in self._model.layers if layer.name == blob and layer.tops), None):
            raise InputError(f"{role} {blob!r} is the name of a layer; its blob is {layer.tops[0]!r}")
        usual = nearest(blob, self.inputs if role == "input" else self.outputs)
        raise InputError(
            f"there is no blob {blob!r}. The model's {role}s: {usual}. "
            f"The nearest of all its blobs: {nearest(blob, self._model.producers, 3)}"
        )
