"""Loading a model and running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from ncnnpy.arrays import DeviceArray, on_a_device
from ncnnpy.errors import InputError
from ncnnpy.format.weights import SeededWeights
from ncnnpy.layers.base import Layer
from ncnnpy.layers.custom import CustomLayers, layer_types
from ncnnpy.layers.lowering import keep_in_fp32
from ncnnpy.layers.model import File, read_model
from ncnnpy.runtime import backends
from ncnnpy.runtime.backends import DeviceInfo
from ncnnpy.runtime.choice import opening, why_no_gpu
from ncnnpy.runtime.engine import Engine, Feed
from ncnnpy.runtime.plan import Plan
from ncnnpy.runtime.request import Arrays
from ncnnpy.runtime.streaming import map_feeds

if TYPE_CHECKING:
    from ncnnpy.runtime.session import Session, Stateful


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

    `param` may also be the model's .bin, its folder, or the name of a pulled model.
    `device` is "auto", "cpu", "vulkan" or "vulkan:N"; `precision` is "auto", "fp32", "fp16-storage" or "fp16".
    `custom_layers` maps layer types to subclasses of `ncnnpy.custom.Layer`, or to functions of NumPy arrays.
    `keep_fp32` names layers, or runs of them as "first..last", that work in fp32 whatever the precision.
    """
    with opening(device):
        model = read_model(param, weights, layer_types(custom_layers))
        keep_in_fp32(model, keep_fp32)
        engine = Engine(model, device, precision, may_widen=backends.is_auto(precision))
    fell_back = engine.device.id == "cpu" and backends.is_auto(device)
    return Net(engine, (why_no_gpu() or "the GPU failed its self-test") if fell_back else None)


class Net:
    """A model on a device. Get one from `load`. Any number of threads may use it at once."""

    def __init__(self, engine: Engine, fallback_reason: str | None = None) -> None:
        self.device: DeviceInfo = engine.device
        self.fallback_reason = fallback_reason
        """Why device "auto" took the CPU, if it did."""
        self._model = engine.model
        self._engine = engine
        self._stateful: dict[tuple[tuple[str, str], ...], Stateful] = {}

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
        return self._engine.precision

    def close(self) -> None:
        """Free the model's memory on the device. Results stay valid."""
        self._engine.planner.close()

    def __enter__(self) -> Net:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Net: {len(self._model.layers)} layers on {self.device.name}, {self.precision}>"

    @overload
    def run(self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: Literal[False] = False) -> Arrays: ...

    @overload
    def run(
        self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: Literal[True]
    ) -> dict[Any, DeviceArray]: ...

    def run(self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: bool = False) -> dict[Any, Any]:
        """The `outputs`, by default the model's own, for arrays by blob name. Any blob may be fed or asked for.

        With `on_device`, each is a `DeviceArray`, which another run can take without a trip to the host.
        """
        results = self._engine.run(feed, outputs, on_device)
        if on_device:
            return {key: on_a_device(x) for key, x in results.items()}
        return results

    def run_batch(self, feeds: Iterable[Feed], outputs: Iterable[Any] | None = None) -> list[Arrays]:
        """One result for each feed. Feeds of equal shapes run as one batch."""
        return self._engine.run_batch(feeds, outputs)

    def map(self, feeds: Iterable[Feed], outputs: Iterable[Any] | None = None) -> Iterator[Arrays]:
        """One result for each feed, lazily and in order. A few runs are in flight, so copies overlap with computing."""
        wanted = self._engine.wanted(outputs)
        return map_feeds(lambda feed: self.run(feed, wanted), feeds)

    def session(self, state: Mapping[Any, Any] | None = None) -> Session:
        """For running the model step by step, while what it remembers stays on the device.

        kv caches are found in the graph. `state` maps further inputs to the outputs that they get in the next step.
        """
        from ncnnpy.runtime.session import Session, Stateful

        if not isinstance(state or {}, Mapping):
            raise InputError("`state` must map inputs to outputs, such as {'in2': 'out7'}")
        blob = self._model.blob
        pairs = tuple((blob(x, "input"), blob(y, "output")) for x, y in (state or {}).items())
        if pairs not in self._stateful:
            self._stateful[pairs] = Stateful(self._engine, dict(pairs))
        return Session(self._stateful[pairs])

    def plan(self, feed: Feed, outputs: Iterable[Any] | None = None) -> Plan:
        """Compile for the shapes in `feed` without running, as the first `run` with them would."""
        return self._engine.segment(feed, outputs).plan


def engine_of(net: Net) -> Engine:
    """The rest of the package's way in. As a member of `Net` it would be public."""
    return net._engine  # noqa: SLF001
