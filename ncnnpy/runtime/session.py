"""Running a model step by step, with its state on the device."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import Any, Literal, overload

import numpy as np

from ncnnpy.arrays import DeviceArray, on_a_device
from ncnnpy.errors import DeviceError, InputError
from ncnnpy.gpu.run.arrays import GpuArray
from ncnnpy.layers.kv_caches import find_caches
from ncnnpy.layers.lowering import needed
from ncnnpy.runtime.cached_steps import CachedSteps, CacheState
from ncnnpy.runtime.engine import Engine, Feed
from ncnnpy.runtime.request import Arrays, Output, Request, all_blobs


class Stateful:
    """A model and its choice of state. Sessions that have the same choice share one."""

    def __init__(self, engine: Engine, state: Mapping[str, str]) -> None:
        model, found = engine.model, find_caches(engine.model)
        self.engine, self.found = engine, found
        in_place = found.in_place and not found.outputs.keys() & state.keys()
        self.steps = CachedSteps(engine, found) if in_place else None
        self.pairs = dict(state) if in_place else found.outputs | dict(state)
        """The state that is handed from an output to an input. So are caches that cannot be appended to."""
        self.hidden = found.inner if in_place else frozenset()
        self.usual = tuple(x for x in model.outputs if x not in {*self.hidden, *self.pairs.values(), *model.inputs})
        self._computed: dict[tuple[Output, ...], tuple[Output, ...]] = {}

    def computed(self, wanted: tuple[Output, ...]) -> tuple[Output, ...]:
        """What a step has to work out to give `wanted`, and to bring all of the state up to date."""
        if wanted not in self._computed:
            self.refuse_hidden(all_blobs(wanted))
            outputs, model = (*wanted, *self.pairs.values()), self.engine.model
            reached = {top for layer in needed(model, (), all_blobs(outputs)) for top in layer.tops}
            missed = (model.producers[top].tops[0] for top in self.found.outputs.values() if top not in reached)
            self._computed[wanted] = tuple(dict.fromkeys([*outputs, *missed]))
        return self._computed[wanted]

    def refuse_hidden(self, blobs: Iterable[str]) -> None:
        if hidden := self.hidden.intersection(blobs):
            raise InputError(f"{min(hidden)!r} belongs to the caches that the session keeps; only `Net.run` has it")


class Session:
    """A model and what it remembers of earlier steps. Get one from `Net.session`.

    Sessions run side by side in any number of threads. The steps of one session take turns.
    """

    def __init__(self, stateful: Stateful) -> None:
        self._stateful = stateful
        self._lock = threading.Lock()
        self._memory = CacheState()
        self._state: dict[str, DeviceArray] = {}

    @property
    def length(self) -> int:
        """How many positions the kv caches hold. For a model that has none, how many steps were run."""
        return self._memory.length

    def __repr__(self) -> str:
        return f"<Session: length {self.length}>"

    def reset(self) -> None:
        """Forget all steps. The caches' memory is used again."""
        with self._lock:
            self._memory, self._state = CacheState(self._memory.caches), {}

    def fork(self) -> Session:
        """A session that goes on from here by itself."""
        branch = Session(self._stateful)
        with self._lock:
            try:
                self._check_device()
                caches = self._memory.caches
                branch._memory = self._memory._replace(caches=caches.copy() if caches and self.length else None)
            except DeviceError:
                self._check_device()
                raise
            branch._state = self._state
        return branch

    @overload
    def run(self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: Literal[False] = False) -> Arrays: ...

    @overload
    def run(
        self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: Literal[True]
    ) -> dict[Any, DeviceArray]: ...

    def run(self, feed: Feed, outputs: Iterable[Any] | None = None, *, on_device: bool = False) -> dict[Any, Any]:
        """One step: as `Net.run`, with the state left out of the feed and the result. If it fails, nothing changes."""
        stateful = self._stateful
        wanted = stateful.usual if outputs is None else stateful.engine.wanted(outputs)
        with self._lock:
            try:
                results, memory = self._step(feed, stateful.computed(wanted), on_device)
            except DeviceError:
                self._check_device()
                raise
            self._memory, self._state = memory, {x: on_a_device(results[y]) for x, y in stateful.pairs.items()}
        return {x: on_a_device(results[x]) if on_device else np.asarray(results[x]) for x in wanted}

    def _step(self, feed: Feed, outputs: tuple[Output, ...], on_device: bool) -> tuple[Arrays, CacheState]:
        stateful, memory = self._stateful, self._memory
        engine, found = stateful.engine, stateful.found
        forms, arrays = engine.examine(feed, self._state)
        request = Request(forms, outputs, on_device=on_device, kept=tuple(stateful.pairs.values()))
        if stateful.steps:
            stateful.refuse_hidden(form.blob for form in forms if form.blob not in found.masks)
            return stateful.steps.run(request, arrays, memory)
        results = engine.answer(request, arrays)
        return results, CacheState(
            None, results[found.outputs[found.growing[0]]].shape[-2] if found.growing else memory.length + 1
        )

    def _check_device(self) -> None:
        caches = self._memory.caches
        arrays_lost = any(isinstance(x, GpuArray) and x.lease.device.lost for x in self._state.values())
        if arrays_lost or (self.length and caches and caches.is_lost):
            raise DeviceError("the device was lost, and the session's state is gone: `reset` it, and start again")
